#include "predict/learners/neural_fit.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/context.h"
#include "kernels/descent.h"
#include "predict/archive.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr int hidden_layers = 3;
/// Fewer rows do not repay a wide network.
constexpr Index long_rows = 4000;
/// The held rows are scored this many times along the way.
constexpr Index checkpoints = 12;

struct Schedule {
  static constexpr float rate = 0.01F;
  static constexpr float decay = 0.1F;
  Index width = 0;
  Index batch = 0;
  Index steps = 0;

  // A table gets 40 passes, until its rows number half a million in all, and the longest get three.
  explicit Schedule(Index rows)
      : width(rows < long_rows ? 48 : 128),
        batch(rows < long_rows ? 32 : 128),
        steps(std::max(std::min<Index>(40 * rows, 500'000), 3 * rows) / batch + 1) {}

  [[nodiscard]] float rate_at(Index step) const {
    const float done = static_cast<float>(step) / static_cast<float>(steps);
    constexpr float warmup = 0.05F;
    return rate * std::min(done / warmup, 1.0F) * (1 + std::cos(std::numbers::pi_v<float> * done)) /
           2;
  }
};

}  // namespace

class NeuralFit::Optimiser {
 public:
  Optimiser(std::vector<Layer>& layers, int num_classes)
      : layers_(&layers), num_classes_(num_classes) {
    for (const Layer& layer : layers) {
      means_.push_back(
          {Panel(layer.weights.rows(), layer.weights.cols()), Panel(1, layer.bias.cols())});
    }
    squares_ = means_;
  }

  void step(const LabelledRows& rows, std::span<const Index> batch, AdamStep adam) {
    std::vector<Layer>& layers = *layers_;
    const Index count = std::ssize(batch);
    const Index last = std::ssize(layers) - 1;
    std::vector<Panel> inputs{Panel(count, rows.cells.cols())};
    std::vector<Panel> slopes(last);
    for (Index i = 0; i < count; ++i)
      std::copy_n(rows.cells[batch[i]], rows.cells.cols(), inputs[0][i]);
    for (Index k = 0; k < last; ++k) {
      inputs.push_back(layers[k].apply(inputs[k]));
      slopes[k] = soft_rectify(inputs.back());
    }
    Panel errors = layers[last].apply(inputs[last]);
    Panel ones(1, count);
    for (Index i = 0; i < count; ++i) {
      ones[0][i] = 1;
      to_expectations(errors[i], num_classes_, errors[i]);
      const float share = rows.weights[batch[i]] / static_cast<float>(count);
      for (int c = 0; c < errors.cols(); ++c) {
        errors[i][c] = share * (errors[i][c] - observed(rows.targets[batch[i]], num_classes_, c));
      }
    }
    for (Index k = last; k >= 0; --k) {
      const Panel gradient = product(inputs[k], errors, Form::transposed);
      adam_update(product(ones, errors), {adam.rate, 0, adam.count}, means_[k].bias,
                  squares_[k].bias, layers[k].bias);
      if (k > 0) {
        errors = product(errors, layers[k].weights.transposed());
        multiply_by(slopes[k - 1], errors);
      }
      adam_update(gradient, adam, means_[k].weights, squares_[k].weights, layers[k].weights);
    }
  }

 private:
  std::vector<Layer>* layers_;
  int num_classes_;
  std::vector<Layer> means_;  ///< Adam's moments of each layer's gradients.
  std::vector<Layer> squares_;
};

NeuralFit::NeuralFit(const LabelledRows& rows, const LabelledRows& held, int num_classes,
                     Random random) {
  const Index count = rows.cells.rows();
  const Schedule schedule(count);
  Index inputs = rows.cells.cols();
  for (int k = 0; k < hidden_layers; ++k, inputs = schedule.width) {
    Layer& layer =
        layers_.emplace_back(Layer{Panel(inputs, schedule.width), Panel(1, schedule.width)});
    const double reach = std::sqrt(3 / static_cast<double>(inputs));
    for (Index i = 0; i < inputs; ++i) {
      for (float& x : std::span(layer.weights[i], schedule.width))
        x = static_cast<float>(random.uniform(-reach, reach));
    }
  }
  const std::vector<float> resting = resting_scores(rows, num_classes);
  layers_.push_back({Panel(inputs, std::ssize(resting)), Panel(1, std::ssize(resting))});
  std::ranges::copy(resting, layers_.back().bias[0]);

  const auto held_loss = [&] {
    const Panel scores = predict(held.cells);
    return total_loss(held, num_classes, scores[0], scores.stride());
  };
  Optimiser optimiser(layers_, num_classes);
  std::vector<Layer> best = layers_;
  double least_loss = held_loss();
  std::vector<Index> order = all_positions(count);
  const Index batch = std::min(schedule.batch, count);
  for (Index step = 1, next = 0; step <= schedule.steps; ++step, next += batch) {
    Context::poll();
    if (next + batch > count) random.shuffle(std::span(order)), next = 0;
    optimiser.step(rows, std::span(order).subspan(next, batch),
                   {schedule.rate_at(step), Schedule::decay, step});
    if (step * checkpoints % schedule.steps >= checkpoints) continue;
    if (const double loss = held_loss(); loss < least_loss) least_loss = loss, best = layers_;
  }
  layers_ = std::move(best);
}

Panel NeuralFit::Layer::apply(const Panel& inputs) const {
  Panel outputs(inputs.rows(), bias.cols());
  for (Index i = 0; i < outputs.rows(); ++i) std::copy_n(bias[0], bias.cols(), outputs[i]);
  add_product(inputs, weights, Form::plain, outputs);
  return outputs;
}

Panel NeuralFit::predict(const Panel& cells) const {
  Panel values = layers_[0].apply(cells);
  for (const Layer& layer : std::span(layers_).subspan(1)) {
    soft_rectify(values);
    values = layer.apply(values);
  }
  return values;
}

void NeuralFit::Layer::store(Archive& archive) { archive(weights, bias); }

void NeuralFit::store(Archive& archive, Index columns, int num_classes) {
  archive(layers_);
  for (const Layer& layer : layers_) {
    archive.require(layer.weights.rows() == columns && layer.bias.rows() == 1 &&
                        layer.bias.cols() == layer.weights.cols(),
                    "perceptron");
    columns = layer.weights.cols();
  }
  archive.require(!layers_.empty() && columns == num_scores(num_classes), "perceptron");
}

}  // namespace posterity
