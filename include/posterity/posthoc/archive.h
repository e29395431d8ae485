// A fitted method's state. On disk it is a safetensors file, so loading runs no code.
#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "posterity/posthoc/choices.h"

namespace posterity::posthoc {

/// The readers throw InputError for an entry that is missing, misshapen or not finite.
struct Archive {
  std::map<std::string, std::string> texts;
  std::map<std::string, at::Tensor> tensors;

  /// An empty value leaves no entry.
  void set_number(const std::string& name, std::optional<double> value);
  void set_integer(const std::string& name, std::int64_t value);

  [[nodiscard]] const std::string& text(const std::string& name) const;
  [[nodiscard]] double number(const std::string& name) const;
  [[nodiscard]] std::optional<double> number_if_any(const std::string& name) const;
  [[nodiscard]] std::int64_t integer(const std::string& name) const;
  /// An integer other than 0. One that is missing, as from an earlier format, is false.
  [[nodiscard]] bool flag(const std::string& name) const;
  /// A copy. In `shape`, -1 stands for any extent.
  [[nodiscard]] at::Tensor tensor(const std::string& name, at::IntArrayRef shape) const;
  /// A copy of a single number or of a vector, as a vector that is not empty.
  [[nodiscard]] at::Tensor values(const std::string& name) const;
  template <class Enum>
  [[nodiscard]] Enum choice(const std::string& name) const {
    return from_word<Enum>(name, text(name));
  }
};

/// The file appears whole or not at all. Types other than float32, float64 and int64 are widened.
void write_archive(const std::filesystem::path& path, const Archive& archive);

/// Tensors come back on the CPU. Throws InputError if the file is damaged or of another kind.
[[nodiscard]] Archive read_archive(const std::filesystem::path& path);

}  // namespace posterity::posthoc
