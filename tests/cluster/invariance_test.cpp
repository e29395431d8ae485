#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cluster/tables.h"

namespace posterity {
namespace {

std::vector<Index> shuffled(Index count, Random& random) {
  std::vector<Index> order(count);
  std::iota(order.begin(), order.end(), 0);
  random.shuffle(std::span(order));
  return order;
}

/// Draws that are often hard, so that any dependence on order would show: by turns plain, rounded
/// to many ties, with repeated records, and with missing cells. Some are wide, and some long.
Matrix hard_table(const std::string& name, int trial, Random& random) {
  const Index rows = trial % 13 == 12 ? 2500 : 30 + random.below(200);
  const Index columns = name == "general" && trial % 7 == 6 ? 20 : 1 + random.below(5);
  Matrix points = name == "general"
                      ? sample(GeneralPrior{}, rows, columns, random).points
                      : sample(GaussianPrior{.beta = 0.1}, rows, columns, random).points;
  if (trial % 4 == 1)
    std::for_each_n(points.data(), rows * columns, [](double& x) { x = std::round(2 * x); });
  for (Index i = 1; trial % 4 == 2 && i < rows; ++i) {
    if (random.chance(0.4)) std::ranges::copy(points.row(i - 1), points.row(i).begin());
  }
  if (trial % 4 == 3) blank_cells(points, 0.3, random);
  return points;
}

class EachModel : public testing::TestWithParam<std::string> {};

TEST_P(EachModel, IgnoresTheOrderOfRowsAndColumnsAndTheUnits) {
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    Random random(trial);
    const Matrix points = hard_table(GetParam(), trial, random);
    const std::vector<Index> rows = shuffled(points.rows(), random);
    const std::vector<Index> columns = shuffled(points.cols(), random);
    Matrix changed(points.rows(), points.cols());
    for (Index j = 0; j < points.cols(); ++j) {
      const double factor = random.log_uniform(1e-6, 1e6);
      const double offset = 100 * factor * random.normal();
      for (Index i = 0; i < points.rows(); ++i)
        changed(i, j) = factor * points(rows[i], columns[j]) + offset;
    }
    ClusterOptions options;
    if (trial % 5 == 4) options.num_clusters = 3;
    const Clustering before = cluster(model(GetParam()), points, options);
    const Clustering after = cluster(model(GetParam()), changed, options);
    ASSERT_EQ(before.num_clusters, after.num_clusters);
    for (std::size_t k = 0; k < before.count_posterior.size(); ++k) {
      ASSERT_NEAR(before.count_posterior[k], after.count_posterior[k], 1e-3);
    }
    for (Index i = 0; i < points.rows(); ++i) {
      ASSERT_EQ(before.labels[rows[i]], after.labels[i]);
      for (int c = 0; c < before.num_clusters; ++c) {
        ASSERT_NEAR(before.responsibilities(rows[i], c), after.responsibilities(i, c), 1e-3);
      }
    }
  }
}

TEST_P(EachModel, GivesTheSameBitsAtAnyThreadCount) {
  for (const Index rows : {200, 12'000}) {
    Random random(rows);
    Matrix points = sample(GaussianPrior{.beta = 0.1}, rows, 3, random).points;
    blank_cells(points, 0.05, random);
    const Clustering one = cluster(model(GetParam()), points, {.seed = 5, .threads = 1});
    const Clustering many = cluster(model(GetParam()), points, {.seed = 5, .threads = 3});
    EXPECT_EQ(one.labels, many.labels);
    EXPECT_EQ(one.count_posterior, many.count_posterior);
    EXPECT_EQ(one.fit.to_json(), many.fit.to_json());
  }
}

TEST_P(EachModel, GivesExactlyTheCountAskedFor) {
  const int most = std::min(model(GetParam()).card().max_clusters, 30);
  for (int trial = 0; trial < 60; ++trial) {
    SCOPED_TRACE(trial);
    Random random(trial);
    const int count = 1 + trial % most;
    // Every third table has no more distinct rows than clusters.
    const Index distinct = trial % 3 == 0 ? count : count + random.below(100);
    const Matrix records = blobs({distinct}, 1 + trial % 4, 1, random).points;
    Matrix points(distinct + 1 + random.below(40), records.cols());
    for (Index i = 0; i < points.rows(); ++i)
      std::ranges::copy(records.row(i % distinct), points.row(i).begin());

    const Clustering result = cluster(model(GetParam()), points, {.num_clusters = count});
    ASSERT_EQ(result.num_clusters, count);
    std::vector<int> sizes(count);
    for (Index i = 0; i < points.rows(); ++i) {
      const auto row = result.responsibilities.row(i);
      ++sizes.at(result.labels[i]);
      ASSERT_EQ(result.labels[i], result.labels[i % distinct]);
      ASSERT_EQ(row[result.labels[i]], std::ranges::max(row));
      ASSERT_NEAR(std::reduce(row.begin(), row.end()), 1, 1e-9);
    }
    EXPECT_GT(sizes.back(), 0);
    EXPECT_TRUE(std::ranges::is_sorted(sizes, std::greater()));
    if (distinct < most) {
      EXPECT_THROW(std::ignore = cluster(model(GetParam()), points, {.num_clusters = distinct + 1}),
                   InputError);
    }
  }
}

TEST_P(EachModel, KeepsItsPosteriorWhenACountIsGiven) {
  for (int trial = 0; trial < 20; ++trial) {
    Random random(trial);
    const Matrix points = blobs({60, 40, 30}, 3, 2.5, random).points;
    EXPECT_EQ(cluster(model(GetParam()), points).count_posterior,
              cluster(model(GetParam()), points, {.num_clusters = 4}).count_posterior);
  }
}

TEST_P(EachModel, AnswersDegenerateTablesWithProbabilities) {
  const std::vector<double> awkward{0, 0, 1, -1, NAN, NAN, 1e308, -1e308, 5e-324, 1e-9, 7};
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    Random random(trial);
    const Index rows = 2 + random.below(trial % 2 == 0 ? 6 : 60);
    Matrix points(rows, 1 + random.below(GetParam() == "general" ? 16 : 5));
    const Index kinds = 1 + random.below(std::ssize(awkward));
    std::generate_n(points.data(), points.rows() * points.cols(),
                    [&] { return awkward[random.below(kinds)]; });
    points(0, 0) = 1;
    const Clustering result = cluster(model(GetParam()), points);
    ASSERT_NEAR(std::reduce(result.count_posterior.begin(), result.count_posterior.end()), 1, 1e-9);
    for (Index i = 0; i < points.rows(); ++i) {
      const auto row = result.responsibilities.row(i);
      ASSERT_NEAR(std::reduce(row.begin(), row.end()), 1, 1e-9);
    }
    ASSERT_EQ(ClusterFit::from_json(result.fit.to_json()).num_clusters(), result.num_clusters);
  }
}

INSTANTIATE_TEST_SUITE_P(Shipped, EachModel, testing::Values("general", "gaussian"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace posterity
