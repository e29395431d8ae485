#include "posthoc/tuned/tuning.h"

#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "posthoc/checks.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// Calls `visit` with the name in an archive, the original tensor and the tuned one.
template <class Tuned, class Visit>
void for_each_tensor(const Network& original, Tuned& tuned, const Visit& visit) {
  for (std::size_t i = 0; i < tuned.parameters.size(); ++i) {
    visit("tuned." + original.parameter_names.at(i), original.weights.parameters[i],
          tuned.parameters[i]);
  }
  for (std::size_t i = 0; i < tuned.buffers.size(); ++i) {
    visit("tuned." + original.buffer_names.at(i), original.weights.buffers[i], tuned.buffers[i]);
  }
}

}  // namespace

Weights tunable_copy(const Network& network) {
  Weights copy = network.weights;
  for (std::vector<at::Tensor>* tensors : {&copy.parameters, &copy.buffers}) {
    for (at::Tensor& tensor : *tensors) {
      const bool tuned = tensor.requires_grad();
      tensor = tuned || tensors == &copy.buffers ? tensor.detach().clone() : tensor.detach();
      if (!tensor.is_floating_point()) continue;
      if (tensor.scalar_type() != at::kDouble) tensor = tensor.to(at::kFloat);
      tensor.requires_grad_(tuned);
    }
  }
  return copy;
}

std::function<bool(std::size_t)> open_parameters(const Network& network) {
  const std::vector<at::Tensor>& parameters = network.weights.parameters;
  const bool all = std::ranges::none_of(parameters, &at::Tensor::requires_grad);
  return [all, &parameters](std::size_t index) { return all || parameters[index].requires_grad(); };
}

std::vector<LayerCall> layer_calls(const Network& network, const Weights& weights,
                                   const Inputs& example) {
  const c10::AutoGradMode unfused(true);
  std::vector<LayerCall> calls;
  std::ignore = run_tapped(network, example.slice(0, 2), weights, Mode::evaluation,
                           [&](const LayerCall& call) {
                             if (call.differentiated) calls.push_back(call);
                           });
  return calls;
}

at::Tensor mean_nll(const at::Tensor& outputs, const at::Tensor& targets, Likelihood likelihood,
                    const at::Tensor& log_noise) {
  const auto [mask, f, y] = labelled(outputs, targets, likelihood);
  if (likelihood == Likelihood::classification) {
    return f.log_softmax(1)
        .gather(1, y.unsqueeze(1))
        .sum()
        .div(-std::max<std::int64_t>(1, f.size(0)));
  }
  const at::Tensor z = y.sub(f).div(log_noise.exp());
  return z.square().add(std::log(2 * std::numbers::pi)).div(2).add(log_noise).sum(1).mean();
}

void store_tuned(Archive& archive, const Network& original, const Weights& tuned) {
  store_fingerprint(archive, original);
  for_each_tensor(original, tuned,
                  [&](const std::string& name, const at::Tensor& before, const at::Tensor& now) {
                    if (!now.equal(before.to(now.options()))) archive.tensors[name] = now;
                  });
}

Weights stored_tuned(const Archive& archive, const Network& original) {
  Weights tuned = tunable_copy(original);
  for_each_tensor(original, tuned,
                  [&](const std::string& name, const at::Tensor&, at::Tensor& now) {
                    if (!archive.tensors.contains(name)) return;
                    now = archive.tensor(name, now.sizes())
                              .to(now.options())
                              .set_requires_grad(now.requires_grad());
                  });
  return tuned;
}

void check_iterations(std::int64_t iterations) {
  if (iterations < 0) {
    throw InputError(fmt::format("iterations must be 0 or more, found {}.", iterations));
  }
}

}  // namespace posterity::posthoc
