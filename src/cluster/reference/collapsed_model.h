// The mixture with its weights, means, covariances and shares of levels integrated out.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cluster/reference/moments.h"
#include "mixture/categorical.h"
#include "posterity/random.h"

namespace posterity::engines {

/// The rows of one cluster. Another row x joins it with log weight
/// constant - exponent ln(1 + shrink q), a Student t in the whitened squared distance q.
struct Group {
  Moments rows;
  std::vector<double> counts;  ///< Of the levels of the discrete columns.
  // `CollapsedModel::refresh` derives the rest from those.
  LevelPredictive levels;
  Moments posterior;
  Whitener whitener;  ///< Of the posterior's scatter.
  double constant = 0;
  double exponent = 0;
  double shrink = 0;

  [[nodiscard]] Index size() const { return static_cast<Index>(rows.weight); }
  [[nodiscard]] double distance(std::span<const double> x) const {
    return whitener.distance(x.data(), posterior.mean.data());
  }
};

/// A partition into t groups has the prior V(t) prod Gamma(size + g). For k ~ U(1, max_clusters)
/// components with Dirichlet(1) weights, g = 1 and V(t) = sum_k P(k) k! (k - 1)! / ((k - t)!
/// (k + n - 1)!). For a Dirichlet process, g = 0 and V(t) = c^t Gamma(c) / Gamma(c + n).
/// Threads may share one.
class CollapsedModel {
 public:
  CollapsedModel(NormalWishart prior, Index rows, int max_clusters,
                 std::optional<double> dirichlet_process, LevelRows levels = {});

  /// Counts a row's discrete cells in a group, or with a weight of -1 out of it.
  void add_levels(Group& group, Index row, double weight = 1) const;
  /// What those cells add to the log weight of joining a group, or of rejoining the row's `own`.
  [[nodiscard]] double log_levels(const Group& group, Index row, bool own = false) const;

  /// ln V(t), which is minus infinity above a finite mixture's bound.
  [[nodiscard]] double log_count_prior(Index groups) const { return log_count_prior_[groups]; }
  /// For the finite mixture, P(k components | t of them have rows).
  [[nodiscard]] double component_probability(int components, Index groups) const;

  /// The group without rows. Joining it has weight 1 times the prior predictive density.
  [[nodiscard]] const Group& empty() const { return empty_; }
  void refresh(Group& group) const;

  /// A group's factor in the joint density: ln Gamma(size + g) + ln p(its rows).
  [[nodiscard]] double log_factor(const Group& group) const;
  /// The log weight with which x joins the group.
  [[nodiscard]] static double log_join(const Group& group, std::span<const double> x);
  /// The same for a row that is in the group, as if it had first been taken out of it.
  [[nodiscard]] double log_rejoin(const Group& group, std::span<const double> x) const;

  /// A row with missing cells, and space for working on it.
  struct PartialRow {
    std::span<double> cells;
    std::vector<Index> order;  ///< The columns, those observed first.
    Index observed = 0;
    Matrix root;
    std::vector<double> white;
  };
  /// The log weight with which the row joins the group, its missing cells integrated out.
  [[nodiscard]] double log_join(const Group& group, PartialRow& row) const;
  /// Draws the missing cells given the observed ones and the group's rows.
  void draw_missing(const Group& group, PartialRow& row, Random& random) const;

 private:
  [[nodiscard]] double log_component_term(int components, Index groups) const;

  NormalWishart prior_;
  LevelRows levels_;
  Index rows_;
  Index columns_;
  int max_clusters_;
  std::vector<double> log_count_prior_;
  // These are indexed by a group's size n.
  std::vector<double> log_half_gamma_;  ///< ln Gamma(the predictive's degrees of freedom / 2).
  std::vector<double> log_size_;        ///< ln(n + g), or 0 for the empty group.
  std::vector<double> join_constant_;   ///< `constant`, less the determinant's part.
  std::vector<double> factor_constant_;
  Group empty_;
};

}  // namespace posterity::engines
