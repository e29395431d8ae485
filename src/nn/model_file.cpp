#include "nn/model_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/stored.h"
#include "base/tensor_bytes.h"
#include "base/text.h"
#include "nn/model_bytes.h"

namespace posterity {

TensorFile decode_model(std::string_view bytes) {
  const auto check_version = [](const Metadata& metadata) {
    check_format_version(whole_entry(metadata, "format_version", 1, INT_MAX), model_format_version);
  };
  return single_precision(decode_tensor_bytes(bytes, Checksum::required, check_version));
}

std::string text_entry(const Metadata& metadata, const std::string& key) {
  const auto found = metadata.find(key);
  if (found == metadata.end()) throw InputError(fmt::format("it does not give \"{}\"", key));
  return found->second;
}

std::string choice_entry(const Metadata& metadata, const std::string& key,
                         const std::vector<std::string_view>& choices) {
  std::string value = text_entry(metadata, key);
  if (std::ranges::find(choices, value) == choices.end()) {
    throw InputError(fmt::format("the {} must be \"{}\", found {}", key,
                                 fmt::join(choices, "\" or \""), in_quotes(value)));
  }
  return value;
}

int whole_entry(const Metadata& metadata, const std::string& key, int least, int most, int step) {
  const std::string digits = text_entry(metadata, key);
  const std::optional<int> value = number_in<int>(digits);
  if (!value || *value < least || *value > most || *value % step != 0) {
    throw InputError(
        fmt::format("\"{}\" must be {} from {} to {}, found {}", key,
                    step == 1 ? "a whole number" : fmt::format("a multiple of {}", step), least,
                    most, in_quotes(digits)));
  }
  return *value;
}

double real_entry(const Metadata& metadata, const std::string& key, double least, double most) {
  const std::string digits = text_entry(metadata, key);
  const std::optional<double> value = number_in<double>(digits);
  if (!value || !(*value >= least && *value <= most)) {
    throw InputError(fmt::format("\"{}\" must be a number from {} to {}, found {}", key, least,
                                 most, in_quotes(digits)));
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
    bytes = stored = read_marked_file(name_or_path, max_model_bytes, safetensors_mark);
  }
  try {
    build(decode_model(bytes));
  } catch (const InputError& error) {
    throw InputError(
        fmt::format("{}: not a usable model: {}.", name_or_path, printable(error.what(), 400)));
  }
}

}  // namespace posterity
