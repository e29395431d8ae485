// Simulation-based calibration (Talts and others, 2018) on held-out rows.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "base/eigen.h"
#include "mixture/factors.h"
#include "predict/rows.h"
#include "predict/several/state.h"

namespace posterity {
namespace {

constexpr Index rank_count = JointValidation::draws + 1;
constexpr double false_alarms = 0.01;

/// Of the last value among the others.
int rank_of_last(const Eigen::VectorXd& values, Random& random) {
  const auto others = values.head(values.size() - 1).array();
  const double own = values[values.size() - 1];
  return static_cast<int>((others < own).count() + random.below((others == own).count() + 1));
}

/// The truth joins the draws in their mean and covariance, so that all stay exchangeable.
Eigen::VectorXd squared_depths(Eigen::MatrixXd points) {
  for (Index k = 0; k < points.cols(); ++k) {
    points.col(k).array() = points.col(k).array() / 2 - points(0, k) / 2;
    points.col(k) /= std::max(points.col(k).cwiseAbs().maxCoeff(), 1e-300);
    points.col(k).array() -= points.col(k).mean();
  }
  Eigen::MatrixXd covariance = points.transpose() * points;
  covariance.diagonal().array() += 1e-6;
  const Eigen::MatrixXd white = inverse_root(covariance) * points.transpose();
  // Equal points must tie, whatever the order of the sums.
  return (white.colwise().squaredNorm().transpose().array() * 1e9).round();
}

// Kuiper's statistic sees ranks that pile up at both ends as well as those that lean to one. Its
// tail is about 2 (4 v^2 - 1) exp(-2 v^2).
void judge(JointValidation::Check& check, std::span<const double> weights, Index first_inside,
           Index checks) {
  std::vector<double> shares(rank_count);
  for (std::size_t i = 0; i < weights.size(); ++i) shares[check.ranks[i]] += weights[i];
  const auto inside = std::span(shares).subspan(first_inside, rank_count * 9 / 10);
  check.coverage = std::reduce(inside.begin(), inside.end());
  double gap = 0;
  double above = 0;
  double below = 0;
  for (const double share : shares) {
    gap += share - 1.0 / rank_count;
    above = std::max(above, gap);
    below = std::min(below, gap);
  }
  const double square = (above - below) * (above - below) /
                        std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0);
  check.is_calibrated = square < 1 || 2 * (4 * square - 1) * std::exp(-2 * square) >
                                          false_alarms / static_cast<double>(checks);
}

double explained_share(const Eigen::VectorXd& truths, const Eigen::VectorXd& means,
                       const Eigen::VectorXd& weights) {
  if (truths.minCoeff() == truths.maxCoeff()) return NAN;
  const double size = truths.cwiseAbs().maxCoeff();
  const Eigen::ArrayXd errors = (truths / size - means / size).array();
  const Eigen::ArrayXd spread = truths.array() / size - weights.dot(truths / size);
  return 1 - (weights.array() * errors.square()).sum() / (weights.array() * spread.square()).sum();
}

}  // namespace

JointValidation cross_validate(const JointPredictor& predictor, int folds,
                               const RunOptions& options) {
  const Context context(options.threads, options.poll);
  const JointData& known = predictor.known();
  const Index rows = known.targets.rows();
  const Index targets = known.targets.cols();
  if (folds < 2) throw InputError(fmt::format("expected at least 2 folds, found {}.", folds));
  const Random random = Random(predictor.seed()).split(2);
  const Index parts = std::min<Index>(folds, rows);
  const Shuffled shuffled(known, parts, random);
  std::vector<Index> held;
  std::vector<Matrix> draws;
  constexpr Index most_fits = 10;
  for (Index fold = 0;
       fold < std::min(parts, most_fits) && 2 * std::ssize(held) < JointValidation::max_rows;
       ++fold) {
    std::vector<Index> others = shuffled.order;
    const auto begin = others.begin() + shuffled.starts[fold];
    const auto end = others.begin() + shuffled.starts[fold + 1];
    const Index before = std::ssize(held);
    held.insert(held.end(), begin,
                begin + std::min(end - begin, JointValidation::max_rows - before));
    others.erase(begin, end);
    if (std::ssize(others) < JointPredictor::min_rows)
      throw InputError(
          Diagnostic("too_few_rows", "too few known rows would remain if some were held out."));
    const JointDensity density(take_rows(known, others), {}, random.split(fold));
    draws.resize(held.size());
    parallel_for(std::ssize(held) - before, [&](Index at) {
      const Index i = held[before + at];
      draws[before + at] =
          density.draw(known.inputs.row(i), JointValidation::draws, random.split(parts + i));
    });
  }

  JointValidation found{.targets = std::vector<JointValidation::Check>(targets)};
  const Matrix truths = take_rows(known.targets, held);
  Matrix means(truths.rows(), targets);
  Random ties = random.split(parts + rows);
  Eigen::VectorXd weights(truths.rows());
  for (Index at = 0; at < truths.rows(); ++at) {
    weights[at] = known.weights.empty() ? 1 : known.weights[held[at]];
    Eigen::MatrixXd points(rank_count, targets);
    points << as_eigen(draws[at]), as_eigen(truths).row(at);
    as_eigen(means).row(at) = (as_eigen(draws[at]) / JointValidation::draws).colwise().sum();
    for (Index k = 0; k < targets; ++k)
      found.targets[k].ranks.push_back(rank_of_last(points.col(k), ties));
    found.together.ranks.push_back(rank_of_last(squared_depths(points), ties));
  }
  weights /= weights.sum();
  found.weights.assign(weights.begin(), weights.end());
  for (Index k = 0; k < targets; ++k) {
    judge(found.targets[k], found.weights, rank_count / 20, targets + 1);
    found.targets[k].r2 = explained_share(as_eigen(truths).col(k), as_eigen(means).col(k), weights);
  }
  judge(found.together, found.weights, 0, targets + 1);
  return found;
}

}  // namespace posterity
