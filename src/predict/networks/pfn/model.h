#pragma once

#include "nn/model_file.h"
#include "predict/networks/pfn/settings.h"
#include "predict/posterior.h"

namespace posterity {

/// The format that a model answers in. Without the least-squares layer, a numeric target passes
/// through the products themselves, and eight bits of it are fewer than sharp answers need.
[[nodiscard]] inline Arithmetic pfn_arithmetic(const PfnSettings& settings) {
  return settings.card.regression && settings.basis == 0 ? Arithmetic::float32
                                                         : Arithmetic::bfloat16;
}

/// The model of a file whose architecture is "pfn". Throws InputError with the cause; the caller
/// adds the file's name.
[[nodiscard]] std::shared_ptr<const PredictNetwork> load_pfn(
    TensorFile file, std::optional<Arithmetic> arithmetic = std::nullopt);

}  // namespace posterity
