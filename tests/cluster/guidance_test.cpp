// A given count, weights and known labels.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "cluster/tables.h"
#include "posterity/metrics.h"
#include "support.h"

namespace posterity {
namespace {

using testing::HasSubstr;

/// Unit Gaussians of 200 rows at these places along the first of two columns.
MixtureDraw in_a_line(const std::vector<double>& places) {
  MixtureDraw draw = blobs(std::vector<Index>(places.size(), 200), 2, 0, Random(1));
  for (Index i = 0; i < draw.points.rows(); ++i) draw.points(i, 0) += places[draw.labels[i]];
  return draw;
}

double agreement_with_cut(const MixtureDraw& draw, const Clustering& result,
                          const std::vector<double>& cuts) {
  std::vector<int> best;
  best.reserve(draw.points.rows());
  for (Index i = 0; i < draw.points.rows(); ++i) {
    best.push_back(std::ranges::lower_bound(cuts, draw.points(i, 0)) - cuts.begin());
  }
  return adjusted_rand_index(best, result.labels);
}

TEST(GivenCount, PutsTheBordersOfOverlappingGroupsNearlyWhereTheyBelong) {
  const MixtureDraw draw = in_a_line({0, 2.8, 5.6});
  EXPECT_GT(agreement_with_cut(draw, cluster(model("general"), draw.points, {.num_clusters = 3}),
                               {1.4, 4.2}),
            0.8);
}

TEST(GivenCount, CutsSkewedAndTiedColumnsIntoSegmentsOfUsableSize) {
  Random random(2);
  Matrix points(1500, 2);
  for (Index i = 0; i < points.rows(); ++i) {
    points(i, 0) = std::ceil(4 * random.gamma(0.4));
    points(i, 1) = points(i, 0) * std::exp(random.normal());
  }
  for (const int count : {3, 6, 25}) {
    const Clustering result = cluster(model("general"), points, {.num_clusters = count});
    EXPECT_GE(std::ranges::count(result.labels, count - 1), 0.1 * 1500 / count) << count;
    EXPECT_EQ(result.fit.assign(points).labels, result.labels);
  }
}

TEST(GeneralModel, IsSureOfARemoteGroupWhateverItDoubtsElsewhere) {
  const MixtureDraw draw = in_a_line({0, 4, 60});
  const Clustering result = cluster(model("general"), draw.points);
  EXPECT_GT(
      std::ranges::count_if(std::span(result.responsibilities.data(), 400 * result.num_clusters),
                            [](double p) { return p > 0.1 && p < 0.9; }),
      20);
  EXPECT_GT(result.responsibilities(599, result.labels[599]), 0.999);
  EXPECT_LT(result.responsibilities(0, result.labels[599]), 0.001);
}

TEST(Weights, SetTheSharesWhateverTheirScaleAndLeaveOutRowsOfNone) {
  const MixtureDraw draw = in_a_line({0, 12, 24});
  for (const double scale : {1e-6, 1e6}) {
    std::vector<double> weights;
    weights.reserve(draw.labels.size());
    for (const int label : draw.labels) weights.push_back(scale * std::array{4, 1, 0}[label]);
    const Clustering result = cluster(model("general"), draw.points, {.weights = weights});
    ASSERT_EQ(result.num_clusters, 2);
    EXPECT_NEAR(result.fit.assign(Matrix(1, 2, NAN)).responsibilities(0, result.labels[0]), 0.8,
                0.02);
  }
  EXPECT_EQ(cluster(model("general"), draw.points, {.weights = std::vector<double>(600, 3)})
                .fit.to_json(),
            cluster(model("general"), draw.points).fit.to_json());
}

TEST(Weights, KeepTheGroupsOfAShortTable) {
  const MixtureDraw draw = blobs({40, 30, 20}, 3, 15, Random(1));
  std::vector<double> weights(90, 1);
  std::fill_n(weights.begin() + 40, 30, 3);
  EXPECT_EQ(adjusted_rand_index(
                draw.labels, cluster(model("general"), draw.points, {.weights = weights}).labels),
            1);
}

TEST(KnownLabels, PartOneCloudJoinTwoAndLeaveRoomForOthers) {
  const MixtureDraw draw = in_a_line({0, 2, 15, 30, 45});
  std::vector<int> known(1000, -1);
  for (Index i = 0; i < 800; i += 8) known[i] = std::array{7, 3, 5, 5}[draw.labels[i]];
  const Clustering result = cluster(model("general"), draw.points, {.known = known});
  ASSERT_EQ(result.num_clusters, 4);
  EXPECT_GT(agreement_with_cut(draw, result, {1, 8, 38}), 0.9);
  for (Index i = 0; i < 800; i += 8) {
    EXPECT_EQ(result.responsibilities(i, result.labels[i / 200 * 200]), 1);
  }
  EXPECT_EQ(result.labels[400], result.labels[600]);
  EXPECT_EQ(
      cluster(model("general"), draw.points, {.num_clusters = 3, .known = known}).num_clusters, 3);
}

TEST(Guidance, ThatCannotBeFollowedIsRefused) {
  const Matrix points = blobs({3}, 1, 0, Random(1)).points;
  const auto refusal = [&](const ClusterOptions& options) {
    return refusal_of([&] { return cluster(model("general"), points, options); });
  };
  EXPECT_THAT(refusal({.weights = {1, 2}}), HasSubstr("each of 3 rows"));
  EXPECT_THAT(refusal({.weights = {1, -2, 1}}), HasSubstr("Row 1"));
  EXPECT_THAT(refusal({.weights = {1, 0, 0}}), HasSubstr("at least 2 rows"));
  EXPECT_THAT(refusal({.known = {0, -2, 1}}), HasSubstr("-1 for none"));
  EXPECT_THAT(refusal({.num_clusters = 2, .known = {0, 1, 2}}), HasSubstr("3 known labels"));
  EXPECT_THAT(refusal({.engine = Engine::em, .weights = {1, 2, 3}}), HasSubstr("weights"));
}

}  // namespace
}  // namespace posterity
