// Gaussian mixtures of features and targets together, and what they say of one target given all
// that comes before it.
#pragma once

#include <span>
#include <vector>

#include "posterity/random.h"
#include "predict/archive.h"

namespace posterity {

/// A mixture's conditional distribution of one coordinate: linear experts under a quadratic gate.
struct Experts {
  /// The components' logits, means and log standard deviations, by `monomials`.
  Panel coefficients;

  /// As `truncated_log_densities` takes them.
  [[nodiscard]] Panel mixtures(const Panel& monomials) const {
    return product(coefficients, monomials);
  }
  void store(Archive& archive) { archive(coefficients); }
};

[[nodiscard]] constexpr Index monomial_count(Index coordinates) {
  return (coordinates + 1) * (coordinates + 2) / 2;
}

/// With u = (1, the first `coordinates` rows of `points`): the rows u_a u_b for b <= a, in order.
[[nodiscard]] Panel monomials(const Panel& points, Index coordinates);

/// The mixtures that `rows` can support have 2, 4, 8 and so on components, and this is their count.
[[nodiscard]] Index mixture_sizes(Index rows, Index coordinates);

/// Fits that many mixtures by EM, each from the last by splitting its components. `points` has a
/// point in each column, with about unit covariance. Returns for each coordinate from `first` on
/// the experts of each mixture.
[[nodiscard]] std::vector<std::vector<Experts>> fit_experts(const Panel& points,
                                                            std::span<const double> weights,
                                                            Index first, Index sizes,
                                                            Random random);

}  // namespace posterity
