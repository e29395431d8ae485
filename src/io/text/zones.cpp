#include "io/text/zones.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "base/text.h"

namespace posterity {
namespace {

bool skip_mark(std::string_view& text, char mark) {
  if (!text.starts_with(mark)) return false;
  text.remove_prefix(1);
  return true;
}

/// Up to three digits, or -1.
int take_digits(std::string_view& text) {
  int number = -1;
  for (int k = 0; k < 3 && !text.empty() && is_digit(text[0]); ++k, text.remove_prefix(1))
    number = 10 * std::max(number, 0) + (text[0] - '0');
  return number;
}

/// The seconds of such as -3, +05:30 or 1:00:15, or NaN.
double take_duration(std::string_view& text) {
  const double sign = skip_mark(text, '-') ? -1 : 1;
  skip_mark(text, '+');
  double seconds = 0;
  for (const int unit : {3600, 60, 1}) {
    if (unit != 3600 && !skip_mark(text, ':')) break;
    const int number = take_digits(text);
    seconds += number < 0 ? NAN : static_cast<double>(unit * number);
  }
  return sign * seconds;
}

/// Such as CET or <+03>.
void skip_abbreviation(std::string_view& text) {
  if (text.starts_with('<')) text.remove_prefix(std::min(text.find('>'), text.size() - 1) + 1);
  while (!text.empty() && is_letter(text[0])) text.remove_prefix(1);
}

std::int64_t big_endian(std::string_view bytes, Index at, Index size) {
  std::uint64_t bits = 0;
  for (const unsigned char byte : bytes.substr(at, size)) bits = bits << 8U | byte;
  return size == 4 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

}  // namespace

std::optional<TimeZone> TimeZone::named(std::string_view name) {
  std::string_view offset = name.substr(name.starts_with("UTC") ? 3 : 0);
  if (offset.empty() || offset[0] == '+' || offset[0] == '-') {
    TimeZone zone;
    zone.offsets_ = {offset.empty() ? 0 : take_duration(offset)};
    return offset.empty() && !std::isnan(zone.offsets_[0]) ? std::optional(zone) : std::nullopt;
  }
  // The name comes from a user's file, and must not lead out of the folder.
  const auto is_plain = [](char c) {
    return is_letter(c) || is_digit(c) ||
           std::string_view("/_+-").find(c) != std::string_view::npos;
  };
  if (!is_letter(name[0]) || !std::ranges::all_of(name, is_plain)) return std::nullopt;
  const char* const own = std::getenv("TZDIR");  // NOLINT(concurrency-mt-unsafe): nothing sets it.
  for (const char* folder : {own, "/usr/share/zoneinfo", "/usr/lib/zoneinfo", "/etc/zoneinfo"}) {
    if (folder == nullptr) continue;
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    if (std::error_code failure; std::filesystem::is_regular_file(path, failure))
      return from_bytes(read_file(path, mebibyte));
  }
  return std::nullopt;
}

// Two blocks, each after a header of six counts. The first has times of four bytes, and is skipped.
std::optional<TimeZone> TimeZone::from_bytes(std::string_view bytes) {
  constexpr Index header = 44;
  constexpr Index type_bytes = 6;
  TimeZone zone;
  for (const Index width : {4, 8}) {
    if (std::ssize(bytes) < header || !bytes.starts_with("TZif")) return std::nullopt;
    const auto count = [&](Index k) -> Index {
      return static_cast<std::uint32_t>(big_endian(bytes, 20 + 4 * k, 4));
    };
    const Index changes = count(3);
    const Index types = header + changes * (width + 1);
    const Index end =
        types + count(4) * type_bytes + count(5) + count(2) * (width + 4) + count(1) + count(0);
    if (end > std::ssize(bytes)) return std::nullopt;
    for (Index k = 0; width == 8 && k < changes; ++k) {
      const Index before = k == 0 ? 0 : big_endian(bytes, header + changes * width + k - 1, 1);
      if (before >= count(4)) return std::nullopt;
      zone.changes_.push_back(static_cast<double>(big_endian(bytes, header + k * width, width)));
      zone.offsets_.push_back(
          static_cast<double>(big_endian(bytes, types + before * type_bytes, 4)));
    }
    bytes.remove_prefix(end);
  }
  if (!skip_mark(bytes, '\n') || !std::ranges::is_sorted(zone.changes_) ||
      !zone.read_rule(bytes.substr(0, bytes.find('\n'))))
    return std::nullopt;
  return zone;
}

// Such as CET-1CEST,M3.5.0,M10.5.0/3. Its offsets count westwards.
bool TimeZone::read_rule(std::string_view rule) {
  skip_abbreviation(rule);
  const double standard = offsets_.emplace_back(-take_duration(rule));
  if (rule.empty()) return !std::isnan(standard);
  skip_abbreviation(rule);
  Summer summer{rule.starts_with(',') ? standard + 3600 : -take_duration(rule)};
  for (Change& end : summer.ends) {
    if (!skip_mark(rule, ',') || !skip_mark(rule, 'M')) return false;
    end.month = take_digits(rule);
    end.week = skip_mark(rule, '.') ? take_digits(rule) : -1;
    end.weekday = skip_mark(rule, '.') ? take_digits(rule) : -1;
    if (skip_mark(rule, '/')) end.time = take_duration(rule);
    if (end.month < 1 || end.month > 12 || end.week < 1 || end.week > 5 || end.weekday < 0 ||
        end.weekday > 6 || std::isnan(end.time))
      return false;
  }
  summer_ = summer;
  return rule.empty() && !std::isnan(standard + summer.offset);
}

double TimeZone::Change::local_time(int year) const {
  const std::chrono::year_month of = std::chrono::year(year) / month;
  const std::chrono::weekday day(weekday);
  const std::chrono::sys_days date = week == 5 ? std::chrono::sys_days(of / day[std::chrono::last])
                                               : std::chrono::sys_days(of / day[week]);
  return 86'400 * static_cast<double>(date.time_since_epoch().count()) + time;
}

double TimeZone::offset_at(double instant) const {
  constexpr double furthest = 8e11;  // The years that std::chrono takes.
  const Index passed = std::ranges::upper_bound(changes_, instant) - changes_.begin();
  if (passed < std::ssize(changes_) || !summer_ || !(std::abs(instant) < furthest))
    return offsets_[passed];
  const std::chrono::sys_days day{std::chrono::days(static_cast<int>(instant / 86'400))};
  const auto year = static_cast<int>(std::chrono::year_month_day(day).year());
  const double begin = summer_->ends[0].local_time(year) - offsets_.back();
  const double end = summer_->ends[1].local_time(year) - summer_->offset;
  const bool is_summer =
      begin < end ? instant >= begin && instant < end : instant >= begin || instant < end;
  return is_summer ? summer_->offset : offsets_.back();
}

}  // namespace posterity
