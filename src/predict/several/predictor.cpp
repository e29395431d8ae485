#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "base/context.h"
#include "base/option_checks.h"
#include "base/text.h"
#include "predict/normal.h"
#include "predict/rows.h"
#include "predict/several/state.h"

namespace posterity {
namespace {

constexpr Index most_drawn_values = 200'000'000;
/// So many known rows must lack an input for a fit to learn what to answer without it.
constexpr Index least_gaps = 50;

void name_columns(std::vector<Variable>& variables, Index count, char letter) {
  if (!variables.empty()) return;
  for (Index j = 0; j < count; ++j) variables.push_back({{fmt::format("{}{}", letter, j)}});
}

/// Without the rows of weight 0, and with weights whose mean is 1.
JointData weighed(JointData known) {
  if (known.weights.empty()) return known;
  const double top = std::ranges::max(known.weights);
  std::vector<Index> rows;
  double total = 0;
  for (Index i = 0; i < std::ssize(known.weights); ++i) {
    if (!(known.weights[i] / top > 0)) continue;
    rows.push_back(i);
    total += known.weights[i] /= top;
  }
  known = take_rows(known, rows);
  for (double& weight : known.weights) weight *= static_cast<double>(rows.size()) / total;
  if (std::ranges::min(known.weights.empty() ? std::vector{0.0} : known.weights) >= 1)
    known.weights.clear();
  return known;
}

void summarise(std::vector<double> draws, Index i, Index k, JointAnswers& answers) {
  std::ranges::sort(draws);
  const auto count = static_cast<double>(draws.size());
  // In units of the range, so that neither huge nor tiny targets overflow.
  const double half_range = draws.back() / 2 - draws.front() / 2;
  double mean = 0;
  double square = 0;
  for (const double draw : draws) {
    const double x = half_range > 0 ? (draw / 2 - draws.front() / 2) / half_range : 0;
    mean += x / count;
    square += x * x / count;
  }
  answers.means(i, k) = std::lerp(draws.front(), draws.back(), mean);
  answers.sds(i, k) = 2 * std::sqrt(std::max(square - mean * mean, 0.0)) * half_range;
  for (std::size_t q = 0; q < answers.levels.size(); ++q)
    answers.quantiles[q](i, k) = draws[static_cast<std::size_t>(answers.levels[q] * count)];
}

// Of rows that were split at random, a few lie a little outside the others' times.
void refuse_forecasts(const JointState& state, MatrixView queries) {
  check_joint_queries(state.known, queries);
  constexpr Index few = 15;
  if (2 * std::ssize(state.rows_beyond(queries, 0, true)) <= queries.rows() &&
      state.rows_beyond(queries, few, true).empty())
    return;
  throw InputError(
      Diagnostic("forecast_of_several",
                 "the new rows lie outside the known times, and several targets are not forecast.\n"
                 "Predict one target at a time, which follows a trend."));
}

Random answer_stream(const JointState& state) { return Random(state.seed).split(1); }

}  // namespace

void check_joint_queries(const JointData& known, MatrixView queries) {
  if (queries.cols() != known.inputs.cols()) {
    throw InputError(fmt::format("the new rows have {}, and the known rows {}.",
                                 counted(queries.cols(), "input"),
                                 with_commas(known.inputs.cols())));
  }
  const std::span cells(queries.data(), queries.rows() * queries.cols());
  if (std::ranges::any_of(cells, [](double x) { return std::isinf(x); }))
    throw InputError("an input is infinite.");
}

void check_joint_data(const JointData& known) {
  const Index rows = known.targets.rows();
  if (known.inputs.rows() != rows ||
      (!known.weights.empty() && std::ssize(known.weights) != rows)) {
    throw InputError(fmt::format("there are {} of targets, and each needs its inputs{}.",
                                 counted(rows, "row"),
                                 known.weights.empty() ? "" : " and a weight"));
  }
  if (std::ssize(known.input_variables) != known.inputs.cols() ||
      std::ssize(known.target_variables) != known.targets.cols()) {
    throw InputError("the variables do not match the columns.");
  }
  require_range("the number of targets", known.targets.cols(), Index{1},
                JointPredictor::max_targets);
  require_range("the number of inputs for several targets", known.inputs.cols(), Index{1},
                JointPredictor::max_inputs);
  if (rows < JointPredictor::min_rows) {
    throw InputError(
        {"too_few_rows", fmt::format("several targets need at least {} known rows, found {}.",
                                     JointPredictor::min_rows, rows)});
  }
  check_joint_queries(known, known.inputs);
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (!std::ranges::all_of(std::span(known.targets.data(), rows * known.targets.cols()), is_finite))
    throw InputError("a target is missing or infinite.");
  if (!std::ranges::all_of(known.weights, [&](double w) { return is_finite(w) && w >= 0; }))
    throw InputError("a weight is negative, missing or infinite.");
}

JointData take_rows(const JointData& known, std::span<const Index> rows) {
  return {take_rows(known.inputs, rows),
          take_rows(known.targets, rows),
          known.input_variables,
          known.target_variables,
          take_items(known.weights, rows),
          known.missing,
          known.keep_codes};
}

std::vector<bool> JointState::learned_gaps() const {
  std::vector<bool> learned(known.inputs.cols());
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    Index gaps = 0;
    for (Index i = 0; i < known.inputs.rows(); ++i) gaps += std::isnan(known.inputs(i, j)) ? 1 : 0;
    learned[j] = gaps >= std::min(least_gaps, known.inputs.rows() / 10);
  }
  return learned;
}

