// Tables so long that a sample is picked by hashes, and only that is ranked.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "cluster/canonical_order.h"
#include "cluster/tables.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

TEST(SampledOrder, IsFairAndIgnoresTheOrderOfRowsAndColumns) {
  const MixtureDraw draw = blobs({105'000, 35'000}, 2, 10, Random(1));
  const Index rows = draw.points.rows();
  Matrix turned(rows, 2);
  for (Index i = 0; i < rows; ++i) {
    std::ranges::reverse_copy(draw.points.row(i), turned.row(rows - 1 - i).begin());
  }
  const CanonicalOrder order = sampled_order(draw.points, {}).value_or(CanonicalOrder());
  std::vector<Index> others = sampled_order(turned, {}).value_or(CanonicalOrder()).rows;
  for (Index& row : others) row = rows - 1 - row;
  ASSERT_GE(std::ssize(order.rows), fair_row_limit(2));
  EXPECT_EQ(order.rows, others);
  const auto second =
      std::ranges::count_if(order.rows, [&](Index i) { return draw.labels[i] == 1; });
  EXPECT_NEAR(static_cast<double>(second) / std::ssize(order.rows), 0.25, 0.005);
}

TEST(SampledOrder, IsNotTakenWhereItWouldBeUnfair) {
  const Matrix plain = blobs({140'000}, 2, 0, Random(1)).points;
  Matrix piled = plain;
  std::fill_n(piled.data(), 2 * 500, 0);
  EXPECT_FALSE(sampled_order(piled, {}));

  Matrix doubled = plain;
  std::copy_n(plain.data(), plain.rows(), doubled.data() + plain.rows());
  EXPECT_FALSE(sampled_order(doubled, {}));

  Matrix flat = plain;
  for (Index i = 0; i < flat.rows(); ++i) flat(i, 1) = 0;
  EXPECT_FALSE(sampled_order(flat, {}));
}

TEST(SampledOrder, StillFindsARareGroupAmongTheOtherRows) {
  const MixtureDraw draw = blobs({80'000, 60'000, 30}, 3, 15, Random(2));
  const Clustering result = cluster(model("general"), draw.points);
  EXPECT_EQ(result.num_clusters, 3);
  EXPECT_GT(adjusted_rand_index(draw.labels, result.labels), 0.999);
  EXPECT_EQ(std::ranges::count(result.labels, result.labels.back()), 30);
}

}  // namespace
}  // namespace posterity
