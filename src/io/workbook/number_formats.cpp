#include "io/workbook/number_formats.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "base/text.h"

namespace posterity {
namespace {

constexpr double seconds_a_day = 86'400;
constexpr double serial_of_1970 = 25'569;
constexpr double serial_of_1904 = 1'462;

}  // namespace

NumberMeaning meaning_of_format(int id) {
  const auto is_in = [id](int first, int last) { return id >= first && id <= last; };
  if (is_in(18, 21) || is_in(32, 33) || is_in(75, 76)) return NumberMeaning::clock;
  if (is_in(45, 47) || is_in(78, 80)) return NumberMeaning::duration;
  // From 27 on, these are the dates of East Asia and Thailand.
  const bool is_date = is_in(14, 22) || is_in(27, 36) || is_in(50, 58) || is_in(71, 81);
  return is_date ? NumberMeaning::date : NumberMeaning::plain;
}

NumberMeaning meaning_of_format(std::string_view code) {
  std::string letters;  // Of the first section, without literals, colours and locales.
  for (std::size_t at = 0; at < code.size() && code[at] != ';'; ++at) {
    const char c = code[at];
    if (c == '\\' || c == '_' || c == '*') {
      ++at;
    } else if (c == '"' || c == '[') {
      const std::size_t end = std::min(code.find(c == '[' ? ']' : c, at + 1), code.size());
      const std::string_view inside = code.substr(at + 1, end - at - 1);
      if (c == '[' && !inside.empty() && inside.find_first_not_of("hmsHMS") == inside.npos) {
        return NumberMeaning::duration;
      }
      at = end;
    } else {
      letters += to_lower(c);
    }
  }
  const auto has = [&](const char* any) { return letters.find_first_of(any) != letters.npos; };
  // Some writers leave a unit unquoted, as in `0.0 mm`. In a time, digits come only after "s.".
  if (has("#?") || letters.find('0') < letters.find("s.")) return NumberMeaning::plain;
  if (has("yd")) return NumberMeaning::date;
  if (has("h")) return NumberMeaning::clock;
  if (has("s")) return NumberMeaning::duration;
  return has("m") ? NumberMeaning::date : NumberMeaning::plain;
}

double seconds_of_days(double days) { return std::round(days * seconds_a_day * 1000) / 1000; }

double time_of_serial(double serial, bool counts_from_1904) {
  if (counts_from_1904) {
    serial += serial_of_1904;
  } else if (serial > 0 && serial < first_sure_serial - 1) {
    ++serial;
  }
  return seconds_of_days(serial - serial_of_1970);
}

double serial_of_time(double seconds) { return seconds / seconds_a_day + serial_of_1970; }

}  // namespace posterity
