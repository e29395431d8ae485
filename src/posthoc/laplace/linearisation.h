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
};

class Linearisation {
 public:
  /// Takes a snapshot. A few rows of `example` show which parameters the tap accounts for.
  Linearisation(const Network& network, Selection selection, const Inputs& example);
  Linearisation(const Network& network, const Archive& archive);
  void store(Archive& archive) const;

  [[nodiscard]] Jacobian jacobian(const Inputs& inputs, const JacobianOptions& options = {}) const;
  /// For any number of rows, without positions. `directions` is B by K by C, or undefined.
  [[nodiscard]] Jacobian jacobian_in_runs(const Inputs& inputs, const at::Tensor& directions) const;

  [[nodiscard]] const Network& network() const { return network_; }
  [[nodiscard]] const at::TensorOptions& options() const { return options_; }
  [[nodiscard]] const std::vector<BlockShape>& shapes() const { return shapes_; }
  [[nodiscard]] std::int64_t num_outputs() const { return num_outputs_; }
  [[nodiscard]] std::int64_t size() const { return values_.numel(); }
  /// The P selected numbers, and the network's weights with others in their place.
  [[nodiscard]] const at::Tensor& values() const { return values_; }
  [[nodiscard]] Weights weights_with(const at::Tensor& values) const;

  /// About how many numbers a row of the Jacobian holds without positions.
  [[nodiscard]] double held_per_row(std::int64_t directions) const;
  /// About how many it takes to compute one.
  [[nodiscard]] double work_per_row(std::int64_t directions) const;
  /// So that a run of rows takes moderate memory, if the caller adds `extra` numbers for each.
  [[nodiscard]] std::int64_t rows_at_once(std::int64_t directions, double extra = 0) const;

 private:
  /// Numbers for each row.
  struct Cost {
    double once = 0;
    double per_direction = 0;
  };

  void prepare(const Network& copy);
  void probe(const Inputs& example);
  void find_shapes();
  void add_row_by_row(Jacobian& jacobian, const Inputs& inputs, bool differentiable) const;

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
  Cost held_, work_;
};

}  // namespace posterity::posthoc
