#include "predict/learners/neural_fit.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/context.h"
#include "kernels/descent.h"
#include "predict/archive.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr int hidden_layers = 3;
/// Fewer rows do not repay a wide network.
constexpr Index long_rows = 4000;
/// The held rows are scored this many times along the way,
constexpr Index checkpoints = 10;
/// and descent ends when so many of those in turn lie this far above the best.
constexpr int rises_to_stop = 2;
constexpr double clear_rise = 1.03;

struct Schedule {
  static constexpr float rate = 0.015F;
  static constexpr float decay = 0.1F;   ///< Each weight loses this times the rate of itself.
  static constexpr float memory = 0.7F;  ///< Of the momentum.
  /// The second moments of each layer's inputs and errors are taken after every so many steps.
  static constexpr Index steps_a_whitening = 16;
  Index width = 0;
  Index batch = 0;
  Index steps = 0;

  // A clean table gets 20 passes, until its rows number 180,000 in all. A noisy one has less to
  // give, and gets down to 0.4 of that. The longest get three passes.
  Schedule(Index rows, float noise)
      : width(rows < long_rows ? 32 : 64), batch(rows < long_rows ? 64 : 256) {
    constexpr double clean = 0.04;
    const double share = std::clamp(std::sqrt(clean / (noise + 1e-9)), 0.4, 1.0);
    const auto seen =
        static_cast<Index>(share * static_cast<double>(std::min<Index>(20 * rows, 180'000)));
    steps = std::max(seen, 3 * rows) / batch + 1;
  }

  [[nodiscard]] float rate_at(Index step) const {
    const float done = static_cast<float>(step) / static_cast<float>(steps);
    constexpr float warmup = 0.05F;
    return rate * std::min(done / warmup, 1.0F) * (1 + std::cos(std::numbers::pi_v<float> * done)) /
           2;
  }
};

/// Rows by inputs, of which the first is 1.
Panel with_ones(const Panel& cells) {
  Panel inputs(cells.rows() + 1, cells.cols());
  std::fill_n(inputs[0], cells.cols(), 1.0F);
  std::copy(cells[0], cells[cells.rows()], inputs[1]);
  return inputs.transposed();
}

void set_first_column(Panel& values, float value) {
  for (Index i = 0; i < values.rows(); ++i) values[i][0] = value;
}

}  // namespace

/// Descends along A^-1 G S^-1, for a layer's gradient G and the second moments A of its inputs and
/// S of its errors, as in K-FAC. Each step is scaled to move a layer's weights by the rate, in root
/// mean square.
class NeuralFit::Optimiser {
 public:
  /// `inputs` are those of `rows`, as `forward` takes them.
  Optimiser(std::vector<Panel>& layers, const LabelledRows& rows, const Panel& inputs,
            int num_classes)
      : layers_(&layers), rows_(&rows), inputs_(&inputs), num_classes_(num_classes) {
    states_.reserve(layers.size());
    for (const Panel& layer : layers)
      states_.push_back({.momentum = Panel(layer.rows(), layer.cols())});
  }

  void step(std::span<const Index> batch, float rate) {
    std::vector<Panel>& layers = *layers_;
    const Index last = std::ssize(layers) - 1;
    std::vector<Panel> inputs(last + 1);
    std::vector<Panel> slopes(last);
    inputs[0] = Panel(std::ssize(batch), inputs_->cols());
    for (Index i = 0; i < std::ssize(batch); ++i)
      std::copy_n((*inputs_)[batch[i]], inputs_->cols(), inputs[0][i]);
    for (Index k = 0; k < last; ++k) {
      inputs[k + 1] = product(inputs[k], layers[k]);
      slopes[k] = soft_rectify(inputs[k + 1]);
      set_first_column(inputs[k + 1], 1);
      set_first_column(slopes[k], 0);
    }
    Panel errors = errors_of(product(inputs[last], layers[last]), batch);
    const bool whitens = steps_++ % Schedule::steps_a_whitening == 0;
    for (Index k = last; k >= 0; --k) {
      State& state = states_[k];
      if (whitens) {
        // A short table's faint directions are mostly noise, and are not to be learned sooner.
        const float table_damping = inputs_->rows() < long_rows ? 1.5F : 0.3F;
        state.inputs.learn(inputs[k], k == 0 ? table_damping : 0.01F);
        state.errors.learn(errors, 0.3F);
      }
      mix_in(product(inputs[k], errors, Form::transposed), 1, Schedule::memory, state.momentum);
      if (k > 0) {
        errors = product(errors, layers[k].transposed());
        multiply_by(slopes[k - 1], errors);
      }
      const Panel change =
          product(product(state.inputs.inverse, state.momentum), state.errors.inverse);
      const std::vector<float> squares = column_squares(change);
      const float square = std::accumulate(squares.begin(), squares.end(), 0.0F) /
                           static_cast<float>(change.rows() * change.cols());
      mix_in(change, -rate / std::sqrt(square + 1e-30F), 1 - rate * Schedule::decay, layers[k]);
    }
  }

 private:
  /// The running second moments of some columns, and their inverse at a mean variance of 1.
  struct Whitener {
    Panel moments;
    Panel inverse;

    void learn(const Panel& values, float damping) {
      constexpr float fresh_share = 0.3F;
      const Panel fresh = product(values, values, Form::symmetric);
      if (moments.rows() == 0) moments = fresh;
      mix_in(fresh, fresh_share, 1 - fresh_share, moments);
      const Index size = moments.rows();
      float trace = 1e-20F;
      for (Index j = 0; j < size; ++j) trace += moments[j][j];
      Panel root(size, size);
      mix_in(moments, static_cast<float>(size) / trace, 0, root);
      for (Index j = 0; j < size; ++j) root[j][j] += damping;
      invert_root(root, damping);
      inverse = product(root, root, Form::both_lower);
    }
  };
  struct State {
    Whitener inputs = {};
    Whitener errors = {};
    Panel momentum;
  };

  /// The loss's gradient in the scores, both rows by scores.
  [[nodiscard]] Panel errors_of(Panel scores, std::span<const Index> batch) const {
    const Panel expected = expectations_of(scores.transposed(), num_classes_);
    for (Index i = 0; i < scores.rows(); ++i) {
      for (int c = 0; c < scores.cols(); ++c) {
        scores[i][c] = rows_->weights[batch[i]] *
                       (expected[c][i] - observed(rows_->targets[batch[i]], num_classes_, c));
      }
    }
    return scores;
  }

  std::vector<Panel>* layers_;
  const LabelledRows* rows_;
  const Panel* inputs_;
  int num_classes_;
  std::vector<State> states_;
  Index steps_ = 0;
};

NeuralFit::NeuralFit(const LabelledRows& rows, const LabelledRows& held, int num_classes,
                     float noise, Random random) {
  const Panel all = with_ones(rows.cells);
  const Panel held_inputs = with_ones(held.cells);
  const Index count = all.rows();
  const Schedule schedule(count, noise);
  Index inputs = all.cols();
  for (int k = 0; k < hidden_layers; ++k, inputs = schedule.width) {
    Panel& layer = layers_.emplace_back(inputs, schedule.width);
    const double reach = std::sqrt(3 / static_cast<double>(inputs));
    for (Index i = 0; i < inputs; ++i) {
      for (float& x : std::span(layer[i], schedule.width))
        x = static_cast<float>(random.uniform(-reach, reach));
    }
  }
  const std::vector<float> resting = resting_scores(rows, num_classes);
  std::ranges::copy(resting, layers_.emplace_back(inputs, std::ssize(resting))[0]);

  const auto held_loss = [&] {
    return total_loss(held, num_classes, forward(held_inputs).transposed());
  };
  Optimiser optimiser(layers_, rows, all, num_classes);
  std::vector<Panel> best = layers_;
  double least_loss = held_loss();
  std::vector<Index> order = all_positions(count);
  const Index batch = std::min(schedule.batch, count);
  int rises = 0;
  for (Index step = 1, next = 0; step <= schedule.steps; ++step, next += batch) {
    Context::poll();
    if (next + batch > count) random.shuffle(std::span(order)), next = 0;
    optimiser.step(std::span(order).subspan(next, batch), schedule.rate_at(step));
    if (step * checkpoints % schedule.steps >= checkpoints) continue;
    const double loss = held_loss();
    if (loss < least_loss) least_loss = loss, best = layers_;
    rises = loss > clear_rise * least_loss ? rises + 1 : 0;
    if (rises == rises_to_stop) break;
  }
  layers_ = std::move(best);
}

Panel NeuralFit::forward(const Panel& inputs) const {
  Panel values = product(inputs, layers_[0]);
  for (const Panel& layer : std::span(layers_).subspan(1)) {
    soft_rectify(values);
    set_first_column(values, 1);
    values = product(values, layer);
  }
  return values;
}

Panel NeuralFit::predict(const Panel& cells) const {
  return forward(with_ones(cells)).transposed();
}

void NeuralFit::store(Archive& archive, Index columns, int num_classes) {
  archive(layers_);
  ++columns;
  for (const Panel& layer : layers_) {
    archive.require(layer.rows() == columns && layer.cols() > 0, "perceptron");
    columns = layer.cols();
  }
  archive.require(!layers_.empty() && columns == num_scores(num_classes), "perceptron");
}

}  // namespace posterity
