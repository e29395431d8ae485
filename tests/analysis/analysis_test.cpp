#include "posterity/analysis.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "posterity/priors.h"
#include "report/examples.h"

namespace posterity {
namespace {

using testing::DoubleNear;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Profile, MatchesFiguresWorkedByHandInAnyUnit) {
  for (const auto& [unit, offset] :
       {std::pair(1.0, 0.0), {1.0, 1e12}, {1e-200, 0.0}, {1e200, 0.0}}) {
    std::vector<double> values{5, 1, 7, 3, 5, 11, 7, 13, 6, NAN, 9e5, 9e5};
    for (double& value : values) value = value * unit + offset;
    Clustering clustering = sure_of({0, 0, 1, 1, 1, 0}, 2);
    clustering.outliers[5] = 1;
    const Profiles profiles = profile({values.data(), 6, 2}, clustering);

    EXPECT_THAT(profiles.sizes, ElementsAre(3, 3));
    EXPECT_THAT(profiles.ranking, ElementsAre(1, 0));
    EXPECT_NEAR((profiles.means(0, 1) - offset) / unit, 2, 1e-12);
    EXPECT_NEAR(profiles.sds(1, 1) / unit, std::sqrt(2), 1e-12);
    EXPECT_NEAR(profiles.separation[1], 100.0 / 104, 1e-12);
  }
}

TEST(Profile, CountsLevelsAndTheirAssociation) {
  const std::vector<Category> categories{{"unrelated", {"a", "b"}, {0, 1, 0, 1, -1}},
                                         {"same", {"a", "b"}, {0, 0, 1, 1, 1}}};
  const Profiles profiles = profile(Matrix(5, 1), sure_of({0, 0, 1, 1, 1}, 2), categories);
  EXPECT_EQ(profiles.categories[0].name, "same");
  EXPECT_THAT(profiles.categories[0].levels, ElementsAre("b", "a"));
  EXPECT_EQ(profiles.categories[0].counts(1, 0), 3);
  EXPECT_DOUBLE_EQ(profiles.categories[0].association, 1);
  EXPECT_DOUBLE_EQ(profiles.categories[1].association, 0);
}

TEST(Profile, TakesAWeightAsCopiesOfItsRow) {
  const std::vector<double> values{1, 0, 2, 1, 9, 1, 20, 0, 40, 2};
  const std::vector<double> copied{1, 0, 1, 0, 1, 0, 2, 1, 9, 1, 20, 0, 20, 0, 40, 2};
  const std::vector<double> weights{0.3, 0.1, 0.1, 0.2, 0.1};
  const std::vector<Variable> variables{{{"x"}}, {{"kind"}, {"a", "b", "c"}}};
  const Profiles weighted =
      profile({values.data(), 5, 2}, sure_of({0, 0, 0, 1, 1}, 2), {}, {variables, weights});
  const Profiles repeated =
      profile({copied.data(), 8, 2}, sure_of({0, 0, 0, 0, 0, 1, 1, 1}, 2), {}, {variables});

  EXPECT_THAT(weighted.sizes, ElementsAre(3, 2));
  EXPECT_NEAR(weighted.shares[0], 5.0 / 8, 1e-12);
  EXPECT_NEAR(weighted.means(0, 0), 14.0 / 5, 1e-12);
  EXPECT_EQ(weighted.medians(0, 0), 1);
  EXPECT_EQ(weighted.medians(2, 0), 5.5);
  EXPECT_TRUE(std::isnan(weighted.means(0, 1)));
  EXPECT_NEAR(weighted.separation[0], repeated.separation[0], 1e-12);
  // The counts are 3, 2, 0 and 2, 0, 1.
  EXPECT_NEAR(weighted.separation[1], (13.0 / 5 + 5.0 / 3 - 30.0 / 8) / (8 - 30.0 / 8), 1e-12);
}

TEST(Profile, TellsSkewedColumnsFromPlainOnesAndShortScales) {
  Random random(1);
  Matrix points(4000, 3);
  for (Index i = 0; i < points.rows(); ++i) {
    points(i, 0) = 20 + random.normal();
    points(i, 1) = std::exp(random.normal());
    points(i, 2) = random.chance(0.1) ? 1 : 0;
  }
  const Profiles profiles = profile(points, sure_of(std::vector(4000, 0), 1));
  EXPECT_THAT(profiles.shapes,
              ElementsAre(ColumnShape::plain, ColumnShape::skewed, ColumnShape::short_scale));
  // A normal's upper quartile is 0.674, with a standard error here of 0.022.
  EXPECT_NEAR(std::log(profiles.upper_quartiles(0, 1)), 0.674, 0.09);
}

Matrix draw_mixed_rows(Index rows, Random& random) {
  Matrix points(rows, 30);
  for (Index i = 0; i < rows; ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      points(i, j) = j < 10 ? static_cast<double>(random.below(4)) : random.normal();
      if (random.chance(0.1)) points(i, j) = NAN;
    }
  }
  return points;
}

