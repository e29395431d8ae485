// What the processes that train one model tell each other. Everything is a sum over them.
#pragma once

#include <string>

#include "posterity/train.h"
#include "train/parameters.h"

namespace posterity {

/// Replaces the parameters' gradients by their mean over the processes, and returns the mean loss.
[[nodiscard]] double average_gradients(const Team& team, const Parameters& parameters, double loss);

/// Every process gets the first one's bytes.
[[nodiscard]] std::string broadcast(const Team& team, const std::string& bytes, at::Device device);

}  // namespace posterity
