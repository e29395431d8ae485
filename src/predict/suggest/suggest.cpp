#include "posterity/suggest.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "base/eigen.h"
#include "base/option_checks.h"
#include "base/text.h"
#include "predict/suggest/effects.h"
#include "predict/suggest/failures.h"
#include "predict/suggest/search.h"

namespace posterity {
namespace suggestion {
namespace {

/// The trial with the best result is recommended unless another gains this share of the median
/// loss.
constexpr double tied_loss = 1e-3;
constexpr Index design_choices = 256;
/// A batch's later members come from this many of the candidates that first scored best.
constexpr Index shortlist_size = 10'000;
/// A space-filling choice keeps away from this many of the latest trials.
constexpr Index max_crowding_trials = 1000;

/// As many as fix a plane, within limits: fewer say little, and more are better chosen by a model.
Index trials_before_model(const Space& space) {
  return std::clamp<Index>(std::ssize(space.dimensions()) + 1, 3, 10);
}

void check_problem(const Trials& trials, const SuggestOptions& options) {
  require_option_range("count", options.count, 1, SuggestOptions::max_count);
  check_ranges(trials.ranges);
  if (trials.inputs.rows() != std::ssize(trials.results)) {
    throw InputError(fmt::format("there are {} and {}.", counted(trials.inputs.rows(), "trial"),
                                 counted(std::ssize(trials.results), "result")));
  }
  const auto limit = [](Index count, Index most, std::string_view things) {
    if (count <= most) return;
    throw InputError({"too_many_rows", fmt::format("there are {} {}, and the most is {}.",
                                                   with_commas(count), things, with_commas(most))});
  };
  limit(trials.inputs.rows(), Trials::max_rows, "trials");
  limit(std::ranges::count_if(trials.results, [](double y) { return std::isnan(y); }),
        Trials::max_running, "trials without a result");
  check_values(trials.ranges, trials.inputs, "trial");
  for (Index i = 0; i < trials.inputs.rows(); ++i) {
    if (!std::isinf(trials.results[i])) continue;
    throw InputError({"bad_value", fmt::format("the result of trial {} is infinite. Give a failed "
                                               "trial a poor but finite result.",
                                               i + 1)});
  }
  if (!options.candidates) return;
  limit(options.candidates->rows(), SuggestOptions::max_candidates, "candidates");
  check_values(trials.ranges, *options.candidates, "candidate");
}

Values values_of(std::span<const double> row) { return {row.begin(), row.end()}; }

/// One call of `suggest`.
class Planner {
 public:
  Planner(const Trials& trials, const SuggestOptions& options)
      : trials_(trials),
        options_(options),
        space_(trials.ranges, trials.inputs),
        // A caller who keeps one seed still gets fresh draws after each trial.
        random_(Random(options.seed).split(trials.results.size())),
        tried_(space_) {
    if (options.engine == SuggestEngine::pfn) check_network_fits(space_);
    for (Index i = 0; i < trials.inputs.rows(); ++i) {
      tried_.add(trials.inputs.row(i), std::isnan(trials.results[i]));
      (std::isnan(trials.results[i]) ? running_ : ranked_).push_back(i);
    }
    const double sign = options.goal == Goal::minimize ? 1 : -1;
    std::ranges::stable_sort(ranked_, {}, [&](Index i) { return sign * trials.results[i]; });
    successes_ = count_successes(trials, ranked_);
  }

  Suggestions run() && {
    if (!ranked_.empty()) answer_.best = ranked_.front();
    warn_of_ranges();
    if (can_model()) fit();
    options_.candidates ? choose_candidates(*options_.candidates) : choose_freely();
    if (repeats_ > 0) {
      warn("repeats", fmt::format("No untried {} is left, so {} earlier trials.",
                                  options_.candidates ? "candidate" : "setting in the ranges",
                                  repeats_ == 1 ? "1 suggestion repeats one of the"
                                                : counted(repeats_, "suggestion") + " repeat"));
    }
    return std::move(answer_);
  }

