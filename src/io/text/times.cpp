#include "io/text/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>

#include "base/text.h"
#include "io/text/cells.h"

namespace posterity {
namespace {

constexpr double seconds_a_day = 86'400;

double midnight_of(double year, double month, double day) {
  if (!(year >= 1 && year <= 9999 && month >= 1 && month <= 12 && day >= 1 && day <= 31))
    return NAN;
  const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(year)),
                                         std::chrono::month(static_cast<unsigned>(month)),
                                         std::chrono::day(static_cast<unsigned>(day))};
  if (!date.ok()) return NAN;
  return seconds_a_day *
         static_cast<double>(std::chrono::sys_days(date).time_since_epoch().count());
}

double clock_seconds(double hour, double minute, double second) {
  return hour <= 24 && minute < 60 && second < 61 ? 3600 * hour + 60 * minute + second : NAN;
}

/// A run of digits or of letters.
struct TimePart {
  std::string word;  ///< In lower case; empty for digits.
  double number = 0;
  int digits = 0;
  char mark = ' ';  ///< The last character before it.
};

std::vector<TimePart> time_parts(std::string_view text) {
  constexpr std::size_t max_length = 64;
  std::vector<TimePart> parts;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    const char before = at == 0 ? ' ' : text[at - 1];
    if (!is_digit(c) && !is_letter(c)) {
      if (std::string_view(" -/.,:+").find(c) == text.npos) return {};
      continue;
    }
    if (at > max_length) return {};
    if (is_digit(c) ? !is_digit(before) : !is_letter(before)) parts.push_back({.mark = before});
    if (is_letter(c)) parts.back().word += to_lower(c);
    if (is_digit(c))
      parts.back().number = 10 * parts.back().number + (c - '0'), ++parts.back().digits;
  }
  std::erase_if(parts, [](const TimePart& part) {
    return !part.word.empty() &&
           is_one_of(
               part.word,
               "t z utc gmt at of st nd rd th mon tue tues wed thu thur thurs fri sat sun monday "
               "tuesday wednesday thursday friday saturday sunday");
  });
  return parts;
}

/// From 1, or NaN.
double month_named(const std::string& word) {
  constexpr auto months = std::to_array<std::string_view>(
      {"january", "february", "march", "april", "may", "june", "july", "august", "september",
       "october", "november", "december"});
  const auto* found =
      std::ranges::find_if(months, [&](std::string_view month) { return month.starts_with(word); });
  return word.size() < 3 || found == months.end() ? NAN
                                                  : static_cast<double>(found - months.begin() + 1);
}

/// Hours and minutes, and perhaps seconds, their fraction, am or pm, and an offset from UTC.
double read_clock(std::span<const TimePart> parts) {
  std::size_t at = 0;
  const auto next_is = [&](std::string_view marks) {
    return at < parts.size() && parts[at].digits > 0 && marks.find(parts[at].mark) != marks.npos;
  };
  double hour = parts[at++].number;
  const double minute = parts[at++].number;
  double second = next_is(":") ? parts[at++].number : 0;
  if (next_is(".,")) second += parts[at].number / std::pow(10, parts[at].digits), ++at;
  if (at < parts.size() && (parts[at].word == "am" || parts[at].word == "pm")) {
    hour = hour > 12 ? NAN : std::fmod(hour, 12) + (parts[at].word == "pm" ? 12 : 0);
    ++at;
  }
  double offset = 0;
  if (next_is("+-")) {
    const TimePart& zone = parts[at++];
    offset = zone.digits > 2
                 ? clock_seconds(std::floor(zone.number / 100), std::fmod(zone.number, 100), 0)
                 : clock_seconds(zone.number, next_is(":") ? parts[at++].number : 0, 0);
    if (zone.mark == '-') offset = -offset;
  }
  return at == parts.size() ? clock_seconds(hour, minute, second) - offset : NAN;
}

double read_date(std::span<const TimePart> parts, bool day_first) {
  // Its outline: 9 for one or two digits, Y for four, M for a month's name, q and w for themselves.
  std::string outline;
  std::array<double, 3> v{};
  if (parts.size() > v.size()) return NAN;
  for (const TimePart& part : parts) {
    const bool is_period = part.word == "q" || part.word == "w";
    v[outline.size()] = part.word.empty() ? part.number : month_named(part.word);
    outline += is_period            ? part.word[0]
               : !part.word.empty() ? 'M'
               : part.digits == 4   ? 'Y'
               : part.digits <= 2   ? '9'
                                    : '?';
  }
  // Two digits are a year from 1969 to 2068, as in POSIX.
  const double year = outline.ends_with('9') ? v[2] + (v[2] < 69 ? 2000 : 1900) : v[2];
  if (outline == "Y99" || outline == "YM9") return midnight_of(v[0], v[1], v[2]);
  if (outline == "Y9" || outline == "YM") return midnight_of(v[0], v[1], 1);
  if (outline == "9Y" || outline == "MY") return midnight_of(v[1], v[0], 1);
  if (outline == "Yq9") return midnight_of(v[0], 3 * v[2] - 2, 1);
  if (outline == "q9Y") return midnight_of(v[2], 3 * v[1] - 2, 1);
  if (outline == "Yw9" && v[2] >= 1 && v[2] <= 53) {
    // The first week holds 4 January. 5 January 1970 was a Monday.
    const double weeks = std::floor((midnight_of(v[0], 1, 4) / seconds_a_day - 4) / 7);
    return (7 * (weeks + v[2] - 1) + 4) * seconds_a_day;
  }
  const bool is_plain = outline == "99Y" || (outline == "999" && parts[2].digits == 2);
  if (outline == "9MY" || outline == "9M9" || (is_plain && day_first))
    return midnight_of(year, v[1], v[0]);
  return outline == "M9Y" || outline == "M99" || is_plain ? midnight_of(year, v[0], v[1]) : NAN;
}

