#include "posterity/answers.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/text.h"
#include "predict/answer_rows.h"

namespace posterity {
namespace {

constexpr Index rows_per_part = 2048;
constexpr Index rows_per_task = 128;

Answers summarise(Prediction prediction, std::span<const double> targets,
                  const AnswerOptions& options) {
  Answers answers{.probabilities = std::move(prediction.probabilities),
                  .warnings = std::move(prediction.warnings)};
  if (answers.task() == Task::classification) return answers;
  const Index rows = std::ssize(prediction.distributions);
  answers.means = answers.sds = std::vector<double>(rows);
  answers.levels = options.levels;
  answers.quantiles = Matrix(rows, std::ssize(options.levels));
  answers.log_densities = answers.cdfs = std::vector<double>(targets.size(), NAN);
  const auto summarise_rows = [&](Index task) {
    for (Index i = task * rows_per_task; i < std::min(rows, (task + 1) * rows_per_task); ++i) {
      const Distribution& distribution = *prediction.distributions[i];
      answers.means[i] = distribution.mean();
      answers.sds[i] = std::sqrt(distribution.variance());
      for (Index q = 0; q < answers.quantiles.cols(); ++q) {
        answers.quantiles(i, q) = distribution.quantile(options.levels[q]);
      }
      if (targets.empty() || std::isnan(targets[i])) continue;
      answers.log_densities[i] = distribution.log_density(targets[i]);
      answers.cdfs[i] = distribution.cdf(targets[i]) - distribution.mass(targets[i]) / 2;
    }
  };
  parallel_for((rows + rows_per_task - 1) / rows_per_task, summarise_rows);
  return answers;
}

}  // namespace

double Answers::quantile(Index row, double level) const {
  const auto found = std::ranges::find(levels, level);
  if (found == levels.end()) throw InputError(fmt::format("the answers lack the level {}.", level));
  return quantiles(row, found - levels.begin());
}

Index Answers::best_class(Index row) const {
  return std::ranges::max_element(probabilities.row(row)) - probabilities.row(row).begin();
}

Answers blank_answers(const Answers& like, Index rows) {
  if (like.task() == Task::classification) {
    return {.probabilities = Matrix(rows, like.probabilities.cols())};
  }
  const std::vector<double> column(rows);
  const std::vector<double> at_targets(like.cdfs.empty() ? 0 : rows);
  return {column, column, like.levels, Matrix(rows, like.quantiles.cols()), at_targets, at_targets};
}

void copy_answer(const Answers& from, Index row, Answers& to, Index place) {
  for (const auto list :
       {&Answers::means, &Answers::sds, &Answers::log_densities, &Answers::cdfs}) {
    if (!(from.*list).empty()) (to.*list)[place] = (from.*list)[row];
  }
  for (const auto table : {&Answers::quantiles, &Answers::probabilities}) {
    std::ranges::copy((from.*table).row(row), (to.*table).row(place).begin());
  }
}

Answers answer(const Predictor& predictor, MatrixView queries, std::span<const double> targets,
               const AnswerOptions& options) {
  const Context context(options.threads, options.poll);
  const Index rows = queries.rows();
  if (!targets.empty() && std::ssize(targets) != rows) {
    throw InputError(fmt::format("there are {} for {}.", counted(std::ssize(targets), "target"),
                                 counted(rows, "row")));
  }
  const auto answer_part = [&](Index first, Index count) {
    const MatrixView part(queries.data() + first * queries.cols(), count, queries.cols());
    return summarise(predictor.predict(part),
                     targets.empty() ? targets : targets.subspan(first, count), options);
  };
  if (rows <= rows_per_part) return answer_part(0, rows);

  Answers all;
  for (Index first = 0; first < rows; first += rows_per_part) {
    const Answers part = answer_part(first, std::min(rows_per_part, rows - first));
    if (first == 0) all = blank_answers(part, rows);
    for (Index i = 0; i < part.rows(); ++i) copy_answer(part, i, all, first + i);
    for (const Diagnostic& warning : part.warnings) {
      if (std::ranges::count(all.warnings, warning) == 0) all.warnings.push_back(warning);
    }
  }
  return all;
}

}  // namespace posterity
