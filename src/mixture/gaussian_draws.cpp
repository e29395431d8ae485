#include "mixture/gaussian_draws.h"

#include <cmath>
#include <functional>

#include "base/context.h"
#include "base/log_gamma.h"

namespace posterity {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

constexpr int warm_up_sweeps = 30;

// Sigma ~ inverse Wishart(d + 1 + strength, ridge I). Both are log-uniform within these bounds.
struct Prior {
  double strength = 0;
  double ridge = 0;

  [[nodiscard]] bool is_allowed() const {
    return strength > 0.1 && strength < 1e4 && ridge > 1e-3 && ridge < 1e4;
  }
};

// The conjugate posterior given complete rows, for one prior.
struct Posterior {
  double freedom = 0;
  Eigen::LLT<MatrixXd> scale;
  double log_evidence = 0;  ///< Up to a constant that does not depend on the prior.
};

Posterior posterior_for(const Prior& prior, const MatrixXd& scatter, double rows) {
  const auto d = static_cast<double>(scatter.rows());
  const double prior_freedom = d + 1 + prior.strength;
  MatrixXd scale = scatter;
  scale.diagonal().array() += prior.ridge;
  Posterior posterior{prior_freedom + rows, Eigen::LLT<MatrixXd>(scale)};
  posterior.log_evidence = prior_freedom * d / 2 * std::log(prior.ridge);
  for (Index j = 0; j < scatter.rows(); ++j) {
    const auto lost = static_cast<double>(j);
    posterior.log_evidence += log_gamma((posterior.freedom - lost) / 2) -
                              log_gamma((prior_freedom - lost) / 2) -
                              posterior.freedom * std::log(posterior.scale.matrixLLT()(j, j));
  }
  return posterior;
}

// Bartlett's decomposition: if the scale is L L' and A A' is Wishart(I), the precision is R R'
// with R = L'^-1 A. The mean's covariance, Sigma / weight, then has the root L A'^-1 /
// sqrt(weight).
GaussianDraw draw_from(const Posterior& posterior, const VectorXd& centre, double weight,
                       Random& random) {
  const Index d = centre.size();
  MatrixXd root = MatrixXd::Zero(d, d);
  VectorXd noise(d);
  for (Index j = 0; j < d; ++j) {
    root(j, j) = std::sqrt(2 * random.gamma((posterior.freedom - static_cast<double>(j)) / 2));
    for (Index i = j + 1; i < d; ++i) root(i, j) = random.normal();
    noise[j] = random.normal() / std::sqrt(weight);
  }
  root.transpose().triangularView<Eigen::Upper>().solveInPlace(noise);
  posterior.scale.matrixU().solveInPlace(root);
  return {centre + posterior.scale.matrixL() * noise, root * root.transpose()};
}

// Calls `record` with the posterior, its centre and a draw, in `count` sweeps after the warm-up.
void run_chain(
    RowMatrix rows, int count, Random& random,
    const std::function<void(const Posterior&, const VectorXd&, GaussianDraw&)>& record) {
  const bool has_gaps = rows.hasNaN();
  std::vector<std::vector<Index>> gaps(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.cols(); ++j) {
      if (!std::isnan(rows(i, j))) continue;
      gaps[i].push_back(j);
      rows(i, j) = random.normal();
    }
  }

  const auto n = static_cast<double>(rows.rows());
  const auto d = static_cast<double>(rows.cols());
  Prior prior{d, d};
  VectorXd centre;
  MatrixXd scatter;
  Conditional conditional;
  VectorXd row;
  for (int sweep = 0; sweep < warm_up_sweeps + count; ++sweep) {
    Context::poll();
    if (sweep == 0 || has_gaps) {
      centre = rows.colwise().sum().transpose() / (n + 1);
      scatter = rows.transpose() * rows;
      scatter.noalias() -= (n + 1) * centre * centre.transpose();
    }

    // Metropolis steps. The rows fix ridge / (d + strength) much more tightly than either alone,
    // so every other step keeps that ratio.
    Posterior posterior = posterior_for(prior, scatter, n);
    for (int step = 0; step < 4; ++step) {
      Prior proposal = prior;
      if (step % 2 == 0) {
        proposal.strength *= std::exp(random.normal());
        proposal.ridge *= (d + proposal.strength) / (d + prior.strength);
      } else {
        proposal.ridge *= std::exp(random.normal() * (0.1 + 1 / d));
      }
      if (!proposal.is_allowed()) continue;
      Posterior other = posterior_for(proposal, scatter, n);
      if (std::log(random.uniform()) < other.log_evidence - posterior.log_evidence) {
        posterior = std::move(other);
        prior = proposal;
      }
    }
    GaussianDraw gaussian = draw_from(posterior, centre, n + 1, random);

    for (Index i = 0; i < rows.rows(); ++i) {
      if (gaps[i].empty()) continue;
      row = rows.row(i);
      conditional.compute(gaussian, row, gaps[i]);
      const VectorXd& filled = conditional.draw(random);
      for (Index a = 0; a < filled.size(); ++a) rows(i, gaps[i][a]) = filled[a];
    }
    if (sweep >= warm_up_sweeps) record(posterior, centre, gaussian);
  }
}

}  // namespace

