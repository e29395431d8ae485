#include "cluster/reference/kmeans.h"
#include "base/context.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

namespace posterity::engines {
namespace {

void place_at(std::span<const double> row, std::span<double> centre) {
  std::ranges::transform(row, centre.begin(), [](double x) { return std::isnan(x) ? 0 : x; });
}

// Returns whether any centre moved.
bool rescue_empty(MatrixView points, std::span<const int> labels, std::span<double> nearest,
                  Matrix& centres) {
  std::vector<Index> sizes(centres.rows());
  for (const int label : labels) ++sizes[label];
  bool moved = false;
  for (Index c = 0; c < centres.rows(); ++c) {
    if (sizes[c] > 0) continue;
    const auto worst = std::ranges::max_element(nearest);
    place_at(points.row(worst - nearest.begin()), centres.row(c));
    moved = moved || *worst > 1e-20;  // Anything less is the rounding of a mean of equal rows.
    *worst = 0;
  }
  return moved;
}

}  // namespace

Matrix label_means(MatrixView points, std::span<const int> labels, int count) {
  Matrix means(count, points.cols());
  Matrix cells(count, points.cols());
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      if (std::isnan(points(i, j))) continue;
      means(labels[i], j) += points(i, j);
      ++cells(labels[i], j);
    }
  }
  for (Index c = 0; c < count; ++c) {
    for (Index j = 0; j < points.cols(); ++j) means(c, j) /= std::max(cells(c, j), 1.0);
  }
  return means;
}

KMeans::KMeans(MatrixView points) : points_(points), columns_(points.cols(), points.rows()) {
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) columns_(j, i) = points(i, j);
  }
}

void KMeans::measure(std::span<const double> centre, Index first,
                     std::span<double> distances) const {
  std::ranges::fill(distances, 0);
  for (Index j = 0; j < columns_.rows(); ++j) {
    const double* const column = columns_.row(j).data() + first;
    const double middle = centre[j];
    for (Index i = 0; i < std::ssize(distances); ++i) {
      const double square = (column[i] - middle) * (column[i] - middle);
      distances[i] += square > 0 ? square : 0;  // Drops NaN, in a form that vectorises.
    }
  }
}

void KMeans::assign(KMeansFit& fit, std::span<double> nearest) const {
  constexpr Index block = 256;
  std::array<double, block> distances{};
  std::array<double, block> owners{};  // Doubles, so that the choice below vectorises.
  for (Index first = 0; first < points_.rows(); first += block) {
    const Index size = std::min(block, points_.rows() - first);
    const std::span<double> best = nearest.subspan(first, size);
    measure(fit.centres.row(0), first, best);
    owners.fill(0);
    for (int c = 1; c < fit.centres.rows(); ++c) {
      measure(fit.centres.row(c), first, std::span(distances).first(size));
      for (Index i = 0; i < size; ++i) {
        const double candidate = distances[i] < best[i] ? c : 0.0;
        owners[i] = std::max(owners[i], candidate);
      }
      for (Index i = 0; i < size; ++i) best[i] = std::min(best[i], distances[i]);
    }
    for (Index i = 0; i < size; ++i) fit.labels[first + i] = static_cast<int>(owners[i]);
  }
}

Matrix KMeans::seed(int count, Random random) const {
  const Index rows = points_.rows();
  Matrix centres(count, points_.cols());
  std::vector<double> nearest(rows);
  place_at(points_.row(random.below(rows)), centres.row(0));
  measure(centres.row(0), 0, nearest);

  std::vector<double> cumulative(rows);
  std::vector<double> tried(rows);
  std::vector<double> kept(rows);
  std::vector<double> candidate(points_.cols());
  const int trials = 2 + static_cast<int>(std::log(count));
  for (int c = 1; c < count; ++c) {
    std::partial_sum(nearest.begin(), nearest.end(), cumulative.begin());
    double least = std::numeric_limits<double>::infinity();
    for (int trial = 0; trial < trials; ++trial) {
      const auto drawn = std::ranges::lower_bound(cumulative, random.uniform() * cumulative.back());
      place_at(points_.row(drawn - cumulative.begin()), candidate);
      measure(candidate, 0, tried);
      for (Index i = 0; i < rows; ++i) tried[i] = std::min(tried[i], nearest[i]);
      const double total = std::reduce(tried.begin(), tried.end());
      if (total < least) {
        least = total;
        kept.swap(tried);
        std::ranges::copy(candidate, centres.row(c).begin());
      }
    }
    nearest.swap(kept);
  }
  return centres;
}

KMeansFit KMeans::refine(Matrix centres, int max_iterations) const {
  const auto count = static_cast<int>(centres.rows());
  KMeansFit fit{.centres = std::move(centres), .labels = std::vector<int>(points_.rows())};
  std::vector<double> nearest(points_.rows());
  assign(fit, nearest);
  while (!fit.converged && fit.iterations < max_iterations) {
    Context::poll();
    Matrix means = label_means(points_, fit.labels, count);
    const bool rescued = rescue_empty(points_, fit.labels, nearest, means);
    double moves = 0;
    for (Index i = 0; i < means.rows() * means.cols(); ++i) {
      moves += std::pow(means.data()[i] - fit.centres.data()[i], 2);
    }
    fit.centres = std::move(means);
    assign(fit, nearest);
    fit.converged = !rescued && moves <= 1e-4;
    ++fit.iterations;
  }
  fit.sum_of_squares = std::reduce(nearest.begin(), nearest.end());
  return fit;
}

}  // namespace posterity::engines
