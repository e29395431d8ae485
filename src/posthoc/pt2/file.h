// The file that torch.export.save writes: a zip of a JSON graph and raw tensors. Its pickled
// records are never opened.
#pragma once

#include <ATen/core/Tensor.h>

#include <map>
#include <string>

#include "base/json.h"

namespace posterity::posthoc::pt2 {

struct Contents {
  nlohmann::json model;
  /// Parameters, buffers and constants. Names that were tied share one tensor.
  std::map<std::string, at::Tensor> tensors;
};

/// Checks that each tensor lies within its record. Throws InputError with the cause, or what
/// libtorch and the JSON library throw for a damaged file; the caller adds the file's name.
[[nodiscard]] Contents read_contents(std::string_view bytes);

/// What the file calls an ordinary, dense tensor.
constexpr int strided_layout = 7;

/// The type that the file calls `code`.
[[nodiscard]] at::ScalarType scalar_type(const nlohmann::json& code);

}  // namespace posterity::posthoc::pt2
