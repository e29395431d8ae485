#include "predict/reference/inference.h"

#include <fmt/format.h>

#include <cmath>

namespace posterity::inference {

void refuse_target() {
  throw InputError(
      "the known rows are too unlike the prior for their likelihood to be computed. Scale the "
      "inputs and the target to the model's range.");
}

void check_magnitudes(MatrixView values) {
  constexpr double limit = 1e30;
  for (const double value : std::span(values.data(), values.rows() * values.cols())) {
    if (std::abs(value) <= limit) continue;
    throw InputError(fmt::format(
        "the reference engines take values up to {:g} in size, found {:g}. Scale them to the "
        "model's range.",
        limit, value));
  }
}

}  // namespace posterity::inference
