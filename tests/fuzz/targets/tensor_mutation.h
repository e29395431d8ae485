// Changes to safetensors files.
#pragma once

#include <map>

#include "fuzz/targets/json_mutation.h"

namespace posterity::fuzz {

/// Changes, removes or renames one entry. There must be some.
void mutate_entry(std::map<std::string, std::string>& metadata, Mutation& mutation);

/// Offsets, shapes and types, which the checksum does not cover.
[[nodiscard]] std::string mutate_header(std::string_view bytes, Mutation& mutation);

}  // namespace posterity::fuzz
