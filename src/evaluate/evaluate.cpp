#include "posterity/evaluate.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <numeric>
#include <set>

#include "base/context.h"
#include "base/text.h"
#include "cluster/labels.h"
#include "cluster/network.h"
#include "cluster/priors/training_tables.h"
#include "evaluate/draws.h"
#include "metrics/choices.h"
#include "nn/kept_draws.h"
#include "posterity/metrics.h"
#include "predict/answer_rows.h"
#include "predict/posterior.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr int max_sets = 100'000;
constexpr Index max_rows = 9'000;

// `value(s)` is that of set s.
template <class Value>
Estimate estimate(Index sets, const Value& value) {
  const auto count = static_cast<double>(sets);
  double mean = 0;
  for (Index s = 0; s < sets; ++s) mean += value(s) / count;
  double squares = 0;
  for (Index s = 0; s < sets; ++s) squares += std::pow(value(s) - mean, 2);
  return {mean, std::sqrt(squares / (count - 1) / count)};
}

int checked_sets(const EvaluateOptions& options, int usual) {
  const int sets = options.sets.value_or(usual);
  if (sets >= 2 && sets <= max_sets) return sets;
  throw InputError(
      fmt::format("expected 2 to {} data sets, found {}.", with_commas(max_sets), sets));
}

// Rising, and all different.
std::vector<Index> checked_sizes(const EvaluateOptions& options, std::vector<Index> usual,
                                 Index least, Index trained) {
  for (Index& rows : usual) rows = std::min(rows, trained);
  const std::vector<Index>& wanted = options.rows.empty() ? usual : options.rows;
  const std::set<Index> sizes(wanted.begin(), wanted.end());
  for (const Index rows : sizes) {
    if (rows >= least && rows <= max_rows) continue;
    throw InputError(
        fmt::format("expected {} to {} rows, found {}.", least, with_commas(max_rows), rows));
  }
  return {sizes.begin(), sizes.end()};
}

void for_each_set(int sets, const EvaluateOptions& options,
                  const std::function<void(Index)>& work) {
  std::atomic<int> done = 0;
  const Context context(options.threads, [&] {
    if (options.progress) options.progress(static_cast<double>(done) / sets);
  });
  parallel_for(sets, [&](Index s) {
    work(s);
    ++done;
  });
}

// One fit's answers to one data set's queries.
struct Trial {
  AnswerScores scores;
  std::vector<Choice> choices = {};  ///< For classification.
  bool converged = true;
};

Trial run_trial(const PredictModel& model, const DataSet& known, const DataSet& queries,
                const PredictOptions& options) {
  const Predictor predictor(model, known, options);
  const Answers answers = answer(predictor, queries.inputs, queries.targets, {{}, 1});
  Trial trial{score(answers, queries.targets)};
  trial.converged = !predictor.diagnostics() || predictor.diagnostics()->converged;
  for (Index i = 0; i < answers.probabilities.rows(); ++i) {
    const Index best = answers.best_class(i);
    trial.choices.push_back(
        {answers.probabilities(i, best), static_cast<double>(best) == queries.targets[i]});
  }
  return trial;
}

Reliability pooled_calibration(const std::vector<Trial>& trials) {
  if (trials.front().choices.empty()) {
    Reliability curve = trials.front().scores.calibration;
    for (Index p = 0; p < std::ssize(curve.observed); ++p) {
      const auto observed = [&](Index t) { return trials[t].scores.calibration.observed[p]; };
      curve.observed[p] = estimate(std::ssize(trials), observed).mean;
    }
    return curve;
  }
  std::vector<Choice> choices;
  for (const Trial& trial : trials) std::ranges::copy(trial.choices, std::back_inserter(choices));
  return score_choices(choices, 10).bins;
}

std::optional<PredictEngine> engine_for(const PredictModel& model, const EvaluateOptions& options) {
  if (options.engine) return options.engine == PredictEngine::pfn ? std::nullopt : options.engine;
  const std::optional<FunctionPrior> prior = PredictNetwork::of(model).function_prior();
  if (prior && std::holds_alternative<GpPrior>(*prior)) return PredictEngine::exact;
  return std::nullopt;
}

DataSet rows_between(const DataSet& data, Index first, Index end) {
  std::vector<Index> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return take_rows(data, rows);
}

}  // namespace

