// The normal-inverse-Wishart algebra of one slot.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/packed.h"
#include "kernels/pairs.h"

namespace posterity {

/// The prior that a model learned from, which also decides how its slots are regularised.
enum class Family : std::uint8_t {
  gaussian,  ///< Every cluster is one Gaussian, unrelated in shape to the others.
  general,   ///< Clusters have related shapes and heavy tails, and may be unions of slots.
};

/// Added to the pooled variances, in units of a column's own, so that a column which is constant
/// within the slots or a copy of another does not decide everything.
inline constexpr double least_variance = 2e-4;
/// Its place with `any_scale`: a little above the rounding of standardised values.
inline constexpr double finest_variance = 1e-14;

using Point = std::array<double, max_slot_dims>;
using Symmetric = std::array<double, packed_size(max_slot_dims)>;

/// Sufficient statistics of weighted rows; expected ones where cells are missing.
struct Moments {
  double size = 0;
  double seen = 0;     ///< As in RowSums.
  double entropy = 0;  ///< As in RowSums.
  Point mean{};
  Symmetric scatter{};
};

/// Sigma ~ inverse Wishart(dof, scatter) and mu ~ N(mean, Sigma / mean_count).
struct SlotPrior {
  int dims = 0;
  Family family = Family::general;
  Point mean{};
  double mean_count = 0;
  double dof = 0;
  Symmetric scatter{};
  /// In the general family, a slot of more than a few rows has whatever volume those show.
  bool any_scale = false;
  /// The predictives of large slots are Gaussian, as the sums of their moments assume. Heavier
  /// tails suit a search, but make overlapping slots drift over many steps of EM.
  bool light_tails = false;
  /// Added to each slot's variances, if tied values were not spread over their step.
  Point rounding{};
  /// The rest is derived from the scatter and the degrees of freedom.
  Symmetric inverse{};
  double log_det = 0;
  double log_gamma = 0;

  [[nodiscard]] PriorView view() const;
};

/// A slot's Student-t predictive.
struct Student {
  Point mean{};
  Symmetric scale{};
  Symmetric root{};
  double log_det = 0;
  double dof = 0;
  double weight = 0;
  double mean_count = 0;
  double posterior_dof = 0;

  [[nodiscard]] StudentView view() const {
    return {mean.data(), scale.data(), root.data(), log_det,
            dof,         weight,       mean_count,  posterior_dof};
  }
};

/// A first guess, for slots of about this variance in every direction.
[[nodiscard]] SlotPrior initial_prior(Family family, int dims, double variance);

/// One empirical-Bayes step from `prior` towards what the slots show. `inertia` is how many rows
/// the old prior counts for in the general family.
[[nodiscard]] SlotPrior refit_prior(const SlotPrior& prior, std::span<const Moments* const> slots,
                                    double inertia);

/// The same shape, held `factor` times as firmly.
[[nodiscard]] SlotPrior rescale_prior(SlotPrior prior, double factor);

/// Missing cells are integrated out under `guide`.
[[nodiscard]] Moments measure(const Rows& rows, const double* weights, const Student& guide);

[[nodiscard]] Moments combine(const Moments& a, const Moments& b, int dims);

void predict(const SlotPrior& prior, const Moments& moments, Student& student);

/// ln p(rows, and that they share a cluster), up to a constant for each row. With missing cells it
/// is the variational lower bound.
[[nodiscard]] double log_evidence(const SlotPrior& prior, const Moments& moments);

}  // namespace posterity