std::vector<Variable> mixed_variables() {
  std::vector<Variable> variables(30);
  for (int j = 0; j < 30; ++j) variables[j].name = "v" + std::to_string(j);
  for (int j = 0; j < 5; ++j) variables[j].levels = {"a", "b", "c", "d"};
  return variables;
}

TEST(Drift, RaisesNoAlarmForRowsFromTheSameSource) {
  Random random(2);
  const std::vector<Variable> variables = mixed_variables();
  for (int trial = 0; trial < 200; ++trial) {
    const auto size = [&] { return static_cast<Index>(random.log_uniform(5, 3000)); };
    const auto baselines = column_baselines(draw_mixed_rows(size(), random), variables);
    EXPECT_THAT(find_drift(baselines, draw_mixed_rows(size(), random), variables), ElementsAre());
  }
}

TEST(Drift, NamesAShiftAWideningAndANewLevel) {
  Random random(3);
  const std::vector<Variable> variables = mixed_variables();
  const auto baselines = column_baselines(draw_mixed_rows(3000, random), variables);
  Matrix points = draw_mixed_rows(3000, random);
  for (Index i = 0; i < points.rows(); ++i) {
    points(i, 0) = 4;
    points(i, 20) += 1.5;
    points(i, 21) *= 2.5;
    points(i, 22) += 0.2;
  }
  EXPECT_THAT(texts_of(find_drift(baselines, points, variables)),
              ElementsAre(HasSubstr("are new levels"), HasSubstr("v20"), HasSubstr("v21")));
}

TEST(Stability, IsTheOverlapWithWhatResamplesFindInAnyRowOrder) {
  // Two distant groups, of which the labels cut the second in halves.
  Random random(4);
  Matrix points(400, 2);
  Matrix reversed(400, 2);
  std::vector<int> labels(400);
  for (Index i = 0; i < 400; ++i) {
    labels[i] = i < 200 ? 0 : i < 300 ? 1 : 2;
    for (Index j = 0; j < 2; ++j)
      reversed(399 - i, j) = points(i, j) = (i < 200 ? 0 : 20) + random.normal();
  }
  const ClusterModel model = ClusterModel::load("general");
  const std::vector<double> stability =
      cluster_stability(model, points, sure_of(labels, 3), {}, {5});
  EXPECT_THAT(stability,
              ElementsAre(DoubleNear(1, 0.05), DoubleNear(0.5, 0.05), DoubleNear(0.5, 0.05)));
  std::ranges::reverse(labels);
  EXPECT_EQ(cluster_stability(model, reversed, sure_of(labels, 3), {}, {5}), stability);
}

TEST(Profile, RefusesLabelsOfAnotherTable) {
  EXPECT_THROW(std::ignore = profile(Matrix(3, 1), sure_of({0, 1}, 2)), InputError);
}

TEST(RunnerUp, IsTheBestOtherCount) {
  EXPECT_EQ(runner_up(std::vector{0.1, 0.6, 0.3}, 2), 3);
  EXPECT_EQ(runner_up(std::vector{0.1, 0.6, 0.3}, 3), 2);
  EXPECT_EQ(runner_up(std::vector{0.0, 1.0}, 2), std::nullopt);
}

// Two clusters 10 apart, with unit variances and the same correlation between all columns.
struct Blanked {
  Matrix truth;
  Matrix points;
  Clustering clustering;
};

Blanked two_clusters(Index rows, Index columns, double correlation, double share, Random& random) {
  Matrix truth(rows, columns);
  std::vector<int> labels;
  for (Index i = 0; i < rows; ++i) {
    const double shared =
        10 * labels.emplace_back(i % 2) + std::sqrt(correlation) * random.normal();
    for (double& value : truth.row(i))
      value = shared + std::sqrt(1 - correlation) * random.normal();
  }
  Matrix points = truth;
  blank_cells(points, share, random);
  return {truth, points, sure_of(labels, 2)};
}

