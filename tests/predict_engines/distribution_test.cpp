#include "posterity/distribution.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "posterity/errors.h"

namespace posterity {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

// The integral of f(y) p(y) by three-point Gauss-Legendre on 200 pieces between each two knots,
// which must include every jump and kink.
double integrate(const Distribution& p, std::vector<double> knots,
                 const std::function<double(double)>& f) {
  std::ranges::sort(knots);
  double sum = 0;
  for (std::size_t k = 1; k < knots.size(); ++k) {
    const double width = (knots[k] - knots[k - 1]) / 200;
    for (int piece = 0; piece < 200; ++piece) {
      for (const int node : {-1, 0, 1}) {
        const double y = knots[k - 1] + width * (piece + 0.5 + node * std::sqrt(0.15));
        sum += width * (node == 0 ? 8 : 5) / 18 * f(y) * std::exp(p.log_density(y));
      }
    }
  }
  return sum;
}

void expect_agreement_with_quadrature(const Distribution& p, const std::vector<double>& knots,
                                      const std::vector<double>& thresholds) {
  const double tolerance = 1e-8;
  const auto with = [&](double knot) {
    std::vector<double> more = knots;
    more.push_back(knot);
    return more;
  };
  const auto below = [&](double t) {
    return integrate(p, with(t), [t](double y) { return y < t ? 1 : 0; });
  };
  EXPECT_NEAR(integrate(p, knots, [](double) { return 1; }), 1, tolerance);
  const double mean = integrate(p, knots, [](double y) { return y; });
  EXPECT_NEAR(p.mean(), mean, tolerance);
  EXPECT_NEAR(p.variance(), integrate(p, knots, [&](double y) { return (y - mean) * (y - mean); }),
              tolerance);
  for (const double t : thresholds) {
    EXPECT_NEAR(p.cdf(t), below(t), tolerance) << t;
    EXPECT_NEAR(p.expected_improvement(t),
                integrate(p, with(t), [t](double y) { return std::max(y - t, 0.0); }), tolerance)
        << t;
  }
  for (const double level : {1e-6, 0.003, 0.05, 0.3, 0.5, 0.77, 0.999, 1 - 1e-6}) {
    EXPECT_NEAR(below(p.quantile(level)), level, tolerance) << level;
  }
  const double peak = p.log_density(p.mode());
  for (int step = -20'000; step <= 20'000; ++step) {
    ASSERT_LE(p.log_density(step * 1e-3), peak + 1e-10) << step;
  }
}

std::shared_ptr<const Buckets> buckets_of(std::vector<double> borders) {
  return std::make_shared<const Buckets>(std::move(borders));
}

TEST(Riemann, MatchesValuesWorkedOutFromItsDefinition) {
  const Riemann p(buckets_of({-2, -1, 1, 2}), {0.25, 0.5, 0.25});
  EXPECT_NEAR(p.variance(), 2.948667, 1e-6);
  EXPECT_NEAR(p.cdf(-2), 0.125, 1e-12);
  EXPECT_NEAR(p.quantile(0.95), 2.900031, 1e-6);
  EXPECT_NEAR(p.expected_improvement(-3), 3.030384, 1e-6);
  EXPECT_NEAR(p.expected_improvement(-1.5), 1.687396, 1e-6);
  EXPECT_NEAR(p.expected_improvement(0), 0.670736, 1e-6);
  EXPECT_NEAR(p.expected_improvement(1.5), 0.187396, 1e-6);
}

TEST(Riemann, AgreesWithQuadratureInTailsAndBuckets) {
  Random random(1);
  for (const int count : {3, 7, 33, 70}) {
    SCOPED_TRACE(count);
    std::vector<double> borders = {-3};
    std::vector<float> masses;
    for (int i = 0; i < count; ++i) {
      const bool is_tail = i == 0 || i == count - 1;
      borders.push_back(borders.back() + random.uniform(0.2, 1.8) * (is_tail ? 0.5 : 4.0 / count));
      masses.push_back(!is_tail && random.chance(0.3) ? 0 : random.uniform(0.1, 3));
    }
    const Riemann p(buckets_of(borders), masses, 0.5, 1.5);
    std::vector<double> knots = {-30, 30};
    for (const double border : borders) knots.push_back(0.5 + 1.5 * border);
    expect_agreement_with_quadrature(p, knots, {-7, -3.9, knots[3], -1, 0.3, knots.back(), 7});
  }
}

TEST(Riemann, FindsTheModeByDensityAndInATail) {
  const auto buckets = buckets_of({-1, 0, 0.1, 3, 4});
  EXPECT_DOUBLE_EQ(Riemann(buckets, {1, 1, 5, 1}).mode(), 0.05);
  for (const Riemann& p : {Riemann(buckets, {9, 0, 1, 1}), Riemann(buckets, {1, 0, 1, 9})}) {
    EXPECT_NEAR(std::exp(p.log_density(p.mode())), 9.0 / 11 * 0.7978846 * 0.6744898, 1e-6);
  }
}

TEST(Riemann, KeepsQuantilesWhereTheMassIs) {
  std::vector<double> borders(101);
  for (int i = 0; i <= 100; ++i) borders[i] = i;
  std::vector<float> masses(100);
  masses[40] = masses[70] = 1e-30;
  const Riemann p(buckets_of(borders), masses);
  EXPECT_DOUBLE_EQ(p.quantile(1e-320), 40);
  EXPECT_DOUBLE_EQ(p.quantile(0.5), 41);
  EXPECT_DOUBLE_EQ(p.quantile(1 - 1e-16), 71);
  EXPECT_EQ(p.log_density(3), -infinity);
}

TEST(Distribution, AnswersFarOutInTheTails) {
  const Riemann riemann(buckets_of({-2, -1, 1, 2}), {1, 2, 1});
  const NormalMixture mixture({-1, 2}, {0.01, 1});
  for (const Distribution* p : std::initializer_list<const Distribution*>{&riemann, &mixture}) {
    EXPECT_NEAR(p->cdf(p->quantile(1e-200)) / 1e-200, 1, 1e-9);
    EXPECT_TRUE(std::isfinite(p->log_density(1e6)));
    EXPECT_EQ(p->log_density(infinity), -infinity);
    EXPECT_EQ(p->cdf(-infinity), 0);
    EXPECT_EQ(p->cdf(infinity), 1);
    EXPECT_EQ(p->expected_improvement(infinity), 0);
    for (const double level : {0.0, 1.0, std::nan("")}) {
      EXPECT_THROW((void)p->quantile(level), InputError);
    }
  }
}

TEST(NormalMixture, AgreesWithQuadrature) {
  const std::vector<double> knots = {-30, -8, -4, -2, -1, 0, 1, 2, 3, 3.5, 4, 8, 30};
  const std::vector<double> thresholds = {-6, -1, 0.4, 3.2, 7};
  expect_agreement_with_quadrature(NormalMixture({0.3}, {1.2}), knots, thresholds);
  // The mode of two close components lies at neither mean.
  expect_agreement_with_quadrature(NormalMixture({0, 1}, {0.8, 0.9}), knots, thresholds);
  // The highest peak is a narrow one, far from most of the mass.
  expect_agreement_with_quadrature(NormalMixture({-2, -1.8, -1.5, 3.2, 5}, {0.5, 0.4, 2, 0.05, 1}),
                                   knots, thresholds);
}

TEST(Buckets, HoldEqualSharesAndMergeTies) {
  const Buckets buckets = Buckets::of_equal_mass({8, 1, 2, 7, 3, 4, 6, 5}, 4);
  EXPECT_EQ(buckets.borders(), (std::vector<double>{1, 2.5, 4.5, 6.5, 8}));
  EXPECT_EQ(buckets.find(-9), 0);
  EXPECT_EQ(buckets.find(2.5), 0);
  EXPECT_EQ(buckets.find(2.6), 1);
  EXPECT_EQ(buckets.find(99), 3);
  EXPECT_EQ(Buckets::of_equal_mass({0, 0, 0, 0, 0, 0, 1, 2, 3, 4}, 5).borders(),
            (std::vector<double>{0, 0.5, 2.5, 4}));
}

TEST(Distribution, RefusesWhatIsNotOne) {
  EXPECT_THROW((void)Buckets::of_equal_mass({}, 3), InputError);
  EXPECT_THROW((void)Buckets::of_equal_mass({2, 2, 2, 2}, 3), InputError);
  EXPECT_THROW(Buckets({0, 1, 2}), InputError);
  EXPECT_THROW(Buckets({0, 1, 1, 2}), InputError);
  EXPECT_THROW(Buckets({0, 1, 2, infinity}), InputError);
  const auto buckets = buckets_of({0, 1, 2, 3});
  EXPECT_THROW(Riemann(buckets, {1, 1}), InputError);
  EXPECT_THROW(Riemann(buckets, {0, 0, 0}), InputError);
  EXPECT_THROW(Riemann(buckets, {1, -0.5, 1}), InputError);
  EXPECT_THROW(Riemann(buckets, {1, std::nanf(""), 1}), InputError);
  EXPECT_THROW(Riemann(buckets, {1, 1, 1}, 0, 0), InputError);
  EXPECT_THROW(NormalMixture({}, {}), InputError);
  EXPECT_THROW(NormalMixture({0, 1}, {1}), InputError);
  EXPECT_THROW(NormalMixture({0}, {0}), InputError);
}

}  // namespace
}  // namespace posterity
