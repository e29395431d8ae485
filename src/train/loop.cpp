#include "train/loop.h"

#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros_like.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "base/files.h"

namespace posterity {
namespace {

/// AdamW with the gradient's length clipped to one.
class Optimiser {
 public:
  explicit Optimiser(const Parameters& parameters) {
    for (const auto& [name, leaf] : parameters.leaves()) {
      weights_.push_back(leaf);
      gradients_.push_back(leaf.mutable_grad() = at::zeros_like(leaf));
      first_.push_back(state_["adam.first." + name] = at::zeros_like(leaf));
      second_.push_back(state_["adam.second." + name] = at::zeros_like(leaf));
      state_[name] = leaf.detach();
    }
  }

  /// Uses up the gradient. One that is not finite changes nothing, and gives false.
  bool step(std::int64_t number, double rate, double weight_decay) {
    const c10::NoGradGuard guard;
    const double length = at::stack(at::_foreach_norm(gradients_)).norm().item<double>();
    if (std::isfinite(length)) {
      const std::vector<at::Tensor> steps(weights_.size(), at::scalar_tensor(number, at::kFloat));
      at::_fused_adamw_(weights_, gradients_, first_, second_, {}, steps, rate, 0.9, 0.99,
                        weight_decay, 1e-8, /*amsgrad=*/false, /*maximize=*/false,
                        /*grad_scale=*/at::scalar_tensor(std::max(length, 1.0), at::kFloat));
    }
    for (const at::Tensor& gradient : gradients_) gradient.zero_();
    return std::isfinite(length);
  }

  /// The weights and the moments.
  [[nodiscard]] Tensors save() const {
    Tensors tensors;
    for (const auto& [name, tensor] : state_) {
      const float* values = tensor.const_data_ptr<float>();
      tensors[name] = {tensor.sizes().vec(), {values, values + tensor.numel()}};
    }
    return tensors;
  }

  void load(const Tensors& tensors) {
    const ParameterSource stored = stored_parameters(tensors);
    for (const auto& [name, tensor] : state_) {
      tensor.copy_(borrow(stored(name, tensor.sizes().vec()), tensor.sizes()));
    }
  }

 private:
  std::vector<at::Tensor> weights_, gradients_, first_, second_;
  std::map<std::string, at::Tensor> state_;
};

/// Loads the checkpoint, and returns the number of steps that it has behind it.
std::int64_t resume(const std::filesystem::path& checkpoint, const Recipe& recipe,
                    Optimiser& optimiser) {
  const std::string bytes = read_file(checkpoint);
  try {
    TensorFile file = decode_safetensors(bytes);
    const std::string digits = file.metadata["step"];
    file.metadata.erase("step");
    std::int64_t step = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), step);
    if (step < 1) throw InputError("it does not say which step it reached");
    if (file.metadata != recipe.metadata) throw InputError("it was made from another recipe");
    optimiser.load(file.tensors);
    return step;
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: cannot resume from it: {}.", checkpoint.string(), error.what()));
  }
}

double learning_rate(const Stage& stage, std::int64_t done) {
  const double rise = static_cast<double>(done + 1) / static_cast<double>(stage.warmup_steps + 1);
  const double fall = static_cast<double>(stage.steps - done) /
                      static_cast<double>(stage.steps - stage.warmup_steps);
  return stage.learning_rate * std::min(rise, fall);
}

}  // namespace

void run_training(const Recipe& recipe, Parameters& parameters, const Objective& objective,
                  const std::filesystem::path& checkpoint, const TrainOptions& options) {
  Optimiser optimiser(parameters);
  if (!options.resume && std::filesystem::exists(checkpoint)) {
    throw InputError(
        fmt::format("{} is left from an earlier run. Pass --resume to continue it, or "
                    "delete it to start again.",
                    checkpoint.string()));
  }
  TrainProgress progress{.step = options.resume ? resume(checkpoint, recipe, optimiser) : 0};
  for (const Stage& stage : recipe.stages) progress.steps += stage.steps;
  const Random training = Random(recipe.seed).split(1);
  const Random validation = Random(recipe.seed).split(2);

  std::int64_t begin = 0;
  int averaged = 0;
  int failures = 0;
  for (const Stage& stage : recipe.stages) {
    while (progress.step < begin + stage.steps) {
      const double loss = objective.add_gradient(stage.batch, training.split(progress.step));
      const double rate = learning_rate(stage, progress.step - begin);
      if (optimiser.step(++progress.step, rate, recipe.weight_decay)) {
        averaged = std::min(averaged + 1, 200);
        progress.loss += (loss - progress.loss) / averaged;
        failures = 0;
      } else if (++failures == 20) {
        throw std::runtime_error("Training diverged. Lower the recipe's learning rate.");
      }
      progress.validation.clear();
      if (progress.step % recipe.checkpoint_every == 0 || progress.step == progress.steps) {
        TensorFile file{recipe.metadata, optimiser.save()};
        file.metadata["step"] = std::to_string(progress.step);
        write_file(checkpoint, encode_safetensors(file));
        progress.validation = objective.validate(recipe.validation_sets, validation);
      }
      if (options.progress) options.progress(progress);
    }
    begin += stage.steps;
  }
}

}  // namespace posterity
