// Scores the tabular network beside the fits that it is given. bench/tabular.py runs it.
//
//   tabular_fits MODEL          reads tables from standard input, as doubles: the numbers of known
//                               rows, new rows, columns and classes; a 1 for each category column
//                               and a 0 for the others; then all the rows, each with its target.
//   tabular_fits MODEL COUNT    draws COUNT tables from the prior instead.
//
// For each table and method it prints the mean NLL, and for numbers the pinball loss and the share
// that the 90% intervals cover. Numbers are in units of the known targets' standard deviation.
#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <numeric>

#include "predict/learners/arrangement.h"
#include "predict/learners/base_learners.h"
#include "predict/learners/blend.h"
#include "predict/normal.h"
#include "predict/preparation/copies.h"
#include "predict/preparation/level_effects.h"
#include "predict/priors/table_prior_mechanisms.h"
#include "predict/rows.h"

namespace {

using namespace posterity;

struct Problem {
  DataSet all;
  Index known = 0;
};

std::optional<Problem> read_problem() {
  const auto read = [](double* to, Index count) {
    return std::fread(to, sizeof(double), count, stdin) == count;
  };
  std::array<double, 4> sizes{};
  if (!read(sizes.data(), 4)) return std::nullopt;
  const auto rows = static_cast<Index>(sizes[0] + sizes[1]);
  std::vector<double> kinds(static_cast<Index>(sizes[2]));
  bool whole = read(kinds.data(), std::ssize(kinds));
  DataSet all{Matrix(rows, std::ssize(kinds)), std::vector<double>(rows),
              static_cast<int>(sizes[3]), std::vector<bool>(kinds.begin(), kinds.end())};
  for (Index i = 0; i < rows; ++i) {
    whole = whole && read(all.inputs.row(i).data(), std::ssize(kinds)) && read(&all.targets[i], 1);
  }
  if (!whole) throw InputError("The input ends within a table.");
  return Problem{std::move(all), static_cast<Index>(sizes[0])};
}

Problem draw_problem(const PredictModel& model, Index index) {
  Random random = Random(2025).split(index);
  const Index known = log_uniform_count(50, 1000, random);
  const Task task = index % 2 == 0 ? Task::regression : Task::classification;
  while (true) {
    DataSet all = model.draw(task, known + 200, log_uniform_count(2, 30, random), random);
    const auto [least, most] = std::ranges::minmax(std::span(all.targets).first(known));
    if (least < most) return {std::move(all), known};
  }
}

void print_scores(Index table, std::string_view method, const Prediction& answer,
                  std::span<const double> truth, double sd) {
  constexpr std::array levels{0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95};
  double loss = 0;
  double pinball = 0;
  double covered = 0;
  for (Index i = 0; i < std::ssize(truth); ++i) {
    if (answer.distributions.empty()) {
      loss -= std::log(std::max(answer.probabilities(i, static_cast<Index>(truth[i])), 1e-3));
      continue;
    }
    const Distribution& distribution = *answer.distributions[i];
    loss -= distribution.log_density(truth[i]) + std::log(sd);
    std::array<double, levels.size()> misses{};
    for (Index k = 0; k < std::ssize(levels); ++k) {
      misses[k] = (truth[i] - distribution.quantile(levels[k])) / sd;
      pinball += std::max(levels[k] * misses[k], (levels[k] - 1) * misses[k]) / levels.size();
    }
    covered += misses.front() >= 0 && misses.back() <= 0 ? 1 : 0;
  }
  const auto count = static_cast<double>(truth.size());
  fmt::print("{},{},{},{},{},{}\n", table, answer.distributions.empty() ? "classify" : "regress",
             method, loss / count, pinball / count, covered / count);
}

/// A fit's probabilities, or a normal latent value with the spread of its left-out errors. That
/// goes into the network's own buckets, so it too gains from the target's warp and steps.
Prediction as_prediction(const BaseLearners& learners, const Panel& left_out, const Panel& fit) {
  Prediction answer{.probabilities = Matrix(fit.cols(), learners.num_classes())};
  for (Index i = 0; i < fit.cols(); ++i) {
    for (Index c = 0; c < learners.num_classes(); ++c)
      answer.probabilities(i, c) = std::exp(fit[c][i]);
  }
  if (learners.num_classes() > 0) return answer;
  double square = 1e-9;
  for (Index i = 0; i < left_out.cols(); ++i)
    square += std::pow(left_out[0][i] - learners.targets()[i], 2);
  const double sd = std::sqrt(square / static_cast<double>(left_out.cols()));
  const TargetBuckets& buckets = learners.buckets();
  for (Index i = 0; i < fit.cols(); ++i) {
    std::vector<float> masses(buckets.buckets->size());
    double beyond = 1;
    for (Index k = 0; k < std::ssize(masses); ++k) {
      const double z = (buckets.latent[k + 1] - fit[0][i]) / sd;
      const double rest = std::abs(z) > 7 ? (z < 0 ? 1 : 0) : normal_tail(z);
      masses[k] = static_cast<float>(beyond - rest + 1e-9);
      beyond = rest;
    }
    answer.distributions.push_back(std::make_shared<const Riemann>(
        buckets.buckets, std::move(masses), learners.scale().units().centre,
        learners.scale().units().spread));
  }
  return answer;
}

void score(const PredictModel& model, Index table, const Problem& problem) {
  const DataSet& all = problem.all;
  const Index columns = all.inputs.cols();
  const DataSet known{Matrix({all.inputs.data(), problem.known, columns}),
                      {all.targets.begin(), all.targets.begin() + problem.known},
                      all.num_classes,
                      all.is_category};
  const auto truth = std::span(all.targets).subspan(problem.known);
  const MatrixView queries(all.inputs.row(problem.known).data(), std::ssize(truth), columns);
  const auto rows = static_cast<double>(problem.known);
  const double mean = std::reduce(known.targets.begin(), known.targets.end()) / rows;
  double variance = 0;
  for (const double y : known.targets) variance += (y - mean) * (y - mean) / rows;
  const double sd = std::sqrt(variance);
  print_scores(table, "network", Predictor(model, known, {.threads = 1}).predict(queries, 1), truth,
               sd);

  // With these orders and streams, the fits are the very ones that the network saw.
  const std::vector<Index> order = column_order(known);
  DataSet arranged = take_columns(known, order);
  arranged = take_rows(arranged, row_order(arranged, Random(0).split(0)));
  const Copies copies(arranged);
  const LevelEffects levels(arranged);
  const BaseLearners learners(arranged, Random(0).split(1));
  const Opinions& seen = learners.known();
  const Opinions opinions = learners.consult(levels.apply(take_columns(queries, order)));
  const auto print = [&](std::string_view method, const Panel& left_out, const Panel& fit) {
    print_scores(table, method, as_prediction(learners, left_out, fit), truth, sd);
  };
  const std::vector equal(seen.fits.size(), 1 / static_cast<float>(seen.fits.size()));
  print("blend", seen.blend, opinions.blend);
  print("average", mix(seen.fits, equal, all.num_classes > 0),
        mix(opinions.fits, equal, all.num_classes > 0));
  for (int k = 0; k < num_quick_fits; ++k) print(fit_names[k], seen.fits[k], opinions.fits[k]);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    fmt::print(stderr, "Usage: tabular_fits MODEL [COUNT]\n");
    return 2;
  }
  const PredictModel model = PredictModel::load(argv[1]);
  fmt::print("table,task,method,nll,pinball,covered\n");
  if (argc == 3) {
    for (Index i = 0; i < std::stoi(argv[2]); ++i) score(model, i, draw_problem(model, i));
    return 0;
  }
  for (Index i = 0; const std::optional<Problem> problem = read_problem(); ++i)
    score(model, i, *problem);
  return 0;
}
