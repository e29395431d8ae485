// Warped Gaussian processes as a model of the results.
#include <algorithm>

#include "base/eigen.h"
#include "kernels/cholesky.h"
#include "predict/suggest/hyper_parameters.h"
#include "predict/suggest/improvement.h"

namespace posterity::suggestion {
namespace {

/// Below this share of the prior's variance, rounding decides what is left of it.
constexpr double least_variance = 1e-13;

// Expected improvement spends much of a short run in the corners, where the model knows least. The
// search therefore takes the unknown to be a little worse, and less uncertain, than forecasts do.
constexpr double search_pessimism = 0.3;  ///< Of the way from the prior's mean to the worst result.
constexpr double search_spread = 0.8;
/// A running trial is believed to give this many standard deviations worse than expected.
constexpr double running_pessimism = 0.5;

/// Of the function without its noise, in the model's standard units.
struct Moments {
  Eigen::ArrayXd mean;
  Eigen::ArrayXd variance;
};

/// A model for forecasts gives only its `moments`.
enum class Use : std::uint8_t { search, forecast };

/// One model that has read the trials. Queries are coordinates by points, as from `as_points`.
class Member {
 public:
  Member(WarpedProcess model, const Observations& observations, Use use)
      : model_(std::move(model)), use_(use), rows_(observations.points) {
    for (const double loss : observations.losses) values_.push_back(standard(loss));
    const double shift =
        (use == Use::search ? search_pessimism : 0) * std::max(0.0, std::ranges::max(values_));
    model_.mean += shift * model_.sd;
    for (double& value : values_) value -= shift;
    condition();
  }

  [[nodiscard]] const WarpedProcess& model() const { return model_; }
  [[nodiscard]] double standard(double loss) const {
    return (model_.warp(loss) - model_.mean) / model_.sd;
  }
  [[nodiscard]] double loss(double standard) const {
    return model_.warp.inverse(model_.mean + model_.sd * standard);
  }

  /// Believes that the function is known at the points, and a little worse than expected there.
  void await(MatrixView points) {
    const Moments expected = moments(as_points(points));
    for (Index i = 0; i < points.rows(); ++i) {
      values_.push_back(expected.mean[i] + running_pessimism * std::sqrt(expected.variance[i]));
    }
    rows_ = stacked(rows_, points);
    condition();
  }

  void aim(MatrixView points) {
    incumbent_ = means(as_points(points)).head(points.rows()).minCoeff();
  }

  [[nodiscard]] Eigen::ArrayXd means(MatrixView queries) const {
    const Matrix links = links_to(queries);
    return as_eigen(links).topRows(rows_.rows()).transpose() * weights_.head(rows_.rows());
  }

  [[nodiscard]] Moments moments(MatrixView queries) const {
    Matrix links = links_to(queries);
    solve_factor(factor_.data(), points_.cols(), links.data(), links.cols());
    Moments found{Eigen::ArrayXd::Zero(links.cols()), Eigen::ArrayXd::Ones(links.cols())};
    for (Index i = 0; i < rows_.rows(); ++i) {
      const auto link = Eigen::ArrayXd::Map(links.row(i).data(), links.cols());
      found.mean += white_[i] * link;
      found.variance -= link.square();
    }
    found.variance = found.variance.max(least_variance);
    return found;
  }

  /// In units of the loss at the best trial, which all members share. Under noise, the factor of
  /// Huang and others lessens the worth of a trial where the function is already well known.
  [[nodiscard]] LogImprovement score(double mean, double variance) const {
    const double sd = std::sqrt(variance);
    LogImprovement found = log_improvement(incumbent_ - mean, sd * search_spread);
    found.by_sd *= search_spread;
    const double noise = std::sqrt(model_.process.noise_variance);
    const double total = std::sqrt(variance + noise * noise);
    found.value += std::log(model_.sd * variance / (total * (total + noise)));
    found.by_sd += noise * (total + noise) / (total * total * sd);
    return found;
  }

  /// The score of one point, and its gradient.
  double score(const Point& point, Eigen::Ref<Vector> gradient) const {
    const Index count = rows_.rows();
    Vector links(points_.cols());
    Vector slopes(points_.cols());
    cross_covariance(model_.process.covariance(), {point.data(), std::ssize(point), 1}, points_,
                     links.data(), slopes.data());
    const auto root = as_eigen(root_).topLeftCorner(count, count).triangularView<Eigen::Lower>();
    const Vector white = root * links.head(count);
    const double variance = std::max(1 - white.squaredNorm(), least_variance);
    const LogImprovement found = score(white.dot(white_.head(count)), variance);
    // The score's derivative in each link, and then in each squared distance.
    Vector pulls = root.transpose() * white;
    pulls = (found.by_gain * weights_.head(count) + found.by_sd / std::sqrt(variance) * pulls)
                .cwiseProduct(slopes.head(count));
    for (Index c = 0; c < std::ssize(point); ++c) {
      const double length = model_.process.lengths[c];
      gradient[c] = (point[c] - as_eigen(points_).row(c).head(count).array()).matrix().dot(pulls) /
                    (length * length);
    }
    return found.value;
  }

