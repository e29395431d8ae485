#include <gmock/gmock.h>

#include <cmath>
#include <numbers>

#include "base/context.h"
#include "predict/reference/engines.h"
#include "predict_engines/average.h"
#include "support.h"

namespace posterity {
namespace {

using enum PredictEngine;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Matrix column_of(const std::vector<double>& values) {
  return Matrix({values.data(), std::ssize(values), 1});
}

DataSet draw(const FunctionPrior& prior, Index rows, Index columns, std::uint64_t seed) {
  Random random(seed);
  return std::visit([&](const auto& chosen) { return sample(chosen, rows, columns, random); },
                    prior);
}

// For each query, the probability of class 1, or the log density at 0.3.
std::vector<double> answers(const Posterior& posterior, MatrixView queries, int threads = 1) {
  const Context context(threads);
  const Prediction prediction = posterior.predict(queries);
  std::vector<double> values;
  values.reserve(queries.rows());
  for (Index i = 0; i < queries.rows(); ++i) {
    values.push_back(prediction.distributions.empty()
                         ? prediction.probabilities(i, 1)
                         : prediction.distributions[i]->log_density(0.3));
  }
  return values;
}

std::string refusal(const FunctionPrior& prior, const DataSet& known,
                    const PredictOptions& options) {
  return refusal_of([&] { return run_reference(prior, known, options); });
}

const std::vector<std::pair<FunctionPrior, PredictEngine>> every_engine = {
    {GpPrior{}, exact},    {GpHyperPrior{}, mle}, {GpHyperPrior{}, nuts},
    {GpHyperPrior{}, svi}, {BnnPrior{}, nuts},    {BnnPrior{}, svi}};

TEST(ExactGp, MatchesTheClosedFormForTwoRows) {
  const GpPrior prior{.length = 0.5, .variance = 2, .noise_variance = 0.1};
  const auto posterior = run_reference(prior, {column_of({0, 1}), {1, -3}}, {.engine = exact});
  const auto kernel = [](double r) { return 2 * std::exp(-2 * r * r); };
  const double determinant = 2.1 * 2.1 - kernel(1) * kernel(1);
  const auto form = [&](double a0, double a1, double b0, double b1) {
    return (2.1 * (a0 * b0 + a1 * b1) - kernel(1) * (a0 * b1 + a1 * b0)) / determinant;
  };
  const auto answer = posterior->predict(column_of({0.3})).distributions.at(0);
  EXPECT_NEAR(answer->mean(), form(kernel(0.3), kernel(0.7), 1, -3), 1e-13);
  EXPECT_NEAR(answer->variance(), 2.1 - form(kernel(0.3), kernel(0.7), kernel(0.3), kernel(0.7)),
              1e-13);
  EXPECT_NEAR(*posterior->diagnostics->objective,
              -form(1, -3, 1, -3) / 2 - std::log(2 * std::numbers::pi * std::sqrt(determinant)),
              1e-13);
}

TEST(ExactGp, IsCalibratedOnDrawsFromItsPrior) {
  Average square;
  for (int seed = 0; seed < 2000; ++seed) {
    const DataSet data = draw(GpPrior{}, 38, 3, seed);
    const DataSet known{Matrix({data.inputs.data(), 37, 3}),
                        {data.targets.begin(), data.targets.end() - 1}};
    const auto answer = run_reference(GpPrior{}, known, {.engine = exact})
                            ->predict({data.inputs.row(37).data(), 1, 3})
                            .distributions.at(0);
    square.add(std::pow(data.targets[37] - answer->mean(), 2) / answer->variance());
  }
  EXPECT_TRUE(square.agrees_with(1));
}

TEST(ExactGp, AveragesRepeatedRowsAndWarnsIfTheyDisagree) {
  const auto fit = [](double gap) {
    return run_reference(GpPrior{}, {column_of({0.5, 0.5}), {1 + gap, 1 - gap}}, {.engine = exact});
  };
  const auto answer = fit(1)->predict(column_of({0.5})).distributions.at(0);
  EXPECT_NEAR(answer->mean(), 1 / (1 + 5e-5), 1e-10);
  EXPECT_NEAR(answer->variance(), 1e-4 + 5e-5 / (1 + 5e-5), 1e-12);
  EXPECT_THAT(fit(1)->warnings, ElementsAre(HasSubstr("same inputs have targets 2 apart")));
  EXPECT_THAT(fit(0.01)->warnings, IsEmpty());
}

// One row says nothing of the length, which takes its prior's mode of 1/3. The variance v
// maximises ln v - 0.15 v - (ln v + y^2 / v) / 2, so 0.3 v^2 - v - y^2 = 0.
TEST(Mle, MaximisesTheDensityInTheLengthAndVarianceThemselves) {
  const auto posterior =
      run_reference(GpHyperPrior{.noise_variance = 1e-12}, {column_of({0}), {4}}, {.engine = mle});
  const auto answers = posterior->predict(column_of({1.0 / 3, 100})).distributions;
  const double s = std::sqrt(5);
  EXPECT_NEAR(answers[0]->mean(), 4 * (1 + s + s * s / 3) * std::exp(-s), 1e-4);
  EXPECT_NEAR(answers[1]->variance(), (1 + std::sqrt(1 + 1.2 * 16)) / 0.6, 1e-4);
}

TEST(Mle, ConvergesOnTargetsFarLargerThanThePriorExpects) {
  DataSet known = draw(GpHyperPrior{}, 20, 5, 6);
  for (double& target : known.targets) target *= 1e4;
  const SamplerDiagnostics best =
      *run_reference(GpHyperPrior{}, known, {.engine = mle})->diagnostics;
  EXPECT_TRUE(best.converged);
  // The density at the maximum can trail a bound on the evidence by a few nats at most.
  const auto bound = run_reference(GpHyperPrior{}, known, {.engine = svi})->diagnostics->objective;
  EXPECT_GT(*best.objective, *bound - 20);
}

TEST(ReferenceEngines, AnswerFromThePriorWithoutKnownRows) {
  const auto variance = [](const FunctionPrior& prior, PredictEngine engine) {
    return run_reference(prior, {Matrix(0, 1), {}}, {.engine = engine})
        ->predict(column_of({0.5}))
        .distributions.at(0)
        ->variance();
  };
  EXPECT_DOUBLE_EQ(variance(GpPrior{}, exact), 1.0001);
  EXPECT_NEAR(variance(GpHyperPrior{}, mle), 1 / 0.15, 1e-3);
  // The prior's standard deviation is 9.4, and each engine has some 500 effective draws or more.
  EXPECT_NEAR(variance(GpHyperPrior{}, nuts), 2 / 0.15, 2);
  EXPECT_NEAR(variance(GpHyperPrior{}, svi), 2 / 0.15, 2);
  for (const PredictEngine engine : {nuts, svi}) {
    const auto posterior = run_reference(BnnPrior{}, {Matrix(0, 1), {}, 2}, {.engine = engine});
    EXPECT_NEAR(answers(*posterior, column_of({0.5}))[0], 0.5, 0.07);
  }
}

TEST(ReferenceEngines, ConvergeAndIgnoreTheThreadsAndTheOtherQueries) {
  for (const auto& [prior, engine] : every_engine) {
    SCOPED_TRACE(testing::Message() << prior.index() << ' ' << int(engine));
    const DataSet known = draw(prior, 14, 2, 1);
    const Matrix queries = draw(prior, 150, 2, 2).inputs;
    const auto fit_on = [&, &prior = prior, engine = engine](int threads) {
      const Context context(threads);
      return run_reference(prior, known, {.engine = engine});
    };
    const auto posterior = fit_on(1);
    EXPECT_TRUE(posterior->diagnostics->converged);
    EXPECT_THAT(posterior->warnings, IsEmpty());
    const std::vector<double> together = answers(*posterior, queries);
    EXPECT_EQ(answers(*fit_on(3), queries, 3), together);
    EXPECT_EQ(answers(*posterior, {queries.row(141).data(), 1, 2})[0], together[141]);
    EXPECT_THAT(answers(*posterior, Matrix(0, 2)), IsEmpty());
    const auto reseeded = run_reference(prior, known, {.engine = engine, .seed = 1});
    EXPECT_EQ(answers(*reseeded, queries) == together, engine == exact || engine == mle);
  }
}

TEST(ReferenceEngines, StopWhenThePollThrows) {
  struct Stop {};
  const auto stop = [] { throw Stop(); };
  for (const auto& [prior, engine] : every_engine) {
    const DataSet known = draw(prior, 5, 1, 3);
    const auto posterior = run_reference(prior, known, {.engine = engine});
    {
      const Context fitting(1, stop);
      EXPECT_THROW((void)run_reference(prior, known, {.engine = engine}), Stop);
    }
    const Context asking(1, stop);
    EXPECT_THROW((void)posterior->predict(known.inputs), Stop);
  }
}

TEST(ReferenceEngines, WarnWhenStoppedEarly) {
  const DataSet known = draw(GpHyperPrior{}, 30, 3, 4);
  const auto warnings = [&](PredictEngine engine, const SamplerOptions& given) {
    return run_reference(GpHyperPrior{}, known, {.engine = engine, .reference = given})->warnings;
  };
  EXPECT_THAT(warnings(mle, {.steps = 1}), ElementsAre(HasSubstr("not converged after 1 steps")));
  EXPECT_THAT(warnings(svi, {.steps = 2}), ElementsAre(HasSubstr("not converged after 2 steps")));
  EXPECT_THAT(warnings(nuts, {.draws = 4, .warmup = 0}), testing::Contains(HasSubstr("R-hat")));
}

TEST(ReferenceEngines, SayWhatTheyRefuseAndWhy) {
  const DataSet known = draw(GpPrior{}, 3, 1, 5);
  EXPECT_THAT(refusal(GpPrior{}, known, {.engine = nuts}), HasSubstr("one of: pfn, exact."));
  EXPECT_THAT(refusal(GpHyperPrior{}, known, {.engine = exact}), HasSubstr("pfn, mle, nuts, svi."));
  EXPECT_THAT(refusal(BnnPrior{}, draw(BnnPrior{}, 3, 1, 5), {.engine = mle}),
              HasSubstr("one of: pfn, nuts, svi."));
  const auto with = [&](PredictEngine engine, const SamplerOptions& given) {
    return refusal(GpHyperPrior{}, known, {.engine = engine, .reference = given});
  };
  EXPECT_THAT(with(svi, {.chains = 2}), HasSubstr("svi does not use --chains"));
  EXPECT_THAT(with(nuts, {.steps = 2}), HasSubstr("an engine that does: mle, svi."));
  EXPECT_THAT(with(nuts, {.draws = 3}), HasSubstr("--draws must be from 4"));
  EXPECT_THAT(with(nuts, {.draws = 100'000}), HasSubstr("chains times draws"));
  EXPECT_THAT(refusal(GpPrior{}, {Matrix(5001, 1), std::vector<double>(5001)}, {.engine = exact}),
              HasSubstr("up to 5000 known rows"));
  EXPECT_THAT(refusal(GpPrior{}, {column_of({0}), {1e200}}, {.engine = exact}),
              HasSubstr("found 1e+200"));
  EXPECT_THAT(
      refusal(GpPrior{.noise_variance = 1e-30}, {column_of({0, 0}), {0, 1}}, {.engine = exact}),
      HasSubstr("singular"));
}

}  // namespace
}  // namespace posterity