TEST(Impute, IntervalsCoverNineInTenAndUseTheCorrelations) {
  struct Case {
    Index rows;
    Index columns;
    double correlation;
    double share;
    int tables;
    double max_error;  // The cluster's mean alone has a root mean square error above 1.
  };
  Random random(1);
  for (const Case& c : {Case{400, 4, 0.8, 0.3, 8, 0.6}, Case{30, 3, 0.0, 0.2, 150, 1.15},
                        Case{300, 6, 0.5, 0.7, 4, 0.95}, Case{80, 40, 0.0, 0.2, 5, 1.1},
                        Case{100, 200, 0.8, 0.1, 1, 0.6}}) {
    double cells = 0;
    double covered = 0;
    double squares = 0;
    for (int t = 0; t < c.tables; ++t) {
      const Blanked table = two_clusters(c.rows, c.columns, c.correlation, c.share, random);
      for (const ImputedCell& cell : impute(table.points, table.clustering)) {
        const double truth = table.truth(cell.row, cell.column);
        ++cells;
        covered += cell.low <= truth && truth <= cell.high ? 1 : 0;
        squares += std::pow(cell.value - truth, 2);
      }
    }
    // Each case has 2,000 cells or more, so coverage has a standard error under 0.007; the rest of
    // the margin is for the prior, which these tables were not drawn from. It costs most, 0.04,
    // with four times as many columns as a cluster has rows.
    EXPECT_NEAR(covered / cells, 0.9, c.columns > c.rows ? 0.06 : 0.04)
        << c.rows << " by " << c.columns;
    EXPECT_LT(std::sqrt(squares / cells), c.max_error) << c.rows << " by " << c.columns;
  }
}

TEST(Impute, AModelOfOneTableCoversNineInTenOfAnother) {
  Random random(3);
  for (const auto& [rows, columns, share] :
       {std::tuple(400, 4, 0.3), {60, 4, 0.0}, {300, 30, 0.3}}) {
    double cells = 0;
    double covered = 0;
    double squares = 0;
    for (int t = 0; t < 10; ++t) {
      const Blanked fitted = two_clusters(rows, columns, 0.8, share, random);
      const Blanked fresh = two_clusters(200, columns, 0.8, 0.3, random);
      const ImputationModel model = fit_imputation(fitted.points, fitted.clustering);
      for (const ImputedCell& cell : impute(model, fresh.points, fresh.clustering)) {
        const double truth = fresh.truth(cell.row, cell.column);
        ++cells;
        covered += cell.low <= truth && truth <= cell.high ? 1 : 0;
        squares += std::pow(cell.value - truth, 2);
      }
    }
    // The margins are those of the test above; without the correlations the error would be 1.
    EXPECT_NEAR(covered / cells, 0.9, 0.04) << rows << " by " << columns;
    EXPECT_LT(std::sqrt(squares / cells), 0.65) << rows << " by " << columns;
  }
}

TEST(Impute, AnUndecidedRowSpansBothClustersAtAnyThreadCount) {
  Random random(2);
  Blanked table = two_clusters(2000, 2, 0, 0.2, random);
  table.points(0, 0) = table.points(0, 1) = NAN;
  table.clustering.responsibilities(0, 0) = table.clustering.responsibilities(0, 1) = 0.5;
  const auto cells = impute(table.points, table.clustering, {.threads = 1});
  // The 5% point of the mixture is the 10% point of its lower half; 0.2 is four standard errors.
  EXPECT_NEAR(cells[0].value, 5, 0.2);
  EXPECT_NEAR(cells[0].low, -1.28, 0.2);
  EXPECT_NEAR(cells[0].high, 11.28, 0.2);
  EXPECT_EQ(impute(table.points, table.clustering, {.threads = 3}).back().low, cells.back().low);
}

TEST(Impute, StopsWhenPollThrows) {
  Random random(3);
  const Blanked table = two_clusters(400, 3, 0, 0.2, random);
  const auto poll = [] { throw std::domain_error("stop"); };
  const ImputeOptions options{.threads = 1, .poll = poll};
  EXPECT_THROW((void)fit_imputation(table.points, table.clustering, options), std::domain_error);
}

TEST(Impute, SurvivesIdenticalRowsAndColumnsWithoutValues) {
  const std::vector<double> values{0, 0, NAN, 0, 0, NAN, 0, NAN, NAN, 5, NAN, NAN, 6, NAN, NAN};
  const auto cells = impute({values.data(), 5, 3}, sure_of({0, 0, 0, 1, 1}, 3));
  ASSERT_EQ(cells.size(), 3);
  for (const ImputedCell& cell : cells) {
    EXPECT_EQ(cell.column, 1);
    EXPECT_GE(cell.low, 0);
    EXPECT_NEAR(cell.high, 0, 1e-9);
  }
}

}  // namespace
}  // namespace posterity
