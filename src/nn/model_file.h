// What all model files share: the format version, the metadata's entries, and finding one by name.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/safetensors.h"

namespace posterity {

inline constexpr int model_format_version = 1;

using Metadata = std::map<std::string, std::string>;

// These throw InputError for an entry that is absent or out of range.
[[nodiscard]] std::string text_entry(const Metadata& metadata, const std::string& key);
[[nodiscard]] std::string choice_entry(const Metadata& metadata, const std::string& key,
                                       const std::vector<std::string_view>& choices);
/// It must be a multiple of `step`.
[[nodiscard]] int whole_entry(const Metadata& metadata, const std::string& key, int least, int most,
                              int step = 1);
[[nodiscard]] double real_entry(const Metadata& metadata, const std::string& key, double least,
                                double most);

/// The bytes of a model built into the library, or nothing for another name.
[[nodiscard]] std::string_view shipped_model(std::string_view name);

/// Hands `build` the contents of a shipped model, or else of a file, once its format version is
/// known to be readable. An InputError from `build` gains the model's name. `suggestions` are named
/// if there is no such model.
void open_model(const std::string& name_or_path, const std::vector<std::string>& suggestions,
                const std::function<void(TensorFile)>& build);

}  // namespace posterity
