// Categories, flags, grades and counts, through the network, the engines, a stored fit and
// imputation.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "cluster/tables.h"
#include "posterity/metrics.h"
#include "support.h"

namespace posterity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Three classes. In each column a row has its class's own one of four levels three times in four,
/// and else any.
MixtureDraw classes(Index rows, Index columns, Random random) {
  MixtureDraw draw{.points = Matrix(rows, columns), .levels = std::vector<int>(columns, 4)};
  for (Index i = 0; i < rows; ++i) {
    const int label = draw.labels.emplace_back(random.below(3));
    for (Index j = 0; j < columns; ++j) {
      draw.points(i, j) = random.chance(0.75) ? (label + j) % 4 : random.below(4);
    }
  }
  return draw;
}

class EachEngine : public testing::TestWithParam<Engine> {};

TEST_P(EachEngine, FindsClassesInCategoriesWithGapsAndLabelsNewRowsFromAStoredFit) {
  Random random(1);
  MixtureDraw draw = classes(200, 8, random);
  blank_cells(draw.points, 0.1, random);
  const Clustering result =
      cluster(model("general"), draw.points, {.engine = GetParam(), .levels = draw.levels});
  EXPECT_EQ(result.num_clusters, 3);
  EXPECT_GT(adjusted_rand_index(draw.labels, result.labels), 0.93);

  const ClusterFit fit = ClusterFit::from_json(result.fit.to_json());
  MixtureDraw more = classes(200, 8, Random(2));
  EXPECT_GT(adjusted_rand_index(more.labels, fit.assign(more.points).labels), 0.93);
  more.points(0, 0) = 9;
  const double unseen = fit.assign(more.points).responsibilities(0, 0);
  more.points(0, 0) = NAN;
  EXPECT_EQ(unseen, fit.assign(more.points).responsibilities(0, 0));
}

TEST_P(EachEngine, SeesOneGroupInIndependentFlagsGradesAndCounts) {
  Random random(3);
  Matrix points(400, 9);
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); j += 3) {
      points(i, j) = random.chance(0.2) ? 1 : 0;
      points(i, j + 1) = random.categorical(std::array{4.0, 1.0, 1.0, 2.0, 5.0});
      points(i, j + 2) = std::floor(-0.6 * std::log(random.uniform()));
    }
  }
  EXPECT_EQ(cluster(model("general"), points, {.engine = GetParam()}).num_clusters, 1);
}

TEST_P(EachEngine, IsNotMisledByAnIrrelevantFlagOrCategory) {
  Random random(4);
  MixtureDraw draw = blobs({80, 60, 50}, 5, 6, random);
  for (Index i = 0; i < draw.points.rows(); ++i) {
    draw.points(i, 3) = random.chance(0.1) ? 1 : 0;
    draw.points(i, 4) = random.below(3);
  }
  const Clustering result =
      cluster(model("general"), draw.points, {.engine = GetParam(), .levels = {0, 0, 0, 0, 3}});
  EXPECT_GT(adjusted_rand_index(draw.labels, result.labels), 0.97);
  using enum ColumnKind;
  EXPECT_THAT(result.fit.column_kinds(), ElementsAre(number, number, number, flag, category));
}

INSTANTIATE_TEST_SUITE_P(Discrete, EachEngine,
                         testing::Values(Engine::pfn, Engine::gibbs, Engine::em));

TEST(Discrete, NeitherCodesNorTheSpellingOfAFlagNorAnyOrderMatters) {
  for (int trial = 0; trial < 12; ++trial) {
    SCOPED_TRACE(trial);
    Random random(trial);
    const Index rows = 40 + random.below(80);
    const Index columns = trial == 0 ? 150 : 3 + random.below(8);
    const MixtureDraw draw =
        sample(GeneralPrior{.kinds = ColumnKinds::mixed}, rows, columns, random);
    std::vector<int> levels = draw.levels;
    std::ranges::reverse(levels);
    Matrix changed(rows, columns);
    for (Index j = 0; j < columns; ++j) {
      const Index from = columns - 1 - j;
      bool is_flag = true;
      for (Index i = 0; i < rows; ++i)
        is_flag = is_flag && !(draw.points(i, from) > 1) && !(draw.points(i, from) < 0);
      for (Index i = 0; i < rows; ++i) {
        const double cell = draw.points(rows - 1 - i, from);
        changed(i, j) = levels[j] > 0 ? levels[j] - 1 - cell : is_flag ? 2 - cell : cell;
      }
    }
    const Clustering before =
        cluster(model("general"), draw.points, {.threads = 1, .levels = draw.levels});
    Clustering after = cluster(model("general"), changed, {.threads = 3, .levels = levels});
    std::ranges::reverse(after.labels);
    EXPECT_EQ(before.labels, after.labels);
    EXPECT_THAT(before.count_posterior,
                testing::Pointwise(testing::DoubleNear(1e-3), after.count_posterior));
  }
}

