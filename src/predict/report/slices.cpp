#include "predict/report/slices.h"

#include <algorithm>
#include <numeric>

#include "plot/svg.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index max_levels = 8;

// The commonest first.
std::vector<double> common_levels(const std::vector<double>& sorted) {
  std::vector<double> levels;
  std::ranges::unique_copy(sorted, std::back_inserter(levels));
  std::ranges::stable_sort(levels, std::greater<>(), [&](double level) {
    return std::ranges::equal_range(sorted, level).size();
  });
  levels.resize(std::min(std::ssize(levels), max_levels));
  return levels;
}

std::vector<double> even_steps(const PredictStory& story, const std::vector<double>& sorted) {
  const bool is_alone = story.inputs().size() == 1;
  // Among several inputs, one far value must not stretch the slice over a range without data.
  const Index trimmed = is_alone ? 0 : std::ssize(sorted) / 100;
  Extent extent{sorted[trimmed], sorted[std::ssize(sorted) - 1 - trimmed]};
  if (is_alone && story.rows != nullptr) {
    for (Index i = 0; i < story.rows->inputs.rows(); ++i) extent.add(story.rows->inputs(i, 0));
  }
  const Axis range = extent.axis(is_alone ? 0.02 : 0, 0, 1);
  std::vector<double> steps(is_alone ? 200 : story.inputs().size() <= 20 ? 40 : 16);
  for (Index s = 0; s < std::ssize(steps); ++s) {
    steps[s] = std::lerp(range.low, range.high,
                         static_cast<double>(s) / static_cast<double>(steps.size() - 1));
  }
  return steps;
}

double effect_of(const Answers& answers) {
  std::vector<Extent> ranges(std::max<Index>(1, answers.probabilities.cols()));
  double widest = 0;
  for (Index c = 0; c < std::ssize(ranges); ++c) {
    for (Index i = 0; i < answers.rows(); ++i) {
      ranges[c].add(answers.task() == Task::regression ? answers.quantile(i, 0.5)
                                                       : answers.probabilities(i, c));
    }
    widest = std::max(widest, ranges[c].high - ranges[c].low);
  }
  return widest;
}

}  // namespace

std::vector<Slice> slices_of(const PredictStory& story) {
  const Matrix& inputs = story.known.data.inputs;
  std::vector<double> typical(inputs.cols(), NAN);
  std::vector<Slice> slices;
  for (Index j = 0; j < inputs.cols(); ++j) {
    const std::vector<double> sorted = sorted_cells(inputs, j);
    if (sorted.empty()) continue;
    const bool is_category = story.inputs()[j].is_category();
    std::vector<double> values = is_category ? common_levels(sorted) : even_steps(story, sorted);
    typical[j] = is_category ? values.front() : sorted[sorted.size() / 2];
    std::ranges::sort(values);
    slices.push_back({j, std::move(values)});
  }
  for (Slice& slice : slices) {
    Matrix queries(std::ssize(slice.values), inputs.cols());
    for (Index i = 0; i < queries.rows(); ++i) {
      std::ranges::copy(typical, queries.row(i).begin());
      queries(i, slice.column) = slice.values[i];
    }
    slice.answers = answer(story.predictor, queries, {},
                           {{0.05, 0.25, 0.5, 0.75, 0.95}, story.threads, story.poll});
    slice.effect = effect_of(slice.answers);
  }
  std::ranges::stable_sort(slices, std::greater<>(), &Slice::effect);
  return slices;
}

std::vector<Index> spread_over(Index count, Index most) {
  std::vector<Index> positions(std::min(count, most));
  for (Index r = 1; r < std::ssize(positions); ++r) {
    positions[r] = r * (count - 1) / (std::ssize(positions) - 1);
  }
  return positions;
}

}  // namespace posterity
