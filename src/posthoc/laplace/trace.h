// One forward pass through the tap, from which layers' blocks of the Jacobian are read.
#pragma once

#include "posthoc/laplace/jacobian.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {

/// What a block's columns are: a layer's O by I weight or its bias, or else anything.
enum class Role { weight, bias, other };

/// A layer's input holds the batch's rows one after another, or interleaved as in attention.
enum class RowOrder { first, last };

class Trace {
 public:
  /// Watches the layers of those parameters that need a gradient. Autograd must be on.
  Trace(const Network& network, const Inputs& inputs, bool differentiable);

  [[nodiscard]] const at::Tensor& outputs() const { return outputs_; }
  /// The largest output of any layer, in numbers.
  [[nodiscard]] std::int64_t largest_layer() const { return largest_layer_; }

  /// A backward pass for each direction, unless the only layer watched gives the outputs.
  void differentiate(const Jacobian& aimed);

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
    std::vector<at::Tensor> slopes;     ///< One for each direction.
    std::array<at::Tensor, 2> by_rows;  ///< The same as B by K by O by T, for each RowOrder.
  };

  [[nodiscard]] bool gives_outputs(const Use& use) const;
  [[nodiscard]] std::optional<Block> block_of(Use& use, bool weight, RowOrder order) const;

  bool differentiable_;
  at::Tensor outputs_;
  std::vector<Use> uses_;
  std::int64_t largest_layer_ = 0;
};

}  // namespace posterity::posthoc
