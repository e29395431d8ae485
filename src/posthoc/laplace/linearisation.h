// A network at fixed weights, with the means to differentiate it row by row in some of them.
#pragma once

#include "posthoc/laplace/selection.h"
#include "posthoc/laplace/trace.h"

namespace posterity::posthoc {

struct BlockShape {
  Role role = Role::other;
  std::int64_t outputs = 0;
  std::int64_t inputs = 1;

  [[nodiscard]] std::int64_t size() const { return outputs * inputs; }
  bool operator==(const BlockShape&) const = default;
};

/// Chooses the directions from the network's outputs. Empty for each output alone.
using Aim = std::function<Directions(const at::Tensor& outputs)>;

struct JacobianOptions {
  Aim aim = {};
  bool keep_positions = false;
  bool differentiable = false;  ///< In the inputs, which takes the network's second derivatives.
  at::Tensor mask = {};         ///< Which rows or tokens are wanted. Undefined for all.
  /// If set, row b has only the token (this + b) modulo their number.
  std::optional<std::int64_t> first_token = std::nullopt;
};

class Linearisation {
 public:
  /// Keeps the snapshot `copy`. A few rows of `example` show which parameters the tap accounts for;
  /// without them none is, and the number of outputs is left at 0.
  Linearisation(const Network& copy, Selection selection, const std::optional<Inputs>& example);
  Linearisation(const Network& network, const Archive& archive);
  void store(Archive& archive) const;

  [[nodiscard]] Jacobian jacobian(const Inputs& inputs, const JacobianOptions& options = {}) const;
  /// For any number of rows, without positions. With B by K by C `directions`, each row has one
  /// token, as for JacobianOptions::first_token.
  [[nodiscard]] Jacobian jacobian_in_runs(const std::vector<Inputs>& groups,
                                          const at::Tensor& directions = {},
                                          std::int64_t first_token = 0) const;

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const at::TensorOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<BlockShape>& shapes() const { return shapes_; }
  [[nodiscard]] std::int64_t num_outputs() const { return num_outputs_; }
  /// Those with outputs in a row of the example.
  [[nodiscard]] std::int64_t num_tokens() const { return num_tokens_; }
  [[nodiscard]] std::int64_t size() const { return values_.numel(); }
  /// The P selected numbers, and the network's weights with others in their place.
  [[nodiscard]] const at::Tensor& values() const { return values_; }
  [[nodiscard]] Weights weights_with(const at::Tensor& values) const;

  /// About how many numbers a row of the Jacobian holds without positions.
  [[nodiscard]] double held_per_row(std::int64_t directions) const;
  /// About how many it takes to compute one.
  [[nodiscard]] double work_per_row(std::int64_t directions) const;
  /// About how many times that a row of `inputs` takes, with all its tokens and at its length.
  [[nodiscard]] double relative_work(const Inputs& inputs) const;
  /// So that a run of such rows takes moderate memory, if the caller adds `extra` numbers for each.
  [[nodiscard]] std::int64_t rows_at_once(const Inputs& inputs, std::int64_t directions,
                                          double extra = 0) const;

 private:
  /// Numbers for each row.
  struct Cost {
    double once = 0;
    double per_direction = 0;
  };

  void prepare(const Network& copy);
  void probe(const Inputs& example);
  void find_shapes();
  void add_row_by_row(Jacobian& jacobian, const Inputs& inputs, const OutputRows& rows,
                      bool differentiable) const;

  Network network_;
  Selection selection_;
  at::TensorOptions options_;
  at::Tensor values_;
  /// For each parameter. Where the tap does not account for one, each row takes a pass of its own.
  std::vector<std::optional<RowOrder>> orders_;
  std::vector<Role> roles_;
  std::vector<BlockShape> shapes_;
  std::vector<at::Tensor> entries_by_parameter_;
  at::Tensor entry_order_;  ///< From the order by parameter to the selection's.
  std::int64_t num_outputs_ = 0;
  std::int64_t num_tokens_ = 1;
  std::int64_t row_size_ = 0;  ///< Of the example's inputs, if known.
  Cost held_, work_;
};

}  // namespace posterity::posthoc
