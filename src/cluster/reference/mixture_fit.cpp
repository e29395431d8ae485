#include "cluster/reference/mixture_fit.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/SpecialFunctions>

#include "base/context.h"
#include "base/log_gamma.h"
#include "cluster/reference/kmeans.h"

namespace posterity::engines {
namespace {

double total_weight(std::span<const Moments> moments) {
  double sum = 0;
  for (const Moments& part : moments) sum += part.weight;
  return sum;
}

void set_gaussian(Component& component, const Moments& moments, double divisor, double ridge) {
  component.mean = moments.mean;
  component.covariance = moments.scatter;
  for (Index a = 0; a < moments.scatter.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) component.covariance(a, b) /= divisor;
    component.covariance(a, a) += ridge;
  }
  component.whitener.set(component.covariance);
}

void maximize(std::span<const Moments> moments, MixtureFit& fit) {
  constexpr double least_weight = 10 * std::numeric_limits<double>::epsilon();
  const double rows = total_weight(moments);
  for (Index c = 0; c < std::ssize(moments); ++c) {
    const double weight = moments[c].weight + least_weight;
    fit.weights[c] = weight / rows;
    fit.components[c].log_weight = std::log(fit.weights[c]);
    set_gaussian(fit.components[c], moments[c], weight, 1e-6);
  }
}

// Each component also counts one row at the overall shares, so that no level is impossible.
void maximize_levels(const LevelPrior& prior, MatrixView counts, double rows, MixtureFit& fit) {
  Matrix chances(counts.rows(), prior.missing());
  fit.level_parameters = 0;
  for (int j = 0; j < prior.columns(); ++j) {
    const int first = prior.first[j];
    const int size = prior.first[j + 1] - first;
    double gain = 0;
    for (Index c = 0; c < counts.rows(); ++c) {
      const std::span<const double> own = counts.row(c).subspan(first, size);
      const double cells = std::reduce(own.begin(), own.end());
      for (int l = first; l < first + size; ++l) {
        chances(c, l) = (counts(c, l) + prior.shares[l]) / (cells + 1);
        gain += counts(c, l) * std::log(chances(c, l) / prior.shares[l]);
      }
    }
    const auto further = static_cast<double>((counts.rows() - 1) * (size - 1));
    const bool relevant = 2 * gain > further * std::log(rows);
    fit.level_parameters += size - 1 + (relevant ? further : 0);
    for (Index c = 0; !relevant && c < counts.rows(); ++c) {
      std::copy_n(&prior.shares[first], size, &chances(c, first));
    }
  }
  for (Index c = 0; c < counts.rows(); ++c) {
    fit.components[c].levels =
        fixed_predictive(prior, {chances.row(c).begin(), chances.row(c).end()});
  }
}

// The variational update of the weights, means and covariances.
class PosteriorUpdate {
 public:
  explicit PosteriorUpdate(const NormalWishart& prior)
      : prior_(prior), columns_(static_cast<double>(prior.moments.mean.size())) {
    Matrix root = prior.moments.scatter;
    prior_normalizer_ = log_normalizer(prior.moments.weight, prior.degrees, factor_in_place(root));
  }

  // Returns the lower bound less the entropy of the responsibilities. Just after an update, that is
  // the conjugate model's log evidence for the fractional counts.
  double operator()(std::span<const Moments> moments, MixtureFit& fit) {
    using Eigen::numext::digamma;
    const double rows = total_weight(moments);
    const auto count = static_cast<double>(moments.size());
    const double digamma_total = digamma(count + rows);
    double bound = log_gamma(count) - log_gamma(count + rows) -
                   rows * columns_ / 2 * std::log(std::numbers::pi);
    for (Index c = 0; c < std::ssize(moments); ++c) {
      const double size = moments[c].weight;
      const double degrees = prior_.degrees + size;
      posterior_ = prior_.moments;
      posterior_.add(moments[c]);
      Component& component = fit.components[c];
      set_gaussian(component, posterior_, degrees, 0);
      fit.weights[c] = (1 + size) / (count + rows);

      // E ln |precision| - ln |E precision|.
      double precision_gap = columns_ * std::log(2 / degrees);
      for (int j = 0; j < columns_; ++j) precision_gap += digamma((degrees - j) / 2);
      component.log_weight =
          digamma(1 + size) - digamma_total + (precision_gap - columns_ / posterior_.weight) / 2;

      const double log_scatter = component.whitener.log_determinant + columns_ * std::log(degrees);
      bound += log_gamma(1 + size) + log_normalizer(posterior_.weight, degrees, log_scatter) -
               prior_normalizer_;
    }
    return bound;
  }

