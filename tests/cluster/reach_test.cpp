// Tables beyond what the network sees at once: wide, long, with many groups or at many scales.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "cluster/labels.h"
#include "cluster/search/links.h"
#include "cluster/tables.h"
#include "posterity/metrics.h"
#include "support.h"

namespace posterity {
namespace {

using testing::HasSubstr;

/// Unit Gaussians of equal size on a plane.
MixtureDraw about(const std::vector<std::array<double, 2>>& centres, Index size) {
  MixtureDraw draw = blobs(std::vector<Index>(centres.size(), size), 2, 0, Random(1));
  for (Index i = 0; i < draw.points.rows(); ++i) {
    for (const int j : {0, 1}) draw.points(i, j) += centres[draw.labels[i]][j];
  }
  return draw;
}

void expect_recovery(const MixtureDraw& draw, double least_agreement) {
  const Clustering result = cluster(model("general"), draw.points);
  EXPECT_EQ(result.num_clusters, draw.num_components);
  EXPECT_EQ(most_probable(result.count_posterior), result.num_clusters);
  EXPECT_GT(adjusted_rand_index(draw.labels, result.labels), least_agreement);
  EXPECT_THAT(result.warnings, testing::IsEmpty());
}

TEST(Reach, FindsGroupsOnAGridThatLooksLikeOneBox) {
  std::vector<std::array<double, 2>> centres;
  for (int row = 0; row < 7; ++row) {
    for (int column = 0; column < 7; ++column) centres.push_back({11.0 * row, 11.0 * column});
  }
  expect_recovery(about(centres, 18), 0.99);
}

TEST(Reach, FindsTwoHundredGroups) {
  expect_recovery(blobs(std::vector<Index>(200, 15), 6, 30, Random(2)), 0.99);
}

TEST(Reach, FindsNearGroupsBesideVeryDistantOnes) {
  expect_recovery(about({{0, 0}, {15, 0}, {1e5, 3e4}, {1e5, 3e4 + 15}, {-4e4, 1e5}}, 60), 0.99);
}

/// A remote group along the first of four columns, and two near ones or, without a gap, one.
MixtureDraw beside_a_remote_group(double gap, double distance, Index size, int seed) {
  MixtureDraw draw = blobs(std::vector<Index>(gap > 0 ? 3 : 2, size), 4, 0, Random(seed));
  for (Index i = 0; i < draw.points.rows(); ++i) {
    draw.points(i, 0) += std::array{distance, 0.0, gap}[draw.labels[i]];
  }
  return draw;
}

// At 4.5 standard deviations the best rule errs on 1.2% of the near rows, for an index of 0.97.
TEST(Reach, ARemoteGroupDoesNotHideNearOnes) {
  for (const double distance : {60.0, 1e3, 1e5}) {
    MixtureDraw draw = beside_a_remote_group(4.5, distance, 200, 1);
    expect_recovery(draw, 0.94);
    const std::vector<ClusterOptions> guided{{.num_clusters = 3},
                                             {.weights = std::vector<double>(600, 1)}};
    for (ClusterOptions options : guided) {
      if (!options.weights.empty()) options.weights[0] = 2;
      const Clustering result = cluster(model("general"), draw.points, options);
      EXPECT_GT(adjusted_rand_index(draw.labels, result.labels), 0.94) << distance;
    }
    for (Index i = 0; i < 600; i += 3) draw.points(i, i % 4) = NAN;
    expect_recovery(draw, 0.8);
  }
}

TEST(Reach, ARemoteGroupSplitsNoOtherOne) {
  for (int seed = 0; seed < 3; ++seed) {
    for (const Index size : {200, 3000})
      expect_recovery(beside_a_remote_group(0, 1e4, size, seed), 0.999);
  }
}

// Beside rows on a line, the network takes one that is off it for a cluster.
TEST(Reach, AnOutlierOfARemoteGroupIsNoCluster) {
  Matrix points(40, 2);
  for (Index i = 0; i < 40; ++i) points(i, 0) = points(i, 1) = (i % 2 * 450 + i) / 50.0;
  points(38, 1) = 9.5;
  EXPECT_EQ(cluster(model("general"), points).num_clusters, 2);
}

// At 2.8 standard deviations the best rule errs on 8.1% of rows, for an index of 0.70.
TEST(Reach, SeesAShallowValleyInALongTable) {
  expect_recovery(about({{0, 0}, {2, 2}}, 8000), 0.68);
}

TEST(Reach, SeesNoValleyInALongBoxOrASkewedCloud) {
  Random random(3);
  Matrix box(6000, 2);
  Matrix skewed(6000, 2);
  std::generate_n(box.data(), 12'000, [&] { return random.uniform(); });
  std::generate_n(skewed.data(), 12'000, [&] { return std::exp(random.normal()); });
  EXPECT_EQ(cluster(model("general"), box).num_clusters, 1);
  EXPECT_EQ(cluster(model("general"), skewed).num_clusters, 1);
}

TEST(Reach, CauchyTailsHoldNoGroups) {
  for (int seed = 0; seed < 4; ++seed) {
    Random random(seed);
    Matrix points(6000, 2);
    std::generate_n(points.data(), 12'000, [&] { return random.normal() / random.normal(); });
    EXPECT_EQ(cluster(model("general"), points).num_clusters, 1) << seed;
  }
}

TEST(Reach, ADenseGroupInCauchyTailsIsKept) {
  for (int seed = 0; seed < 3; ++seed) {
    Random random(seed);
    Matrix points(8600, 2);
    std::generate_n(points.data(), 16'000, [&] { return random.normal() / random.normal(); });
    std::generate_n(&points(8000, 0), 1200, [&] { return 8 + random.normal(); });
    EXPECT_EQ(cluster(model("general"), points).num_clusters, 2) << seed;
  }
}

TEST(Reach, ASmallGroupWithoutAValleyIsNoTail) {
  MixtureDraw draw = blobs({7500, 500}, 3, 0, Random(1));
  for (Index i = 0; i < 8000; ++i) draw.points(i, 0) += 3.7 * draw.labels[i];
  EXPECT_EQ(cluster(model("general"), draw.points).num_clusters, 2);
}

// Two unit Gaussians 6 apart, against the same with the valley levelled: by numerical integration,
// each row is worth 0.19 nats, with a standard deviation of 0.4.
TEST(Reach, ValleyEvidenceIsPositiveOnlyWhereThereIsAValley) {
  const auto evidence_a_row = [](const auto& draw) {
    Random random(4);
    std::vector<RowOnLine> rows(4000);
    for (RowOnLine& row : rows) {
      const double position = draw(random);
      row = {position, 1, position > 0 ? 1 : 0};
    }
    return valley_evidence(rows) / 4000;
  };
  EXPECT_NEAR(evidence_a_row([](Random& r) { return r.normal() + (r.chance(0.5) ? 3 : -3); }), 0.19,
              0.03);
  EXPECT_LT(evidence_a_row([](Random& r) { return r.uniform(-1, 1); }), 0);
  EXPECT_LT(evidence_a_row([](Random& r) { return r.normal(); }), 0);
}

TEST(Reach, FindsAndImputesGroupsInAFewOfManyColumns) {
  Random random(5);
  MixtureDraw draw = blobs({30, 30, 30}, 1500, 0, random);
  EXPECT_EQ(cluster(model("general"), draw.points).num_clusters, 1);
  for (Index i = 0; i < 90; ++i) {
    for (Index j = 0; j < 40; ++j) draw.points(i, 40 * draw.labels[i] + j) += 3;
  }
  draw.points(0, 0) = NAN;
  expect_recovery(draw, 0.99);
  const ImputedCell cell = impute(draw.points, cluster(model("general"), draw.points)).at(0);
  EXPECT_NEAR(cell.value, 3, 0.7);  // The mean of 29 values.
  EXPECT_NEAR(cell.high - cell.low, 2 * 1.645, 1.2);
}

TEST(Reach, RepeatedRowsMakeNoGroups) {
  Random random(6);
  const MixtureDraw once = about({{0, 0}, {12, 0}}, 100);
  std::vector<double> cells;
  for (Index i = 0; i < 200; ++i) {
    for (long copies = std::lround(std::ceil(std::exp(1 + 1.1 * random.normal()))); copies > 0;
         --copies) {
      cells.insert(cells.end(), once.points.row(i).begin(), once.points.row(i).end());
    }
  }
  EXPECT_EQ(cluster(model("general"), {cells.data(), std::ssize(cells) / 2, 2}).num_clusters, 2);
}

TEST(Reach, EndsAtTheLimitsOfTheCard) {
  EXPECT_THAT(refusal_of([] { return cluster(model("general"), Matrix(2, 50'001, 1)); }),
              HasSubstr("up to 50000"));
  const Matrix points = blobs({600}, 1, 0, Random(1)).points;
  EXPECT_THAT(refusal_of([&] { return cluster(model("general"), points, {.num_clusters = 501}); }),
              HasSubstr("up to 500"));
}

}  // namespace
}  // namespace posterity
