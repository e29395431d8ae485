// The normal-inverse-Wishart algebra of one slot.
#pragma once

#include <array>
#include <span>

#include "base/packed.h"
#include "cluster/networks/slots/settings.h"
#include "kernels/mixture.h"

namespace posterity {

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
  /// The rest is derived from the scatter and the degrees of freedom.
  Symmetric inverse{};
  double log_det = 0;
  double log_gamma = 0;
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