bool JointState::is_absent(Index input, double cell) const {
  const auto levels = static_cast<double>(known.input_variables[input].levels.size());
  return std::isnan(cell) || (levels > 0 && cell >= levels);
}

std::vector<Index> JointState::rows_beyond(MatrixView queries, Index few, bool only_times) const {
  std::vector<bool> is_beyond(queries.rows());
  for (Index last = -1; const InputFeature& feature : density->features()) {
    const Index j = feature.input;
    const Variable& input = known.input_variables[j];
    if (std::exchange(last, j) == j || input.is_category() || (only_times && !input.is_time))
      continue;
    std::vector<double> cells = sorted_cells(known.inputs, j);
    cells.erase(std::ranges::unique(cells).begin(), cells.end());
    if (cells.empty()) continue;
    const Index inner = std::min(few, std::ssize(cells) / 2);
    const double low = cells.front() - (cells[inner] - cells.front());
    const double high = cells.back() + (cells.back() - cells[cells.size() - 1 - inner]);
    for (Index i = 0; i < queries.rows(); ++i)
      is_beyond[i] = is_beyond[i] || queries(i, j) < low || queries(i, j) > high;
  }
  std::vector<Index> rows = all_positions(queries.rows());
  std::erase_if(rows, [&](Index i) { return !is_beyond[i]; });
  return rows;
}

JointState::Densities JointState::densities_for(MatrixView queries) const {
  check_joint_queries(known, queries);
  std::vector<bool> is_used(queries.cols());
  for (const InputFeature& feature : density->features()) is_used[feature.input] = true;
  std::optional<std::vector<bool>> learned;
  std::map<std::vector<Index>, std::vector<Index>> rows_without;
  for (Index i = 0; i < queries.rows(); ++i) {
    std::vector<Index> absent;
    Index unlearned = 0;
    for (Index j = 0; j < queries.cols(); ++j) {
      if (is_used[j] && !is_absent(j, queries(i, j))) continue;
      absent.push_back(j);
      if (is_used[j] && !learned) learned = learned_gaps();
      if (is_used[j] && !(std::isnan(queries(i, j)) && (*learned)[j])) ++unlearned;
    }
    if (unlearned > 0 || std::ssize(absent) == queries.cols()) rows_without[absent].push_back(i);
  }
  if (std::ssize(rows_without) > JointPredictor::max_patterns) {
    throw InputError(
        {"too_many_patterns",
         fmt::format("the new rows lack {} different sets of inputs that the known rows have. Each "
                     "set needs a fit of its own, and {} is the most.\n"
                     "Split the new rows, or give the known rows such gaps too.",
                     with_commas(std::ssize(rows_without)), JointPredictor::max_patterns)});
  }
  Densities densities(queries.rows(), density);
  for (const auto& [absent, rows] : rows_without) {
    std::unique_lock lock(mutex);
    std::shared_ptr<const JointDensity> fit =
        partial_fits.contains(absent) ? partial_fits[absent] : nullptr;
    if (!fit) {
      lock.unlock();
      fit = std::make_shared<const JointDensity>(known, absent, Random(seed));
      lock.lock();
      if (std::ssize(partial_fits) >= 2 * JointPredictor::max_patterns) partial_fits.clear();
      partial_fits[absent] = fit;
    }
    for (const Index i : rows) densities[i] = fit;
  }
  return densities;
}

