// A libtorch module, or any function that holds its own tensors, as a Network.
#pragma once

#include <utility>

#include "posterity/posthoc/network.h"

namespace posterity::posthoc {

using NamedTensors = std::vector<std::pair<std::string, at::Tensor>>;

/// `forward` computes with the named tensors themselves. While it runs for a method, each operator
/// that is handed one of them gets the method's own in its place, so they are only ever read.
[[nodiscard]] Network network_from(const NamedTensors& parameters, const NamedTensors& buffers,
                                   std::function<at::Tensor(const Inputs&, Mode)> forward);

/// There is a parameter, and none needs a gradient.
[[nodiscard]] bool is_frozen(const std::vector<at::Tensor>& parameters);

/// For a holder such as `torch::nn::Sequential`, or a shared pointer to a `torch::nn::Module` with
/// `forward(Tensor)`. Each part's mode is set for a pass and then put back. A part whose parameters
/// are all frozen stays in evaluation mode.
template <class Module>
[[nodiscard]] Network network_of(const Module& module) {
  const auto forward = [module = module](const Inputs& inputs, Mode mode) mutable -> at::Tensor {
    struct Modes {
      std::vector<std::pair<decltype(module->modules()[0].get()), bool>> before;
      // Parents come first, so each part's own mode is the last one it is given.
      ~Modes() {
        for (const auto& [part, training] : before) part->train(training);
      }
    } modes;
    for (const auto& part : module->modules())
      modes.before.emplace_back(part.get(), part->is_training());
    module->train(mode == Mode::training);
    for (const auto& [part, training] : modes.before) {
      if (mode == Mode::training && is_frozen(part->parameters())) part->eval();
    }
    return module->forward(inputs.x);
  };
  return network_from(module->named_parameters().pairs(), module->named_buffers().pairs(), forward);
}

}  // namespace posterity::posthoc
