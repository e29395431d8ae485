#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>
#include <vector>

#include "metrics/matching.h"
#include "posterity/errors.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

void check_rows(Index truth_rows, Index rows) {
  if (truth_rows != rows || rows == 0) {
    throw InputError(fmt::format(
        "found {} true classes and {} clustered rows; expected the same number, at least 1.",
        truth_rows, rows));
  }
}

// The non-empty cells of the table of classes by clusters, and its margins.
struct Contingency {
  std::map<std::pair<int, int>, Index> cells;
  std::map<int, Index> classes;
  std::map<int, Index> clusters;
  Index rows;

  Contingency(std::span<const int> truth, std::span<const int> labels) : rows(std::ssize(truth)) {
    check_rows(rows, std::ssize(labels));
    for (Index i = 0; i < rows; ++i) ++cells[{truth[i], labels[i]}];
    for (const auto& [cell, size] : cells) {
      classes[cell.first] += size;
      clusters[cell.second] += size;
    }
  }

  [[nodiscard]] bool partitions_are_equal() const {
    return cells.size() == classes.size() && cells.size() == clusters.size();
  }
};

double pairs_among(Index size) { return static_cast<double>(size * (size - 1)) / 2; }

double pairs_within(const auto& groups) {
  double sum = 0;
  for (const auto& [name, size] : groups) sum += pairs_among(size);
  return sum;
}

double entropy(const auto& groups, Index rows) {
  double sum = 0;
  for (const auto& [name, size] : groups) {
    const double share = static_cast<double>(size) / static_cast<double>(rows);
    sum -= share * std::log(share);
  }
  return sum;
}

// E[(m / n) ln(n m / (a b))] for the hypergeometric overlap m of random groups of a and b among n
// rows. The weights grow outward from the mode by their ratios, which needs no huge factorials, and
// stop where they no longer count.
double expected_information(double a, double b, double n) {
  constexpr double negligible = 1e-30;
  const auto information = [&](double m) { return m > 0 ? m / n * std::log(n * m / (a * b)) : 0; };
  const double mode = std::floor((a + 1) * (b + 1) / (n + 2));
  double total_weight = 1;
  double sum = information(mode);
  for (const double step : {-1.0, 1.0}) {
    double weight = 1;
    for (double m = mode; weight > negligible; m += step) {
      weight *= step > 0 ? (a - m) * (b - m) / ((m + 1) * (n - a - b + m + 1))
                         : m * (n - a - b + m) / ((a - m + 1) * (b - m + 1));
      total_weight += weight;
      sum += weight * information(m + step);
    }
  }
  return sum / total_weight;
}

std::map<double, double> groups_by_size(const std::map<int, Index>& groups) {
  std::map<double, double> counts;
  for (const auto& [name, size] : groups) ++counts[static_cast<double>(size)];
  return counts;
}

}  // namespace

double adjusted_rand_index(std::span<const int> truth, std::span<const int> labels) {
  const Contingency table(truth, labels);
  if (table.partitions_are_equal()) return 1;
  const double in_classes = pairs_within(table.classes);
  const double in_clusters = pairs_within(table.clusters);
  const double expected = in_classes * (in_clusters / pairs_among(table.rows));
  return (pairs_within(table.cells) - expected) / ((in_classes + in_clusters) / 2 - expected);
}

double adjusted_mutual_information(std::span<const int> truth, std::span<const int> labels) {
  const Contingency table(truth, labels);
  if (table.partitions_are_equal()) return 1;
  if (table.classes.size() == 1 || table.clusters.size() == 1) return 0;
  const double both = entropy(table.classes, table.rows) + entropy(table.clusters, table.rows);
  const double information = both - entropy(table.cells, table.rows);
  const auto cluster_sizes = groups_by_size(table.clusters);
  double expected = 0;
  for (const auto& [a, classes] : groups_by_size(table.classes)) {
    for (const auto& [b, clusters] : cluster_sizes) {
      expected += classes * clusters * expected_information(a, b, static_cast<double>(table.rows));
    }
  }
  return (information - expected) / (both / 2 - expected);
}

double purity(std::span<const int> truth, std::span<const int> labels) {
  const Contingency table(truth, labels);
  std::map<int, Index> commonest;
  for (const auto& [cell, size] : table.cells) {
    commonest[cell.second] = std::max(commonest[cell.second], size);
  }
  Index sum = 0;
  for (const auto& [cluster, size] : commonest) sum += size;
  return static_cast<double>(sum) / static_cast<double>(table.rows);
}

double best_matching_nll(std::span<const int> truth, MatrixView responsibilities) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Index rows = responsibilities.rows();
  check_rows(std::ssize(truth), rows);
  std::map<int, Index> position;
  for (const int name : truth) position.try_emplace(name, std::ssize(position));
  if (std::ssize(position) > responsibilities.cols()) return infinity;

  // No positive double has a logarithm below -745, so this outweighs any matching of finite cost.
  const double impossible = 1000 * static_cast<double>(rows);
  Matrix cost(std::ssize(position), responsibilities.cols());
  for (Index i = 0; i < rows; ++i) {
    const std::span<double> sums = cost.row(position[truth[i]]);
    for (Index c = 0; c < cost.cols(); ++c) {
      const double probability = responsibilities(i, c);
      if (probability < 0 || !std::isfinite(probability)) {
        throw InputError(fmt::format("responsibility ({}, {}) is {}; expected a probability.", i, c,
                                     probability));
      }
      sums[c] = std::min(impossible, sums[c] - std::log(probability));
    }
  }
  const std::vector<int> columns = best_matching(cost);
  double sum = 0;
  for (Index c = 0; c < cost.rows(); ++c) sum += cost(c, columns[c]);
  return sum < impossible ? sum / static_cast<double>(rows) : infinity;
}

}  // namespace posterity
