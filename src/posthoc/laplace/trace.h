// One forward pass through the tap, from which layers' blocks of the Jacobian are read.
#pragma once

#include "posthoc/laplace/jacobian.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {

/// What a block's columns are: a layer's O by I weight, its bias, anything else, or a weight
/// that is stored as I by O.
enum class Role { weight, bias, other, transposed_weight };

/// A layer's input holds the batch's rows one after another, or interleaved as in attention.
enum class RowOrder { first, last };

/// Which of the B by T rows of a network's outputs a Jacobian has. Without tokens, T is 1.
struct OutputRows {
  std::int64_t examples = 0;
  std::int64_t tokens = 1;
  at::Tensor kept = {};  ///< Their positions among all BT, rising. Undefined for all.

  /// Of something with BT rows.
  [[nodiscard]] at::Tensor select(const at::Tensor& rows) const;
  /// Its inverse, with zeros for the rest, as B by T.
  [[nodiscard]] at::Tensor spread(const at::Tensor& selected) const;
  /// Of something with B rows: each one's example's.
  [[nodiscard]] at::Tensor repeat(const at::Tensor& by_example) const;
};

class Trace {
 public:
  /// Watches the layers of those parameters that need a gradient. Autograd must be on.
  Trace(const Network& network, const Inputs& inputs, bool differentiable);

  /// BT by C.
  [[nodiscard]] const at::Tensor& outputs() const { return outputs_; }
  /// The largest output of any layer, in numbers.
  [[nodiscard]] std::int64_t largest_layer() const { return largest_layer_; }

  /// A backward pass for each direction and token, unless the only layer watched gives the outputs.
  void differentiate(const Jacobian& aimed, const OutputRows& rows);

  [[nodiscard]] Role role(std::size_t parameter) const;
  /// With positions, unless there is one. Nothing if no layer used the parameter, or if one had
  /// inputs that cannot be shared out among the rows.
  [[nodiscard]] std::optional<Block> block(std::size_t parameter, RowOrder order);

 private:
  struct Use {
    LayerCall call;
    at::Tensor
        marker;  ///< Zeros that were added to the output, so that its slope can be asked for.
    std::int64_t version = 0;
    std::vector<at::Tensor> slopes;     ///< One for each token and direction.
    std::array<at::Tensor, 2> by_rows;  ///< The same as B by K by O by T, for each RowOrder.
  };

  [[nodiscard]] bool gives_outputs(const Use& use) const;
  [[nodiscard]] std::optional<Block> block_of(Use& use, bool weight, RowOrder order) const;

  [[nodiscard]] at::Tensor arranged(const at::Tensor& items, RowOrder order) const;

  bool differentiable_;
  at::Tensor returned_;  ///< The outputs as the network gave them.
  at::Tensor outputs_;
  OutputRows rows_;
  std::vector<Use> uses_;
  std::int64_t largest_layer_ = 0;
};

}  // namespace posterity::posthoc
