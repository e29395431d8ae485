#include "cluster/reference/standard_table.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mixture/fill.h"

namespace posterity::engines {
namespace {

double deviation_of(std::span<const double> values, double mean) {
  double sum = 0;
  for (const double value : values) sum += (value - mean) * (value - mean);
  return std::sqrt(sum / static_cast<double>(values.size()));
}

std::optional<LevelMap> levels_of(MatrixView points, int column, const ClusterOptions& options) {
  if (!engine_reads_levels(options)) return std::nullopt;
  const std::vector<Keyed> sorted = sorted_column(points, column);
  if (!options.levels.empty() && options.levels[column] > 0) {
    return sorted.empty() ? LevelMap() : unordered_levels(column, frequencies_of(sorted));
  }
  const std::optional<Frequencies> frequencies = discrete_frequencies(sorted);
  if (!frequencies) return std::nullopt;
  return ordered_levels(column, *frequencies);
}

}  // namespace

StandardTable::StandardTable(MatrixView original, const ClusterOptions& request)
    : centre(original.cols()), scale(original.cols(), 1) {
  const EngineOptions& options = request.reference;
  if (options.fill) fill = fill_values(original, options.fill == Fill::median);
  std::vector<double> values;
  for (Index j = 0; j < original.cols(); ++j) {
    if (std::optional<LevelMap> map = levels_of(original, static_cast<int>(j), request)) {
      if (map->shares.size() > 1) discrete.push_back(std::move(*map));
      continue;
    }
    values.clear();
    for (Index i = 0; i < original.rows(); ++i) {
      if (!std::isnan(original(i, j))) values.push_back(original(i, j));
    }
    if (values.empty()) continue;
    if (options.fill) values.resize(original.rows(), fill[j]);
    centre[j] = mean_of(values);
    const auto [low, high] = std::ranges::minmax(values);
    if (low < high) {
      scale[j] = deviation_of(values, centre[j]);
      check_spread(j, low, high, scale[j]);
    }
    if (low < high || options.beta) kept.push_back(j);
    log_jacobian -= static_cast<double>(values.size()) * std::log(scale[j]);
  }

  std::vector<Index> rows(original.rows());
  std::iota(rows.begin(), rows.end(), 0);
  levels = read_levels(discrete, original, rows);
  for (const std::int32_t level : levels.cells) {
    if (level != levels.prior->missing()) log_jacobian += levels.prior->log_shares[level];
  }

  points = Matrix(original.rows(), std::ssize(kept));
  for (Index i = 0; i < points.rows(); ++i) {
    bool incomplete = false;
    for (Index a = 0; a < points.cols(); ++a) {
      const Index j = kept[a];
      const double value = options.fill && std::isnan(original(i, j)) ? fill[j] : original(i, j);
      points(i, a) = (value - centre[j]) / scale[j];
      incomplete = incomplete || std::isnan(value);
    }
    if (incomplete) ++incomplete_rows;
  }
}

Matrix StandardTable::start_points() const {
  if (discrete.empty()) return points;
  const LevelPrior& prior = *levels.prior;
  Matrix both(points.rows(), points.cols() + prior.missing());
  for (Index i = 0; i < points.rows(); ++i) {
    const auto indicators = std::ranges::copy(points.row(i), both.row(i).begin()).out;
    for (int j = 0; j < levels.columns; ++j) {
      const std::int32_t own = levels.row(i)[j];
      for (int l = prior.first[j]; l < prior.first[j + 1]; ++l) {
        indicators[l] = own == prior.missing() ? 0 : (l == own ? 1 : 0) - prior.shares[l];
      }
    }
  }
  return both;
}

NormalWishart StandardTable::prior(std::optional<double> beta) const {
  // Scaled to the data, a cluster is expected to have half of each column's spread. With d + 2
  // degrees of freedom, the fewest at which that expectation exists, a few rows overrule it.
  constexpr double cluster_variance = 0.25;
  constexpr double centre_weight = 0.01;
  NormalWishart prior{Moments(points.cols()), static_cast<double>(points.cols() + (beta ? 0 : 2))};
  prior.moments.weight = beta.value_or(centre_weight);
  for (Index a = 0; a < points.cols(); ++a) {
    const Index j = kept[a];
    prior.moments.mean[a] = beta ? -centre[j] / scale[j] : 0;
    prior.moments.scatter(a, a) = beta ? 1 / (scale[j] * scale[j]) : cluster_variance;
  }
  return prior;
}

GaussianCluster StandardTable::restore(double weight, std::span<const double> mean,
                                       const Matrix& covariance) const {
  const Index columns = std::ssize(centre);
  GaussianCluster cluster{weight, centre, Matrix(columns, columns)};
  for (Index j = 0; j < columns; ++j) cluster.covariance(j, j) = 1;
  // Multiplying the guarded factor out again makes the result positive definite despite rounding.
  Matrix root = covariance;
  factor_in_place(root);
  for (Index a = 0; a < points.cols(); ++a) {
    const Index j = kept[a];
    cluster.mean[j] += scale[j] * mean[a];
    for (Index b = 0; b <= a; ++b) {
      const Index k = kept[b];
      double sum = 0;
      for (Index c = 0; c <= b; ++c) sum += root(a, c) * root(b, c);
      cluster.covariance(j, k) = cluster.covariance(k, j) = scale[j] * scale[k] * sum;
    }
  }
  return cluster;
}

Index observed_first(std::span<const double> row, std::vector<Index>& order) {
  order.clear();
  for (Index j = 0; j < std::ssize(row); ++j) {
    if (!std::isnan(row[j])) order.push_back(j);
  }
  const Index observed = std::ssize(order);
  for (Index j = 0; j < std::ssize(row); ++j) {
    if (std::isnan(row[j])) order.push_back(j);
  }
  return observed;
}

}  // namespace posterity::engines
