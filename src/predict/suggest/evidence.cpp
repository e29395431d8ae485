#include "predict/suggest/evidence.h"

#include <algorithm>

#include "base/eigen.h"
#include "kernels/cholesky.h"

namespace posterity::suggestion {
namespace {

// The prior. Lengths are log-normal about a shared one, which grows as distances do, with the root
// of the number of inputs. An input's own part rises faster beyond one standard deviation, so that
// an irrelevant input can have a length far beyond its range.
constexpr double usual_length = 0.25;
constexpr double shared_length_sd = 0.7;
constexpr double own_length_sd = 0.5;
constexpr double irrelevance = 2.25;
constexpr double least_noise = 1e-10;  ///< Keeps the covariance from being singular.
// For the bend and the stretch, in nats of change in the warp's slope from the best to the worst.
constexpr double bend_sd = 2;
constexpr double stretch_sd = 2.5;
constexpr double most_stretch = 12;
/// The density has no bound as the logarithm's pole nears a result. So the pole stays beyond the
/// extreme result by this share of the way from there to the median.
constexpr double nearest_pole = 0.1;

double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double median_of_distinct(std::vector<double> values) {
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

}  // namespace

double LossWarp::operator()(double u) const {
  if (bend * u <= -1) return std::copysign(HUGE_VAL, u);
  const double w = bent(u);
  const double within = std::clamp(w, 0.0, bent(1));
  return stretched(within) + (w - within) * std::exp(stretch * within);
}

double LossWarp::inverse(double z) const {
  const double within = std::clamp(z, 0.0, stretched(bent(1)));
  const double w = LossWarp{stretch}.bent(within) + (z - within) / (1 + stretch * within);
  constexpr double most_exponent = 300;
  return bend == 0 ? w : std::expm1(std::min(bend * w, most_exponent)) / bend;
}

Evidence::Evidence(const Space& space, const Observations& observations, Correlation correlation,
                   NoisePrior noise)
    : space_(&space),
      noise_(noise),
      points_(as_points(observations.points)),
      losses_(Vector::Map(observations.losses.data(), std::ssize(observations.losses))),
      model_{{correlation, std::vector<double>(space.coordinates())}},
      slopes_(size()),
      bent_(losses_.size()),
      warped_(losses_.size()),
      white_(points_.cols()),
      white_ones_(points_.cols()),
      factor_(points_.cols(), points_.cols()),
      gradients_(factor_),
      root_(factor_),
      inverse_(factor_) {
  const double median = median_of_distinct(observations.losses);
  most_log_bend_ = std::log1p(1 / std::max(nearest_pole * median, 1e-100));
  least_log_bend_ = -std::log1p(1 / std::max(nearest_pole * (1 - median), 1e-12));
}

void Evidence::place(const Vector& position) {
  const Index count = size() - 4;
  const double shared =
      std::log(usual_length * std::sqrt(count)) + shared_length_sd * position[count];
  for (Index k = 0; k < count; ++k) {
    const Dimension& dimension = space_->dimensions()[k];
    const double beyond = 3 * (position[k] - 1);
    const double log_length =
        shared + own_length_sd * position[k] + irrelevance * softplus(beyond) / 3;
    slopes_[k] = own_length_sd + irrelevance / (1 + std::exp(-beyond));
    std::fill_n(&model_.process.lengths[dimension.first], dimension.width, std::exp(log_length));
  }
  const double noise = noise_.usual * std::exp(noise_.log_sd * position[count + 1]);
  model_.process.noise_variance = least_noise + noise;
  slopes_[count + 1] = noise_.log_sd * noise;

  const double limit = position[count + 2] > 0 ? most_log_bend_ : -least_log_bend_;
  const double share = std::tanh(bend_sd * position[count + 2] / limit);
  model_.warp.bend = std::expm1(limit * share);
  slopes_[count + 2] = (1 + model_.warp.bend) * bend_sd * (1 - share * share);
  const double stretch = std::tanh(stretch_sd * position[count + 3] / most_stretch);
  model_.warp.stretch = most_stretch * stretch / model_.warp.bent(1);
  slopes_[count + 3] = stretch_sd * (1 - stretch * stretch) / model_.warp.bent(1);
}

// With K = U^T U the covariance in units of the variance, and z the warped losses, the most likely
// mean and variance leave -n ln sd - ln det U, to which the warp adds its log slopes.
double Evidence::log_density(const Vector& position, Vector* gradient) {
  place(position);
  const Index count = losses_.size();
  if (!factor_targets(model_.process, points_, count, factor_,
                      gradient != nullptr ? &gradients_ : nullptr))
    return -HUGE_VAL;
  const LossWarp& warp = model_.warp;
  bent_ = losses_.unaryExpr([&](double u) { return warp.bent(u); });
  warped_ = bent_.unaryExpr([&](double w) { return warp.stretched(w); });
  white_.setZero();
  white_.head(count) = warped_;
  white_ones_.setZero();
  white_ones_.head(count).setOnes();
  for (Vector* column : {&white_, &white_ones_})
    solve_factor(factor_.data(), std::span(column->data(), column->size()));
  model_.mean = white_.dot(white_ones_) / white_ones_.squaredNorm();
  white_ -= model_.mean * white_ones_;
  model_.sd = white_.norm() / std::sqrt(count);

  double value = -position.squaredNorm() / 2 - static_cast<double>(count) * std::log(model_.sd) +
                 (warp.stretch - warp.bend) * bent_.sum();
  for (Index i = 0; i < count; ++i) value -= std::log(factor_(i, i));
  if (gradient != nullptr) {
    *gradient = -position;
    add_gradient(*gradient);
    if (!gradient->allFinite()) return -HUGE_VAL;
  }
  return std::isfinite(value) ? value : -HUGE_VAL;
}

// With a = K^-1 (z - mean) / sd, the density changes by the sum of (a_i a_j - K^-1_ij) dK_ij / 2,
// and by -a . dz / sd.
void Evidence::add_gradient(Vector& gradient) {
  const Index count = losses_.size();
  const Index shared = size() - 4;
  invert_factored(factor_.data(), factor_.rows(), root_.data(), inverse_.data());
  const Vector weights = as_eigen(root_).transpose() * (white_ / model_.sd);
  const double trace = as_eigen(inverse_).diagonal().head(count).sum();
  gradient[shared + 1] += slopes_[shared + 1] * (weights.squaredNorm() - trace) / 2;

  Vector terms(points_.rows());
  sum_length_terms(points_, weights.data(), inverse_.data(), gradients_.data(), terms.data());
  for (Index k = 0; k < shared; ++k) {
    const Dimension& dimension = space_->dimensions()[k];
    const double length = model_.process.lengths[dimension.first];
    const double term = terms.segment(dimension.first, dimension.width).sum() / (length * length);
    gradient[k] += slopes_[k] * term;
    gradient[shared] += shared_length_sd * term;
  }

  // The differences below lose their digits as the bend or the stretch vanishes.
  constexpr double slight = 1e-6;
  const auto [bend, stretch] = model_.warp;
  const auto bent_change = [bend](double u, double w) {
    return std::abs(bend) < slight ? -u * u / 2 : (u / (1 + bend * u) - w) / bend;
  };
  double by_bend = 0;
  double by_stretch = 0;
  for (Index i = 0; i < count; ++i) {
    const double w = bent_[i];
    const double slope = 1 + stretch * warped_[i];
    const double pull = weights[i] / model_.sd;
    by_bend += (stretch - bend - pull * slope) * bent_change(losses_[i], w) - w;
    by_stretch +=
        w - pull * (std::abs(stretch) < slight ? w * w / 2 : (w * slope - warped_[i]) / stretch);
  }
  // The stretch is in units of the worst result's w, which moves with the bend.
  const double top = model_.warp.bent(1);
  gradient[shared + 2] +=
      slopes_[shared + 2] * (by_bend - by_stretch * stretch * bent_change(1, top) / top);
  gradient[shared + 3] += slopes_[shared + 3] * by_stretch;
}

}  // namespace posterity::suggestion