 private:
  [[nodiscard]] Matrix links_to(MatrixView queries) const {
    Matrix links(points_.cols(), queries.cols());
    cross_covariance(model_.process.covariance(), points_, queries, links.data());
    return links;
  }

  void condition() {
    const Index count = rows_.rows();
    points_ = as_points(rows_);
    factor_ = Matrix(points_.cols(), points_.cols());
    if (!factor_targets(model_.process, points_, count, factor_)) refuse_singular(model_.process);
    white_ = Vector::Zero(points_.cols());
    white_.head(count) = Vector::Map(values_.data(), count);
    solve_factor(factor_.data(), std::span(white_.data(), white_.size()));
    if (use_ == Use::forecast) return;
    root_ = Matrix(points_.cols(), points_.cols());
    invert_factor(factor_.data(), points_.cols(), root_.data());
    weights_ = as_eigen(root_).transpose() * white_;
  }

  WarpedProcess model_;
  Use use_;
  Matrix rows_;
  std::vector<double> values_;
  double incumbent_ = 0;
  Matrix points_;
  Matrix factor_;   ///< U, where the covariance of the values is U^T U.
  Matrix root_;     ///< U^-T.
  Vector white_;    ///< U^-T values.
  Vector weights_;  ///< U^-1 U^-T values.
};

/// Calls `work(queries, first, count)` for blocks of points that stay in the cache.
template <class Work>
void for_blocks(MatrixView points, const Work& work) {
  constexpr Index block_rows = 64;
  // A thread costs as much as some thousand points.
  const int threads = points.rows() > 4096 ? Context::threads() : 1;
  parallel_for((points.rows() + block_rows - 1) / block_rows, threads, [&](Index block) {
    const Index first = block * block_rows;
    const Index count = std::min(block_rows, points.rows() - first);
    work(as_points({points.row(first).data(), count, points.cols()}), first, count);
  });
}

/// P(T <= t) for Student's t with 4 degrees of freedom.
double student_cdf(double t) {
  const double s = std::abs(t) > 1e9 ? std::copysign(1, t) : t / std::sqrt(4 + t * t);
  return 0.5 + s * (3 - s * s) / 4;
}

double student_quantile(double level) {
  const double s = 2 * std::sin(std::asin(2 * level - 1) / 3);
  return 2 * s / std::sqrt(1 - s * s);
}

/// The new result at one point: for each member, Student's t in its standard units. Real objectives
/// are rougher in some places than in others, and normal tails would cover too few results.
class WarpedMixture {
 public:
  WarpedMixture(std::span<const Member> members, std::span<const double> weights,
                std::span<const Moments> moments, Index point)
      : members_(members), weights_(weights) {
    for (std::size_t m = 0; m < members.size(); ++m) {
      means_.push_back(moments[m].mean[point]);
      sds_.push_back(
          std::sqrt(moments[m].variance[point] + members[m].model().process.noise_variance));
    }
  }

  [[nodiscard]] double cdf(double loss) const {
    double sum = 0;
    for (std::size_t m = 0; m < members_.size(); ++m) {
      sum += weights_[m] * student_cdf((members_[m].standard(loss) - means_[m]) / sds_[m]);
    }
    return sum;
  }

  /// By bisection between the members' own quantiles, which may differ by orders of magnitude.
  [[nodiscard]] double quantile(double level) const {
    const double z = student_quantile(level);
    std::vector<double> own(members_.size());
    for (std::size_t m = 0; m < own.size(); ++m) own[m] = members_[m].loss(means_[m] + z * sds_[m]);
    std::ranges::sort(own);
    const auto above =
        std::partition_point(own.begin() + 1, own.end(), [&](double x) { return cdf(x) < level; });
    if (above == own.end()) return own.back();
    double low = above[-1];
    double high = *above;
    for (int step = 0; step < 20; ++step) {
      const double middle = (low + high) / 2;
      (cdf(middle) < level ? low : high) = middle;
    }
    return (low + high) / 2;
  }

 private:
  std::span<const Member> members_;
  std::span<const double> weights_;
  std::vector<double> means_;
  std::vector<double> sds_;
};

class ProcessSurrogate final : public Surrogate {
 public:
  ProcessSurrogate(const Space& space, const Observations& observations, Random random) {
    const ProcessModels models = fit_models(space, observations, random);
    for (const WarpedProcess& model : models.modes)
      members_.emplace_back(model, observations, Use::search);
    for (const auto& [model, weight] : models.draws) {
      forecasters_.emplace_back(model, observations, Use::forecast);
      weights_.push_back(weight);
    }
  }

