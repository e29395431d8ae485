// Numbers that stand for a missing value. A code is foreign to its column: it has a code's shape,
// and lies where the other values give no reason to expect one.
#pragma once

#include <span>

#include "io/text/types.h"

namespace posterity {

/// Makes gaps of the evident codes in the columns of numbers, and warns of them and of values that
/// may as well be measurements. A column from a fit is judged by the fit's range alone, so that no
/// row's reading depends on which rows come with it.
void blank_missing_codes(std::span<TypedColumn> columns, Diagnostics& warnings);

}  // namespace posterity