 private:
  void warn(std::string code, std::string message) {
    answer_.warnings.emplace_back(std::move(code), std::move(message));
  }

  void warn_of_ranges() {
    Index outside = 0;
    for (Index i = 0; i < trials_.inputs.rows(); ++i)
      outside += contains(trials_.ranges, trials_.inputs.row(i)) ? 0 : 1;
    if (outside == 0) return;
    std::vector<std::string> names;
    for (Index j = 0; j < trials_.inputs.cols(); ++j) {
      Index i = 0;
      while (i < trials_.inputs.rows() && contains(trials_.ranges[j], trials_.inputs(i, j))) ++i;
      if (i < trials_.inputs.rows()) names.push_back(trials_.ranges[j].name);
    }
    if (outside == trials_.inputs.rows()) {
      warn("no_trial_in_range",
           fmt::format("No trial lies within the ranges: see {}. The suggestions do, so any "
                       "forecast for them is an extrapolation.",
                       in_quotes(names)));
    } else {
      warn("trials_outside_range",
           fmt::format("{} of the {} outside the range of {}. The model learns from all.",
                       with_commas(outside),
                       counted(trials_.inputs.rows(), "trial") + (outside == 1 ? " lies" : " lie"),
                       in_quotes(names)));
    }
  }

  [[nodiscard]] bool can_model() {
    std::set<Values> different;
    const Index needed = trials_before_model(space_);
    for (auto i = ranked_.begin(); i != ranked_.end() && std::ssize(different) < needed; ++i)
      different.insert(values_of(trials_.inputs.row(*i)));
    const auto count = static_cast<double>(different.size());
    if (std::ssize(ranked_) < needed ||
        count < std::clamp(space_.choices(), 2.0, static_cast<double>(needed)))
      return false;
    if (half_spread() != 0) return true;
    warn("constant_target",
         fmt::format("Every result is {}, so the trials do not show which way is "
                     "better. The suggestions fill the space.",
                     best_result()));
    return false;
  }

  [[nodiscard]] double best_result() const { return trials_.results[ranked_.front()]; }
  /// Half of the way from the best result to the worst success, which cannot overflow.
  [[nodiscard]] double half_spread() const {
    return trials_.results[ranked_[successes_ - 1]] / 2 - best_result() / 2;
  }

  [[nodiscard]] Forecast in_own_units(const Forecast& loss) const {
    const auto result = [&](double u) { return 2 * (best_result() / 2 + u * half_spread()); };
    const auto [low, high] = std::minmax({result(loss.low), result(loss.high)});
    return {result(loss.median), low, high, loss.chance};
  }

  /// All finished trials, or the best half of what the engine takes and then others evenly by rank.
  std::vector<Index> modelled_trials() {
    const Index most =
        options_.engine == SuggestEngine::pfn ? max_network_trials : max_process_trials;
    if (std::ssize(ranked_) <= most) return ranked_;
    warn("many_trials",
         fmt::format("The model learned from {} of the {}: the best {}, and others of every rank.",
                     with_commas(most), counted(std::ssize(ranked_), "result"), most / 2));
    std::vector<Index> rows = head_and_sample(std::ssize(ranked_), most);
    for (Index& row : rows) row = ranked_[row];
    return rows;
  }

  /// Above 1 for a failed trial.
  [[nodiscard]] double loss_of(Index trial) const {
    return (trials_.results[trial] / 2 - best_result() / 2) / half_spread();
  }

  /// A failed trial counts as the worst success.
  [[nodiscard]] Observations observations_of(std::span<const Index> rows) const {
    Observations seen{space_.encode(take_rows(trials_.inputs, rows))};
    seen.losses.reserve(rows.size());
    for (const Index i : rows) seen.losses.push_back(std::min(loss_of(i), 1.0));
    return seen;
  }

  [[nodiscard]] std::unique_ptr<Surrogate> model_of(const Observations& seen) const {
    return options_.engine == SuggestEngine::pfn ? fit_network(seen)
                                                 : fit_process(space_, seen, random_.split(0));
  }

