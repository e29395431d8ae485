#include "predict/several/density_network.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "kernels/descent.h"

namespace posterity {
namespace {

constexpr Index density_components = 5;

struct DensityPlan {
  static constexpr Index depth = 3;
  static constexpr float rate = 0.007F;
  static constexpr float decay = 0.05F;
  static constexpr Index most_rounds = 100;
  /// After this many rounds without a gain the rate falls to a third, and the next time it all
  /// ends.
  static constexpr Index patience = 5;
  static constexpr double least_gain = 0.002;

  Index width;
  Index batch;
  Index round;  ///< The steps between two looks at the held rows.

  explicit DensityPlan(Index rows)
      : width(rows < 8000 ? 32 : 64),
        batch(std::min<Index>(rows, rows < 500    ? 32
                                    : rows < 8000 ? 64
                                                  : 128)),
        round(std::clamp<Index>(rows / batch, 8, 250)) {}
};

/// Replaces a hidden layer's sums by its values, and returns their derivatives.
Panel activate(Panel& units) {
  Panel slopes = soft_rectify(units);
  std::fill_n(units[units.rows() - 1], units.cols(), 1.0F);
  std::fill_n(slopes[units.rows() - 1], units.cols(), 0.0F);
  return slopes;
}

std::vector<Panel> first_layers(Index inputs, const DensityPlan& plan, Random& random) {
  std::vector<Panel> layers;
  for (Index k = 0; k < DensityPlan::depth; ++k, inputs = plan.width) {
    Panel& layer = layers.emplace_back(plan.width, inputs);
    const double reach = std::sqrt(1.5 / static_cast<double>(inputs));
    for (Index unit = 0; unit < plan.width; ++unit) {
      for (float& x : std::span(layer[unit], inputs))
        x = static_cast<float>(random.uniform(-reach, reach));
    }
  }
  // Components that lie apart can each find a mode. Together they have a variance of about 1.
  Panel& last = layers.emplace_back(3 * density_components, plan.width);
  for (Index m = 0; m < density_components; ++m) {
    const float mean = 3 * (static_cast<float>(m) / (density_components - 1) - 0.5F);
    last[m][plan.width - 1] = -mean * mean / 1.6F;
    last[density_components + m][plan.width - 1] = mean;
    last[2 * density_components + m][plan.width - 1] = std::log(0.55F);
  }
  return layers;
}

}  // namespace

class DensityNetwork::Learner {
 public:
  Learner(const DensityExamples& examples, std::vector<Panel> layers)
      : inputs_(examples.inputs.transposed()), cases_(&examples.cases), layers_(std::move(layers)) {
    for (const Panel& layer : layers_) means_.emplace_back(layer.rows(), layer.cols());
    squares_ = means_;
  }

  void step(std::span<const int> batch, AdamStep adam) {
    const Index last = std::ssize(layers_) - 1;
    std::vector<Panel> by_rows{Panel(std::ssize(batch), inputs_.cols())};
    for (Index i = 0; i < std::ssize(batch); ++i)
      std::copy_n(inputs_[batch[i]], inputs_.cols(), by_rows[0][i]);
    std::vector<Panel> slopes(last);
    Panel values = product(layers_[0], by_rows[0].transposed());
    for (Index k = 0; k < last; ++k) {
      slopes[k] = activate(values);
      by_rows.push_back(values.transposed());
      values = product(layers_[k + 1], values);
    }
    to_truncated_gradients(cases_->pick_columns(batch), values);
    // One row far from a narrow component must not undo the fit.
    constexpr float limit = 20;
    for (float& x : std::span(values[0], values.rows() * values.stride()))
      x = std::clamp(x, -limit, limit);
    for (Index k = last; k >= 0; --k) {
      const Panel gradient = product(values, by_rows[k]);
      if (k > 0) {
        values = product(layers_[k], values, Form::transposed);
        multiply_by(slopes[k - 1], values);
      }
      // Many inputs are mostly noise, which the first layer should forget.
      if (k == 0) adam.decay *= std::clamp<float>(static_cast<float>(inputs_.cols()) / 8, 1, 30);
      adam_update(gradient, adam, means_[k], squares_[k], layers_[k]);
    }
  }

  /// Moves `average` this share of the way to the present weights.
  void average_into(std::vector<Panel>& average, float share) const {
    for (Index k = 0; k < std::ssize(layers_); ++k) {
      const float* const now = layers_[k][0];
      float* const mean = average[k][0];
      const Index size = layers_[k].rows() * layers_[k].stride();
      for (Index at = 0; at < size; ++at) mean[at] += share * (now[at] - mean[at]);
    }
  }

