// Several targets against posteriors that are known in closed form.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <set>

#include "posterity/several_targets.h"

namespace posterity {
namespace {

using Row = std::span<double>;

JointData simulate(Index rows, Index targets, Index inputs,
                   const std::function<void(Row, Row, Random&)>& simulator) {
  JointData known{Matrix(rows, inputs), Matrix(rows, targets)};
  Random random(1);
  for (Index i = 0; i < rows; ++i) simulator(known.targets.row(i), known.inputs.row(i), random);
  return known;
}

Matrix draws_at(const JointPredictor& fit, std::vector<double> seen) {
  return fit.sample({seen.data(), 1, std::ssize(seen)}, 4000, Random(2));
}

double mean_of(const Matrix& draws, const std::function<double(std::span<const double>)>& f) {
  double sum = 0;
  for (Index i = 0; i < draws.rows(); ++i) sum += f(draws.row(i));
  return sum / static_cast<double>(draws.rows());
}

// x0 = a + b + noise / 2 and x1 = a + noise / 2, with standard normal a and b.
void sums(Row t, Row x, Random& random) {
  t[0] = random.normal(), t[1] = random.normal();
  x[0] = t[0] + t[1] + random.normal() / 2, x[1] = t[0] + random.normal() / 2;
}

const JointPredictor& sums_fit() {
  static const JointPredictor fit(simulate(2000, 2, 2, sums));
  return fit;
}

// The tolerances below are some three times the error that 2,000 rows leave.

TEST(SeveralTargets, GiveTheNormalPosteriorOfALinearSimulator) {
  // The precision is [[9, 4], [4, 5]], so the covariance is [[5, -4], [-4, 9]] / 29.
  const Matrix draws = draws_at(sums_fit(), {1, 0});
  const double a = 4.0 / 29;
  const double b = 20.0 / 29;
  EXPECT_NEAR(mean_of(draws, [](auto t) { return t[0]; }), a, 0.06);
  EXPECT_NEAR(mean_of(draws, [](auto t) { return t[1]; }), b, 0.07);
  EXPECT_NEAR(mean_of(draws, [&](auto t) { return (t[0] - a) * (t[0] - a); }), 5.0 / 29, 0.03);
  EXPECT_NEAR(mean_of(draws, [&](auto t) { return (t[0] - a) * (t[1] - b); }), -4.0 / 29, 0.03);
}

TEST(SeveralTargets, WidenWithoutAnInputThatTheKnownRowsAllHave) {
  // Given x0 alone, a has the mean 4/9 and the variance 5/9.
  const Matrix draws = draws_at(sums_fit(), {1, NAN});
  EXPECT_NEAR(mean_of(draws, [](auto t) { return t[0]; }), 4.0 / 9, 0.08);
  EXPECT_NEAR(mean_of(draws, [](auto t) { return std::pow(t[0] - 4.0 / 9, 2); }), 5.0 / 9, 0.09);
  EXPECT_NEAR(mean_of(draws_at(sums_fit(), {NAN, NAN}), [](auto t) { return t[1] * t[1]; }), 1,
              0.13);
}

TEST(SeveralTargets, LearnFromGapsInTheKnownRows) {
  const JointPredictor fit(simulate(3000, 2, 2, [](Row t, Row x, Random& random) {
    sums(t, x, random);
    if (random.chance(0.3)) x[1] = NAN;
  }));
  EXPECT_NEAR(mean_of(draws_at(fit, {1, NAN}), [](auto t) { return std::pow(t[0] - 4.0 / 9, 2); }),
              5.0 / 9, 0.13);
  EXPECT_NEAR(mean_of(draws_at(fit, {1, 0}), [](auto t) { return std::pow(t[0] - 4.0 / 29, 2); }),
              5.0 / 29, 0.05);
}

TEST(SeveralTargets, KeepACurvedRidgeAndTwoModesAmongIdleInputs) {
  // x0 = b - a^2 and x1 = |a|, each with a little noise.
  const JointPredictor fit(simulate(2000, 2, 12, [](Row t, Row x, Random& random) {
    t[0] = random.uniform(-1, 1), t[1] = random.uniform(-1, 1);
    for (double& noise : x) noise = random.normal();
    x[0] = t[1] - t[0] * t[0] + 0.03 * x[0], x[1] = std::abs(t[0]) + 0.1 * x[1];
  }));
  EXPECT_LE(fit.used_inputs().size(), 3);
  std::vector<double> seen(12);
  seen[1] = 0.6;
  const Matrix draws = draws_at(fit, seen);
  EXPECT_NEAR(mean_of(draws, [](auto t) { return t[0] > 0; }), 0.5, 0.12);
  EXPECT_LT(mean_of(draws, [](auto t) { return std::abs(t[0]) < 0.25; }), 0.02);
  EXPECT_GT(mean_of(draws, [](auto t) { return std::abs(t[1] - t[0] * t[0]) < 0.09; }), 0.95);
}

TEST(SeveralTargets, FindAnInputThatMattersOnlyWithAnother) {
  const JointPredictor fit(simulate(1500, 2, 2, [](Row t, Row x, Random& random) {
    t[0] = random.normal(), t[1] = random.normal();
    x[0] = random.chance(0.5) ? 1 : -1, x[1] = x[0] * t[0] + 0.1 * random.normal();
  }));
  EXPECT_NEAR(mean_of(draws_at(fit, {-1, 1}), [](auto t) { return t[0]; }), -1, 0.1);
}

TEST(SeveralTargets, FindTwoInputsThatMatterOnlyTogether) {
  const JointPredictor fit(simulate(1500, 2, 8, [](Row t, Row x, Random& random) {
    for (double& cell : x) cell = random.uniform(-1, 1);
    t[0] = (x[2] * x[5] > 0 ? 3 : -3) + random.normal(), t[1] = random.normal();
  }));
  EXPECT_NEAR(mean_of(draws_at(fit, {0, 0, 0.5, 0, 0, -0.5, 0, 0}), [](auto t) { return t[0]; }),
              -3, 0.5);
}

TEST(SeveralTargets, TellManyLevelsApart) {
  JointData known = simulate(2400, 2, 1, [](Row t, Row x, Random& random) {
    x[0] = static_cast<double>(random.below(120));
    t[0] = 5 * std::sin(x[0]) + random.normal(), t[1] = random.normal();
  });
  known.input_variables = {{{"site"}, std::vector<std::string>(120)}};
  const Matrix means = JointPredictor(known).answer({known.inputs.data(), 100, 1}).means;
  double square = 0;
  for (Index i = 0; i < 100; ++i)
    square += std::pow(means(i, 0) - 5 * std::sin(known.inputs(i, 0)), 2) / 100;
  EXPECT_LT(square, 0.2);  // Twenty rows a level leave 0.05.
}

TEST(SeveralTargets, LearnWeekdaysAndRefuseToForecast) {
  constexpr double day = 86'400;
  JointData known = simulate(600, 2, 1, [i = 0](Row t, Row x, Random& random) mutable {
    x[0] = day * i;
    t[0] = 0.02 * i + (i % 7 == 3 ? 10 : 0) + random.normal(), t[1] = random.normal();
    ++i;
  });
  known.input_variables = {{.is_time = true}};
  const JointPredictor fit(known);
  EXPECT_NEAR(mean_of(draws_at(fit, {day * 353}), [](auto t) { return t[0]; }), 17.06, 0.6);
  EXPECT_THROW(draws_at(fit, {day * 601}), InputError);
}

TEST(SeveralTargets, WarnJustPastTheRangeOfAnInput) {
  const JointPredictor fit(simulate(600, 2, 2, [](Row t, Row x, Random& random) {
    for (Index k = 0; k < 2; ++k) x[k] = random.uniform(0, 10), t[k] = 3 * x[k] + random.normal();
  }));
  const std::vector<double> rows{9.99, 5, 10.4, 5};
  EXPECT_TRUE(fit.check({rows.data(), 1, 2}).empty());
  EXPECT_EQ(fit.check({rows.data(), 2, 2}).size(), 1);
}

TEST(SeveralTargets, PileUpAgainstABoundAndNeverPassIt) {
  const JointPredictor fit(simulate(2000, 2, 2, [](Row t, Row x, Random& random) {
    for (Index k = 0; k < 2; ++k) t[k] = random.uniform(2, 5), x[k] = t[k] + 0.4 * random.normal();
  }));
  // On the bound, the posterior is half of a normal.
  EXPECT_NEAR(mean_of(draws_at(fit, {2, 3.5}), [](auto t) { return t[0]; }),
              2 + 0.4 * std::sqrt(2 / std::numbers::pi), 0.05);
  for (const double x : {2.0, 5.5, -40.0, 1e300}) {
    EXPECT_EQ(mean_of(draws_at(fit, {x, x}),
                      [](auto t) { return !(t[0] >= 2 && t[0] <= 5 && t[1] >= 2 && t[1] <= 5); }),
              0)
        << x;
  }
  const std::vector<double> rows{3, 4, 9, 3};
  EXPECT_TRUE(fit.check({rows.data(), 1, 2}).empty());
  EXPECT_THAT(fit.check({rows.data(), 2, 2}).at(0).message,
              testing::HasSubstr("New row 2 is unlike"));
}

TEST(SeveralTargets, KeepWholeNumbersZerosListedValuesConstantsAndSums) {
  const JointPredictor fit(simulate(1500, 6, 1, [](Row t, Row x, Random& random) {
    t[0] = static_cast<double>(1 + random.below(6));
    t[1] = random.chance(0.3) ? 0 : std::exp(random.normal());
    t[2] = std::pow(10, static_cast<double>(random.below(3))) * std::numbers::pi;
    t[3] = 7;
    t[4] = random.uniform(), t[5] = 1 - t[4];
    x[0] = t[0] + 0.5 * random.normal();
  }));
  const Matrix draws = draws_at(fit, {3});
  std::vector<std::set<double>> values(4);
  for (Index i = 0; i < draws.rows(); ++i) {
    for (Index k = 0; k < 4; ++k) values[k].insert(draws(i, k));
  }
  EXPECT_THAT(values[0], testing::IsSubsetOf({1, 2, 3, 4, 5, 6}));
  EXPECT_NEAR(mean_of(draws, [](auto t) { return t[0] == 3; }),
              1 / (1 + 2 * std::exp(-2) + 2 * std::exp(-8)), 0.1);
  EXPECT_EQ(*values[1].begin(), 0);
  EXPECT_NEAR(mean_of(draws, [](auto t) { return t[1] == 0; }), 0.3, 0.07);
  EXPECT_EQ(values[2].size(), 3);
  EXPECT_THAT(values[3], testing::ElementsAre(7));
  EXPECT_LT(mean_of(draws, [](auto t) { return std::abs(t[4] + t[5] - 1); }), 1e-4);
}

TEST(SeveralTargets, TakeAPriorThatSpansManyPowersOfTen) {
  const JointPredictor fit(simulate(1000, 2, 2, [](Row t, Row x, Random& random) {
    for (Index k = 0; k < 2; ++k)
      t[k] = random.log_uniform(1e-6, 1e2), x[k] = t[k] * std::exp(0.2 * random.normal());
  }));
  const Matrix draws = draws_at(fit, {1e-5, 1});
  EXPECT_NEAR(mean_of(draws, [](auto t) { return std::pow(std::log(t[0] / 1e-5), 2); }), 0.04,
              0.015);
}

TEST(SeveralTargets, WeightsChangeThePrior) {
  JointData known = simulate(3000, 2, 2, sums);
  // This moves the prior mean of b to a half, and so its posterior mean by 9/58.
  for (Index i = 0; i < 3000; ++i) known.weights.push_back(100 * std::exp(known.targets(i, 1) / 2));
  EXPECT_NEAR(mean_of(draws_at(JointPredictor(known), {1, 0}), [](auto t) { return t[1]; }),
              49.0 / 58, 0.06);
}

TEST(SeveralTargets, ARowsDrawsDependOnNeitherOtherRowsNorThreadsNorStoring) {
  const std::vector<double> rows{0.5, 1, 1, 0, 1, 0};
  const Matrix alone = draws_at(sums_fit(), {1, 0});
  const JointPredictor again(simulate(2000, 2, 2, sums), {.threads = 3});
  const Matrix all = JointPredictor::from_bytes(again.to_bytes(), "bytes")
                         .sample({rows.data(), 3, 2}, 100, Random(2), {3});
  for (Index d = 0; d < all.rows(); ++d) {
    EXPECT_EQ(all(d, 3), alone(d, 1));
    EXPECT_NE(all(d, 5), alone(d, 1)) << "a copy of a row has draws of its own";
  }
}

TEST(SeveralTargets, HeldOutRanksAreEvenForAFitThatIsRight) {
  const JointValidation found = cross_validate(sums_fit());
  EXPECT_TRUE(found.warnings(sums_fit().known()).empty());
  EXPECT_NEAR(found.together.coverage, 0.9, 0.05);
  EXPECT_NEAR(found.targets[0].r2, 24.0 / 29, 0.05);
}

TEST(SeveralTargets, HeldOutRanksExposeDrawsThatAreTooWide) {
  // Without noise, the truth is a point, which no fit reaches.
  const JointPredictor fit(simulate(1000, 2, 1, [](Row t, Row x, Random& random) {
    x[0] = random.normal(), t[0] = random.normal(), t[1] = x[0] * x[0];
  }));
  const JointValidation found = cross_validate(fit);
  EXPECT_TRUE(found.targets[0].is_calibrated);
  EXPECT_FALSE(found.targets[1].is_calibrated);
  EXPECT_THAT(found.warnings(fit.known()).at(0).message, testing::HasSubstr("y1"));
}

TEST(SeveralTargets, FewRowsGiveWideAnswersAndNotWrongOnes) {
  const JointData all = simulate(800, 2, 2, sums);
  double inside = 0;
  for (Index first = 0; first < 800; first += 80) {
    const auto rows = [&](const Matrix& cells, Index start) {
      return MatrixView(cells.row(start).data(), 40, 2);
    };
    const JointPredictor fit({Matrix(rows(all.inputs, first)), Matrix(rows(all.targets, first))});
    EXPECT_EQ(fit.warnings().at(0).code, "few_rows");
    const JointAnswers answers = fit.answer(rows(all.inputs, first + 40), {{0.05, 0.95}});
    for (Index i = 0; i < 40; ++i) {
      const double truth = all.targets(first + 40 + i, 1);
      inside += answers.quantiles[0](i, 1) < truth && truth < answers.quantiles[1](i, 1) ? 1 : 0;
    }
  }
  EXPECT_NEAR(inside / 400, 0.9, 0.07);
}

TEST(SeveralTargets, RefuseWhatTheyCannotTake) {
  EXPECT_THROW(JointPredictor(simulate(9, 2, 2, sums)), InputError);
  JointData known = simulate(20, 2, 2, sums);
  known.weights.assign(20, 0);
  EXPECT_THROW(JointPredictor{known}, InputError);
  known.weights.clear();
  known.targets(3, 1) = NAN;
  EXPECT_THROW(JointPredictor{known}, InputError);
  EXPECT_THROW(draws_at(sums_fit(), {1}), InputError);
  EXPECT_THROW(draws_at(sums_fit(), {1, HUGE_VAL}), InputError);
}

}  // namespace
}  // namespace posterity