PredictEvaluation evaluate(const PredictModel& model, const EvaluateOptions& options) {
  const PredictCard& card = model.card();
  const std::optional<PredictEngine> engine = engine_for(model, options);
  const bool is_slow = engine == PredictEngine::nuts || engine == PredictEngine::svi;
  PredictEvaluation result{
      .model = card.name,
      .task = options.task.value_or(card.regression ? Task::regression : Task::classification),
      .columns = options.columns.value_or(std::clamp(5, card.min_columns, card.max_columns)),
      .sets = checked_sets(options, is_slow ? 20 : 200),
      .engine = engine};
  KeptDraws kept(PredictNetwork::of(model).kept(), options.columns);
  const Index longest =
      kept ? kept.usual_rows() - std::max<Index>(kept.usual_rows() / 8, 1) : max_rows;
  const std::vector<Index> sizes = checked_sizes(options, {5, 10, 20, 50, 100, 200, 500}, 1,
                                                 std::min<Index>(card.max_rows, longest));
  if (kept) {
    if (result.task != (card.regression ? Task::regression : Task::classification)) {
      throw InputError(fmt::format("the {} model does not have that task.", printable(card.name)));
    }
    result.queries = std::clamp<Index>(kept.usual_rows() - sizes.back(), 1, result.queries);
    result.sets = kept.choose(result.queries + sizes.back(), result.sets, 2);
    result.columns = kept[0].inputs.cols();
  }
  const Index queries = result.queries;
  const Index count = std::ssize(sizes);

  // Entry s * count + z is set s at size z.
  std::vector<Trial> network(result.sets * count);
  std::vector<Trial> reference(engine ? network.size() : 0);
  for_each_set(result.sets, options, [&](Index s) {
    Random random = Random(options.seed).split(s);
    const DataSet data =
        kept ? kept[s] : model.draw(result.task, queries + sizes.back(), result.columns, random);
    const DataSet asked = rows_between(data, 0, queries);
    const PredictOptions plain{.seed = random.bits()};
    PredictOptions other = plain;
    other.engine = engine.value_or(PredictEngine::pfn);
    other.reference = options.reference;
    // The largest first, since that is where an engine would refuse.
    for (Index z = count - 1; z >= 0; --z) {
      const DataSet known = rows_between(data, queries, queries + sizes[z]);
      if (engine) reference[s * count + z] = run_trial(model, known, asked, other);
      network[s * count + z] = run_trial(model, known, asked, engine ? plain : other);
    }
  });

  for (Index z = 0; z < count; ++z) {
    const auto nll = [&](Index s) { return network[s * count + z].scores.nll; };
    const auto engine_nll = [&](Index s) { return reference[s * count + z].scores.nll; };
    const auto hits = [&](Index s) {
      const AnswerScores& scores = network[s * count + z].scores;
      return result.task == Task::regression ? scores.coverage : scores.accuracy;
    };
    result.sizes.push_back({sizes[z], estimate(result.sets, nll), estimate(result.sets, hits)});
    if (!engine) continue;
    result.sizes.back().engine_nll = estimate(result.sets, engine_nll);
    result.sizes.back().gap =
        estimate(result.sets, [&](Index s) { return nll(s) - engine_nll(s); });
  }
  result.calibration = pooled_calibration(network);
  if (engine) result.engine_calibration = pooled_calibration(reference);
  if (const Index rough = std::ranges::count(reference, false, &Trial::converged); rough > 0) {
    result.warnings.emplace_back(
        "not_converged", fmt::format("The engine did not converge in {} of {}.", with_commas(rough),
                                     counted(std::ssize(reference), "fit")));
  }
  if (sizes.back() > card.max_rows) {
    result.warnings.emplace_back(
        "many_rows", fmt::format("The {} model was trained on up to {}.", printable(card.name),
                                 counted(card.max_rows, "known row")));
  }
  return result;
}

ClusterEvaluation evaluate(const ClusterModel& model, const EvaluateOptions& options) {
  const SamplerOptions& sampler = options.reference;
  if (options.task || options.engine || sampler.chains || sampler.draws || sampler.warmup ||
      sampler.steps) {
    throw InputError("a task, an engine and an engine's options are for prediction models only.");
  }
  const ModelCard& card = model.card();
  ClusterEvaluation result{.model = card.name,
                           .columns = options.columns.value_or(std::min(5, card.max_columns)),
                           .sets = checked_sets(options, 200)};
  KeptDraws kept(kept_draws(ClusterNetwork::of(model).file.tensors, INT_MAX), options.columns);
  const std::vector<Index> sizes =
      checked_sizes(options, {100, 200, 500}, std::max(3, card.min_rows),
                    std::min<Index>(card.max_rows, kept ? kept.usual_rows() : max_rows));
  if (kept) {
    result.sets = kept.choose(sizes.back(), result.sets, 2);
    result.columns = kept[0].inputs.cols();
  }
  const Index count = std::ssize(sizes);

  std::vector<Choice> choices(result.sets * count);
  std::vector<double> agreements(choices.size());
  for_each_set(result.sets, options, [&](Index s) {
    for (Index z = 0; z < count; ++z) {
      Random random = Random(options.seed).split(s).split(sizes[z]);
      CountedDraw draw = kept ? CountedDraw{as_mixture(first_rows(kept[s], sizes[z]))}
                              : draw_table(model, sizes[z], result.columns, random);
      if (kept) draw.count = std::min(draw.num_components, card.max_clusters);
      const Clustering found = cluster(model, draw.points, {.seed = random.bits()});
      const int best = most_probable(found.count_posterior);
      choices[s * count + z] = {found.count_posterior[best - 1], best == draw.count};
      std::vector<int> truth;
      std::vector<int> labels;
      for (Index i = 0; i < sizes[z]; ++i) {
        if (draw.strays[i]) continue;
        truth.push_back(draw.labels[i]);
        labels.push_back(found.labels[i]);
      }
      agreements[s * count + z] = adjusted_rand_index(truth, labels);
    }
  });

  for (Index z = 0; z < count; ++z) {
    result.sizes.push_back(
        {sizes[z],
         estimate(result.sets,
                  [&](Index s) { return choices[s * count + z].is_right ? 1.0 : 0.0; }),
         estimate(result.sets, [&](Index s) { return choices[s * count + z].probability; }),
         estimate(result.sets, [&](Index s) { return agreements[s * count + z]; })});
  }
  result.calibration = score_choices(choices, 10).bins;
  return result;
}

}  // namespace posterity
