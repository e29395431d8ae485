// The names of the tabular network's inputs, in the order in which `TableEncoder` writes them.
#pragma once

#include <string>
#include <vector>

#include "nn/model_file.h"
#include "posterity/data_set.h"

namespace posterity {

[[nodiscard]] std::vector<std::string> row_feature_names(Task task);
/// Of each class of a row.
[[nodiscard]] std::vector<std::string> class_feature_names();

/// Adds the lists to a new model's metadata.
void name_tabular_features(Metadata& metadata);
/// Rearranges a stored model's input layers to read those lists. Throws InputError with the cause.
void match_tabular_features(TensorFile& file);

}  // namespace posterity
