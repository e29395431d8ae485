#include <gmock/gmock.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "predict/normal.h"
#include "predict/priors/table_prior.h"
#include "predict/priors/table_prior_mechanisms.h"
#include "tabular/tables.h"

namespace posterity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Row = std::span<double>;

constexpr double missing = std::numeric_limits<double>::quiet_NaN();

Prediction ask(const DataSet& known, MatrixView queries, int threads = 1) {
  return Predictor(model(), known, {.threads = threads}).predict(queries, threads);
}

/// Every probability, or some quantiles of every distribution.
std::vector<double> figures(const Prediction& answer) {
  const Matrix& chances = answer.probabilities;
  std::vector<double> all(chances.data(), chances.data() + chances.rows() * chances.cols());
  for (const auto& distribution : answer.distributions) {
    for (const double level : {0.05, 0.5, 0.95}) all.push_back(distribution->quantile(level));
  }
  return all;
}

/// The mean NLL of the rows from `known` on, given those before.
double held_out_loss(const DataSet& table, Index known) {
  const DataSet rest = some_rows(table, known, table.inputs.rows());
  const Prediction answer = ask(some_rows(table, 0, known), rest.inputs);
  double loss = 0;
  for (Index i = 0; i < rest.inputs.rows(); ++i) {
    const double y = rest.targets[i];
    loss -= table.num_classes == 0 ? answer.distributions[i]->log_density(y)
                                   : std::log(answer.probabilities(i, static_cast<Index>(y)));
  }
  return loss / static_cast<double>(rest.inputs.rows());
}

/// The entropy of normal noise.
double best_loss(double sd) { return log_root_tau + std::log(sd) + 0.5; }

TEST(Tabular, IsTheDefault) { EXPECT_EQ(PredictModel::shipped().front(), "tabular"); }

// A mean over 1,000 rows has a standard error of 0.02.
TEST(Tabular, ComesNearTheTruthOfACurveAmongIrrelevantColumns) {
  Random random(1);
  const DataSet table = normal_table(1400, 8, 0, random, [&](Row x) {
    return std::sin(2 * x[0]) + x[1] * x[2] + 0.3 * random.normal();
  });
  EXPECT_NEAR(held_out_loss(table, 400), best_loss(0.3) + 0.1, 0.15);
}

TEST(Tabular, ComesNearTheTrueChancesOfAClass) {
  Random random(2);
  const auto chance = [](std::span<const double> x) { return 1 / (1 + std::exp(x[1] - 2 * x[0])); };
  const DataSet table =
      normal_table(700, 5, 2, random, [&](Row x) { return random.chance(chance(x)) ? 1 : 0; });
  const DataSet rest = some_rows(table, 500, 700);
  const Matrix found = ask(some_rows(table, 0, 500), rest.inputs).probabilities;
  double gap = 0;
  for (Index i = 0; i < 200; ++i) gap += std::abs(found(i, 1) - chance(rest.inputs.row(i))) / 200;
  EXPECT_LT(gap, 0.06);  // Maximum likelihood on the true model is off by about 0.03.
}

TEST(Tabular, WidensWhereTheNoiseIsLarger) {
  Random random(3);
  const DataSet table = normal_table(400, 1, 0, random,
                                     [&](Row x) { return (x[0] > 0 ? 1 : 0.2) * random.normal(); });
  const std::array queries{-1.0, 1.0};
  const std::vector<double> q = figures(ask(table, {queries.data(), 2, 1}));
  EXPECT_NEAR((q[2] - q[0]) / (2 * 1.645 * 0.2), 1, 0.5);
  EXPECT_NEAR((q[5] - q[3]) / (2 * 1.645), 1, 0.3);
}

TEST(Tabular, PutsAPileOfZerosAtZero) {
  Random random(4);
  const DataSet table =
      normal_table(400, 2, 0, random, [&](Row x) { return std::max(x[0] + random.normal(), 0.0); });
  const std::array query{0.0, 0.0};
  const auto answer = ask(table, {query.data(), 1, 2}).distributions[0];
  EXPECT_LT(answer->cdf(-0.02), 0.03);
  EXPECT_NEAR(answer->cdf(0.02), 0.5, 0.15);
}

