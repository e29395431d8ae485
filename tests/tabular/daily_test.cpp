// The tables of daily work, each made so that its right answer is known.
#include <gmock/gmock.h>

#include <algorithm>
#include <numbers>
#include <numeric>

#include "tabular/tables.h"

namespace posterity {
namespace {

using Cells = std::span<double>;

DataSet line_table(Index rows, double noise, Random& random) {
  return normal_table(rows, 3, 0, random,
                      [&](Cells x) { return 3 * x[0] + x[1] + noise * random.normal(); });
}

// A share of 0.9 among 300 rows has a standard error of 0.02, and the fit's own luck adds as much.
TEST(Daily, RowsGivenThreeTimesAreAnsweredAndValidatedAsIfGivenOnce) {
  Random random(1);
  const DataSet table = line_table(400, 2, random);
  std::vector<Index> thrice(300);
  for (Index i = 0; i < 300; ++i) thrice[i] = i % 100;
  const DataSet known = take_rows(table, thrice);
  const DataSet rest = some_rows(table, 100, 400);
  const Predictor predictor(model(), known);
  EXPECT_NEAR(score(answer(predictor, rest.inputs, rest.targets), rest.targets).coverage, 0.9,
              0.08);
  EXPECT_NEAR(cross_validate(model(), known).scores.rmse, 2, 0.5);
  EXPECT_EQ(predictor.warnings().at(0).code, "copied_rows");
}

TEST(Daily, EqualRowsOfFewValuesAreSeparateObservations) {
  Random random(2);
  DataSet table = normal_table(400, 1, 2, random, [&](Cells x) {
    x[0] = x[0] > 0 ? 1 : 0;
    return random.chance(x[0] == 1 ? 0.9 : 0.3) ? 1 : 0;
  });
  const std::array queries{0.0, 1.0};
  const Matrix chances = answer(Predictor(model(), table), {queries.data(), 2, 1}).probabilities;
  EXPECT_NEAR(chances(0, 1), 0.3, 0.1);  // Three standard errors.
  EXPECT_NEAR(chances(1, 1), 0.9, 0.07);
}

TEST(Daily, ANewGapGivesTheClassItsShareUnlessAnotherColumnTellsIt) {
  Random random(3);
  const DataSet table = normal_table(300, 3, 2, random, [&](Cells x) {
    x[1] = x[0] + 0.2 * x[1];
    return x[0] > 0.5 ? 1 : 0;
  });
  const std::array queries{double(NAN), double(NAN), 0.0, double(NAN), 2.0, 0.0};
  const Matrix chances = answer(Predictor(model(), table), {queries.data(), 2, 3}).probabilities;
  EXPECT_NEAR(chances(0, 1), 0.31, 0.1);
  EXPECT_GT(chances(1, 1), 0.9);
}

// Twenty known rows give the level's scale to a sixth, so one table covers 0.9 give or take 0.06.
TEST(Daily, ASmallNoisyLevelGetsWideIntervals) {
  Random random(4);
  double covered = 0;
  for (int trial = 0; trial < 8; ++trial) {
    Index row = 0;
    DataSet table = normal_table(500, 3, 0, random, [&](Cells x) {
      x[2] = row >= 300 || row % 15 == 0 ? 1 : 0;
      ++row;
      return 3 * x[0] + x[1] + (x[2] == 1 ? 2 + trial : 0.5) * random.normal();
    });
    table.is_category[2] = true;
    covered += score_rest(table, 300).coverage / 8;
  }
  EXPECT_NEAR(covered, 0.9, 0.05);
}

TEST(Daily, CountsHaveWholeQuantilesAndMassesThatSumToOne) {
  Random random(5);
  const DataSet table = normal_table(300, 1, 0, random, [&](Cells x) {
    return std::floor(std::exp(x[0] + 0.7 * random.normal()));
  });
  const auto counts = Predictor(model(), table).predict(Matrix(1, 1)).distributions[0];
  double total = 0;
  double mean = 0;
  double excess = 0;
  for (int k = 0; k < 5000; ++k) {
    total += counts->mass(k);
    mean += k * counts->mass(k);
    excess += std::max(k - 1.5, 0.0) * counts->mass(k);
  }
  EXPECT_NEAR(total, 1, 1e-5);
  EXPECT_NEAR(counts->mean(), mean, 0.01);
  EXPECT_NEAR(counts->expected_improvement(1.5), excess, 1e-3);
  EXPECT_NEAR(counts->mass(0), 0.5, 0.12);
  for (const double level : {1e-6, 0.3, 0.7, 0.99}) {
    const double value = counts->quantile(level);
    EXPECT_EQ(value, std::max(std::round(value), 0.0));
    EXPECT_GE(counts->cdf(value), level);
    EXPECT_LT(counts->cdf(value - 1), level);
  }
}

TEST(Daily, AmountsHaveAMassOnExactlyZero) {
  Random random(6);
  const DataSet table = normal_table(
      300, 1, 0, random, [&](Cells) { return random.chance(0.4) ? 0 : std::exp(random.normal()); });
  const auto amount = Predictor(model(), table).predict(Matrix(1, 1)).distributions[0];
  EXPECT_EQ(amount->quantile(0.001), 0);
  EXPECT_EQ(amount->quantile(0.2), 0);
  EXPECT_NEAR(amount->mass(0), 0.4, 0.12);
}

TEST(Daily, SmallValuesBesideHugeOnesHaveSmallSpreads) {
  Random random(7);
  const DataSet table = normal_table(
      400, 2, 0, random, [&](Cells x) { return std::exp(3 + 2.5 * x[0] + 0.3 * random.normal()); });
  const std::array query{-0.5, 0.0};
  const double sd = answer(Predictor(model(), table), {query.data(), 1, 2}).sds[0];
  EXPECT_NEAR(std::log(sd / (0.32 * std::exp(1.75))), 0, 0.7);
}

TEST(Daily, ATrendAWeekAndAnOddCycleGoOnIntoTheFuture) {
  Random random(8);
  const DataSet table = daily_table(460, [&](double day) {
    return 100 + 0.2 * day + (std::fmod(day, 7) >= 5 ? 20 : 0) +
           8 * std::sin(2 * std::numbers::pi * day / 23) + 3 * random.normal();
  });
  const AnswerScores scores = score_rest(table, 400);
  EXPECT_LT(scores.rmse, 4.2);
  EXPECT_GT(scores.coverage, 0.75);
}

TEST(Daily, EachShopKeepsItsOwnTrend) {
  Random random(9);
  DataSet table{.inputs = Matrix(360, 2), .is_category = {false, true}, .is_time = {true, false}};
  for (Index i = 0; i < 360; ++i) {
    const Index day = i / 3;
    table.inputs(i, 0) = static_cast<double>(day) * seconds_a_day;
    table.inputs(i, 1) = static_cast<double>(i % 3);
    table.targets.push_back(0.3 * static_cast<double>((i % 3 - 1) * day) + random.normal());
  }
  EXPECT_LT(score_rest(table, 300).rmse,
            1.4);  // Held at their last levels, they would be off by 3.
}

TEST(Daily, RowsAheadAreValidatedByTime) {
  Random random(10);
  double level = 0;
  const DataSet table = daily_table(200, [&](double) { return level += random.normal(); });
  const DataSet known = some_rows(table, 0, 180);
  const Validation ahead = cross_validate(model(), known, {}, 3, some_rows(table, 180, 200).inputs);
  const Validation within = cross_validate(model(), known, {}, 3, known.inputs);
  EXPECT_TRUE(ahead.by_time);
  EXPECT_EQ(ahead.rows.front(), 120);
  EXPECT_FALSE(within.by_time);
  EXPECT_GT(ahead.scores.rmse, 1.5 * within.scores.rmse);
}

TEST(Daily, AWideTableIsScreenedWithoutFlatteringItself) {
  Random random(11);
  const auto wide = [&](double shift) {
    return normal_table(260, 400, 2, random, [&](Cells x) {
      const double label = random.chance(0.5) ? 1 : 0;
      for (double& cell : x.first(20)) cell += shift * label;
      return label;
    });
  };
  EXPECT_GT(score_rest(wide(1.2), 60).accuracy, 0.93);
  EXPECT_LT(score_rest(wide(0), 60).nll, std::numbers::ln2 + 0.1);
}

TEST(Daily, WeightsMoveAClassAndTheirScaleDoesNot) {
  Random random(12);
  DataSet table =
      normal_table(400, 2, 2, random, [&](Cells) { return random.chance(0.2) ? 1 : 0; });
  for (const double label : table.targets) table.weights.push_back(label == 1 ? 4 : 1);
  const Matrix queries = some_rows(line_table(50, 1, random), 0, 50).inputs;
  const auto mean_chance = [&] {
    const Matrix chances =
        answer(Predictor(model(), table), take_columns(queries, all_positions(2))).probabilities;
    double sum = 0;
    for (Index i = 0; i < 50; ++i) sum += chances(i, 1) / 50;
    return sum;
  };
  const double found = mean_chance();
  EXPECT_NEAR(found, 0.5, 0.1);
  for (double& weight : table.weights) weight *= 37.3;
  EXPECT_EQ(mean_chance(), found);
}

TEST(Daily, GroupsGiveIntervalsAndScoresForNewSubjects) {
  Random random(13);
  std::vector<Index> subjects(1600);
  for (Index i = 0; i < 1600; ++i) subjects[i] = i / 4;
  DataSet table = take_rows(line_table(400, 3, random), subjects);
  for (double& y : table.targets) y += 0.3 * random.normal();
  table.groups = subjects;
  EXPECT_NEAR(score_rest(table, 320).coverage, 0.9, 0.08);
  EXPECT_GT(cross_validate(model(), some_rows(table, 0, 160), {}, 2).scores.rmse, 2);
}

TEST(Explain, ContributionsSumToTheAnswerAndFollowALine) {
  Random random(14);
  const DataSet table = line_table(305, 0.3, random);
  const Predictor predictor(model(), some_rows(table, 0, 300));
  const Matrix queries = some_rows(table, 300, 305).inputs;
  const Explanation found = explain(predictor, queries);
  const Answers answers = answer(predictor, queries);
  for (Index i = 0; i < 5; ++i) {
    const auto parts = found.contributions.row(i);
    EXPECT_NEAR(std::reduce(parts.begin(), parts.end(), found.baselines[i]), answers.means[i],
                1e-9);
    // The known rows' mean of each input is within 0.15 of 0.
    for (Index j = 0; j < 3; ++j)
      EXPECT_NEAR(parts[j], (std::array{3, 1, 0}[j]) * queries(i, j), 0.55);
  }
  EXPECT_THAT(explain(predictor, some_rows(table, 303, 304).inputs).contributions.row(0),
              testing::ElementsAreArray(found.contributions.row(3)));
}

std::vector<double> totals_of(const Matrix& draws) {
  std::vector<double> totals(draws.rows());
  for (Index d = 0; d < draws.rows(); ++d)
    totals[d] = std::reduce(draws.row(d).begin(), draws.row(d).end());
  return totals;
}

double sd_of(std::span<const double> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::reduce(values.begin(), values.end()) / count;
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count -
                   mean * mean);
}

// From n known rows, the total of m has a variance near noise * (m + m^2 / n): 9 times that of
// independent rows here.
TEST(Joint, ATotalCarriesTheDoubtAboutTheMean) {
  Random random(15);
  const DataSet table = line_table(675, 2, random);
  const Predictor predictor(model(), some_rows(table, 0, 75));
  const Matrix queries = some_rows(table, 75, 675).inputs;
  const Matrix draws = sample_jointly(predictor, queries, 400, random);
  EXPECT_NEAR(sd_of(totals_of(draws)) / (2 * std::sqrt(600 + 600 * 600 / 75)), 1, 0.35);
  const Matrix first = take_columns(draws, all_positions(1));
  EXPECT_NEAR(sd_of({first.data(), 400}) / answer(predictor, queries).sds[0], 1, 0.15);
}

/// Ten rows for each subject, whose effect has an sd of 2 beside noise of 1.
DataSet visits_table(Index subjects, int classes, Random& random) {
  Index row = 0;
  double effect = 0;
  DataSet table = normal_table(10 * subjects, 2, classes, random, [&](Cells x) {
    if (row++ % 10 == 0) effect = 2 * random.normal();
    const double y = effect + random.normal();
    return classes == 0 ? x[0] + y : y > 0 ? 1.0 : 0.0;
  });
  for (Index i = 0; i < 10 * subjects; ++i) table.groups.push_back(i / 10);
  return table;
}

// A subject's total has a variance of 410, or as a count (100 - 10) asin(0.8) / (2 pi) + 10 / 4.
// That of 20 subjects is 20 times as much, and the doubt about the mean of 45 known ones adds 400
// / 45.
TEST(Joint, TheRowsOfANewSubjectShareItsEffect) {
  for (const int classes : {0, 2}) {
    Random random(17);
    const DataSet table = visits_table(65, classes, random);
    const Predictor predictor(model(), some_rows(table, 0, 450));
    const DataSet rest = some_rows(table, 450, 650);
    const double variance = classes == 0 ? 410 : 90 * std::asin(0.8) / (2 * std::numbers::pi) + 2.5;
    const Matrix draws = sample_jointly(predictor, rest.inputs, 500, random, {}, rest.groups);
    EXPECT_NEAR(sd_of(totals_of(draws)) / std::sqrt(variance * (20 + 400.0 / 45)), 1, 0.25);
    const Matrix first = take_columns(draws, all_positions(10));
    EXPECT_NEAR(sd_of(totals_of(first)) / std::sqrt(variance), 1, 0.25);
    EXPECT_THROW(static_cast<void>(sample_jointly(predictor, rest.inputs, 5, random)), InputError);
  }
}

// The sum of the next m values of a random walk has a variance of about m^3 / 3.
TEST(Joint, TheFutureOfARandomWalkMovesAsOne) {
  Random random(16);
  double level = 0;
  const DataSet table = daily_table(330, [&](double) { return level += random.normal(); });
  const Predictor predictor(model(), some_rows(table, 0, 300));
  const Matrix draws = sample_jointly(predictor, some_rows(table, 300, 330).inputs, 400, random);
  EXPECT_NEAR(sd_of(totals_of(draws)) / std::sqrt(9000), 1, 0.3);
}

TEST(Joint, AnotherModelDrawsOneValueAfterAnother) {
  const Predictor predictor(PredictModel::load("gp"), {Matrix(1, 1, 0.0), {0.0}},
                            {.engine = PredictEngine::exact});
  const Matrix draws = sample_jointly(predictor, Matrix(2, 1, 1.0), 50, Random(0));
  for (Index d = 0; d < 50; ++d)
    EXPECT_NEAR(draws(d, 0), draws(d, 1), 0.07);  // The noise has an sd of 0.01.
  EXPECT_GT(sd_of(totals_of(draws)), 1);
}

TEST(Scores, AucCountsThePairsInOrderAndTiesByHalf) {
  const std::array chances{0.9, 0.1, 0.6, 0.4, 0.6, 0.4, 0.2, 0.8};
  const Answers answers{.probabilities = Matrix({chances.data(), 4, 2})};
  const std::array targets{0.0, 0.0, 1.0, 1.0};
  EXPECT_DOUBLE_EQ(score(answers, targets).auc, 3.5 / 4);
  EXPECT_DOUBLE_EQ(score(answers, targets, std::array{1.0, 3.0, 1.0, 1.0}).auc, 6.5 / 8);
}

TEST(Scores, TheConstantGuessIsTheKnownMean) {
  const std::array targets{1.0, 5.0};
  const Answers guess = constant_guess({Matrix(2, 1), {0, 4}}, targets);
  EXPECT_DOUBLE_EQ(score(guess, targets).rmse, std::sqrt(5));
}

}  // namespace
}  // namespace posterity