/// For spellings that are all dates either way. Points stand between the parts only where the day
/// comes first. And twelve days that recur in one month of each year are rather twelve months.
std::optional<bool> likely_order(std::span<const std::string> spellings) {
  std::array<std::set<double>, 3> seen;
  for (const std::string& text : spellings) {
    const std::vector<TimePart> parts = time_parts(text);
    if (parts.size() < 3 || parts[0].digits > 2) continue;
    if (parts[1].mark == '.') return true;
    for (std::size_t k = 0; k < seen.size(); ++k) seen[k].insert(parts[k].number);
  }
  if (seen[2].size() < 2 || (seen[0].size() == 1) == (seen[1].size() == 1)) return std::nullopt;
  return seen[0].size() == 1;
}

}  // namespace

double read_time(std::string_view text, bool day_first) {
  const std::vector<TimePart> parts = time_parts(text);
  if (parts.size() < 2) return NAN;
  const auto minutes = std::find_if(parts.begin() + 1, parts.end(),
                                    [](const TimePart& part) { return part.mark == ':'; });
  if (minutes == parts.end()) return read_date(parts, day_first);
  const auto clock = minutes - 1;
  if (clock->digits == 0 || minutes->digits != 2) return NAN;
  return (clock == parts.begin() ? 0 : read_date({parts.begin(), clock}, day_first)) +
         read_clock({clock, parts.end()});
}

double time_of_number(double number) {
  if (number >= 1000 && number < 3000) {
    const double year = std::floor(number);
    return std::lerp(midnight_of(year, 1, 1), midnight_of(year + 1, 1, 1), number - year);
  }
  constexpr double spreadsheet_days_to_1970 = 25'569;
  if (number >= 3000 && number < 100'000)
    return (number - spreadsheet_days_to_1970) * seconds_a_day;
  for (const int pairs : {1, 2, 4, 5}) {
    const double year = std::floor(number / std::pow(100, pairs));
    if (!(year >= 1000 && year < 3000)) continue;
    const auto pair = [&](int k, double absent) {
      return k > pairs ? absent : std::fmod(std::floor(number / std::pow(100, pairs - k)), 100);
    };
    return midnight_of(year, pair(1, 1), pair(2, 1)) +
           clock_seconds(pair(3, 0), pair(4, 0), pair(5, 0));
  }
  for (const double second : {1.0, 1e3, 1e6, 1e9}) {
    if (number >= 3e8 * second && number < 1e10 * second) return number / second;
  }
  return NAN;
}

TypedColumn read_as_times(const TableBody& table, Index position, std::optional<bool> day_first) {
  TypedColumn column{
      std::move(table.fetch({&position, 1}, Table::max_rows, table.options.decimal)[0]), position};
  column.day_first = day_first;
  const auto is_gap = [&](std::string_view text) {
    return spells_missing(text) || is_declared_missing(text, table.options);
  };
  std::array<std::vector<double>, 2>
      readings;  // Of each spelling, with the month first and with the day.
  for (const std::string& text : column.levels) {
    const Cell cell = read_cell(text);
    for (const int order : {0, 1}) {
      readings[order].push_back(is_gap(text)                   ? NAN
                                : cell.kind == CellKind::plain ? time_of_number(cell.value)
                                                               : read_time(text, order == 1));
    }
  }
  const auto failures = [&](int order) {
    return std::ranges::count_if(readings[order], [](double time) { return std::isnan(time); });
  };
  const auto differing = std::ranges::mismatch(readings[0], readings[1], [](double a, double b) {
                           return a == b || (std::isnan(a) && std::isnan(b));
                         }).in1;
  if (!day_first && differing != readings[0].end()) {
    column.day_first =
        failures(0) == failures(1) ? likely_order(column.levels) : failures(1) < failures(0);
    if (!column.day_first) {
      column.fault =
          Diagnostic("date_order",
                     fmt::format("no cell shows whether the day or the month comes first in {}.\n",
                                 in_quotes(column.levels[differing - readings[0].begin()])),
                     {.source = table.source, .column = column.name});
    }
  }
  for (Index i = 0; i < std::ssize(column.values) && column.type != ColumnType::time; ++i) {
    double& value = column.values[i];
    if (std::isnan(value)) continue;
    value = column.type == ColumnType::number
                ? time_of_number(value)
                : readings[column.day_first.value_or(false) ? 1 : 0][static_cast<Index>(value)];
    if (!std::isnan(value) || column.fault || is_gap(table.cell(i, position))) continue;
    const std::string text = table.cell(i, position);
    column.fault =
        Diagnostic("stray_date", fmt::format("expected a date, found {}.\n", in_quotes(text)),
                   table.place(i, position))
            .advise("If this marks a missing value, pass {}.", {{"missing", text}});
  }
  column.type = ColumnType::time;
  column.levels = {};
  column.extent = ValueRange::of(column.values);
  return column;
}

}  // namespace posterity
