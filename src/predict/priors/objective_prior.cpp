// The prior that `suggest`'s network learns from. docs/models/objective.md describes it.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/eigen.h"
#include "predict/priors/priors.h"

namespace posterity {
namespace {

/// The factor of the covariance takes 8 rows^2 bytes, and is found a row at a time.
constexpr Index max_objective_rows = 2000;

/// A trial gathers about the best of those that came this many rows before it. Rows nearer than
/// that may be among a network's queries, and a query's place must not tell of another's target.
constexpr Index anchor_lag = 40;

/// A function that is drawn point by point, each value given all the earlier ones.
class LatentFunction {
 public:
  LatentFunction(Index rows, Index columns, Random& random)
      : scales_(columns),
        summit_(columns),
        smooth_(random.chance(0.3)),
        bowl_(random.chance(0.5) ? random.log_uniform(0.3, 5) : 0),
        points_(columns, rows),
        factor_(rows, rows),
        shocks_(rows) {
    const double relevant = random.chance(0.5) ? 1 : random.uniform(0.15, 1);
    for (double& scale : scales_) scale = random.chance(relevant) ? 1 : 0;
    scales_[random.below(columns)] = 1;
    // Distances grow with the root of the number of inputs that matter, so lengths do too.
    const double usual = 0.3 * std::sqrt(scales_.sum()) * std::exp(0.45 * random.normal());
    const double unevenness = random.uniform(0.1, 0.8);
    for (double& scale : scales_) scale /= usual * std::exp(unevenness * random.normal());
    for (double& place : summit_) place = random.uniform(0.1, 0.9);
    bowl_ *= 6 / scales_.squaredNorm();
  }

  double draw(std::span<const double> x, Random& random) {
    constexpr double nugget = 1e-7;  // Keeps repeated points from making the factor singular.
    const Index i = count_++;
    const auto point = Eigen::VectorXd::Map(x.data(), std::ssize(x));
    points_.col(i) = point.cwiseProduct(scales_);
    auto links = factor_.col(i);
    for (Index j = 0; j < i; ++j) {
      const double link = correlation((points_.col(i) - points_.col(j)).squaredNorm());
      links[j] = (link - links.head(j).dot(factor_.col(j).head(j))) / factor_(j, j);
    }
    links[i] = std::sqrt(std::max(1 - links.head(i).squaredNorm(), 0.0) + nugget);
    shocks_[i] = random.normal();
    return links.head(i + 1).dot(shocks_.head(i + 1)) -
           bowl_ * (point - summit_).cwiseProduct(scales_).squaredNorm();
  }

 private:
  [[nodiscard]] double correlation(double square) const {
    if (smooth_) return std::exp(-square / 2);
    const double s = std::sqrt(5 * square);
    return (1 + s + s * s / 3) * std::exp(-s);
  }

  Eigen::VectorXd scales_;  ///< One over each length, or 0 for an input that does nothing.
  Eigen::VectorXd summit_;
  bool smooth_;
  double bowl_;
  Eigen::MatrixXd points_;
  Eigen::MatrixXd factor_;
  Eigen::VectorXd shocks_;
  Index count_ = 0;
};

void standardise_targets(std::vector<double>& targets) {
  auto y = Eigen::ArrayXd::Map(targets.data(), std::ssize(targets));
  y -= y.mean();
  if (const double sd = std::sqrt(y.square().mean()); sd > 0) y /= sd;
}

/// Mostly stretches the bad side, as a loss or a cost does, and sometimes the good, as a peak does.
void warp_and_disturb(std::vector<double>& targets, Random& random) {
  standardise_targets(targets);
  if (random.chance(0.6)) {
    const double bend = random.uniform(0.1, 1.2) * (random.chance(0.65) ? -1 : 1);
    for (double& y : targets) y = std::expm1(bend * y) / bend;
    standardise_targets(targets);
  }
  const double noise = random.chance(0.6) ? 0.003 : random.log_uniform(0.01, 0.7);
  // In use only the known rows set the units, so the whole set's must not be exact.
  const double shift = 0.2 * random.normal();
  const double scale = std::exp(0.25 * random.normal()) / std::hypot(1, noise);
  for (double& y : targets) y = shift + scale * (y + noise * random.normal());
}

}  // namespace

DataSet sample(const ObjectivePrior& /*prior*/, Index rows, Index columns, Random& random) {
  check_draw_shape(rows, columns);
  if (rows > max_objective_rows) {
    throw InputError(
        fmt::format("an objective is drawn at up to {} rows, found {}.", max_objective_rows, rows));
  }
  DataSet data{Matrix(rows, columns), std::vector<double>(rows)};
  if (rows == 0) return data;
  LatentFunction function(rows, columns, random);
  std::vector<Index> steps(columns);  // Of a whole or two-valued input, and otherwise 0.
  if (random.chance(0.25)) {
    for (Index& count : steps) count = random.chance(0.4) ? 1 + random.below(4) : 0;
  }
  const double gathering = random.uniform(0, 0.7);
  const double on_edge = random.uniform(0, 0.3);
  for (Index i = 0; i < rows; ++i) {
    const auto earlier = std::span(data.targets).first(std::max<Index>(i - anchor_lag, 0));
    const Index anchor = std::ranges::max_element(earlier) - earlier.begin();
    const bool near = i > 0 && random.chance(gathering);
    const double reach = random.log_uniform(0.015, 0.3);
    for (Index c = 0; c < columns; ++c) {
      double x = near ? data.inputs(anchor, c) + reach * random.normal() : random.uniform();
      if (!near && random.chance(on_edge)) x = std::round(x);
      const auto count = static_cast<double>(steps[c]);
      if (count > 0) x = std::round(x * count) / count;
      data.inputs(i, c) = std::clamp(x, 0.0, 1.0);
    }
    data.targets[i] = function.draw(data.inputs.row(i), random);
  }
  warp_and_disturb(data.targets, random);
  return data;
}

}  // namespace posterity
