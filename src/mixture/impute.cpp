#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "mixture/categorical.h"
#include "mixture/checks.h"
#include "mixture/impute_numbers.h"

namespace posterity {
namespace {

/// Columns times clusters. More would not fit into a stored fit.
constexpr Index most_summarised = 1'000'000;

void check_level(double level) {
  if (!(level > 0 && level < 1)) {
    throw InputError(fmt::format("level must lie between 0 and 1, found {}.", level));
  }
}

/// Clusters by values, from the rows of each label.
std::vector<double> value_probabilities(MatrixView points, const Assignment& assignment, int column,
                                        const Frequencies& frequencies) {
  const LevelMap map = unordered_levels(column, frequencies);
  const LevelPrior prior({&map, 1});
  const Index clusters = assignment.responsibilities.cols();
  Matrix counts(clusters, prior.missing());
  double cells = 0;
  for (Index i = 0; i < points.rows(); ++i) {
    const int level = map.level_of(points(i, column));
    if (level < 0) continue;
    ++cells;
    ++counts(assignment.labels[i], level);
  }
  std::vector<double> probabilities;
  LevelPredictive predictive;
  for (Index c = 0; c < clusters; ++c) {
    predict(prior, counts.row(c), predictive);
    for (std::size_t v = 0; v < map.values.size(); ++v) {
      const int level = map.levels[v];
      const double share = static_cast<double>(frequencies.counts[v]) / cells;
      probabilities.push_back(predictive.probabilities[level] * share / map.shares[level]);
    }
  }
  return probabilities;
}

std::vector<DiscreteSummary> summarise_discrete(MatrixView points, const Assignment& assignment,
                                                std::span<const int> levels) {
  require_matching(points, assignment);
  check_codes(points, levels);
  std::vector<DiscreteSummary> summaries;
  for (int j = 0; j < points.cols(); ++j) {
    Context::poll();
    const bool category = !levels.empty() && levels[j] > 0;
    const std::vector<Keyed> sorted = sorted_column(points, j);
    const auto frequencies = category ? frequencies_of(sorted) : discrete_frequencies(sorted);
    if (!frequencies) continue;
    summaries.push_back({j, category, frequencies->values});
    if (sorted.empty() || (!category && frequencies->values.size() > 2)) continue;
    summaries.back().probabilities = value_probabilities(points, assignment, j, *frequencies);
  }
  return summaries;
}

/// The columns that are no categories.
class NumberColumns {
 public:
  NumberColumns(MatrixView points, std::span<const DiscreteSummary> discrete)
      : points_(points), sources_(points.cols()) {
    std::iota(sources_.begin(), sources_.end(), 0);
    for (const DiscreteSummary& summary : discrete) {
      if (summary.category) sources_[summary.column] = -1;
    }
    if (std::erase(sources_, -1) > 0) copy_ = select_columns(points, sources_);
  }

  [[nodiscard]] MatrixView points() const {
    return std::ssize(sources_) == points_.cols() ? points_ : copy_;
  }
  [[nodiscard]] Index source(Index column) const { return sources_[column]; }

 private:
  MatrixView points_;
  std::vector<int> sources_;
  Matrix copy_;
};

ImputedCell likeliest_value(const DiscreteSummary& summary, Index row,
                            std::span<const double> responsibilities) {
  const std::size_t count = summary.values.size();
  std::vector<double> chances(count);
  for (std::size_t c = 0; c < responsibilities.size(); ++c) {
    for (std::size_t v = 0; responsibilities[c] > 0 && v < count; ++v) {
      chances[v] += responsibilities[c] * summary.probabilities[c * count + v];
    }
  }
  const auto best = std::ranges::max_element(chances);
  const double value = summary.values[best - chances.begin()];
  return {row, summary.column, value, value, value, *best};
}

/// Moves the imputed grades onto their scales, and adds the flags and categories.
std::vector<ImputedCell> with_discrete(std::vector<ImputedCell> cells, const NumberColumns& numbers,
                                       std::span<const DiscreteSummary> discrete, MatrixView points,
                                       const Assignment& assignment) {
  std::vector<const DiscreteSummary*> by_column(points.cols());
  for (const DiscreteSummary& summary : discrete) by_column[summary.column] = &summary;
  for (ImputedCell& cell : cells) {
    cell.column = numbers.source(cell.column);
    const DiscreteSummary* summary = by_column[cell.column];
    if (summary == nullptr) continue;
    for (double* x : {&cell.value, &cell.low, &cell.high}) {
      *x = summary->values[nearest_value(summary->values, *x)];
    }
  }
  std::erase_if(cells, [&](const ImputedCell& cell) {
    return by_column[cell.column] != nullptr && !by_column[cell.column]->probabilities.empty();
  });
  const Index of_numbers = std::ssize(cells);
  for (Index i = 0; i < points.rows(); ++i) {
    for (const DiscreteSummary& summary : discrete) {
      if (summary.probabilities.empty() || !std::isnan(points(i, summary.column))) continue;
      cells.push_back(likeliest_value(summary, i, assignment.responsibilities.row(i)));
    }
  }
  std::ranges::inplace_merge(cells, cells.begin() + of_numbers, {}, [](const ImputedCell& cell) {
    return std::pair(cell.row, cell.column);
  });
  return cells;
}

}  // namespace

std::vector<ImputedCell> impute(MatrixView points, const Assignment& assignment,
                                const ImputeOptions& options) {
  const Context context(options.threads, options.poll);
  check_level(options.level);
  const std::vector<DiscreteSummary> discrete =
      summarise_discrete(points, assignment, options.levels);
  const NumberColumns numbers(points, discrete);
  return with_discrete(impute_numbers(numbers.points(), assignment, options), numbers, discrete,
                       points, assignment);
}

ImputationModel fit_imputation(MatrixView points, const Assignment& assignment,
                               const ImputeOptions& options) {
  const Context context(options.threads, options.poll);
  std::vector<DiscreteSummary> discrete = summarise_discrete(points, assignment, options.levels);
  const Index clusters = assignment.responsibilities.cols();
  if (points.cols() * clusters > most_summarised) return {};
  ImputationModel model =
      summarise_numbers(NumberColumns(points, discrete).points(), assignment, options);
  model.discrete = std::move(discrete);
  // Values near the largest double overflow.
  return is_usable(model, points.cols(), clusters) ? model : ImputationModel{};
}

std::vector<ImputedCell> impute(const ImputationModel& model, MatrixView points,
                                const Assignment& assignment, const ImputeOptions& options) {
  const Context context(options.threads, options.poll);
  check_level(options.level);
  require_matching(points, assignment);
  if (!is_usable(model, points.cols(), assignment.responsibilities.cols())) {
    throw InputError(
        fmt::format("the fit cannot impute: that needs up to {} columns times clusters, "
                    "with sums that a double can hold.",
                    most_summarised));
  }
  const NumberColumns numbers(points, model.discrete);
  return with_discrete(impute_numbers(model, numbers.points(), assignment, options), numbers,
                       model.discrete, points, assignment);
}

}  // namespace posterity
