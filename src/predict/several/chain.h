// One fit of the targets in turn, each given the features and the targets before it.
#pragma once

#include <array>

#include "predict/several/density_network.h"
#include "predict/several/experts.h"
#include "predict/several/linear_chain.h"

namespace posterity {

/// The lowest and the highest that a target can be.
using TargetBounds = std::array<double, 2>;

/// Rows as a chain sees them. For each target, only what comes before it need be filled in.
struct ChainRows {
  MatrixView features;  ///< Either one row for each, or a single one that all share.
  Matrix targets;
  Matrix means;  ///< Of the linear regressions.
};

/// Every member gives a target's residual from its linear regression, in standard deviations of
/// those residuals, a mixture of normals that is cut off at the target's bounds.
class TargetChain {
 public:
  /// The members are one normal, the network, and then each size of Gaussian mixture.
  static constexpr Index normal_member = 0;
  static constexpr Index network_member = 1;
  static constexpr Index first_mixture_member = 2;

  /// Fits a chain on all rows but each list in `held`. `logs[k]` receives, for those rows in turn,
  /// the log density of target k under each member.
  [[nodiscard]] static std::vector<TargetChain> fit(const ScaledRows& rows,
                                                    std::span<const TargetBounds> bounds,
                                                    std::span<const std::vector<Index>> held,
                                                    const Random& random,
                                                    std::vector<Matrix>& logs);

  /// Fills in target k of the rows, which share their features. Row i takes the member `members[i]`
  /// and the stream `streams[i]`.
  void draw(Index k, TargetBounds bounds, std::span<const Index> members, std::span<Random> streams,
            ChainRows& rows) const;

  void store(Archive& archive, Index features, Index targets, Index members);

 private:
  struct Fitting;

  void set_projection(const ScaledRows& rows);
  void fill_means(Index k, ChainRows& rows) const;
  [[nodiscard]] double residual(const ChainRows& rows, Index i, Index k) const;
  /// The mixtures' coordinates: the projected features, then the residuals of `targets` targets.
  [[nodiscard]] Panel coordinates(const ChainRows& rows, Index targets) const;
  [[nodiscard]] Panel network_inputs(const ChainRows& rows, Index k) const;
  [[nodiscard]] Panel cases(const ChainRows& rows, Index k, TargetBounds bounds,
                            std::span<const double> weights) const;
  [[nodiscard]] Panel mixtures(const ChainRows& rows, Index k, Index member) const;

  LinearChain linear_;
  Matrix projection_;  ///< Coordinates by features.
  std::vector<CutNormal> normals_;
  std::vector<DensityNetwork> networks_;
  std::vector<std::vector<Experts>> experts_;  ///< For each target, and each size of mixture.
};

}  // namespace posterity
