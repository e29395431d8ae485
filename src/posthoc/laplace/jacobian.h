// The Jacobian of a network's outputs in its parameters, kept in factors, and its algebra.
//
// For a dense layer with input a, and slope g of an output in the layer's own output, the weight's
// Jacobian is the outer product g a'. Nothing here forms it. B counts rows, C outputs, K directions
// among the outputs, and P parameters.
#pragma once

#include <vector>

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

/// The combinations of outputs that are differentiated. With no tensor, each output alone.
struct Directions {
  at::Tensor given;  ///< B by K by C.
  /// B by C, in float64. It stands for the C directions sqrt(p_k) (e_k - p), whose outer products
  /// sum to the softmax's Hessian.
  at::Tensor probabilities;
  at::Tensor shared;  ///< K by C: the same for every row.
};

/// The columns of one parameter tensor. A layer that is used at T positions, as a convolution is,
/// sums its outer products over them. Where positions are kept, both tensors end in a dimension T.
struct Block {
  /// B by K by O. Undefined if the layer's output is the network's, since they are then the
  /// directions themselves, which for many classes are too large to write out.
  at::Tensor slopes;
  /// B by I. Undefined if the slopes are the Jacobian itself, as for a bias.
  at::Tensor inputs;
  bool transposed = false;  ///< The weight is I by O.
  /// For an embedding of `vocabulary` vectors of D: the B by T vectors that the rows read. The
  /// slopes, B by K by TD, are then those vectors' columns, and zero where a row repeats one.
  at::Tensor tokens = {};
  std::int64_t vocabulary = 0;

  [[nodiscard]] bool has_positions() const { return slopes.defined() && slopes.dim() == 4; }
};

struct Jacobian {
  at::Tensor outputs;  ///< B by C.
  Directions directions;
  std::vector<Block> blocks;
  bool in_eigenbasis = false;  ///< As `Curvature::prepared` leaves it, and for no other use.

  [[nodiscard]] std::int64_t rows() const { return outputs.size(0); }
  [[nodiscard]] std::int64_t num_directions() const;
  [[nodiscard]] bool of_each_output() const;
  /// B by K by C.
  [[nodiscard]] at::Tensor direction_matrix() const;
  [[nodiscard]] at::Tensor slopes(const Block& block) const;
  [[nodiscard]] std::int64_t num_columns(const Block& block) const;
  /// The numbers it holds.
  [[nodiscard]] double size() const;
  [[nodiscard]] Jacobian to(at::ScalarType type) const;
};

/// A block with positions, or of a transposed weight or an embedding, written out. Others as they
/// are.
[[nodiscard]] Block without_positions(const Block& block);

// All below take blocks without positions. `column_squares`, and `covariance_of` with variances,
// take an embedding's as it is.

/// The rows of all parts, which must be of each output or have given directions.
[[nodiscard]] Jacobian join(const std::vector<Jacobian>& parts);

/// Some columns of one block: B by K by their number.
[[nodiscard]] at::Tensor columns_of(const Jacobian& jacobian, const Block& block,
                                    const at::Tensor& columns);

/// J V' for R by P `vectors`: B by K by R.
[[nodiscard]] at::Tensor times(const Jacobian& jacobian, const at::Tensor& vectors);

/// R by P: the sums of J's rows, weighted by B by K by R `coefficients`.
[[nodiscard]] at::Tensor combine_rows(const Jacobian& jacobian, const at::Tensor& coefficients);

/// Adds J'J to the blocks on and below the diagonal of the P by P `total`.
void add_gram(const Jacobian& jacobian, const at::Tensor& total);

/// The diagonal of J'J.
[[nodiscard]] at::Tensor column_squares(const Jacobian& jacobian);

/// J1 J2': B1 by K1 by B2 by K2.
[[nodiscard]] at::Tensor tangent_kernel(const Jacobian& left, const Jacobian& right);

/// J D J' for a diagonal D, given for each block as O by I, or as O if it has no inputs; none
/// stands for the identity. Slopes with one row count for all rows.
[[nodiscard]] at::Tensor covariance_of(const Jacobian& jacobian, Covariance form,
                                       const std::vector<at::Tensor>& variances = {});

/// F F' for B by K by R `features`.
[[nodiscard]] at::Tensor covariance_of(const at::Tensor& features, Covariance form);

}  // namespace posterity::posthoc
