#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "cluster/labels.h"
#include "cluster/search/infer.h"
#include "cluster/tables.h"
#include "metrics/matching.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

using testing::Contains;
using testing::HasSubstr;

// The paper's models get 58% of counts right over these settings. At 400 tables the standard error
// is 2.2 points, so a model at 74% passes with almost four to spare.
TEST(GaussianModel, CountsBetterThanThePaperAndKnowsHowWell) {
  double right = 0;
  double confidence = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Random random(trial);
    const MixtureDraw draw = sample(GaussianPrior{.beta = trial % 2 == 0 ? 0.01 : 0.1},
                                    100 + random.below(401), trial % 4 < 2 ? 2 : 5, random);
    const Clustering result = cluster(model("gaussian"), draw.points);
    right += most_probable(result.count_posterior) == draw.num_components ? 0.25 : 0;
    confidence += std::ranges::max(result.count_posterior) / 4;
  }
  EXPECT_GT(right, 66);
  EXPECT_NEAR(confidence, right, 8);
}

TEST(GaussianModel, CountsEmptyComponentsAsThePriorDoes) {
  std::vector<double> frequencies(10);
  double total = 0;
  Random random(1);
  for (int trial = 0; trial < 40'000; ++trial) {
    MixtureDraw draw = sample(GaussianPrior{}, 12, 1, random);
    std::ranges::sort(draw.labels);
    if (std::ranges::unique(draw.labels).begin() - draw.labels.begin() != 4) continue;
    ++frequencies[draw.num_components - 1];
    ++total;
  }
  const std::vector<double> exact = count_empty_components({0, 0, 0, 1, 0, 0, 0, 0, 0, 0}, 12);
  for (int k = 0; k < 10; ++k) {
    EXPECT_NEAR(frequencies[k] / total, exact[k], 4 * std::sqrt(exact[k] / total));
  }
}

TEST(GeneralModel, FindsClearGroupsAtEveryWidthAndWithMissingCells) {
  for (const Index columns : {6, 12, 13, 60, 200}) {
    for (const double missing : {0.0, 0.3}) {
      Random random(columns);
      MixtureDraw draw = blobs({120, 80, 50}, columns, columns < 20 ? 10 : 2, random);
      blank_cells(draw.points, missing, random);
      EXPECT_GT(adjusted_rand_index(draw.labels, cluster(model("general"), draw.points).labels),
                0.95)
          << columns << " columns, " << missing << " missing";
    }
  }
}

TEST(GeneralModel, SeesOneGroupInOneGaussian) {
  for (const Index columns : {1, 2, 5, 12, 50, 200}) {
    for (const Index rows : {150, 900, 5000}) {
      const Clustering result =
          cluster(model("general"), blobs({rows}, columns, 1, Random(columns)).points);
      EXPECT_EQ(result.num_clusters, 1) << rows << " by " << columns;
    }
  }
}

TEST(GeneralModel, FindsAGroupOfOneRowInAThousand) {
  const MixtureDraw draw = blobs({30'000, 20'000, 50}, 4, 15, Random(1));
  const Clustering result = cluster(model("general"), draw.points);
  EXPECT_EQ(result.num_clusters, 3);
  EXPECT_GT(adjusted_rand_index(draw.labels, result.labels), 0.999);
  EXPECT_EQ(std::ranges::count(result.labels, 2), 50);
}

TEST(GeneralModel, FindsARareGroupThatTheProjectionLacks) {
  MixtureDraw draw = blobs({15'000, 15'000}, 30, 1, Random(1));
  for (Index i = 0; i < 30; ++i) draw.points(i, 29) += 200;
  const Clustering result = cluster(model("general"), draw.points);
  EXPECT_EQ(result.num_clusters, 3);
  EXPECT_EQ(std::count(result.labels.begin(), result.labels.begin() + 30, 2), 30);
}

TEST(GeneralModel, MakesUpAGivenCountByHalvingAndNotFromSingleRows) {
  const MixtureDraw draw = blobs({150, 150}, 3, 10, Random(1));
  for (const int count : {3, 4, 7}) {
    const Clustering result = cluster(model("general"), draw.points, {.num_clusters = count});
    EXPECT_GE(std::ranges::count(result.labels, count - 1), 15);
    EXPECT_EQ(result.fit.assign(draw.points).labels, result.labels);
  }
}

TEST(GeneralModel, GivesARowWithoutValuesTheClustersShares) {
  const Clustering result = cluster(model("general"), blobs({270, 30}, 3, 10, Random(1)).points);
  EXPECT_NEAR(result.fit.assign(Matrix(1, 3, NAN)).responsibilities(0, 0), 0.9, 0.02);
}

// Tables differ widely in how often their rows are right, so the mean over 400 has a standard error
// of about 0.008. bench/calibration.cpp measures this closely.
TEST(GeneralModel, RowsAreRightAboutAsOftenAsItClaims) {
  double excess = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Random random(trial);
    const MixtureDraw draw = sample(GeneralPrior{}, 150, 2 + trial % 4, random);
    const Clustering result = cluster(model("general"), draw.points);
    Matrix cost(draw.num_components, result.num_clusters);
    for (Index i = 0; i < 150; ++i) --cost(draw.labels[i], result.labels[i]);
    const std::vector<int> matching = best_matching(cost);
    for (Index i = 0; i < 150; ++i) {
      const double right = matching[draw.labels[i]] == result.labels[i] ? 1 : 0;
      if (!draw.strays[i])
        excess += (result.responsibilities(i, result.labels[i]) - right) / (400 * 150);
    }
  }
  EXPECT_NEAR(excess, 0, 0.04);
}

TEST(CanonicalOrder, DropsRepeatedRecordsAndKeepsChanceTies) {
  Matrix points = blobs({2000}, 3, 0, Random(1)).points;
  for (Index i = 0; i < 50; ++i) std::ranges::copy(points.row(i), points.row(1999 - i).begin());
  EXPECT_EQ(canonical_order(points).rows.size(), 1950);

  points = blobs({2000}, 3, 0, Random(2)).points;
  for (Index i = 0; i < 2000; ++i) {
    for (double& x : points.row(i)) x = std::round(i < 1000 ? 2 * x : 300 + 40 * x);
  }
  EXPECT_GE(canonical_order(points).rows.size(), 1998);
}

TEST(GaussianModel, SaysWhenItsLimitIsTooLow) {
  const auto warnings = [](int groups) {
    const Matrix points = blobs(std::vector<Index>(groups, 25), 5, 20, Random(1)).points;
    return texts_of(cluster(model("gaussian"), points).warnings);
  };
  for (const int groups : {11, 13, 16, 25})
    EXPECT_THAT(warnings(groups), Contains(HasSubstr("limit of 10"))) << groups;
  EXPECT_THAT(warnings(6), testing::IsEmpty());
}

TEST(GeneralModel, FlagsAWildRowAndKeepsTheGroups) {
  for (const Index columns : {3, 30}) {
    MixtureDraw draw = blobs({200, 200}, columns, 10, Random(2));
    draw.points(7, 1) += 2000;
    const Clustering result = cluster(model("general"), draw.points);
    EXPECT_EQ(result.num_clusters, 2);
    EXPECT_EQ(result.outliers[7], 1);
    EXPECT_LE(std::ranges::count(result.outliers, 1), 2);
  }
}

}  // namespace
}  // namespace posterity
