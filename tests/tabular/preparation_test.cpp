#include <gmock/gmock.h>

#include <numbers>

#include "predict/preparation/calendar.h"
#include "predict/preparation/copies.h"
#include "predict/preparation/level_effects.h"
#include "predict/preparation/series.h"
#include "predict/preparation/trend.h"
#include "predict/support.h"
#include "tabular/tables.h"

namespace posterity {
namespace {

std::vector<double> counted_up(Index count) {
  const std::vector<Index> positions = all_positions(count);
  return {positions.begin(), positions.end()};
}

TEST(Trend, OfALineIsLeastSquaresWithoutTheRow) {
  Random random(1);
  const std::vector<double> times = counted_up(101);
  std::vector<double> values;
  double mean = 0;
  double slope = 0;
  constexpr double square = 85'850;  // Of the times around 50.
  for (const double t : times) {
    values.push_back(0.1 * t + random.normal());
    mean += values.back() / 101;
    slope += (t - 50) * values.back() / square;
  }
  Trend::Findings findings;
  const Trend trend(times, values, findings);
  // The priors pull the line by a few thousandths.
  EXPECT_NEAR(trend.level(150), 100 * slope, 0.03);
  EXPECT_NEAR(trend.level(-50), -100 * slope, 0.03);
  for (const Index i : {0, 37, 100}) {
    const double leverage = 1.0 / 101 + std::pow(times[i] - 50, 2) / square;
    const double error = values[i] - mean - slope * (times[i] - 50);
    EXPECT_NEAR(findings.left_out[i], values[i] - mean - error / (1 - leverage), 0.02);
  }
}

// With unit steps and an unknown drift, h steps past n known ones have a variance of h + h^2 / n.
// The steps' own variance is known to about a tenth, and some of it may be taken for noise.
TEST(Trend, OfARandomWalkHasItsVarianceAndCorrelation) {
  Random random(2);
  std::vector<double> values{0};
  while (values.size() < 401) values.push_back(values.back() + random.normal());
  Trend::Findings findings;
  const Trend trend(counted_up(401), values, findings);
  EXPECT_NEAR(trend.added_variance(500) / 125, 1, 0.3);
  EXPECT_NEAR(trend.correlation(425, 500),
              (25 + 25.0 * 100 / 400) / std::sqrt((25 + 625.0 / 400) * 125), 0.05);
}

TEST(Trend, OfNoiseIsNone) {
  Random random(3);
  std::vector<double> values(200);
  for (double& value : values) value = random.normal();
  Trend::Findings findings;
  const Trend trend(counted_up(200), values, findings);
  EXPECT_FALSE(findings.is_significant);
}

TEST(Series, HasThePeriodOfAWaveAndNoneInARandomWalk) {
  Random random(4);
  std::vector<double> wave;
  std::vector<double> walk{0};
  for (const double t : counted_up(300)) {
    wave.push_back(std::cos(2 * std::numbers::pi * t / 17.3) + 0.5 * random.normal());
    walk.push_back(walk.back() + random.normal());
  }
  EXPECT_NEAR(find_period(Series(counted_up(300), wave, 1000)).value_or(0), 17.3, 0.1);
  EXPECT_FALSE(find_period(Series(counted_up(301), walk, 1000)));
}

TEST(Calendar, ReadsALeapDay) {
  constexpr double evening = 1'709'229'600;  // Thursday 29 February 2024, 18:00.
  EXPECT_EQ((TimeFeature{0, TimeFeature::weekday}(evening)), 3);
  EXPECT_EQ((TimeFeature{0, TimeFeature::day_of_month}(evening)), 29);
  EXPECT_EQ((TimeFeature{0, TimeFeature::month}(evening)), 1);
  EXPECT_NEAR((TimeFeature{0, TimeFeature::phase, seconds_a_day}(evening)), 0.75, 1e-9);
  EXPECT_EQ((TimeFeature{0, TimeFeature::weekday}(-1)), 2);  // The last second of 1969.
}

TEST(Support, FindsBoundsAndSteps) {
  const Support ratings({1.5, 2, 3, 3, 3.5, 3.5, 4, 4, 4, 4, 4, 5, 5, 5});
  EXPECT_EQ(ratings.nearest(5.8), 5);
  EXPECT_EQ(ratings.nearest(2.6), 2.5);
  const Support prices({0.31, 1.7, 2.2, 3.9, 4.4, 7.1, 9.6, 12.3, 20.9, 55.5});
  EXPECT_EQ(prices.nearest(-1), 0);
  EXPECT_EQ(prices.nearest(99.123), 99.123);
  EXPECT_EQ(Support({1, 2, 3}).nearest(-0.5), -0.5);
}

TEST(Copies, AreEqualRowsThatChanceWouldNotRepeat) {
  const std::array cells{0.1, double(NAN), 0.1, double(NAN), 0.7, 0.1};
  const DataSet table{Matrix({cells.data(), 6, 1}), {5, 6, 5, 6, 7, 8}};
  EXPECT_THAT(find_originals(table), testing::ElementsAre(0, 1, 0, 1, 4, 5));
}

TEST(Copies, MayBeJitteredAndRenumberedIfTheirTargetsAreEqual) {
  Random random(6);
  const DataSet once =
      normal_table(200, 4, 0, random, [&](std::span<double>) { return random.normal(); });
  std::vector<Index> expected(400);
  for (Index i = 0; i < 400; ++i) expected[i] = i % 200;
  DataSet twice = take_rows(once, expected);
  for (Index i = 0; i < 400; ++i) {
    twice.inputs(i, 0) = static_cast<double>(i);
    twice.inputs(i, 1) += 1e-4 * random.normal();
  }
  EXPECT_EQ(find_originals(twice), expected);
}

// With 20 rows to a user and to an item, each effect is off by 0.5 / sqrt(18), and the sum by 0.17.
TEST(LevelEffects, PartTwoCrossedCodes) {
  Random random(5);
  std::vector<double> truths;
  DataSet table = normal_table(2000, 2, 0, random, [&](std::span<double> x) {
    for (double& code : x) code = static_cast<double>(random.below(100));
    truths.push_back(Random(static_cast<Index>(x[0])).normal() +
                     Random(static_cast<Index>(x[1]) + 100).normal());
    return truths.back() + 0.5 * random.normal();
  });
  table.is_category = {true, true};
  const LevelEffects levels(table);
  ASSERT_EQ(table.inputs.cols(), 6);
  std::array<double, 5> sums{};
  for (Index i = 0; i < 2000; ++i) {
    const double x = table.inputs(i, 2) + table.inputs(i, 4);
    const std::array terms{x, truths[i], x * x, truths[i] * truths[i], x * truths[i]};
    for (int k = 0; k < 5; ++k) sums[k] += terms[k] / 2000;
  }
  const auto [x, y, xx, yy, xy] = sums;
  EXPECT_LT(std::sqrt(yy - y * y - std::pow(xy - x * y, 2) / (xx - x * x)), 0.21);
}

}  // namespace
}  // namespace posterity
