// Safetensors files, beyond saving and loading a fit.
#pragma once

#include "posterity/posthoc/archive.h"

namespace posterity::posthoc {

inline constexpr int archive_format_version = 2;

/// The bytes that `write_archive` writes.
[[nodiscard]] std::string encode_archive(const Archive& archive);

/// The tensors of any safetensors file, if they are float32, float64, integers or booleans.
[[nodiscard]] std::map<std::string, at::Tensor> read_tensors(const std::filesystem::path& path);

}  // namespace posterity::posthoc