  [[nodiscard]] std::vector<double> scores(MatrixView points) const override {
    std::vector<double> found(points.rows());
    for_blocks(points, [&](MatrixView queries, Index first, Index count) {
      Eigen::ArrayXXd each(std::ssize(members_), count);
      for (Index m = 0; m < each.rows(); ++m) {
        const Member& member = searchers()[m];
        const Moments moments = member.moments(queries);
        for (Index i = 0; i < count; ++i)
          each(m, i) = member.score(moments.mean[i], moments.variance[i]).value;
      }
      for (Index i = 0; i < count; ++i) {
        const double top = each.col(i).maxCoeff();
        found[first + i] = top + std::log((each.col(i) - top).exp().mean());
      }
    });
    return found;
  }

  // Each free coordinate is middle + radius sin(pace t), so that no step leaves its range. The
  // paces make equal steps in t change the function about equally.
  void refine(std::span<const Dimension> free, Point& point, Random& /*random*/) const override {
    const Index size = std::ssize(free);
    Eigen::ArrayXd middle(size);
    Eigen::ArrayXd radius(size);
    Eigen::ArrayXd pace(size);
    Vector angles(size);
    for (Index k = 0; k < size; ++k) {
      middle[k] = (free[k].low + free[k].high) / 2;
      radius[k] = (free[k].high - free[k].low) / 2;
      pace[k] = std::min(members_[0].model().process.lengths[free[k].first] / radius[k], 4.0);
      // At an end the sine has no slope.
      angles[k] =
          std::asin(std::clamp((point[free[k].first] - middle[k]) / radius[k], -0.999, 0.999)) /
          pace[k];
    }
    const auto move_to = [&](const Vector& t) {
      for (Index k = 0; k < size; ++k)
        point[free[k].first] = middle[k] + radius[k] * std::sin(pace[k] * t[k]);
    };
    Eigen::MatrixXd gradients(std::ssize(point), std::ssize(members_));
    Eigen::ArrayXd shares(gradients.cols());
    const auto score = [&](const Vector& t, Vector& gradient) {
      move_to(t);
      for (Index m = 0; m < shares.size(); ++m)
        shares[m] = searchers()[m].score(point, gradients.col(m));
      const double top = shares.maxCoeff();
      shares = (shares - top).exp();
      for (Index k = 0; k < size; ++k) {
        gradient[k] = gradients.row(free[k].first).dot(shares.matrix()) / shares.sum() * radius[k] *
                      pace[k] * std::cos(pace[k] * t[k]);
      }
      return top + std::log(shares.mean());
    };
    inference::climb(score, angles, {.max_steps = 30, .tolerance = 1e-3, .first_step = 0.05});
    move_to(angles);
  }

  void await(MatrixView points) override {
    if (awaiting_.empty()) awaiting_ = members_;
    for (Member& member : awaiting_) member.await(points);
  }

  void aim(MatrixView points) override {
    for (Member& member : awaiting_.empty() ? members_ : awaiting_) member.aim(points);
  }

  [[nodiscard]] std::vector<Forecast> forecasts(MatrixView points) const override {
    std::vector<Forecast> found(points.rows());
    for_blocks(points, [&](MatrixView queries, Index first, Index count) {
      std::vector<Moments> moments;
      moments.reserve(forecasters_.size());
      for (const Member& member : forecasters_) moments.push_back(member.moments(queries));
      for (Index i = 0; i < count; ++i) {
        const WarpedMixture result(forecasters_, weights_, moments, i);
        found[first + i] = {result.quantile(0.5), result.quantile(forecast_tail),
                            result.quantile(1 - forecast_tail), result.cdf(0)};
      }
    });
    return found;
  }

  [[nodiscard]] std::vector<double> centres(MatrixView points) const override {
    std::vector<double> found(points.rows());
    for_blocks(points, [&](MatrixView queries, Index first, Index count) {
      for (const Member& member : members_) {
        const Eigen::ArrayXd means = member.means(queries);
        for (Index i = 0; i < count; ++i)
          found[first + i] += member.loss(means[i]) / static_cast<double>(members_.size());
      }
    });
    return found;
  }

 private:
  [[nodiscard]] const std::vector<Member>& searchers() const {
    return awaiting_.empty() ? members_ : awaiting_;
  }

  std::vector<Member> forecasters_;
  std::vector<double> weights_;  ///< Of the forecasters.
  std::vector<Member> members_;
  std::vector<Member> awaiting_;  ///< The same with the running trials, if there are any.
};

}  // namespace

std::unique_ptr<Surrogate> fit_process(const Space& space, const Observations& observations,
                                       Random random) {
  return std::make_unique<ProcessSurrogate>(space, observations, random);
}

}  // namespace posterity::suggestion
