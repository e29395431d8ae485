#include "predict/reference/gp.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/context.h"
#include "base/eigen.h"
#include "base/log_gamma.h"
#include "kernels/cholesky.h"
#include "predict/normal.h"

namespace posterity::inference {
namespace {

// Queries are answered this many at a time.
constexpr Index block_rows = 64;

// U^-T y, which has no correlation, padded like the factor U.
Vector whiten(const Matrix& factor, const Vector& targets) {
  Vector white = Vector::Zero(factor.rows());
  white.head(targets.size()) = targets;
  solve_factor(factor.data(), std::span(white.data(), white.size()));
  return white;
}

double log_evidence(const Matrix& factor, const Vector& white, Index count) {
  double sum = -white.squaredNorm() / 2;
  for (Index i = 0; i < count; ++i) sum -= std::log(factor(i, i)) + log_root_tau;
  return sum;
}

Vector targets_of(const DataSet& known) {
  return Vector::Map(known.targets.data(), std::ssize(known.targets));
}

// A process that has read the known rows.
class Conditioned {
 public:
  Conditioned(const Process& process, const Matrix& points, const Vector& targets)
      : process_(process),
        points_(points),
        count_(targets.size()),
        factor_(points.cols(), points.cols()) {
    if (!factor_targets(process, points, count_, factor_, nullptr)) refuse_singular(process);
    white_ = whiten(factor_, targets);
  }

  [[nodiscard]] double evidence() const { return log_evidence(factor_, white_, count_); }

  // Writes the predictive mean and standard deviation at each of the query points.
  void predict(MatrixView queries, double* means, double* sds) const {
    Matrix links(points_.cols(), queries.cols());
    cross_covariance(process_.covariance(), points_, queries, links.data());
    solve_factor(factor_.data(), points_.cols(), links.data(), links.cols());
    Eigen::Map<Eigen::ArrayXd> mean(means, queries.cols());
    Eigen::Map<Eigen::ArrayXd> spread(sds, queries.cols());
    mean = 0;
    spread = process_.variance;
    for (Index i = 0; i < count_; ++i) {
      const auto link = Eigen::ArrayXd::Map(links.row(i).data(), links.cols());
      mean += white_[i] * link;
      spread -= link.square();
    }
    for (double& x : spread) x = std::sqrt(std::max(x, 0.0) + process_.noise_variance);
  }

 private:
  const Process& process_;
  const Matrix& points_;
  Index count_;
  Matrix factor_;
  Vector white_;
};

// Several processes are factored anew for each call of `predict`, since thousands of factors would
// take gigabytes.
class ProcessPosterior final : public Posterior {
 public:
  ProcessPosterior(std::vector<Process> processes, const DataSet& known)
      : processes_(std::move(processes)),
        points_(as_points(known.inputs)),
        targets_(targets_of(known)) {
    if (processes_.size() > 1) return;
    only_.emplace(processes_.front(), points_, targets_);
    diagnostics = {.converged = true, .objective = only_->evidence()};
  }

  [[nodiscard]] Prediction predict(MatrixView queries) const override {
    std::vector<Matrix> blocks;
    for (Index top = 0; top < queries.rows(); top += block_rows) {
      const Index rows = std::min(block_rows, queries.rows() - top);
      blocks.push_back(as_points({queries.row(top).data(), rows, queries.cols()}));
    }
    const Index count = std::ssize(processes_);
    Matrix means(count, padded_points(queries.rows()));
    Matrix sds(count, means.cols());
    const auto answer = [&](const Conditioned& process, Index draw, Index block) {
      Context::poll();
      const Index top = block * block_rows;
      process.predict(blocks[block], &means(draw, top), &sds(draw, top));
    };
    if (only_) {
      parallel_for(std::ssize(blocks), [&](Index block) { answer(*only_, 0, block); });
    } else if (!blocks.empty()) {
      parallel_for(count, [&](Index draw) {
        const Conditioned process(processes_[draw], points_, targets_);
        for (Index block = 0; block < std::ssize(blocks); ++block) answer(process, draw, block);
      });
    }

    const auto column = [count](const Matrix& matrix, Index query) {
      std::vector<double> values(count);
      for (Index draw = 0; draw < count; ++draw) values[draw] = matrix(draw, query);
      return values;
    };
    Prediction prediction;
    for (Index query = 0; query < queries.rows(); ++query) {
      prediction.distributions.push_back(
          std::make_shared<NormalMixture>(column(means, query), column(sds, query)));
    }
    return prediction;
  }

