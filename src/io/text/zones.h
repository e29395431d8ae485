// A time zone's offsets from UTC, from the system's files of them (RFC 8536).
#pragma once

#include <array>
#include <optional>
#include <string_view>
#include <vector>

namespace posterity {

class TimeZone {
 public:
  /// Takes "UTC", an offset such as "+01:00" or "UTC+01:00", or a name such as "Europe/Berlin",
  /// which it looks for under TZDIR and the usual folders. Empty if there is no such zone.
  [[nodiscard]] static std::optional<TimeZone> named(std::string_view name);
  /// From the bytes of a TZif file of version 2 or later.
  [[nodiscard]] static std::optional<TimeZone> from_bytes(std::string_view bytes);

  /// In seconds, at an instant in seconds since 1970.
  [[nodiscard]] double offset_at(double instant) const;
  /// Whether it is a place's, rather than one offset for all time.
  [[nodiscard]] bool is_place() const { return !changes_.empty() || summer_; }

 private:
  /// The clocks change at a local time on the nth such weekday of a month; the fifth is the last.
  struct Change {
    int month = 1;
    int week = 1;
    int weekday = 0;
    double time = 7200;

    [[nodiscard]] double local_time(int year) const;
  };
  struct Summer {
    double offset = 0;
    std::array<Change, 2> ends = {};
  };

  /// Reads the rule for the years after the last listed change, as in POSIX's TZ.
  bool read_rule(std::string_view rule);

  std::vector<double> changes_;
  std::vector<double> offsets_;  ///< Before each change, and last the rule's standard time.
  std::optional<Summer> summer_;
};

}  // namespace posterity
