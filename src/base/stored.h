// What the readers of Posterity's own files share. docs/formats.md describes each format.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <optional>

#include "base/files.h"
#include "base/parse_number.h"
#include "posterity/errors.h"

namespace posterity {

inline constexpr std::size_t max_recipe_bytes = mebibyte;
inline constexpr std::size_t max_fit_bytes = 256 * mebibyte;
/// Room for a checkpoint, which holds three numbers for each weight.
inline constexpr std::size_t max_model_bytes = 4 * gibibyte;
/// A post-hoc fit, a file of tensors, or a .pt2 file.
inline constexpr std::size_t max_tensor_file_bytes = 16 * gibibyte;

inline constexpr FileMark safetensors_mark{8, "{"};
inline constexpr FileMark zip_mark{0, "PK"};

/// The text's value, if all of it is a number of this type.
template <class Number>
[[nodiscard]] std::optional<Number> number_in(const std::string& text) {
  Number value = 0;
  const auto [end, error] = parse_number(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Throws InputError with the cause unless `found` is from 1 to `newest`. Call it before any other
/// check, since a later format may differ in anything else.
inline void check_format_version(std::int64_t found, int newest) {
  if (found < 1) throw InputError(fmt::format("its format version is {}; the first is 1", found));
  if (found <= newest) return;
  throw InputError(
      fmt::format("its format version is {}, and this Posterity reads up to {}; upgrade Posterity",
                  found, newest));
}

}  // namespace posterity