TEST(Discrete, MoreClassesThanTheNetworkCountsAreFound) {
  Random random(6);
  Matrix points(750, 16);
  std::vector<int> labels;
  for (Index i = 0; i < points.rows(); ++i) {
    Random answers = random.split(labels.emplace_back(i % 30));
    for (double& cell : points.row(i)) {
      const Index usual = answers.below(6);
      cell = random.chance(0.9) ? usual : random.below(6);
    }
  }
  const Clustering result = cluster(model("general"), points, {.levels = std::vector<int>(16, 6)});
  EXPECT_GT(adjusted_rand_index(labels, result.labels), 0.97);
}

TEST(Discrete, ManyCategoriesAreProjected) {
  const MixtureDraw draw = classes(60, 130, Random(1));
  const Clustering result = cluster(model("general"), draw.points, {.levels = draw.levels});
  EXPECT_EQ(adjusted_rand_index(draw.labels, result.labels), 1);
  EXPECT_EQ(ClusterFit::from_json(result.fit.to_json()).assign(draw.points).labels, result.labels);
}

TEST(Discrete, AMethodForNumbersLeavesCategoriesOutAndSaysSo) {
  MixtureDraw draw = blobs({50, 50}, 3, 10, Random(1));
  for (Index i = 0; i < 100; ++i) draw.points(i, 0) = i % 3;
  for (const Engine engine : {Engine::pfn, Engine::kmeans}) {
    const Clustering result =
        cluster(model("gaussian"), draw.points, {.engine = engine, .levels = {3, 0, 0}});
    EXPECT_EQ(result.warnings.at(0).code, "categories_left_out");
    EXPECT_EQ(adjusted_rand_index(draw.labels, result.fit.assign(draw.points).labels), 1);
  }
}

TEST(Discrete, WrongCodesAndDamagedFitsAreRefused) {
  MixtureDraw draw = classes(60, 5, Random(1));
  const auto whole = nlohmann::json::parse(
      cluster(model("general"), draw.points, {.levels = draw.levels}).fit.to_json());
  for (const auto& [pointer, value] :
       std::map<std::string, double>{{"/space/discrete/0/source", 5},
                                     {"/space/discrete/0/levels/0", 4},
                                     {"/space/discrete/0/values/0", 3},
                                     {"/space/discrete/0/shares/0", 0},
                                     {"/components/0/levels/0", -1}}) {
    nlohmann::json edited = whole;
    edited.at(nlohmann::json::json_pointer(pointer)) = value;
    EXPECT_THROW(std::ignore = ClusterFit::from_json(edited.dump()), InputError) << pointer;
  }
  for (const double code : {-1.0, 1.5, 4.0}) {
    draw.points(7, 2) = code;
    EXPECT_THAT(
        refusal_of([&] { return cluster(model("general"), draw.points, {.levels = draw.levels}); }),
        HasSubstr("Row 7, column 2"));
  }
  EXPECT_THAT(refusal_of([&] { return cluster(model("general"), draw.points, {.levels = {4}}); }),
              HasSubstr("each of 5 columns"));
}

// A row has its class's level with probability 13 / 16. Some 400 cells give a standard error of
// 0.02.
TEST(Discrete, ImputedCategoriesAreRightAsOftenAsClaimedAndGradesStayOnTheirScale) {
  Random random(5);
  MixtureDraw draw = classes(500, 8, random);
  draw.levels[0] = 0;
  Matrix blanked = draw.points;
  blank_cells(blanked, 0.12, random);
  const Clustering result = cluster(model("general"), blanked, {.levels = draw.levels});
  const ImputeOptions options{.levels = draw.levels};
  for (const auto& cells : {impute(blanked, result, options),
                            impute(fit_imputation(blanked, result, options), blanked, result)}) {
    double count = 0;
    double right = 0;
    double claimed = 0;
    for (const ImputedCell& cell : cells) {
      ASSERT_THAT(cell.value, testing::AnyOf(0, 1, 2, 3));
      ASSERT_EQ(cell.probability.has_value(), cell.column > 0);
      if (cell.column == 0) continue;
      ++count;
      right += cell.value == draw.points(cell.row, cell.column) ? 1 : 0;
      claimed += *cell.probability;
    }
    EXPECT_EQ(cells.size(), std::count_if(blanked.data(), blanked.data() + 4000,
                                          [](double x) { return std::isnan(x); }));
    EXPECT_NEAR(right / count, 13.0 / 16, 0.07);
    EXPECT_NEAR(claimed / count, right / count, 0.08);
  }
}

}  // namespace
}  // namespace posterity