  void fit_successes(std::vector<Index> rows) {
    const Index failures = std::ssize(ranked_) - successes_;
    warn("failed_trials",
         fmt::format("Took {} with a result of {}{} to have failed. The model counts a failure as "
                     "{}, the worst other result.",
                     counted(failures, "trial"), trials_.results[ranked_[successes_]],
                     trials_.results[ranked_[successes_]] == trials_.results[ranked_.back()]
                         ? ""
                         : " or worse",
                     trials_.results[ranked_[successes_ - 1]]));
    modelled_points_ = space_.encode(take_rows(trials_.inputs, rows));
    std::erase_if(rows, [&](Index i) { return loss_of(i) > 1; });
    modelled_successes_ = std::ssize(rows);
    of_successes_ = model_of(observations_of(rows));
  }

  /// Beside the cliff that failures make, a smooth model overshoots. So the successes alone
  /// forecast a point whose nearest trial is one of them.
  [[nodiscard]] Forecast forecast_at(std::span<const double> point) const {
    const Surrogate* model = surrogate_.get();
    if (of_successes_) {
      Index nearest = 0;
      (as_eigen(modelled_points_).rowwise() -
       Eigen::RowVectorXd::Map(point.data(), std::ssize(point)))
          .rowwise()
          .squaredNorm()
          .minCoeff(&nearest);
      if (nearest < modelled_successes_) model = of_successes_.get();
    }
    return in_own_units(model->forecasts(as_row(point))[0]);
  }

  void fit() {
    const std::vector<Index> rows = modelled_trials();
    const Observations seen = observations_of(rows);
    places_ = seen.points;
    for (Index i = 0; i < places_.rows(); ++i) space_.settle(places_.row(i));
    surrogate_ = model_of(seen);
    if (successes_ < std::ssize(ranked_)) fit_successes(rows);
    answer_.is_modelled = true;

    const std::vector<double> expected = surrogate_->centres(seen.points);
    Index favourite = lowest(expected, 1).front();
    if (expected[favourite] > expected.front() - tied_loss * seen.losses[rows.size() / 2])
      favourite = 0;
    answer_.recommended = rows[favourite];
    answer_.repeat = forecast_at(seen.points.row(favourite));
    if (options_.effects) {
      answer_.effects = measure_effects(space_, *surrogate_, trials_.inputs.row(ranked_.front()),
                                        random_.split(1));
      for (Effect& effect : answer_.effects) {
        for (Forecast& forecast : effect.forecasts) forecast = in_own_units(forecast);
      }
    }
    if (!running_.empty()) await(space_.encode(take_rows(trials_.inputs, running_)));
  }

  void await(Matrix points) {
    surrogate_->await(points);
    for (Index i = 0; i < points.rows(); ++i) space_.settle(points.row(i));
    places_ = stacked(places_, points);
  }

  [[nodiscard]] Crowding crowding_of(MatrixView choices) const {
    Crowding crowding(space_, choices);
    const Index count = trials_.inputs.rows();
    for (Index i = std::max<Index>(count - max_crowding_trials, 0); i < count; ++i)
      crowding.add(trials_.inputs.row(i));
    for (const Suggestion& earlier : answer_.next) crowding.add(earlier.inputs);
    return crowding;
  }

  void accept(Values values, std::optional<Index> candidate = std::nullopt) {
    repeats_ += tried_.contains(values) ? 1 : 0;
    tried_.add(values, true);
    Suggestion& next = answer_.next.emplace_back(Suggestion{std::move(values), {}, candidate});
    if (!surrogate_) return;
    const Point point = space_.encode(next.inputs);
    next.forecast = forecast_at(point);
    if (std::ssize(answer_.next) < options_.count) await(Matrix(as_row(point)));
  }

  void choose_freely() {
    for (int k = 0; k < options_.count; ++k) {
      if (surrogate_) {
        accept(most_promising(space_, *surrogate_, places_, tried_, random_));
        continue;
      }
      const std::vector<Values> choices = draw_untried(space_, tried_, design_choices, random_);
      Matrix rows(std::ssize(choices), std::ssize(trials_.ranges));
      for (Index i = 0; i < rows.rows(); ++i) std::ranges::copy(choices[i], rows.row(i).begin());
      const std::vector<double> scores = crowding_of(rows).scores();
      accept(choices[std::ranges::max_element(scores) - scores.begin()]);
    }
  }

