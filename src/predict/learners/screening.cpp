#include "predict/learners/screening.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "base/context.h"
#include "base/radix_sort.h"
#include "predict/archive.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// Enough rows to rank columns and to find a direction. More would only take memory.
constexpr Index max_screening_rows = 20'000;
constexpr Index max_dense_outputs = 8;
constexpr int max_components = 16;
/// Quartiles show a bend or a hump at little cost in degrees of freedom.
constexpr Index screening_bins = 4;
constexpr Index levels_per_column = 3;

MatrixView screening_rows(const DataSet& known) {
  return {known.inputs.data(), std::min(known.inputs.rows(), max_screening_rows),
          known.inputs.cols()};
}

/// Wilson and Hilferty's normal score of a chi-square statistic.
double normal_score(double statistic, double freedom) {
  const double variance = 2 / (9 * freedom);
  return (std::cbrt(statistic / freedom) - 1 + variance) / std::sqrt(variance);
}

/// The stronger of two tests: of a slope along the ranks, and of differences between bins.
double evidence_of_effect(const std::vector<Keyed>& cells, bool is_category, const Panel& targets,
                          Index rows) {
  const Index present = std::ssize(cells);
  std::vector<Index> bins(rows);  // Missing cells have bin 0.
  std::vector<double> ranks(rows);
  std::vector<double> sizes{static_cast<double>(rows - present)};
  double rank_square = 0;
  for (Index begin = 0, end = 0, quartile = -1; begin < present; begin = end) {
    while (end < present && cells[end].key == cells[begin].key) ++end;
    const Index own = (begin + end) / 2 * screening_bins / present;
    if (is_category || own != quartile) sizes.push_back(0);
    quartile = own;
    for (Index k = begin; k < end; ++k) {
      bins[cells[k].item] = std::ssize(sizes) - 1;
      ranks[cells[k].item] = static_cast<double>(begin + end - present);
      rank_square += std::pow(begin + end - present, 2);
      ++sizes.back();
    }
  }
  const auto filled = static_cast<double>(std::ssize(sizes) - std::ranges::count(sizes, 0.0));
  if (filled < 2) return -HUGE_VAL;
  double slope = 0;
  double between = 0;
  for (Index k = 0; k < targets.rows(); ++k) {
    std::vector<double> sums(sizes.size());
    double along = 0;
    for (Index i = 0; i < rows; ++i)
      sums[bins[i]] += targets[k][i], along += ranks[i] * targets[k][i];
    slope += along * along / std::max(rank_square, 1.0);
    for (Index b = 0; b < std::ssize(sums); ++b)
      between += sums[b] * sums[b] / std::max(sizes[b], 1.0);
  }
  // The indicators of c classes have c - 1 degrees of freedom between them.
  const auto outputs = static_cast<double>(targets.rows());
  const double freedom = std::max(outputs - 1, 1.0);
  const double binned = normal_score(between * freedom / outputs, freedom * (filled - 1));
  return is_category ? binned : std::max(binned, normal_score(slope * freedom / outputs, freedom));
}

void add_scaled_rows(const Panel& from, std::span<const float> factors, Panel& to) {
  for (Index r = 0; r < to.rows(); ++r) {
    for (Index j = 0; j < to.cols(); ++j) to[r][j] += factors[r] * from[r][j];
  }
}

}  // namespace

std::vector<Index> screen_columns(const DataSet& known, const Panel& targets, Index count) {
  const MatrixView inputs = screening_rows(known);
  std::vector<double> evidence(inputs.cols());
  parallel_for(inputs.cols(), [&](Index j) {
    evidence[j] =
        evidence_of_effect(sorted_column(inputs, j), known.has_category(j), targets, inputs.rows());
  });
  std::vector<Index> columns = all_positions(inputs.cols());
  std::ranges::stable_sort(columns, std::greater(), [&](Index j) { return evidence[j]; });
  columns.resize(std::min(count, inputs.cols()));
  std::ranges::sort(columns);
  return columns;
}

