#include "io/text/times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>

#include "base/text.h"
#include "io/text/cells.h"
#include "io/text/clocks.h"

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
           is_one_of(part.word,
                     "t at of st nd rd th mon tue tues wed thu thur thurs fri sat sun monday "
                     "tuesday wednesday thursday friday saturday sunday");
  });
  return parts;
}

bool names_utc(const TimePart& part) {
  return !part.word.empty() && is_one_of(part.word, "z utc gmt");
}

/// Two digits are a year from 1969 to 2068, as in POSIX.
double full_year(double digits) { return digits + (digits < 69 ? 2000 : 1900); }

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

struct WrittenTime {
  double seconds = NAN;
  double offset = NAN;  ///< From UTC, if it is stated.
};

/// Hours and minutes, and perhaps seconds, their fraction, am or pm, and an offset from UTC.
WrittenTime read_clock(std::span<const TimePart> parts) {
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
  double offset = NAN;
  if (at < parts.size() && names_utc(parts[at])) offset = 0, ++at;
  if (next_is("+-")) {
    const TimePart& zone = parts[at++];
    offset = zone.digits > 2
                 ? clock_seconds(std::floor(zone.number / 100), std::fmod(zone.number, 100), 0)
                 : clock_seconds(zone.number, next_is(":") ? parts[at++].number : 0, 0);
    if (zone.mark == '-') offset = -offset;
  }
  if (at < parts.size() && names_utc(parts[at])) ++at;
  return {at == parts.size() ? clock_seconds(hour, minute, second) : NAN, offset};
}

double read_date(std::span<const TimePart> parts, bool day_first) {
  // Its outline: 9 for one or two digits, Y for four, M for a month's name, and
  // the first letter of a period's word for itself.
  std::string outline;
  std::array<double, 3> v{};
  if (parts.size() > v.size()) return NAN;
  for (const TimePart& part : parts) {
    const bool is_period = !part.word.empty() && is_one_of(part.word, "h m q w wk");
    v[outline.size()] = part.word.empty() ? part.number : month_named(part.word);
    outline += is_period            ? part.word[0]
               : !part.word.empty() ? 'M'
               : part.digits == 4   ? 'Y'
               : part.digits <= 2   ? '9'
                                    : '?';
  }
  const double year = outline.ends_with('9') ? full_year(v[2]) : v[2];
  if (outline == "Y99" || outline == "YM9") return midnight_of(v[0], v[1], v[2]);
  if (outline == "Y9" || outline == "YM") return midnight_of(v[0], v[1], 1);
  if (outline == "9Y" || outline == "MY") return midnight_of(v[1], v[0], 1);
  if (outline == "M9" && parts[1].digits == 2) return midnight_of(full_year(v[1]), v[0], 1);
  if (outline == "9M" && parts[0].digits == 2) return midnight_of(full_year(v[0]), v[1], 1);
  for (const auto& [letter, months] : {std::pair('m', 1), {'q', 3}, {'h', 6}}) {
    const auto start = [&](double of_year, double period) {
      return midnight_of(of_year, months * (period - 1) + 1, 1);
    };
    if (outline == std::string{'Y', letter, '9'}) return start(v[0], v[2]);
    if (outline == std::string{letter, '9', 'Y'}) return start(v[2], v[1]);
    if (outline == std::string{'9', letter, 'Y'}) return start(v[2], v[0]);
  }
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

WrittenTime read_written_time(std::string_view text, bool day_first) {
  std::vector<TimePart> parts = time_parts(text);
  const auto has_colon = [](const TimePart& part) { return part.mark == ':'; };
  if (std::ranges::none_of(parts, has_colon)) std::erase_if(parts, names_utc);
  if (parts.size() < 2) return {};
  auto minutes = std::find_if(parts.begin() + 1, parts.end(), has_colon);
  if (minutes == parts.end()) return {read_date(parts, day_first)};
  const auto clock = minutes - 1;
  if (clock->digits == 0 || minutes->digits != 2) return {};
  WrittenTime time = read_clock({clock, parts.end()});
  if (clock != parts.begin()) time.seconds += read_date({parts.begin(), clock}, day_first);
  return time;
}

}  // namespace

double read_time(std::string_view text, bool day_first) {
  return read_written_time(text, day_first).seconds;
}

// They are months if they fill a run of months better than a run of days, and at least as well as
// quarters would. One that is no day of any year settles it.
bool are_yearless_days(std::span<const std::string> spellings) {
  constexpr double leap_year = 2000;
  constexpr double months_a_quarter = 3;
  std::set<double> days;
  std::set<double> months;
  for (const std::string& text : spellings) {
    const std::vector<TimePart> parts = time_parts(text);
    if (parts.size() != 2) continue;
    const int named = parts[0].word.empty() ? 1 : 0;
    const double month = month_named(parts[named].word);
    const TimePart& other = parts[1 - named];
    if (std::isnan(month) || other.digits == 0 || other.digits > 2) continue;
    const double day = midnight_of(leap_year, month, other.number) / seconds_a_day;
    if (std::isnan(day)) return false;
    days.insert(day);
    months.insert(12 * full_year(other.number) + month);
  }
  if (days.empty()) return false;
  const double span = *months.rbegin() - *months.begin();
  return span >= *days.rbegin() - *days.begin() ||
         span > months_a_quarter * static_cast<double>(months.size());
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

TypedColumn read_as_times(const TableBody& table, Index position, std::optional<bool> day_first,
                          const Variable* fitted) {
  TypedColumn column{
      std::move(table.fetch({&position, 1}, Table::max_rows, table.options.decimal)[0]), position};
  column.day_first = day_first;
  std::vector<double> offsets(column.values.size(), NAN);
  if (column.type == ColumnType::time) offsets = to_local_times(table, column), column.levels = {};
  const auto is_gap = [&](std::string_view text) {
    return spells_missing(text) || is_declared_missing(text, table.options);
  };
  std::array<std::vector<double>, 2>
      readings;  // Of each spelling, with the month first and with the day.
  std::vector<double> spelled_offsets;
  for (const std::string& text : column.levels) {
    const Cell cell = read_cell(text);
    WrittenTime time;
    for (const int order : {0, 1}) {
      if (!is_gap(text)) {
        time = cell.kind == CellKind::plain ? WrittenTime{time_of_number(cell.value)}
                                            : read_written_time(text, order == 1);
      }
      readings[order].push_back(time.seconds);
    }
    spelled_offsets.push_back(time.offset);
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
    if (column.type != ColumnType::number) offsets[i] = spelled_offsets[static_cast<Index>(value)];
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
  settle_clock(table, offsets, fitted, column);
  column.type = ColumnType::time;
  column.levels = {};
  column.extent = ValueRange::of(column.values);
  return column;
}

}  // namespace posterity