 private:
  std::vector<Process> processes_;
  Matrix points_;
  Vector targets_;
  std::optional<Conditioned> only_;
};

// The widest gap between the targets of neighbours, once rows with the same inputs are together.
double gap_between_repeats(const DataSet& known) {
  std::vector<Index> order(known.targets.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](Index a, Index b) {
    return std::ranges::lexicographical_compare(known.inputs.row(a), known.inputs.row(b));
  });
  double widest = 0;
  for (std::size_t i = 1; i < order.size(); ++i) {
    if (!std::ranges::equal(known.inputs.row(order[i - 1]), known.inputs.row(order[i]))) continue;
    widest = std::max(widest, std::abs(known.targets[order[i - 1]] - known.targets[order[i]]));
  }
  return widest;
}

}  // namespace

Process process_at(const GpHyperPrior& prior, std::span<const double> position) {
  Process process{Correlation::matern,
                  {position.begin(), position.end() - 1},
                  std::exp(position.back()),
                  prior.noise_variance};
  for (double& length : process.lengths) length = std::exp(length);
  return process;
}

HyperTarget::HyperTarget(const GpHyperPrior& prior, const DataSet& known, Measure measure)
    : prior_(prior),
      measure_(measure),
      points_(as_points(known.inputs)),
      targets_(targets_of(known)),
      factor_(points_.cols(), points_.cols()),
      gradients_(factor_),
      root_(factor_),
      inverse_(factor_) {}

std::unique_ptr<Target> HyperTarget::clone() const { return std::make_unique<HyperTarget>(*this); }

// With K the targets' covariance and a = K^-1 y, the log evidence changes by the sum of
// (a_i a_j - K^-1_ij) dK_ij / 2. In the log variance, dK is K less the noise.
double HyperTarget::evaluate(const Vector& position, Vector& gradient) {
  const Index inputs = points_.rows();
  const Index count = targets_.size();
  const Process process = process_at(prior_, {position.data(), std::size_t(position.size())});
  if (!factor_targets(process, points_, count, factor_, &gradients_)) {
    return -std::numeric_limits<double>::infinity();
  }
  const Vector white = whiten(factor_, targets_);
  invert_factored(factor_.data(), factor_.rows(), root_.data(), inverse_.data());
  Vector weights = Vector::Zero(white.size());
  for (Index i = 0; i < count; ++i) {
    weights.head(i + 1) += white[i] * as_eigen(root_).row(i).head(i + 1);
  }
  const double noise_term = weights.squaredNorm() - as_eigen(inverse_).diagonal().head(count).sum();
  gradient[inputs] = (white.squaredNorm() - count - prior_.noise_variance * noise_term) / 2;
  sum_length_terms(points_, weights.data(), inverse_.data(), gradients_.data(), gradient.data());

  double value = log_evidence(factor_, white, count);
  const auto add_gamma_prior = [&](Index k, double x, double shape, double rate) {
    const double power = measure_ == Measure::logarithms ? shape : shape - 1;
    value += shape * std::log(rate) - log_gamma(shape) + power * position[k] - rate * x;
    gradient[k] += power - rate * x;
  };
  for (Index c = 0; c < inputs; ++c) {
    gradient[c] /= process.lengths[c] * process.lengths[c];
    add_gamma_prior(c, process.lengths[c], prior_.length_shape, prior_.length_rate);
  }
  add_gamma_prior(inputs, process.variance, prior_.variance_shape, prior_.variance_rate);
  return gradient.allFinite() ? value : -std::numeric_limits<double>::infinity();
}

Vector HyperTarget::draw_from_prior(Random& random) const {
  const Process process = draw_process(prior_, points_.rows(), random);
  Vector position(points_.rows() + 1);
  for (Index c = 0; c < points_.rows(); ++c) position[c] = std::log(process.lengths[c]);
  position[points_.rows()] = std::log(process.variance);
  return position;
}

Vector HyperTarget::log_prior_means() const {
  Vector position =
      Vector::Constant(points_.rows() + 1, std::log(prior_.length_shape / prior_.length_rate));
  position[points_.rows()] = std::log(prior_.variance_shape / prior_.variance_rate);
  return position;
}

std::unique_ptr<Posterior> condition(std::vector<Process> processes, const DataSet& known) {
  const double noise = std::sqrt(processes.front().noise_variance);
  auto posterior = std::make_unique<ProcessPosterior>(std::move(processes), known);
  if (const double gap = gap_between_repeats(known); gap > 8 * noise) {
    posterior->warnings.emplace_back(
        "noisy_repeats",
        fmt::format("Known rows with the same inputs have targets {:.3g} apart, and the prior's "
                    "noise has a "
                    "standard deviation of {:.3g}. The predictions are too sure of themselves.",
                    gap, noise));
  }
  return posterior;
}

}  // namespace posterity::inference