 private:
  // Of a normal inverse Wishart density, without the factors that cancel in a ratio of two.
  [[nodiscard]] double log_normalizer(double weight, double degrees, double log_scatter) const {
    double sum = -(degrees * log_scatter + columns_ * std::log(weight)) / 2;
    for (int j = 0; j < columns_; ++j) sum += log_gamma((degrees - j) / 2);
    return sum;
  }

  const NormalWishart& prior_;
  double columns_;
  double prior_normalizer_ = 0;
  Moments posterior_;
};

// Alternates expectations with `update`, which returns the figure whose change ends the fit.
MixtureFit iterate(const PatternBlocks& rows, const Expectation& start, const Stopping& stopping,
                   auto update) {
  const std::size_t count = start.moments.size();
  MixtureFit fit{std::vector<Component>(count), std::vector<double>(count)};
  Expectation expectation = start;
  update(expectation, fit);
  fit.objective = -std::numeric_limits<double>::infinity();
  while (!fit.converged && fit.iterations < stopping.max_iterations) {
    Context::poll();
    rows.expect(fit.components, expectation);
    const double objective = update(expectation, fit);
    fit.converged = std::abs(objective - fit.objective) < stopping.tolerance;
    fit.objective = objective;
    ++fit.iterations;
  }
  return fit;
}

}  // namespace

Expectation label_statistics(MatrixView points, const LevelRows& levels,
                             std::span<const int> labels, int count) {
  const Index columns = points.cols();
  const Matrix means = label_means(points, labels, count);
  std::vector<Moments> moments(count, Moments(columns));
  Matrix missing(count, columns);
  std::vector<double> gaps(columns);
  for (Index i = 0; i < points.rows(); ++i) {
    const int c = labels[i];
    ++moments[c].weight;
    for (Index a = 0; a < columns; ++a) {
      const bool is_missing = std::isnan(points(i, a));
      if (is_missing) ++missing(c, a);
      gaps[a] = is_missing ? 0 : points(i, a) - means(c, a);
      for (Index b = 0; b <= a; ++b) moments[c].scatter(a, b) += gaps[a] * gaps[b];
    }
  }
  for (int c = 0; c < count; ++c) {
    for (Index a = 0; a < columns; ++a) {
      moments[c].mean[a] = means(c, a);
      // The column's own variance of 1 counts as one more cell, for labels that have few or none.
      double& squares = moments[c].scatter(a, a);
      squares += missing(c, a) * (squares + 1) / (moments[c].weight - missing(c, a) + 1);
    }
  }
  Expectation statistics{std::move(moments)};
  if (levels.columns > 0) statistics.counts = Matrix(count, levels.prior->missing() + 1);
  for (Index i = 0; i < levels.count; ++i) {
    for (const Index level : levels.row(i)) ++statistics.counts(labels[i], level);
  }
  return statistics;
}

MixtureFit fit_em(const PatternBlocks& rows, const Expectation& start, const Stopping& stopping) {
  const double size = total_weight(start.moments);
  MixtureFit fit = iterate(rows, start, stopping, [&](const Expectation& seen, MixtureFit& next) {
    maximize(seen.moments, next);
    if (rows.levels().columns > 0) maximize_levels(*rows.levels().prior, seen.counts, size, next);
    return seen.totals.log_evidence / size;
  });
  Expectation last;
  rows.expect(fit.components, last);
  fit.objective = last.totals.log_evidence;
  return fit;
}

MixtureFit fit_vi(const PatternBlocks& rows, const Expectation& start, const NormalWishart& prior,
                  const Stopping& stopping) {
  PosteriorUpdate update(prior);
  return iterate(rows, start, stopping, [&](const Expectation& seen, MixtureFit& next) {
    return update(seen.moments, next) + seen.totals.entropy;
  });
}

}  // namespace posterity::engines
