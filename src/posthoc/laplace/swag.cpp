#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/laplace/selection.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {

at::Tensor swag_variances(const Network& network, const Batches& data, const Task& task,
                          const SwagOptions& options) {
  require_positive(options.snapshots, "swag_n_snapshots");
  require_positive(options.frequency, "swag_snapshot_freq");
  require_positive(options.rate, "swag_lr");
  const c10::AutoGradMode gradients_on(true);
  const Network copy = trainable_copy(with_two_logits(network, task));
  std::vector<at::Tensor> leaves;
  std::vector<at::Tensor> velocities;
  for (const std::int64_t i : trainable_parameters(copy).parameters) {
    leaves.push_back(copy.weights.parameters[i]);
    velocities.push_back(leaves.back().new_zeros(leaves.back().sizes()));
  }
  const auto step = [&](const Batch& batch) {
    const auto [mask, outputs, targets] = labelled(
        run(copy, batch.inputs, copy.weights, Mode::training), batch.targets, task.likelihood);
    if (targets.numel() == 0) return;
    const double factor = task.likelihood == Likelihood::regression ? 2 : 1;
    const at::Tensor loss =
        summed_loss(outputs, targets, task.likelihood) * (factor / targets.numel());
    require_finite(loss, "the loss, so SGD diverged. Lower swag_lr");
    const std::vector<at::Tensor> found = gradients(loss, leaves);
    for (std::size_t i = 0; i < leaves.size(); ++i) {
      const at::Tensor weights = leaves[i].detach();
      velocities[i].mul_(options.momentum).add_(found[i]).add_(weights, options.weight_decay);
      weights.sub_(velocities[i], options.rate);
    }
  };

  at::Tensor mean;
  at::Tensor squares;  // About the mean, by Welford's update.
  for (std::int64_t taken = 1; taken <= options.snapshots; ++taken) {
    for (std::int64_t epoch = taken == 1 ? 1 : options.frequency; epoch > 0; --epoch) {
      for_each_batch(data, step);
    }
    std::vector<at::Tensor> parts;
    parts.reserve(copy.weights.parameters.size());
    for (const at::Tensor& each : copy.weights.parameters) parts.push_back(each.detach().flatten());
    const at::Tensor now = at::cat(parts).to(at::kDouble);
    if (taken == 1) mean = now, squares = now * 0;
    const at::Tensor change = now - mean;
    mean = mean + change / taken;
    squares += change * (now - mean);
  }
  return (squares / options.snapshots).to(working_options(copy));
}

}  // namespace posterity::posthoc
