// Dates and times, as seconds since 1970 on the clock that they were written by. So 09:00 is the
// same hour of the day in summer and in winter, with an offset from UTC or without.
#pragma once

#include <optional>
#include <string_view>

#include "io/text/types.h"
#include "posterity/schema.h"

namespace posterity {

/// NaN unless the text is a date, a time of day or both: such as 2024-01-31T14:30+01:00, 31/01/24,
/// "Jan 31, 2024 2:30 pm", 2024-01, 2024M01, Jan-24, 2024-Q1 or 2024-W05. `day_first` matters only
/// for 01/02/2024.
[[nodiscard]] double read_time(std::string_view text, bool day_first);

/// Whether spellings such as Jan-15 are rather days without a year than months with one.
[[nodiscard]] bool are_yearless_days(std::span<const std::string> spellings);

/// A number that stands for a time shows by its size how: a year, a spreadsheet's days, 202401,
/// 20240131, 20240131143000, or seconds since 1970, or thousandths of them and so on. Otherwise
/// NaN.
[[nodiscard]] double time_of_number(double number);

/// Where `day_first` is empty, the cells must settle it. The column's fault is a cell that is no
/// time, has the code "date_order", or is one of clocks.h. New times keep the clock of `fitted`.
[[nodiscard]] TypedColumn read_as_times(const TableBody& table, Index position,
                                        std::optional<bool> day_first,
                                        const Variable* fitted = nullptr);

}  // namespace posterity
