#include "nn/model_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "base/files.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

template <class T>
std::optional<T> parse(const std::string& digits) {
  T value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error != std::errc() || end != digits.data() + digits.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string text_entry(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) throw InputError(fmt::format("it does not give \"{}\"", key));
  return found->second;
}

std::string choice_entry(const Metadata& metadata, const std::string& key,
                         const std::vector<std::string_view>& choices) {
  std::string value = text_entry(metadata, key);
  if (std::ranges::find(choices, value) == choices.end()) {
    throw InputError(fmt::format("the {} must be \"{}\", found \"{}\"", key,
                                 fmt::join(choices, "\" or \""), value));
  }
  return value;
}

int whole_entry(const Metadata& metadata, const std::string& key, int least, int most, int step) {
  const std::string digits = text_entry(metadata, key);
  const std::optional<int> value = parse<int>(digits);
  if (!value || *value < least || *value > most || *value % step != 0) {
    throw InputError(fmt::format(
        "\"{}\" must be {} from {} to {}, found \"{}\"", key,
        step == 1 ? "a whole number" : fmt::format("a multiple of {}", step), least, most, digits));
  }
  return *value;
}

double real_entry(const Metadata& metadata, const std::string& key, double least, double most) {
  const std::string digits = text_entry(metadata, key);
  const std::optional<double> value = parse<double>(digits);
  if (!value || !(*value >= least && *value <= most)) {
    throw InputError(fmt::format("\"{}\" must be a number from {} to {}, found \"{}\"", key, least,
                                 most, digits));
  }
  return *value;
}

void open_model(const std::string& name_or_path, const std::vector<std::string>& suggestions,
                const std::function<void(TensorFile)>& build) {
  std::string stored;
  std::string_view bytes = shipped_model(name_or_path);
  if (bytes.empty()) {
    if (std::error_code unknown; !std::filesystem::exists(name_or_path, unknown)) {
      throw InputError(fmt::format("The model \"{}\" is neither a file nor one of {}.",
                                   name_or_path, fmt::join(suggestions, ", ")));
    }
    bytes = stored = read_file(name_or_path);
  }
  try {
    TensorFile file = decode_safetensors(bytes);
    const int version = whole_entry(file.metadata, "format_version", 1, 1'000'000);
    if (version > model_format_version) {
      throw InputError(fmt::format(
          "its format version is {}, and this Posterity reads up to {}; upgrade Posterity", version,
          model_format_version));
    }
    build(std::move(file));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: not a usable model: {}.", name_or_path, error.what()));
  }
}

}  // namespace posterity
