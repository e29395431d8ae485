#include <cmath>
#include <numbers>

#include "base/context.h"
#include "predict/normal.h"
#include "predict/reference/inference.h"

namespace posterity::inference {
namespace {

using Array = Eigen::ArrayXd;

// Independent normals. `parameters` holds their means, and then their log standard deviations.
class Guide {
 public:
  Guide(Target& target, const Vector& start)
      : parameters(2 * start.size()),
        target_(target),
        size_(start.size()),
        noise_(size_),
        position_(size_),
        slope_(size_) {
    parameters.head(size_) = start;
    parameters.tail(size_) = std::log(0.1);
  }

  const Vector& draw(Random& random) {
    for (double& z : noise_) z = random.normal();
    sds_ = parameters.tail(size_).exp();
    position_ = parameters.head(size_) + sds_ * noise_;
    return position_;
  }

  // ln p - ln q at one draw, which estimates the bound; and the bound's gradient, in which the
  // entropy is exact. Both are unusable unless the result is finite.
  double estimate(Random& random, Array& gradient) {
    const double value = target_.evaluate(draw(random), slope_);
    gradient.head(size_) = slope_;
    gradient.tail(size_) = slope_.array() * sds_ * noise_ + 1;
    return value + (parameters.tail(size_) + noise_.square() / 2 + log_root_tau).sum();
  }

  Array parameters;

 private:
  Target& target_;
  Index size_;
  Array noise_;
  Array sds_;
  Vector position_;
  Vector slope_;
};

// Adam, with a rate that falls to 0 along a cosine. Its short memory of the gradients' size lets
// it forget the huge ones of a poor start.
void climb(Guide& guide, int steps, Random& random) {
  constexpr double peak_rate = 0.05;
  constexpr double mean_decay = 0.9;
  constexpr double square_decay = 0.99;
  Array gradient(guide.parameters.size());
  Array mean = Array::Zero(gradient.size());
  Array square = Array::Zero(gradient.size());
  double mean_bias = 1;
  double square_bias = 1;
  for (int step = 0; step < steps; ++step) {
    Context::poll();
    if (!std::isfinite(guide.estimate(random, gradient))) continue;
    mean = mean_decay * mean + (1 - mean_decay) * gradient;
    square = square_decay * square + (1 - square_decay) * gradient.square();
    mean_bias *= mean_decay;
    square_bias *= square_decay;
    const double rate = peak_rate * (1 + std::cos(std::numbers::pi * step / steps)) / 2;
    guide.parameters +=
        rate / (1 - mean_bias) * mean / ((square / (1 - square_bias)).sqrt() + 1e-8);
  }
}

// The fit has converged if the bound is level: no gradient, in units of the fitted standard
// deviations, is above a quarter by more than four standard errors.
SamplerDiagnostics diagnose(Guide& guide, Random& random) {
  constexpr int count = 200;
  const Index size = guide.parameters.size() / 2;
  const Array sds = guide.parameters.tail(size).exp();
  Array gradient(2 * size);
  Array mean = Array::Zero(2 * size);
  Array square = Array::Zero(2 * size);
  double bound = 0;
  for (int i = 0; i < count; ++i) {
    Context::poll();
    bound += guide.estimate(random, gradient) / count;
    gradient.head(size) *= sds;
    mean += gradient / count;
    square += gradient.square() / count;
  }
  if (!std::isfinite(bound)) refuse_target();
  const Array errors = ((square - mean.square()).max(0) / (count - 1)).sqrt();
  return {.converged = (mean.abs() <= 0.25 + 4 * errors).all(), .objective = bound};
}

}  // namespace

Fit run_svi(Target& target, const SviSettings& settings, Random random) {
  // Near the prior's centre, yet far enough from it to break a network's symmetries.
  constexpr int start_draws = 16;
  Vector start = target.draw_from_prior(random);
  for (int i = 1; i < start_draws; ++i) start += target.draw_from_prior(random);
  Guide guide(target, start / start_draws);
  climb(guide, settings.steps, random);

  Fit fit{Matrix(settings.draws, start.size()), diagnose(guide, random)};
  fit.diagnostics.iterations = settings.steps;
  for (Index i = 0; i < settings.draws; ++i) {
    Vector::Map(fit.draws.row(i).data(), start.size()) = guide.draw(random);
  }
  return fit;
}

}  // namespace posterity::inference
