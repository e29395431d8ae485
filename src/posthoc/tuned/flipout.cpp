#include "posthoc/tuned/flipout.h"

#include <c10/util/accumulate.h>

#include <tuple>

#include "posthoc/running.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {
namespace {

class Flipout {
 public:
  Flipout(const LogScales& log_scales, std::int64_t rows, at::Generator generator)
      : log_scales_(log_scales), rows_(rows), generator_(std::move(generator)) {}

  void perturb(const LayerCall& call) {
    const auto uncertain = [&](std::optional<std::size_t> index) {
      return index && log_scales_.contains(*index) ? index : std::nullopt;
    };
    const std::optional<std::size_t> weight = uncertain(call.weight_index);
    const std::optional<std::size_t> bias = uncertain(call.bias_index);
    if ((!weight && !bias) || !takes_flipout(call)) return;
    const std::vector<std::int64_t> outgoing = per_row(call, call.output);
    const auto spread = [&](std::size_t index) {
      std::vector<std::int64_t> shape = outgoing;
      if (shape.size() > 1) shape[0] = 1;
      return log_scales_.at(index).exp().view(shape);
    };
    if (bias) call.output.add_(normal(*bias, Use::values, outgoing).mul(spread(*bias)));
    if (!weight) return;
    if (call.kind == LayerKind::batch_norm) {
      const at::Tensor scale = normal(*weight, Use::values, outgoing).mul(spread(*weight));
      call.output.add_(call.normalised().mul(scale));
      return;
    }
    const at::Tensor& log_scale = log_scales_.at(*weight);
    const at::Tensor noise = normal(*weight, Use::values, log_scale.sizes()).mul(log_scale.exp());
    const at::Tensor flipped = call.input.mul(signs(*weight, Use::in, per_row(call, call.input)));
    call.output.add_(call.apply(flipped, noise).mul(signs(*weight, Use::out, outgoing)));
  }

 private:
  enum class Use { values, in, out };

  // One value for each row and channel. Where the first dimension is not the rows, as in a
  // sequence-first transformer, all of it shares one.
  [[nodiscard]] std::vector<std::int64_t> per_row(const LayerCall& call,
                                                  const at::Tensor& values) const {
    std::vector<std::int64_t> shape(values.dim(), 1);
    if (values.size(0) == rows_) shape[0] = rows_;
    const std::int64_t channel = call.kind == LayerKind::dense ? values.dim() - 1 : 1;
    shape[channel] = values.size(channel);
    return shape;
  }

  // A layer that runs twice in a pass has the same weights both times.
  at::Tensor normal(std::size_t index, Use use, at::IntArrayRef shape) {
    at::Tensor& drawn = drawn_[{index, use, c10::multiply_integers(shape)}];
    if (!drawn.defined())
      drawn = standard_normal(shape, generator_, log_scales_.at(index).options());
    return drawn.view(shape);
  }

  at::Tensor signs(std::size_t index, Use use, at::IntArrayRef shape) {
    return normal(index, use, shape).sign();
  }

  const LogScales& log_scales_;
  std::int64_t rows_;
  at::Generator generator_;
  std::map<std::tuple<std::size_t, Use, std::int64_t>, at::Tensor> drawn_;
};

}  // namespace

bool takes_flipout(const LayerCall& call) {
  return call.kind == LayerKind::dense || call.kind == LayerKind::convolution ||
         call.kind == LayerKind::batch_norm;
}

at::Tensor run_flipout(const Network& network, const Inputs& inputs, const Weights& means,
                       const LogScales& log_scales, Mode mode, const at::Generator& generator) {
  Flipout flipout(log_scales, inputs.rows(), generator);
  return run_tapped(network, inputs, means, mode,
                    [&](const LayerCall& call) { flipout.perturb(call); });
}

}  // namespace posterity::posthoc
