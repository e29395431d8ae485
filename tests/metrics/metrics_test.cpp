#include "posterity/metrics.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <vector>

#include "metrics/matching.h"
#include "posterity/errors.h"
#include "posterity/random.h"

namespace posterity {
namespace {

using Labels = std::vector<int>;

double least_cost_by_enumeration(const Matrix& cost) {
  std::vector<Index> columns(std::max(cost.rows(), cost.cols()));
  std::iota(columns.begin(), columns.end(), 0);
  double least = HUGE_VAL;
  do {
    double sum = 0;
    for (Index i = 0; i < cost.rows(); ++i)
      sum += columns[i] < cost.cols() ? cost(i, columns[i]) : 0;
    least = std::min(least, sum);
  } while (std::ranges::next_permutation(columns).found);
  return least;
}

TEST(Matching, IsAsCheapAsTheBestPermutation) {
  Random random(1);
  for (int trial = 0; trial < 300; ++trial) {
    Matrix cost(random.below(7), random.below(7));
    // Small whole numbers make ties common and the sums exact.
    std::generate_n(cost.data(), cost.rows() * cost.cols(), [&] { return random.below(9) - 4; });
    const std::vector<int> columns = best_matching(cost);
    ASSERT_EQ(std::ssize(columns), cost.rows());
    std::set<int> used;
    double sum = 0;
    for (Index i = 0; i < cost.rows(); ++i) {
      if (columns[i] < 0) continue;
      EXPECT_TRUE(used.insert(columns[i]).second);
      sum += cost(i, columns[i]);
    }
    EXPECT_EQ(std::ssize(used), std::min(cost.rows(), cost.cols()));
    EXPECT_EQ(sum, least_cost_by_enumeration(cost));
  }
}

TEST(Matching, RefusesACostThatIsNotFinite) {
  EXPECT_THROW(std::ignore = best_matching(Matrix(2, 2, NAN)), std::invalid_argument);
}

TEST(Agreement, IsOneForTheSamePartitionUnderOtherNames) {
  for (const Labels& truth : {Labels{7}, Labels{3, 3, 3}, Labels{0, 1, 2}, Labels{5, 0, 5, 9}}) {
    Labels renamed = truth;
    for (int& label : renamed) label = -1000 * label;
    EXPECT_EQ(adjusted_rand_index(truth, renamed), 1);
    EXPECT_EQ(adjusted_mutual_information(truth, renamed), 1);
    EXPECT_EQ(purity(truth, renamed), 1);
  }
}

TEST(Agreement, AveragesZeroOverAllOrdersOfTheLabels) {
  const Labels truth = {0, 0, 0, 0, 0, 1, 1, 2};
  Labels labels = {0, 0, 0, 0, 0, 0, 1, 2};
  double rand_sum = 0;
  double information_sum = 0;
  do {
    rand_sum += adjusted_rand_index(truth, labels);
    information_sum += adjusted_mutual_information(truth, labels);
  } while (std::ranges::next_permutation(labels).found);
  EXPECT_NEAR(rand_sum, 0, 1e-12);
  EXPECT_NEAR(information_sum, 0, 1e-12);
}

TEST(Agreement, MatchesACaseWorkedByHand) {
  // Of 15 pairs, 6 share a class, 3 a cluster and 2 both: (2 - 1.2) / (4.5 - 1.2).
  const Labels truth = {0, 0, 0, 1, 1, 1};
  const Labels labels = {0, 0, 1, 1, 2, 2};
  EXPECT_DOUBLE_EQ(adjusted_rand_index(truth, labels), 8.0 / 33);
  EXPECT_DOUBLE_EQ(purity(truth, labels), 5.0 / 6);
}

TEST(Agreement, RefusesUnequalOrEmptyLabels) {
  EXPECT_THROW(std::ignore = adjusted_rand_index(Labels{0, 1}, Labels{0}), InputError);
  EXPECT_THROW(std::ignore = purity(Labels{}, Labels{}), InputError);
  EXPECT_THROW(std::ignore = best_matching_nll(Labels{0}, Matrix(2, 1, 1)), InputError);
}

TEST(BestMatchingNll, AvoidsImpossibleMatchingsWhileThereIsAnother) {
  const std::vector<double> shares = {0.9, 0.1, 0, 1, 0, 0, 0.2, 0.1, 0.7};
  const MatrixView responsibilities(shares.data(), 3, 3);
  EXPECT_DOUBLE_EQ(best_matching_nll(Labels{4, 5, 6}, responsibilities), -std::log(0.1 * 0.7) / 3);
  EXPECT_DOUBLE_EQ(best_matching_nll(Labels{4, 4, 6}, responsibilities), -std::log(0.9 * 0.7) / 3);
}

TEST(BestMatchingNll, IsInfiniteWhenAClassHasNoCluster) {
  const std::vector<double> shares = {1, 0, 1, 0};
  EXPECT_EQ(best_matching_nll(Labels{0, 1}, MatrixView(shares.data(), 2, 2)), HUGE_VAL);
  EXPECT_EQ(best_matching_nll(Labels{0, 1}, Matrix(2, 1, 1)), HUGE_VAL);
}

}  // namespace
}  // namespace posterity