// Over 100 tables the mean coverage has a standard error of about 0.007.
TEST(Tabular, IntervalsCoverTheirShareOfThePrior) {
  double covered = 0;
  for (int trial = 0; trial < 100; ++trial) {
    Random random(trial);
    const DataSet table = draw_table(100, 1 + trial % 10, 0, random);
    const DataSet rest = some_rows(table, 60, 100);
    const std::vector<double> q = figures(ask(some_rows(table, 0, 60), rest.inputs));
    for (Index i = 0; i < 40; ++i) {
      covered += q[3 * i] <= rest.targets[i] && rest.targets[i] <= q[3 * i + 2] ? 1.0 / 4000 : 0;
    }
  }
  EXPECT_NEAR(covered, 0.9, 0.03);
}

TEST(Tabular, TakesManyClassesWithOneRowOrNone) {
  Random random(5);
  DataSet table = normal_table(900, 2, 62, random, [&](Row x) {
    const Index c = random.below(60);
    const Index line = c / 8;
    x[0] += static_cast<double>(line * 10);
    x[1] += static_cast<double>(c % 8 * 10);
    return static_cast<double>(c);
  });
  table.targets[0] = 60;
  EXPECT_LT(held_out_loss(table, 700), 0.15);
  const Matrix found = ask(table, some_rows(table, 0, 1).inputs).probabilities;
  EXPECT_GT(found(0, 60), 10 * found(0, 61));
  EXPECT_GT(found(0, 61), 0);
}

TEST(Tabular, LearnsCategoriesAndHedgesOnUnseenOnes) {
  Random random(6);
  DataSet table = normal_table(200, 2, 0, random, [&](Row x) {
    x[0] = static_cast<double>(random.below(4));
    return std::array{0, 9, 3, 6}[static_cast<Index>(x[0])] + 0.2 * random.normal();
  });
  table.is_category[0] = true;
  const std::array queries{1.0, 0.0, 4.0, 0.0, missing, 0.0};
  const std::vector<double> q = figures(ask(table, {queries.data(), 3, 2}));
  EXPECT_NEAR(q[1], 9, 0.2);
  EXPECT_LT(q[2] - q[0], 1);
  for (const Index row : {1, 2}) {
    EXPECT_LT(q[3 * row], 2);
    EXPECT_GT(q[3 * row + 2], 7);
  }
}

TEST(Tabular, WidensForACellThatNoKnownRowLacked) {
  Random random(7);
  const DataSet table =
      normal_table(200, 3, 0, random, [&](Row x) { return x[0] + 0.1 * random.normal(); });
  const std::array queries{missing, 0.0, 0.0, 0.0, missing, 0.0};
  const std::vector<double> q = figures(ask(table, {queries.data(), 2, 3}));
  EXPECT_NEAR(q[2] - q[0], 2 * 1.645, 1);
  EXPECT_LT(q[5] - q[3], 0.5);
}

TEST(Tabular, UsesMoreLevelsThanHaveIndicators) {
  Random random(8);
  DataSet table = normal_table(4500, 1, 0, random, [&](Row x) {
    x[0] = static_cast<double>(random.below(500));
    return Random(static_cast<Index>(x[0])).normal() + 0.3 * random.normal();
  });
  table.is_category[0] = true;
  EXPECT_LT(held_out_loss(table, 4000), best_loss(0.4));
}

// Three distant classes have 5 rows each, of which a sample of the quick fits' size would miss
// some.
TEST(Tabular, KeepsTheRareClassesOfALongTable) {
  Random random(9);
  Index row = 0;
  const DataSet table = normal_table(21'000, 2, 5, random, [&](Row x) {
    if (row++ >= 15) return x[0] > 0 ? 1.0 : 0.0;
    x[0] = 8 * static_cast<double>(row % 3 - 1) + 0.3 * x[0];
    x[1] = 8 + 0.3 * x[1];
    return static_cast<double>(2 + row % 3);
  });
  const Predictor predictor(model(), table);
  EXPECT_THAT(predictor.warnings(), ElementsAre());
  const std::array queries{-8.0, 8.0, 0.0, 8.0, 8.0, 8.0};
  const Answers answers = answer(predictor, {queries.data(), 3, 2});
  for (Index i = 0; i < 3; ++i) EXPECT_EQ(answers.best_class(i), 2 + i);
}

