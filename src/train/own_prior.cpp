#include "train/own_prior.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "base/context.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index most_rows = 100'000;
constexpr int most_classes = 1000;
constexpr double largest_value = 1e30;

[[noreturn]] void refuse(const OwnPrior& prior, const std::string& what) {
  throw InputError(fmt::format("The prior \"{}\" returned {}.", prior.name, what));
}

void check_shape(const OwnPrior& prior, const DataSet& draw) {
  const bool clustering = prior.job == Job::clustering;
  const Index rows = draw.inputs.rows();
  const Index least_rows = clustering ? 10 : 2;
  const Index most_columns = clustering ? 200 : 64;
  if (rows != std::ssize(draw.targets)) {
    refuse(prior, fmt::format("{} rows of inputs and {} targets", rows, draw.targets.size()));
  }
  if (rows < least_rows || rows > most_rows) {
    refuse(prior, fmt::format("{} rows; a data set needs {} to {}", rows, least_rows, most_rows));
  }
  if (draw.inputs.cols() < 1 || draw.inputs.cols() > most_columns) {
    refuse(prior,
           fmt::format("{} columns; a data set needs 1 to {}", draw.inputs.cols(), most_columns));
  }
  if (std::ranges::count(draw.is_category, true) > 0) {
    refuse(prior, "a category column; code it as numbers");
  }
}

void check_values(const OwnPrior& prior, const DataSet& draw) {
  const auto spelled = [](double x) { return std::isnan(x) ? "NaN" : fmt::format("{}", x); };
  for (Index i = 0; i < draw.inputs.rows(); ++i) {
    for (Index j = 0; j < draw.inputs.cols(); ++j) {
      if (std::abs(draw.inputs(i, j)) <= largest_value) continue;
      refuse(prior, fmt::format("{} as input {} of row {}; values must be finite and within 1e30",
                                spelled(draw.inputs(i, j)), j + 1, i + 1));
    }
    const double y = draw.targets[i];
    if (!(std::abs(y) <= largest_value)) {
      refuse(prior, fmt::format("{} as the target of row {}; values must be finite and within 1e30",
                                spelled(y), i + 1));
    }
    if (prior.job == Job::regression) continue;
    const int classes = prior.job == Job::classification ? prior.classes.value_or(most_classes) : 0;
    if (y < 0 || y != std::floor(y) || (classes > 0 && y >= classes)) {
      refuse(prior, fmt::format("{} as the label of row {}; labels are whole numbers from 0{}", y,
                                i + 1, classes > 0 ? fmt::format(" to {}", classes - 1) : ""));
    }
  }
}

}  // namespace

DataSet checked_draw(const OwnPrior& prior, Random& random) {
  DataSet draw = prior.sampler(random);
  check_shape(prior, draw);
  check_values(prior, draw);
  draw.is_category.clear();
  if (prior.job == Job::clustering) {
    std::map<double, int> numbers;
    for (double& y : draw.targets) y = numbers.emplace(y, numbers.size()).first->second;
    draw.num_classes = static_cast<int>(numbers.size());
    if (draw.num_classes > most_classes) refuse(prior, fmt::format("{} clusters", numbers.size()));
  } else {
    draw.num_classes =
        prior.job == Job::regression ? 0 : static_cast<int>(std::ranges::max(draw.targets)) + 1;
  }
  return draw;
}

CheckedPrior::CheckedPrior(OwnPrior prior, std::uint64_t seed) : prior_(std::move(prior)) {
  constexpr Index sets = 2000;
  constexpr Index most_cells = 20'000'000;
  const Random random = Random(seed).split(3);
  for (Index s = 0, cells = 0; s < sets && (cells < most_cells || s < 10); ++s) {
    Context::poll();
    const DataSet& last = survey_.emplace_back(draw(random.split(s)));
    cells += last.inputs.rows() * (last.inputs.cols() + 1);
  }
  const auto cells_of = [](const DataSet& data) {
    std::vector<double> cells = data.targets;
    cells.insert(cells.end(), data.inputs.data(),
                 data.inputs.data() + data.inputs.rows() * data.inputs.cols());
    std::ranges::sort(cells);
    return cells;
  };
  const std::vector<double> first = cells_of(survey_[0]);
  if (std::ranges::all_of(survey_, [&](const DataSet& data) { return cells_of(data) == first; })) {
    refuse(prior_, "the same data set each time; draw from the random stream that it is given");
  }
}

DataSet CheckedPrior::draw(Random random) const {
  const DataSet drawn = checked_draw(prior_, random);
  std::vector<Index> order(drawn.inputs.rows());
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  return take_rows(drawn, order);
}

std::span<const DataSet> CheckedPrior::kept() const {
  constexpr Index most_sets = 200;
  constexpr Index most_cells = 400'000;
  Index count = 0;
  for (Index cells = 0; count < std::min(most_sets, std::ssize(survey_)); ++count) {
    cells += survey_[count].inputs.rows() * (survey_[count].inputs.cols() + 1);
    if (cells > most_cells && count >= 2) break;
  }
  return std::span(survey_).first(count);
}

}  // namespace posterity
