// The device that `--device` names.
#pragma once

#include <ATen/DeviceAccelerator.h>
#include <fmt/format.h>

#include <string>

#include "base/text.h"
#include "posterity/errors.h"

namespace posterity {

/// Throws InputError unless `name` is cpu, or cuda or cuda:N for a GPU that is there.
[[nodiscard]] inline at::Device device_named(const std::string& name) {
  if (name == "cpu") return at::kCPU;
  const int count = at::getAccelerator() == at::kCUDA ? at::accelerator::deviceCount() : 0;
  for (int index = 0; index < count; ++index) {
    if (name == "cuda" || name == fmt::format("cuda:{}", index)) return {name};
  }
  throw InputError(fmt::format(
      "There is no device {}: expected cpu, cuda or cuda:N, and libtorch sees {}. A GPU needs a "
      "CUDA build of torch, and a driver.",
      printable(name), counted(count, "GPU")));
}

}  // namespace posterity