// Sums over so many equal rows round until neither a Gram matrix nor a covariance is definite.
TEST(Tabular, KeepsItsPrecisionOnManyRepeatsOfExactlyRelatedColumns) {
  for (const int classes : {0, 5}) {
    Random random(classes);
    DataSet table = normal_table(10'000, 8, classes, random, [&](Row x) {
      for (double& cell : x)
        cell = random.chance(0.7) ? 0 : static_cast<double>(1 + random.below(4));
      x[6] = x[0] - x[1];
      x[7] = x[0] + x[2];
      return classes == 0 ? x[0] : (x[0] > 0 ? 1 : 0) + (x[1] > 2 ? 2 : 0);
    });
    const DataSet asked = some_rows(table, 0, 50);
    const Prediction answer = ask(table, asked.inputs);
    for (Index i = 0; i < 50; ++i) {
      const double y = asked.targets[i];
      if (classes == 0) {
        ASSERT_NEAR(answer.distributions[i]->quantile(0.5), y, 0.1);
      } else {
        ASSERT_GT(answer.probabilities(i, static_cast<Index>(y)), 0.9);
      }
    }
  }
}

TEST(Tabular, RefusesWhatIsPastItsLimits) {
  const auto refused = [](const DataSet& known, const char* cause) {
    EXPECT_THAT([&] { Predictor(model(), known); },
                testing::ThrowsMessage<InputError>(HasSubstr(cause)));
  };
  refused({Matrix(2, 100'001), {0, 1}}, "100000");
  refused({.inputs = Matrix(2, 1), .targets = {0, 1}, .weights = {1, -1}}, "weight of known row 2");
  refused({.inputs = Matrix(2, 1), .targets = {0, 1}, .weights = {0, 0}}, "all zero");
  refused({.inputs = Matrix(2, 1), .targets = {0, 1}, .groups = {0}}, "1 groups");
  refused({Matrix(2, 1), {0, 1}, 1001}, "1000");
  refused({Matrix(0, 1), {}}, "known row");
}

TEST(Tabular, AnswersAConstantTargetWithItAndWarns) {
  const Predictor number(model(), {Matrix(5, 1), std::vector(5, 42.0)});
  EXPECT_THAT(figures(number.predict(Matrix(1, 1))), testing::Each(testing::DoubleNear(42, 1e-6)));
  EXPECT_THAT(number.warnings(), ElementsAre(HasSubstr("42 in all known rows")));
  EXPECT_THAT(figures(ask({Matrix(4, 1), {0, 0, 0, 0}, 1}, Matrix(1, 1))), ElementsAre(1));
  EXPECT_THAT(figures(ask({Matrix(4, 1), {1, 1, 1, 1}, 2}, Matrix(1, 1))),
              ElementsAre(testing::DoubleEq(0.1), testing::DoubleEq(0.9)));
}

TEST(Tabular, WarnsOfRowsFarOutsideTheKnownOnes) {
  Random random(10);
  const DataSet table = normal_table(50, 1, 0, random, [&](Row x) { return x[0]; });
  EXPECT_THAT(ask(table, Matrix(1, 1, 1)).warnings, ElementsAre());
  EXPECT_THAT(ask(table, Matrix(1, 1, 20)).warnings, ElementsAre(HasSubstr("far outside")));
}

TEST(Tabular, TheWarningNamesTheInputAndItsRange) {
  const std::array cells{0.0, 10.0, 5.0, missing, 20.0, 5.0, 1.0, 30.0, 5.0};
  const std::array queries{missing, 41.0, 99.0, 1.4, 20.0, 5.0};
  EXPECT_THAT(ask({Matrix({cells.data(), 3, 3}), {1, 2, 3}}, {queries.data(), 2, 3}).warnings,
              ElementsAre(HasSubstr("input 2: some values lie far outside 10 to 30,")));
}

TEST(Tabular, TheOrderOfTheColumnsChangesNoBit) {
  for (int trial = 0; trial < 12; ++trial) {
    Random random(trial);
    const DataSet table = draw_table(100, 6, trial % 2 * 3, random);
    DataSet mirrored = table;
    for (Index i = 0; i < 100; ++i) std::ranges::reverse(mirrored.inputs.row(i));
    mirrored.is_category.assign(table.is_category.rbegin(), table.is_category.rend());
    EXPECT_EQ(figures(ask(some_rows(mirrored, 0, 90), some_rows(mirrored, 90, 100).inputs)),
              figures(ask(some_rows(table, 0, 90), some_rows(table, 90, 100).inputs)));
  }
}

TEST(Tabular, UnitsAndUselessColumnsChangeLittle) {
  Random random(11);
  const DataSet table =
      normal_table(100, 2, 0, random, [&](Row x) { return x[0] + 0.5 * random.normal(); });
  DataSet moved{Matrix(100, 4, missing)};
  for (Index i = 0; i < 100; ++i) {
    moved.inputs(i, 0) = 1e9 + table.inputs(i, 0);
    moved.inputs(i, 1) = 1e-200 * table.inputs(i, 1);
    moved.inputs(i, 2) = 7;
    moved.targets.push_back(1e100 * (1e6 + table.targets[i]));
  }
  const std::vector<double> plain = figures(ask(table, table.inputs));
  const std::vector<double> found = figures(ask(moved, moved.inputs));
  // The offset rounds the inputs, which can move a tree's cut past a row.
  for (Index k = 0; k < std::ssize(plain); ++k) ASSERT_NEAR(found[k] / 1e100 - 1e6, plain[k], 0.05);
}

TEST(Tabular, NeitherThreadsNorOrderNorOtherQueriesChangeABit) {
  for (const auto& [rows, classes] : {std::pair(150, 0), {150, 3}, {1400, 0}}) {
    Random random(rows + classes);
    const DataSet table = draw_table(rows + 70, 5, classes, random);
    const DataSet known = some_rows(table, 0, rows);
    const DataSet rest = some_rows(table, rows, rows + 70);
    const Predictor predictor(model(), known, {.threads = 1});
    const std::vector<double> all = figures(predictor.predict(rest.inputs, 1));

    DataSet reversed = known;
    std::ranges::reverse(reversed.targets);
    for (Index i = 0; i < rows; ++i) {
      std::ranges::copy(known.inputs.row(i), reversed.inputs.row(rows - 1 - i).begin());
    }
    EXPECT_EQ(figures(ask(reversed, rest.inputs, 3)), all);
    for (const Index row : {0, 37, 69}) {
      EXPECT_THAT(figures(predictor.predict(some_rows(rest, row, row + 1).inputs)),
                  testing::ElementsAreArray(&all[3 * row], 3));
    }
  }
}

TEST(Tabular, OddTablesGetProperDistributions) {
  const std::array odd{0.0, 1.0, -1.0, 1e300, -1e300, 1e-300, 1e9, 1e9 + 1e-6, missing};
  for (int trial = 0; trial < 600; ++trial) {
    SCOPED_TRACE(trial);
    Random random(trial);
    const Index rows = log_uniform_count(1, 60, random);
    const int classes = trial % 2 * static_cast<int>(log_uniform_count(1, 30, random));
    DataSet table = draw_table(rows + 4, log_uniform_count(1, trial % 20 < 2 ? 100 : 8, random),
                               classes, random);
    const double share = random.log_uniform(0.01, 2);
    const Index kinds = 1 + random.below(std::ssize(odd));
    for (Index i = 0; i < rows + 4; ++i) {
      for (double& x : table.inputs.row(i))
        x = random.chance(share) ? odd[8 - random.below(kinds)] : x;
      if (classes == 0 && random.chance(share))
        table.targets[i] = odd[random.below(std::min<Index>(kinds, 8))];
    }
    const Prediction answer =
        ask(some_rows(table, 0, rows), some_rows(table, rows, rows + 4).inputs);
    for (const double figure : figures(answer)) ASSERT_TRUE(std::isfinite(figure));
    for (Index i = 0; i < answer.probabilities.rows(); ++i) {
      const auto chances = answer.probabilities.row(i);
      ASSERT_NEAR(std::reduce(chances.begin(), chances.end()), 1, 1e-9);
    }
  }
}

}  // namespace
}  // namespace posterity
