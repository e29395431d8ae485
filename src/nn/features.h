// A model file names the features that its weights read. New features then leave a trained model
// working, and a changed feature, under a new name, cannot meet old weights.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "nn/model_file.h"

namespace posterity {

/// The positions in `names` of an entry's words. Without the entry they are the first `unnamed`, so
/// new names go at the end. Throws InputError for a word that is unknown or comes twice.
[[nodiscard]] std::vector<int> read_features(const Metadata& metadata, const std::string& key,
                                             std::span<const std::string_view> names, int unnamed);

/// The names, as a model file holds them.
[[nodiscard]] std::string feature_entry(std::span<const std::string> names);
/// The same for those at the `chosen` positions.
[[nodiscard]] std::string feature_entry(std::span<const int> chosen,
                                        std::span<const std::string_view> names);

/// Rearranges an input layer for other features. One that it did not read gets no weight.
void match_inputs(Tensors& tensors, const std::string& name, std::span<const int> before,
                  std::span<const int> after);

/// Rearranges the file's input `layers`, and its entry, to read all of `names` in their order.
void match_features(TensorFile& file, const std::string& key, std::span<const std::string> names,
                    int unnamed, const std::vector<std::string>& layers);

}  // namespace posterity
