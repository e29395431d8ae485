// A model or a checkpoint that is already in memory. `open_model` finds one by name.
#pragma once

#include "base/safetensors.h"

namespace posterity {

/// Throws InputError with the cause for a damaged file or a later format; the caller adds its name.
[[nodiscard]] TensorFile decode_model(std::string_view bytes);

}  // namespace posterity
