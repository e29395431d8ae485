// A workbook stores dates, times and durations as numbers of days. Only a cell's format tells them
// from other numbers.
#pragma once

#include <cstdint>
#include <string_view>

namespace posterity {

enum class NumberMeaning : std::uint8_t { plain, date, clock, duration };

/// Of a format that workbooks know by number (ECMA-376, part 1, 18.8.30).
[[nodiscard]] NumberMeaning meaning_of_format(int id);
/// Of a code such as `d.m.yyyy` or `[h]:mm`.
[[nodiscard]] NumberMeaning meaning_of_format(std::string_view code);

/// From a day's serial number to seconds since 1970, to the millisecond, and back.
[[nodiscard]] double time_of_serial(double serial, bool counts_from_1904);
[[nodiscard]] double serial_of_time(double seconds);
[[nodiscard]] double seconds_of_days(double days);

/// 1 March 1900. Spreadsheets disagree on the days before, since some count a 29 February.
inline constexpr double first_sure_serial = 61;
/// The year 10000, which no spreadsheet shows.
inline constexpr double end_of_serials = 2'958'466;

}  // namespace posterity