JointPredictor::JointPredictor(JointData known, const JointOptions& options) {
  const Context context(options.threads, options.poll);
  name_columns(known.input_variables, known.inputs.cols(), 'x');
  name_columns(known.target_variables, known.targets.cols(), 'y');
  check_joint_data(known);
  const auto state = std::make_shared<JointState>();
  state->known = weighed(std::move(known));
  check_joint_data(state->known);
  state->seed = options.seed;
  state->density = std::make_shared<const JointDensity>(state->known, std::span<const Index>(),
                                                        Random(options.seed));
  state_ = state;
}

const JointData& JointPredictor::known() const { return state_->known; }

std::uint64_t JointPredictor::seed() const { return state_->seed; }

std::vector<Index> JointPredictor::used_inputs() const {
  std::vector<Index> inputs;
  for (const InputFeature& feature : state_->density->features()) {
    if (inputs.empty() || inputs.back() != feature.input) inputs.push_back(feature.input);
  }
  return inputs;
}

Matrix JointPredictor::sample(MatrixView queries, Index count, Random random,
                              const RunOptions& options) const {
  const Context context(options.threads, options.poll);
  const Index targets = known().targets.cols();
  if (count < 1 || count > most_drawn_values / std::max<Index>(queries.rows() * targets, 1)) {
    throw InputError(fmt::format("expected from 1 to {} drawn values, found {} of {} by {}.",
                                 with_commas(most_drawn_values), counted(count, "draw"),
                                 counted(queries.rows(), "row"), counted(targets, "target")));
  }
  refuse_forecasts(*state_, queries);
  const JointState::Densities densities = state_->densities_for(queries);
  // A row's stream comes from its cells, and from how many copies of it came before.
  std::vector<Random> streams;
  streams.reserve(queries.rows());
  std::unordered_map<std::uint64_t, std::uint64_t> copies;
  for (Index i = 0; i < queries.rows(); ++i) {
    const std::uint64_t key = hash_of_cells(queries.row(i));
    streams.push_back(random.split(key).split(copies[key]++));
  }
  Matrix draws(count, queries.rows() * targets);
  parallel_for(queries.rows(), [&](Index i) {
    const Matrix own = densities[i]->draw(queries.row(i), count, streams[i]);
    for (Index d = 0; d < count; ++d) std::ranges::copy(own.row(d), &draws(d, i * targets));
  });
  return draws;
}

Matrix answer_draws(const JointPredictor& predictor, std::span<const double> row) {
  const JointState& state = JointState::of(predictor);
  return state.densities_for({row.data(), 1, std::ssize(row)})[0]->draw(row, JointAnswers::draws,
                                                                        answer_stream(state));
}

JointAnswers JointPredictor::answer(MatrixView queries, const AnswerOptions& options) const {
  const Context context(options.threads, options.poll);
  std::ranges::for_each(options.levels, check_quantile_level);
  refuse_forecasts(*state_, queries);
  const JointState::Densities densities = state_->densities_for(queries);
  const Matrix blank(queries.rows(), known().targets.cols());
  JointAnswers answers{blank, blank, std::vector(options.levels.size(), blank), options.levels};
  parallel_for(queries.rows(), [&](Index i) {
    const Matrix draws =
        densities[i]->draw(queries.row(i), JointAnswers::draws, answer_stream(*state_));
    for (Index k = 0; k < draws.cols(); ++k) summarise(column_cells(draws, k), i, k, answers);
  });
  return answers;
}

}  // namespace posterity
