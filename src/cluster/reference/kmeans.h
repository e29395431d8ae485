// k-means++, which is an engine and also gives the others their starts. Missing cells add nothing
// to a distance or a mean.
#pragma once

#include <span>
#include <vector>

#include "base/context.h"
#include "posterity/matrix.h"
#include "posterity/random.h"

namespace posterity::engines {

struct KMeansFit {
  Matrix centres;
  std::vector<int> labels;  ///< The nearest centre of each row.
  double sum_of_squares = 0;
  int iterations = 0;
  bool converged = false;
};

/// The mean of each label's observed cells, or 0 where it has none.
[[nodiscard]] Matrix label_means(MatrixView points, std::span<const int> labels, int count);

/// Standardised rows, laid out for distances to a centre. Threads may share one.
class KMeans {
 public:
  static constexpr int default_iterations = 300;

  /// `points` must outlive this.
  explicit KMeans(MatrixView points);

  /// Greedy k-means++: each centre is the best of 2 + ln(count) rows drawn in proportion to their
  /// squared distance from the centres so far.
  [[nodiscard]] Matrix seed(int count, Random random) const;

  /// Lloyd's iteration, until the centres' squared moves add up to 1e-4 or less. A centre that has
  /// lost its rows moves to the row that is worst served.
  [[nodiscard]] KMeansFit refine(Matrix centres, int max_iterations) const;

 private:
  void measure(std::span<const double> centre, Index first, std::span<double> distances) const;
  void assign(KMeansFit& fit, std::span<double> nearest) const;

  MatrixView points_;
  Matrix columns_;  ///< The transpose.
};

}  // namespace posterity::engines
