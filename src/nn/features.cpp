#include "nn/features.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "base/text.h"
#include "posterity/errors.h"

namespace posterity {

std::vector<int> read_features(const Metadata& metadata, const std::string& key,
                               std::span<const std::string_view> names, int unnamed) {
  std::vector<int> chosen;
  if (!metadata.contains(key)) {
    chosen.resize(unnamed);
    std::iota(chosen.begin(), chosen.end(), 0);
    return chosen;
  }
  std::istringstream words(metadata.at(key));
  for (std::string word; words >> word;) {
    const auto at = static_cast<int>(std::ranges::find(names, word) - names.begin());
    if (at == std::ssize(names)) {
      throw InputError(fmt::format("its \"{}\" has {}, which this Posterity does not know", key,
                                   in_quotes(word)));
    }
    if (std::ranges::count(chosen, at) > 0) {
      throw InputError(fmt::format("its \"{}\" has {} twice", key, in_quotes(word)));
    }
    chosen.push_back(at);
  }
  if (chosen.empty()) throw InputError(fmt::format("its \"{}\" is empty", key));
  return chosen;
}

std::string feature_entry(std::span<const std::string> names) {
  return fmt::format("{}", fmt::join(names, " "));
}

std::string feature_entry(std::span<const int> chosen, std::span<const std::string_view> names) {
  std::vector<std::string> picked;
  picked.reserve(chosen.size());
  for (const int feature : chosen) picked.emplace_back(names[feature]);
  return feature_entry(picked);
}

void match_inputs(Tensors& tensors, const std::string& name, std::span<const int> before,
                  std::span<const int> after) {
  const auto found = tensors.find(name);
  if (found == tensors.end() || found->second.shape.size() != 2) return;  // Loading says so.
  const Tensor& old = found->second;
  if (old.shape[0] != std::ssize(before)) return;
  const std::int64_t width = old.shape[1];
  Tensor matched{{std::ssize(after), width}, std::vector<float>(after.size() * width)};
  for (Index row = 0; row < std::ssize(after); ++row) {
    const Index from = std::ranges::find(before, after[row]) - before.begin();
    if (from == std::ssize(before)) continue;
    std::copy_n(&old.values[from * width], width, &matched.values[row * width]);
  }
  found->second = std::move(matched);
}

void match_features(TensorFile& file, const std::string& key, std::span<const std::string> names,
                    int unnamed, const std::vector<std::string>& layers) {
  const std::vector<int> read = read_features(
      file.metadata, key, std::vector<std::string_view>(names.begin(), names.end()), unnamed);
  std::vector<int> all(names.size());
  std::iota(all.begin(), all.end(), 0);
  for (const std::string& layer : layers) {
    const auto found = file.tensors.find(layer);
    if (found != file.tensors.end() && !found->second.shape.empty() &&
        found->second.shape[0] != std::ssize(read) && file.metadata.contains(key)) {
      throw InputError(fmt::format("its \"{}\" names {}, and \"{}\" reads {}", key, read.size(),
                                   layer, found->second.shape[0]));
    }
    if (read != all) match_inputs(file.tensors, layer, read, all);
  }
  file.metadata[key] = feature_entry(names);
}

}  // namespace posterity
