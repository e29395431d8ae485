// A Gaussian process with a learned relevance for each column, and nearest neighbours in its
// metric.
#pragma once

#include <functional>
#include <vector>

#include "kernels/similarities.h"
#include "posterity/random.h"
#include "predict/learners/linear_fit.h"

namespace posterity {

struct KernelEstimates {
  Estimates process;
  Panel neighbours;  ///< The neighbours' weighted mean, as outputs by rows.
  std::vector<float>
      nearest;  ///< The squared distance to the nearest, over the typical distance's.
};

/// The covariance is a Matern function of the coordinates, plus that of an additive model, plus
/// noise. A large table is cut into regions, each with a process of its own.
class KernelFit {
 public:
  static constexpr Index max_region_rows = 1280;

  KernelFit() = default;
  /// Learns the covariance. Terms 1 to `groups.size()` are the coordinates, and those of a group
  /// share a relevance. `variances` are the additive model's, for all terms, and `noise` its noise.
  KernelFit(const Panel& terms, const Panel& targets, std::vector<int> groups,
            std::span<const float> variances, float noise, Random random);

  /// Conditions on the same rows, and returns their leave-one-out estimates. A row's noise is in
  /// inverse proportion to its weight, if there are weights.
  KernelEstimates fit(const Panel& terms, const Panel& targets,
                      std::span<const float> row_weights = {});
  [[nodiscard]] KernelEstimates predict(const Panel& terms) const;

  /// The posterior covariance of the function between two sets of rows, over the noise's variance.
  [[nodiscard]] Panel covariance(const Panel& first, const Panel& second) const;

  [[nodiscard]] float noise() const;

  /// The regions' triangular factors are most of a fit's size, so reading takes them again.
  void store(Archive& archive, Index terms, Index outputs);

 private:
  /// Rows as the covariance sees them: scaled so that it needs no further parameter.
  struct Points {
    Panel coordinates;
    Panel additive;
  };
  struct Region {
    std::vector<int> rows;
    Points points;
    Panel targets;  ///< Rows by outputs, like the weights.
    Panel root;
    Panel weights;
    std::vector<float> row_weights;
    float jitter = 0;

    void store(Archive& archive);
  };
  /// Rows go to fork `below` + 1 if their coordinates reach past the threshold along the direction.
  struct Fork {
    Panel direction;
    float threshold = 0;
    Index below = 0;  ///< 0 if this is no fork but a region.
    Index region = 0;

    void store(Archive& archive);
  };

  [[nodiscard]] Points place(const Panel& terms) const;
  [[nodiscard]] Matern matern() const;
  /// For each region, the points that fall in it.
  [[nodiscard]] std::vector<std::vector<int>> sort_into_regions(const Points& points) const;
  /// The prior covariance, without noise.
  [[nodiscard]] Panel between(const Points& first, const Points& second) const;
  /// Adds the rest of the covariance to squared distances, and takes `invert_root`.
  void to_root(Panel& squares, const Panel& additive, float jitter,
               std::span<const float> row_weights = {}) const;
  /// The same for a region whose root holds its squared distances. Returns the diagonal of the
  /// inverse.
  std::vector<float> find_root(Region& region) const;
  [[nodiscard]] std::vector<int> neighbourhood(const Panel& terms, Index size,
                                               Random& random) const;
  void climb(const Panel& terms, const Panel& targets, Random& random);
  /// The log evidence of some rows for each output, up to a constant, and its gradient.
  [[nodiscard]] float evidence(const Panel& terms, const Panel& targets) const;
  /// `information`, if given, gains an estimate of the negative second derivatives.
  [[nodiscard]] std::vector<float> gradient(const Panel& terms, const Panel& targets,
                                            Panel* information = nullptr) const;
  /// Settings by rows: the covariance's derivative in each setting, times one line of `solved`.
  [[nodiscard]] Panel changes(const Points& points, Panel squares, const Panel& solved) const;
  /// The gradient of the settings' log prior, which is centred on `start`.
  [[nodiscard]] std::vector<float> prior_pull(std::span<const float> start) const;
  void polish(const Panel& terms, const Panel& targets, std::span<const float> start,
              Random& random);
  void divide(const Panel& coordinates, std::vector<int> rows, Index fork);
  void add_neighbours(const Region& region, Panel squares, std::span<const int> rows,
                      KernelEstimates& estimates) const;

  std::vector<int> groups_;
  std::vector<std::pair<Index, float>> additive_;  ///< Terms that matter, with their prior sd.
  std::vector<float> logs_;                        ///< Of four variances, then of the relevances.
  float typical_square_ = 1;
  std::vector<Fork> forks_;
  std::vector<Region> regions_;
};

}  // namespace posterity
