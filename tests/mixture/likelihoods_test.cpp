// The conjugate algebra against textbook formulas, which share no code with it.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "mixture/em.h"
#include "posterity/random.h"

namespace posterity {
namespace {

using testing::ElementsAre;

Matrix correlated_rows(Index count, Random random) {
  Matrix points(count, 2);
  for (Index i = 0; i < count; ++i) {
    points(i, 0) = 1 + random.normal();
    points(i, 1) = 0.6 * points(i, 0) + 0.5 * random.normal();
  }
  return points;
}

Rows as_rows(MatrixView points) {
  return embed(Space{.columns = std::vector<ColumnMap>(points.cols())}, points);
}

/// Of the rows from `first` to before `end`.
Moments moments_between(const Rows& rows, Index first, Index end) {
  std::vector<double> weights(rows.stride());
  std::fill(weights.begin() + first, weights.begin() + end, 1);
  return measure(rows, weights.data(), Student());
}

/// ln p(the first rows) under Sigma ~ inverse Wishart(2, psi I) and mu ~ N(0, Sigma / kappa), less
/// its term in pi.
double textbook_evidence(MatrixView points, Index count, double psi, double kappa) {
  double x = 0, y = 0, xx = psi, xy = 0, yy = psi;  // NOLINT(*-isolate-declaration)
  for (Index i = 0; i < count; ++i) {
    x += points(i, 0), y += points(i, 1);
    xx += points(i, 0) * points(i, 0), xy += points(i, 0) * points(i, 1),
        yy += points(i, 1) * points(i, 1);
  }
  const auto n = static_cast<double>(count);
  const double weight = kappa + n;
  const double det =
      (xx - x * x / weight) * (yy - y * y / weight) - std::pow(xy - x * y / weight, 2);
  return std::log(kappa / weight) + 2 * std::log(psi) - (2 + n) / 2 * std::log(det) +
         std::lgamma(1 + n / 2) + std::lgamma(0.5 + n / 2) - std::lgamma(0.5);
}

// `log_gamma` is good to 1e-10, and the kernels' logarithm to 1e-7 or so.
TEST(NormalWishart, EvidenceIsTheTextbooksTimesTheWaysToSeatTheRows) {
  const Matrix points = correlated_rows(30, Random(1));
  const SlotPrior prior = initial_prior(Family::gaussian, 2, 0.35);
  for (const Index count : {1, 2, 7, 30}) {
    EXPECT_NEAR(log_evidence(prior, moments_between(as_rows(points), 0, count)),
                textbook_evidence(points, count, 0.7, prior.mean_count) + std::lgamma(count + 1),
                1e-7);
  }
}

TEST(NormalWishart, CombinedMomentsAreThoseOfAllRows) {
  const Rows rows = as_rows(correlated_rows(30, Random(2)));
  const Moments both = combine(moments_between(rows, 0, 11), moments_between(rows, 11, 30), 2);
  const Moments whole = moments_between(rows, 0, 30);
  EXPECT_THAT(both.mean, testing::Pointwise(testing::DoubleNear(1e-9), whole.mean));
  EXPECT_THAT(both.scatter, testing::Pointwise(testing::DoubleNear(1e-9), whole.scatter));
}

// The scores lack (2 pi)^-1, and the evidence pi^-1 for each row.
TEST(NormalWishart, PredictiveIsARatioOfEvidencesWithTheRowLeftOutOrNeverIn) {
  const Matrix points = correlated_rows(12, Random(3));
  const Rows rows = as_rows(points);
  const SlotPrior prior = initial_prior(Family::gaussian, 2, 0.35);
  const double expected = textbook_evidence(points, 12, 0.7, prior.mean_count) -
                          textbook_evidence(points, 11, 0.7, prior.mean_count) + std::log(2);
  std::vector<double> distances(rows.stride());
  std::vector<double> scores(rows.stride());
  Student student;
  predict(prior, moments_between(rows, 0, 11), student);
  const double log_weight = std::log(student.weight);
  score_rows(rows, student.view(), distances.data(), scores.data());
  EXPECT_NEAR(scores[11] - log_weight, expected, 1e-5);

  // A slot that leaves the row out therefore ties with one that never had it.
  Student whole;
  predict(prior, moments_between(rows, 0, 12), whole);
  const std::vector<double> totals(rows.stride(), 1);
  std::vector<double> own = totals;
  std::vector<double> none(rows.stride());
  std::vector<float> unused(rows.stride());
  compete_for_rows(rows,
                   std::vector<Contender>{{whole.view(), own.data(), unused.data()},
                                          {student.view(), none.data(), unused.data()}},
                   {.end = rows.stride(), .totals = totals.data(), .leave_out = true});
  EXPECT_NEAR(own[11], 0.5, 1e-5);
}

/// The density of a sequence of levels over that under `shares`: half as they are, half by Polya's
/// urn.
double urn_evidence(const std::vector<int>& cells, const std::vector<double>& shares,
                    double alpha) {
  std::vector<double> drawn(shares.size());
  double ratio = 1;
  double total = 0;
  for (const int level : cells) {
    ratio *= (alpha * shares[level] + drawn[level]++) / (alpha + total++) / shares[level];
  }
  return (1 + ratio) / 2;
}

TEST(Categorical, EvidenceAndPredictivesAreThoseOfAnUrnThatMayBeIrrelevant) {
  const LevelMap map{.values = {0, 1, 2}, .levels = {0, 1, 2}, .shares = {0.5, 0.3, 0.2}};
  const LevelPrior prior({&map, 1});
  const auto evidence = [&](const std::vector<int>& cells) {
    return std::log(urn_evidence(cells, map.shares, prior.concentration[0]));
  };
  const std::vector<int> cells{2, 2, 0, 2, 1, 2};
  LevelPredictive predictive;
  predict(prior, std::vector{1.0, 1.0, 4.0}, predictive);
  EXPECT_NEAR(predictive.log_evidence, evidence(cells), 1e-9);
  EXPECT_NEAR(log_evidence(prior, std::vector{1.0, 1.0, 4.0}), evidence(cells), 1e-9);

  const std::vector<double> column{0, 1, 2, NAN, 7};
  const LevelRows rows =
      read_levels({&map, 1}, {column.data(), 5, 1}, std::vector<Index>{0, 1, 2, 3, 4});
  std::vector<double> fresh(5);
  std::vector<double> left_out(5);
  add_level_scores(rows, predictive, nullptr, fresh.data());
  add_level_scores(rows, predictive, std::vector<double>(5, 1).data(), left_out.data());
  for (int level = 0; level < 3; ++level) {
    std::vector<int> more = cells;
    more.push_back(level);
    std::vector<int> fewer = cells;
    fewer.erase(std::ranges::find(fewer, level));
    EXPECT_NEAR(fresh[level], evidence(more) - evidence(cells), 1e-9);
    EXPECT_NEAR(left_out[level], evidence(cells) - evidence(fewer), 1e-9);
  }
  LevelTables tables;
  for (int s = 0; s < 5; ++s) tables.add(fixed_predictive(prior, map.shares));
  tables.add(predictive);
  std::vector<float> sums(4 * level_lanes);
  tables.sum(rows, 1, 4, LevelTables::together, sums.data());
  for (Index i = 0; i < 4; ++i) {
    EXPECT_EQ(sums[i * level_lanes], 0);
    EXPECT_NEAR(sums[i * level_lanes + 2], fresh[i + 1], 1e-6);
    EXPECT_NEAR(sums[i * level_lanes + 3], left_out[i + 1] - fresh[i + 1], 1e-6);
  }
  EXPECT_EQ(fresh[3], 0);  // Missing.
  EXPECT_EQ(fresh[4], 0);  // Never seen.
}

/// A column in which value v occurs counts[v] times, in some unit and from some origin.
bool is_discrete(const std::vector<double>& values, const std::vector<int>& counts) {
  std::vector<double> cells;
  for (std::size_t v = 0; v < values.size(); ++v)
    cells.insert(cells.end(), counts[v], 0.37 * values[v] - 11);
  return discrete_frequencies(sorted_column({cells.data(), std::ssize(cells), 1}, 0)).has_value();
}

TEST(Levels, FlagsGradesAndSmallCountsAreToldFromMeasurements) {
  EXPECT_TRUE(is_discrete({0, 1}, {95, 5}));
  EXPECT_TRUE(is_discrete({1, 2, 3, 4, 5}, {30, 5, 5, 20, 40}));
  EXPECT_TRUE(is_discrete({0, 1, 2, 3, 4, 5, 6, 7, 9}, {40, 60, 50, 30, 10, 5, 3, 1, 1}));
  EXPECT_TRUE(is_discrete({0, 1, 3, 8, 12, 15}, {70, 10, 5, 5, 5, 5}));
  EXPECT_FALSE(is_discrete({10, 11, 12, 50, 51, 52}, {20, 20, 20, 20, 20, 20}));
  EXPECT_FALSE(is_discrete({1, 2.3, 3.1, 4.7}, {20, 20, 20, 20}));
  EXPECT_FALSE(is_discrete({1, 2, 3, 4, 5}, {2, 2, 2, 2, 2}));
}

TEST(Levels, RareGradesJoinANeighbourAndNewOnesTheNearest) {
  const LevelMap map = ordered_levels(0, {{0, 1, 2, 3, 6}, {50, 30, 16, 3, 1}});
  EXPECT_THAT(map.levels, ElementsAre(0, 1, 2, 2, 2));
  EXPECT_THAT(map.shares, ElementsAre(0.5, 0.3, 0.2));
  EXPECT_EQ(map.level_of(40), 2);
  EXPECT_EQ(map.level_of(0.9), 1);
}

TEST(Projection, OfAWideTableFindsAPlantedDirectionAndLittleElse) {
  Random random(1);
  Matrix points(80, 600);
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j)
      points(i, j) = random.normal() + (j < 100 && i < 40 ? 4 : 0);
  }
  const Projection projection = principal_projection(points, 12);
  EXPECT_LE(projection.basis.rows(), 5);
  // A spike of 400 among 7.5 columns a row leaves an error of 7.5 / 400 in the squared cosine.
  const std::span<const double> planted = projection.basis.row(0).first(100);
  EXPECT_GT(std::reduce(planted.begin(), planted.end()) / 10, 0.98);
}

}  // namespace
}  // namespace posterity