  std::vector<Index> candidates_in_range(MatrixView candidates) {
    std::vector<Index> open(candidates.rows());
    std::iota(open.begin(), open.end(), 0);
    std::erase_if(open, [&](Index i) { return !contains(trials_.ranges, candidates.row(i)); });
    if (open.empty())
      throw InputError(Diagnostic("no_candidate", "no candidate lies within the ranges."));
    if (const Index left_out = candidates.rows() - std::ssize(open); left_out > 0) {
      warn("candidates_outside_range",
           fmt::format("Left out {} outside the ranges.", counted(left_out, "candidate")));
    }
    if (std::ssize(open) < options_.count) {
      warn("few_candidates",
           fmt::format("There {} only {} to suggest.", open.size() == 1 ? "is" : "are",
                       counted(std::ssize(open), "candidate")));
    }
    return open;
  }

  void choose_candidates(MatrixView candidates) {
    std::vector<Index> open = candidates_in_range(candidates);
    const auto is_new = [&](Index i) { return !tried_.contains(values_of(candidates.row(i))); };
    if (!surrogate_) {
      // All tie before the first trial, and a file's first rows are no fair sample.
      random_.shuffle(std::span(open));
      std::ranges::stable_partition(open, is_new);
      open.resize(std::min(shortlist_size, std::ssize(open)));
    }
    while (std::ssize(answer_.next) < options_.count && !open.empty()) {
      if (surrogate_) surrogate_->aim(places_);
      const std::vector<double> scores = score_candidates(candidates, open);
      std::vector<std::tuple<bool, double, Index>> order;
      order.reserve(open.size());
      for (Index k = 0; k < std::ssize(open); ++k)
        order.emplace_back(!is_new(open[k]), -scores[k], k);
      std::ranges::sort(order);
      order.resize(std::min(shortlist_size, std::ssize(order)));
      std::vector<Index> ranked(order.size());
      std::ranges::transform(order, ranked.begin(),
                             [&](const auto& entry) { return open[std::get<2>(entry)]; });
      accept(values_of(candidates.row(ranked.front())), ranked.front());
      open.assign(ranked.begin() + 1, ranked.end());
    }
  }

  /// In parts, since a category's coordinates take far more room than its values.
  [[nodiscard]] std::vector<double> score_candidates(MatrixView candidates,
                                                     std::span<const Index> rows) const {
    if (!surrogate_) return crowding_of(take_rows(candidates, rows)).scores();
    std::vector<double> scores;
    for (Index first = 0; first < std::ssize(rows); first += shortlist_size) {
      const auto part = rows.subspan(first, std::min(shortlist_size, std::ssize(rows) - first));
      std::ranges::copy(surrogate_->scores(space_.encode(take_rows(candidates, part))),
                        std::back_inserter(scores));
    }
    return scores;
  }

  const Trials& trials_;
  const SuggestOptions& options_;
  Space space_;
  Random random_;
  Tried tried_;
  std::vector<Index> ranked_;  ///< The finished trials, from the best.
  std::vector<Index> running_;
  Index successes_ = 0;  ///< How many of the ranked trials did not fail.
  std::unique_ptr<Surrogate> surrogate_;
  std::unique_ptr<Surrogate> of_successes_;  ///< With the next two, only if some trials failed.
  Matrix modelled_points_;
  Index modelled_successes_ = 0;
  Matrix places_;  ///< The points of the modelled and running trials, moved into the ranges.
  Index repeats_ = 0;
  Suggestions answer_;
};

}  // namespace
}  // namespace suggestion

Suggestions suggest(const Trials& trials, const SuggestOptions& options) {
  const Context context(options.threads, options.poll);
  suggestion::check_problem(trials, options);
  return suggestion::Planner(trials, options).run();
}

}  // namespace posterity
