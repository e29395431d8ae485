#include "predict/several/linear_chain.h"

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "base/eigen.h"
#include "mixture/factors.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// Of a target that the others fix exactly, in its standard deviations.
constexpr double least_residual_sd = 1e-7;

}  // namespace

ScaledRows ScaledRows::take(std::span<const Index> rows) const {
  ScaledRows some{take_rows(features, rows), take_rows(targets, rows), {}};
  some.weights.reserve(rows.size());
  for (const Index i : rows) some.weights.push_back(weights[i]);
  return some;
}

// With Z = [1, features, targets] and Z' W Z + penalty = L L', column c of Z L^-T is the residual
// of Z's column c on those before it, over L_cc. The squares of those earlier columns sum to the
// row's leverage. So one factorisation gives every regression of the chain, and its leave-one-out
// errors.
LinearChain::LinearChain(const ScaledRows& rows, Matrix& means)
    : slopes_(rows.targets.cols(), 1 + rows.features.cols() + rows.targets.cols()),
      sds_(rows.targets.cols(), HUGE_VAL) {
  const Index count = rows.rows();
  const Index first = 1 + rows.features.cols();
  const Index size = slopes_.cols();
  Eigen::MatrixXd design(size, count);
  design << Eigen::RowVectorXd::Ones(count), as_eigen(rows.features).transpose(),
      as_eigen(rows.targets).transpose();
  const Eigen::Map<const Eigen::ArrayXd> weights(rows.weights.data(), count);
  const Eigen::MatrixXd gram = design * weights.matrix().asDiagonal() * design.transpose();
  means = Matrix(count, rows.targets.cols());
  for (const double penalty : {1e-6, 0.01, 0.3, 3.0, 30.0, 300.0}) {
    Context::poll();
    // Without rows to spare, the least penalties leave errors that are rounding alone.
    if (penalty < 0.1 && count < 2 * size) continue;
    Eigen::MatrixXd penalised = gram;
    penalised.diagonal().tail(size - 1).array() += penalty + 1e-13 * static_cast<double>(count);
    const Eigen::MatrixXd inverse = inverse_root(penalised);
    const Eigen::MatrixXd white = inverse * design;
    Eigen::ArrayXd leverage = white.topRows(first).colwise().squaredNorm().transpose();
    for (Index k = 0, c = first; c < size; ++k, ++c) {
      const Eigen::ArrayXd errors =
          white.row(c).transpose().array() / inverse(c, c) / (1 - weights * leverage).max(1e-9);
      leverage += white.row(c).transpose().array().square();
      const double sd =
          std::max(std::sqrt((weights * errors.square()).sum() / weights.sum()), least_residual_sd);
      if (!(sd < sds_[k])) continue;
      sds_[k] = sd;
      for (Index j = 0; j < c; ++j) slopes_(k, j) = -inverse(c, j) / inverse(c, c);
      for (Index i = 0; i < count; ++i) means(i, k) = rows.targets(i, k) - errors[i];
    }
  }
}

double LinearChain::from_features(Index k, std::span<const double> features) const {
  return std::inner_product(features.begin(), features.end(), slopes_.row(k).begin() + 1,
                            slopes_(k, 0));
}

double LinearChain::from_targets(Index k, std::span<const double> targets) const {
  const std::span<const double> slopes = slopes_.row(k).last(sds_.size()).first(k);
  return std::inner_product(slopes.begin(), slopes.end(), targets.begin(), 0.0);
}

void LinearChain::store(Archive& archive, Index features, Index targets) {
  archive(slopes_, sds_);
  archive.require(slopes_.rows() == targets && slopes_.cols() == 1 + features + targets &&
                      std::ssize(sds_) == targets &&
                      std::ranges::all_of(sds_, [](double sd) { return sd >= least_residual_sd; }),
                  "regressions");
}

}  // namespace posterity
