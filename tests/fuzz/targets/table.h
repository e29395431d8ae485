// What the targets for tables share.
#pragma once

#include "posterity/table.h"

namespace posterity::fuzz {

/// If the byte 0x01 comes first, takes it and the two after it, which choose options.
[[nodiscard]] ReadOptions take_options(std::string_view& bytes);

/// Writes `known`, and reads both as `cluster`, `assign` and `predict` do.
void use_tables(const Table& known, const Table& fresh);

}  // namespace posterity::fuzz