// Conjugate gradients on the normal equations pass through the fits of partial least squares, one
// component at a step. All folds and outputs take their steps together, as the rows of a panel.
DenseScores::DenseScores(const DataSet& known, const Panel& targets) {
  const MatrixView inputs = screening_rows(known);
  const Index rows = inputs.rows();
  for (Index j = 0; j < inputs.cols(); ++j) {
    if (!known.has_category(j)) {
      add_feature({.column = j}, inputs);
      continue;
    }
    std::map<double, Index> counts;
    for (const Keyed& cell : sorted_column(inputs, j)) ++counts[from_order_key(cell.key)];
    for (Index k = 0; k < levels_per_column && !counts.empty(); ++k) {
      const auto commonest =
          std::ranges::max_element(counts, {}, [](auto entry) { return entry.second; });
      add_feature({.column = j, .is_level = true, .level = commonest->first}, inputs);
      counts.erase(commonest);
    }
  }
  if (features_.empty()) return;
  const Panel by_row = standardise(inputs);
  const Panel by_feature = by_row.transposed();
  const Index fits =
      folds * (targets.rows() == 2 ? 1 : std::min(targets.rows(), max_dense_outputs));
  Panel errors(fits, rows);
  for (Index r = 0; r < fits; ++r) std::copy_n(targets[r / folds], rows, errors[r]);
  const auto without_held_rows = [&](Panel values) {
    for (Index r = 0; r < fits; ++r) {
      for (Index i = r % folds; i < rows; i += folds) values[r][i] = 0;
    }
    return values;
  };

  Panel slopes = slopes_ = Panel(fits, by_row.cols());
  Panel direction = slopes;
  std::vector<float> last_squares(fits, 1);
  std::vector<float> factors(fits);
  double least_error = HUGE_VAL;
  for (int step = 0; step < max_components; ++step) {
    Context::poll();
    Panel gradient = product(without_held_rows(errors), by_row);
    const std::vector<float> squares = row_products(gradient, gradient);
    for (Index r = 0; r < fits; ++r) factors[r] = squares[r] / (last_squares[r] + 1e-6F);
    add_scaled_rows(direction, factors, gradient);
    direction = std::move(gradient);
    last_squares = squares;
    const Panel change = product(direction, by_feature);
    const std::vector<float> lengths = row_products(without_held_rows(change), change);
    for (Index r = 0; r < fits; ++r) factors[r] = squares[r] / (lengths[r] + 1e-6F);
    add_scaled_rows(direction, factors, slopes);
    for (float& factor : factors) factor = -factor;
    add_scaled_rows(change, factors, errors);
    double error = 0;
    for (Index r = 0; r < fits; ++r) {
      for (Index i = r % folds; i < rows; i += folds) error += errors[r][i] * errors[r][i];
    }
    if (error < least_error) least_error = error, slopes_ = slopes;
  }
}

void DenseScores::add_feature(Feature feature, MatrixView inputs) {
  std::vector<double> values;
  for (Index i = 0; i < inputs.rows(); ++i) {
    const double x = inputs(i, feature.column);
    if (!std::isnan(x)) values.push_back(feature.is_level ? (x == feature.level ? 1 : 0) : x);
  }
  const auto count = static_cast<double>(values.size());
  for (const double x : values) feature.mean += x / count;
  double spread = 0;
  for (const double x : values) spread += std::abs(x - feature.mean) / count;
  double square = 0;
  for (const double x : values) square += std::pow((x - feature.mean) / spread, 2) / count;
  feature.sd = spread * std::sqrt(square);
  if (std::isnormal(feature.sd) && std::ranges::min(values) < std::ranges::max(values)) {
    features_.push_back(feature);
  }
}

Panel DenseScores::standardise(MatrixView inputs) const {
  constexpr double reach = 4;  // Keeps a wild cell from deciding a row's score.
  Panel cells(inputs.rows(), std::ssize(features_));
  for (Index i = 0; i < cells.rows(); ++i) {
    for (Index j = 0; j < cells.cols(); ++j) {
      const Feature& feature = features_[j];
      const double x = inputs(i, feature.column);
      if (std::isnan(x)) continue;
      const double value = feature.is_level ? (x == feature.level ? 1 : 0) : x;
      cells[i][j] =
          static_cast<float>(std::clamp((value - feature.mean) / feature.sd, -reach, reach));
    }
  }
  return cells;
}

Panel DenseScores::score(MatrixView inputs, bool known) const {
  constexpr Index part_rows = 1024;
  Panel scores(outputs(), inputs.rows());
  const Panel slopes = slopes_.transposed();
  for (Index first = 0; outputs() > 0 && first < inputs.rows(); first += part_rows) {
    const Index count = std::min(part_rows, inputs.rows() - first);
    const Panel all =
        product(standardise({inputs.row(first).data(), count, inputs.cols()}), slopes);
    for (Index i = 0; i < count; ++i) {
      for (Index r = 0; r < all.cols(); ++r) {
        const float share = !known ? 1.0F / folds : r % folds == (first + i) % folds ? 1 : 0;
        scores[r / folds][first + i] += share * all[i][r];
      }
    }
  }
  return scores;
}

void DenseScores::Feature::store(Archive& archive) { archive(column, is_level, level, mean, sd); }

void DenseScores::store(Archive& archive, Index columns) {
  archive(features_, slopes_);
  archive.require(slopes_.rows() % folds == 0 && slopes_.cols() == std::ssize(features_),
                  "dense scores");
  for (const Feature& feature : features_) {
    archive.require_index(feature.column, columns, "dense scores");
    archive.require(feature.sd > 0, "dense scores");
  }
}

}  // namespace posterity