 private:
  Panel inputs_;  ///< By rows.
  const Panel* cases_;
  std::vector<Panel> layers_;
  std::vector<Panel> means_;  ///< Adam's moments of each layer's gradients.
  std::vector<Panel> squares_;
};

// What is scored and kept is a running average of the weights, which lacks the steps' noise.
DensityNetwork::DensityNetwork(const DensityExamples& examples, const DensityExamples& held,
                               Random random) {
  const Index rows = examples.inputs.cols();
  const DensityPlan plan(rows);
  layers_ = first_layers(examples.inputs.rows(), plan, random);
  const auto score = [&] {
    const std::vector<float> logs = truncated_log_densities(mixtures(held.inputs), held.cases);
    constexpr float least_log = -12;  // One wild row must not decide.
    double sum = 0;
    for (Index i = 0; i < std::ssize(logs); ++i)
      sum += held.cases[case_weight][i] * std::max(logs[i], least_log);
    return sum / static_cast<double>(logs.size());
  };
  Learner learner(examples, layers_);
  std::vector<Panel> best = layers_;
  double best_score = score();
  std::vector<int> order(rows);
  std::iota(order.begin(), order.end(), 0);
  AdamStep adam{DensityPlan::rate, DensityPlan::decay, 0};
  const float share = 4 / static_cast<float>(plan.round);  // It remembers about a round.
  Index next = rows;
  for (Index round = 0, idle = 0; round < DensityPlan::most_rounds; ++round) {
    Context::poll();
    for (Index step = 0; step < plan.round; ++step, next += plan.batch) {
      if (next + plan.batch > rows) random.shuffle(std::span(order)), next = 0;
      ++adam.count;
      learner.step(std::span(order).subspan(next, plan.batch), adam);
      if (step % 4 == 3) learner.average_into(layers_, share);
    }
    const double now = score();
    idle = now > best_score + DensityPlan::least_gain ? 0 : idle + 1;
    if (now > best_score) best_score = now, best = layers_;
    if (idle < DensityPlan::patience) continue;
    if (adam.rate < DensityPlan::rate) break;
    adam.rate /= 3;
    idle = 0;
  }
  layers_ = std::move(best);
}

Panel DensityNetwork::mixtures(const Panel& inputs) const {
  Panel values = product(layers_[0], inputs);
  for (const Panel& layer : std::span(layers_).subspan(1)) {
    static_cast<void>(activate(values));
    values = product(layer, values);
  }
  return values;
}

void DensityNetwork::store(Archive& archive, Index inputs) {
  archive(layers_);
  for (const Panel& layer : layers_) {
    archive.require(layer.cols() == inputs && layer.rows() > 0, "networks");
    inputs = layer.rows();
  }
  archive.require(!layers_.empty() && inputs % 3 == 0, "networks");
}

CutNormal::CutNormal(const DensityExamples& examples) : weights_(3, 2) {
  constexpr Index steps = 80;
  constexpr Index most_rows = 5000;
  std::vector<int> some(std::min(examples.inputs.cols(), most_rows));
  std::iota(some.begin(), some.end(), 0);
  const Panel inputs =
      examples.inputs.slice(examples.inputs.rows() - 2, examples.inputs.rows()).pick_columns(some);
  const Panel by_rows = inputs.transposed();
  const Panel cases = examples.cases.pick_columns(some);
  Panel means = weights_;
  Panel squares = weights_;
  for (Index step = 1; step <= steps; ++step) {
    Panel values = product(weights_, inputs);
    to_truncated_gradients(cases, values);
    Panel gradient = product(values, by_rows);
    gradient[0][0] = gradient[0][1] = gradient[2][0] = 0;
    const float rate = 0.06F * static_cast<float>(steps + 1 - step) / steps;
    adam_update(gradient, {rate, 0, step}, means, squares, weights_);
  }
  // About what a Student's t adds for these three numbers being estimates.
  weights_[2][1] += 2.5F / static_cast<float>(some.size());
}

Panel CutNormal::mixtures(const Panel& inputs) const {
  return product(weights_, inputs.slice(inputs.rows() - 2, inputs.rows()));
}

void CutNormal::store(Archive& archive) {
  archive(weights_);
  archive.require(weights_.rows() == 3 && weights_.cols() == 2, "regressions");
}

}  // namespace posterity
