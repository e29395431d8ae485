#include "predict/preparation/donors.h"

#include <algorithm>
#include <cmath>

#include "base/radix_sort.h"
#include "predict/archive.h"
#include "predict/learners/design.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index max_donors = 512;
/// Each costs as much as a new row. Evenly spread, this many reach past the 5% and 95% quantiles.
constexpr Index max_completions = 24;
/// Resemblance is judged for this many of a row's unknown cells.
constexpr Index max_matched_cells = 4;

}  // namespace

Donors::Donors(const DataSet& known) : columns_(known.inputs.cols()) {
  const Index rows = known.inputs.rows();
  std::vector<Index> chosen = all_positions(std::min(rows, max_donors));
  std::ranges::stable_sort(chosen, {}, [&](Index i) { return known.targets[i]; });
  rows_ = take_rows(known.inputs, chosen);
  std::vector<Index> gaps(columns_.size());
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < rows_.cols(); ++j) gaps[j] += std::isnan(known.inputs(i, j)) ? 1 : 0;
  }
  for (Index j = 0; j < rows_.cols(); ++j) {
    Column& column = columns_[j];
    column.gaps_are_learned = are_gaps_learned(gaps[j], rows) || gaps[j] == rows;
    if (!known.has_category(j)) continue;
    for (const Keyed& cell : sorted_column(known.inputs, j)) {
      const double code = from_order_key(cell.key);
      if (column.levels.empty() || column.levels.back() != code) column.levels.push_back(code);
    }
  }
  standardise_rows();
}

void Donors::standardise_rows() {
  standard_ = Panel(rows_.rows(), rows_.cols());
  std::vector<double> values;
  for (Index j = 0; j < rows_.cols(); ++j) {
    values.clear();
    for (Index i = 0; i < rows_.rows(); ++i) {
      if (!std::isnan(rows_(i, j))) values.push_back(rows_(i, j));
    }
    Column& column = columns_[j];
    const auto count = static_cast<double>(values.size());
    for (const double x : values) column.mean += x / count;
    for (const double x : values) column.spread += std::abs(x / 2 - column.mean / 2) / count;
    for (Index i = 0; i < rows_.rows(); ++i) standard_[i][j] = column.standardise(rows_(i, j));
  }
}

float Donors::Column::standardise(double x) const {
  constexpr double reach = 5;
  if (std::isnan(x) || !(spread > 0)) return 0;
  return static_cast<float>(std::clamp((x / 2 - mean / 2) / spread, -reach, reach));
}

// A column counts in the distance by its squared correlation with the wanted ones, less what chance
// gives. The better the best of them predicts, the fewer donors are kept.
std::vector<Index> Donors::nearest(std::span<const double> row,
                                   std::span<const Index> wanted) const {
  std::vector<Index> donors = all_positions(rows_.rows());
  std::erase_if(donors, [&](Index i) { return std::isnan(rows_(i, wanted[0])); });
  const std::vector<int> matched(wanted.begin(),
                                 wanted.begin() + std::min(std::ssize(wanted), max_matched_cells));
  const Panel products = product(standard_.pick_columns(matched), standard_, Form::transposed);
  const std::vector<float> squares = column_squares(standard_);
  const float by_chance =
      (6 + 2 * std::log(static_cast<float>(rows_.cols()))) / static_cast<float>(rows_.rows());
  std::vector<float> distances(rows_.rows());
  float best = 0;
  for (Index j = 0; j < rows_.cols(); ++j) {
    float relevance = 0;
    for (Index k = 0; k < products.rows(); ++k) {
      relevance = std::max(
          relevance,
          products[k][j] * products[k][j] / (squares[matched[k]] * squares[j] + 1e-6F) - by_chance);
    }
    if (relevance == 0 || std::isnan(row[j]) || std::ranges::binary_search(wanted, j)) continue;
    best = std::max(best, relevance);
    const float own = columns_[j].standardise(row[j]);
    for (const Index i : donors)
      distances[i] += relevance * (standard_[i][j] - own) * (standard_[i][j] - own);
  }
  if (best == 0) return donors;
  const auto kept =
      static_cast<Index>(static_cast<float>(donors.size()) * (1 - best) / (1 + 8 * best));
  std::ranges::stable_sort(donors, {}, [&](Index i) { return distances[i]; });
  donors.resize(std::min(std::ssize(donors), std::max(kept, max_completions)));
  std::ranges::sort(donors);
  return donors;
}

Matrix Donors::complete(std::span<const double> row) const {
  std::vector<Index> wanted;
  for (Index j = 0; j < std::ssize(row); ++j) {
    const Column& column = columns_[j];
    if (std::isnan(row[j])
            ? !column.gaps_are_learned
            : !column.levels.empty() && !std::ranges::binary_search(column.levels, row[j])) {
      wanted.push_back(j);
    }
  }
  std::vector<Index> donors = wanted.empty() ? wanted : nearest(row, wanted);
  if (donors.empty()) return Matrix({row.data(), 1, std::ssize(row)});
  // Evenly spaced donors then stand for all: along the one cell, or else along the target.
  if (wanted.size() == 1)
    std::ranges::stable_sort(donors, {}, [&](Index i) { return rows_(i, wanted[0]); });
  Matrix completions(std::min(std::ssize(donors), max_completions), std::ssize(row));
  for (Index k = 0; k < completions.rows(); ++k) {
    std::ranges::copy(row, completions.row(k).begin());
    const Index donor = donors[(2 * k + 1) * std::ssize(donors) / (2 * completions.rows())];
    for (const Index j : wanted) completions(k, j) = rows_(donor, j);
  }
  return completions;
}

void Donors::Column::store(Archive& archive) { archive(gaps_are_learned, levels); }

void Donors::store(Archive& archive, Index columns) {
  archive(columns_, rows_);
  archive.require(std::ssize(columns_) == columns && rows_.cols() == columns && rows_.rows() > 0,
                  "donors");
  if (archive.reading()) standardise_rows();
}

}  // namespace posterity