void Conditional::compute(const GaussianDraw& gaussian, const VectorXd& row,
                          const std::vector<Index>& gaps) {
  const Index m = std::ssize(gaps);
  offsets_ = row - gaussian.mean;
  for (const Index j : gaps) offsets_[j] = 0;
  square_.resize(m, m);
  mean_.resize(m);
  for (Index a = 0; a < m; ++a) {
    mean_[a] = gaussian.precision.col(gaps[a]).dot(offsets_);
    for (Index b = 0; b < m; ++b) square_(b, a) = gaussian.precision(gaps[b], gaps[a]);
  }
  factor_.compute(square_).solveInPlace(mean_);
  for (Index a = 0; a < m; ++a) mean_[a] = gaussian.mean[gaps[a]] - mean_[a];
}

// Entry a of the inverse's diagonal is |L^-1 e_a|^2, and that vector starts with a zeros.
const VectorXd& Conditional::variances() {
  const MatrixXd& lower = factor_.matrixLLT();
  const Index m = mean_.size();
  result_.setZero(m);
  square_.setIdentity();
  for (Index a = 0; a < m; ++a) {
    for (Index b = a; b < m; ++b) {
      const double entry = square_(b, a) / lower(b, b);
      result_[a] += entry * entry;
      square_.col(a).tail(m - b) -= entry * lower.col(b).tail(m - b);
    }
  }
  return result_;
}

const VectorXd& Conditional::draw(Random& random) {
  result_.resize(mean_.size());
  for (double& value : result_) value = random.normal();
  factor_.matrixU().solveInPlace(result_);
  return result_ += mean_;
}

std::vector<GaussianDraw> draw_gaussians(RowMatrix rows, int count, Random random) {
  std::vector<GaussianDraw> draws;
  run_chain(std::move(rows), count, random,
            [&](const Posterior&, const VectorXd&, GaussianDraw& draw) {
              draws.push_back(std::move(draw));
            });
  return draws;
}

// Averages over the sweeps. A row with gaps counts for as much of it as was seen.
void summarise_gaussian(RowMatrix rows, Random random, ClusterSummary& summary) {
  constexpr int count = 10;
  const Index d = rows.cols();
  const double unseen = static_cast<double>(rows.array().isNaN().count()) / static_cast<double>(d);
  summary.mean_weight = static_cast<double>(rows.rows()) - unseen + 1;
  summary.covariance_weight = -unseen;
  VectorXd mean = VectorXd::Zero(d);
  MatrixXd covariance = MatrixXd::Zero(d, d);
  run_chain(std::move(rows), count, random,
            [&](const Posterior& posterior, const VectorXd& centre, GaussianDraw&) {
              const double weight = posterior.freedom - static_cast<double>(d + 1);
              summary.covariance_weight += weight / count;
              mean += centre / count;
              covariance += posterior.scale.reconstructedMatrix() / (weight * count);
            });
  summary.mean.assign(mean.begin(), mean.end());
  const MatrixXd root = covariance.llt().matrixL();
  for (Index i = 0; i < d; ++i) {
    // Six decimals halve a saved fit, and a rounded root still gives a valid covariance.
    for (Index j = 0; j <= i; ++j) summary.root.push_back(std::round(root(i, j) * 1e6) / 1e6);
  }
}

std::vector<GaussianDraw> draw_gaussians(const ClusterSummary& summary, int count, Random random) {
  const Index d = std::ssize(summary.mean);
  MatrixXd root = MatrixXd::Zero(d, d);
  auto entry = summary.root.begin();
  for (Index i = 0; i < d; ++i) {
    for (Index j = 0; j <= i; ++j) root(i, j) = *entry++;
  }
  const MatrixXd scale = summary.covariance_weight * root * root.transpose();
  const Posterior posterior{summary.covariance_weight + static_cast<double>(d + 1),
                            Eigen::LLT<MatrixXd>(scale)};
  const VectorXd centre = Eigen::Map<const VectorXd>(summary.mean.data(), d);
  std::vector<GaussianDraw> draws(count);
  for (GaussianDraw& draw : draws) draw = draw_from(posterior, centre, summary.mean_weight, random);
  return draws;
}

}  // namespace posterity
