#include "io/text/clocks.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "io/text/zones.h"

namespace posterity {
namespace {

/// Summer time moves a place's clock by this much at most.
constexpr double summer_shift = 3600;

std::optional<TimeZone> zone_or_fault(const TableBody& table, const std::string& name,
                                      TypedColumn& column) {
  std::optional<TimeZone> zone = TimeZone::named(name);
  if (!zone) {
    column.fault = Diagnostic(
        "unknown_zone",
        fmt::format("this system does not know the time zone {}.\nInstall its tzdata, name a "
                    "folder of zones in TZDIR, or give local times without a zone.",
                    in_quotes(name)),
        {.source = table.source, .column = column.name});
  }
  return zone;
}

bool is_all_utc(std::span<const double> offsets) { return offsets.size() == 1 && offsets[0] == 0; }

}  // namespace

std::vector<double> to_local_times(const TableBody& table, TypedColumn& column) {
  std::vector<double> offsets(column.values.size(), NAN);
  if (column.levels.empty()) return offsets;
  const std::optional<TimeZone> zone = zone_or_fault(table, column.levels[0], column);
  if (!zone) return offsets;
  if (zone->is_place()) column.zone = column.levels[0];
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    if (!std::isnan(column.values[i]))
      column.values[i] += offsets[i] = zone->offset_at(column.values[i]);
  }
  return offsets;
}

// A fit that knows its zone, or is in UTC, takes any stated time. One that has only a place's
// offsets cannot tell which hour a time from elsewhere is there.
void settle_clock(const TableBody& table, std::span<const double> offsets, const Variable* fitted,
                  TypedColumn& column) {
  std::set<double> stated;
  for (const double offset : offsets) {
    if (!std::isnan(offset)) stated.insert(offset);
  }
  column.offsets.assign(stated.begin(), stated.end());
  if (fitted == nullptr || fitted->offsets.empty() || stated.empty()) return;
  const std::vector<double>& known = fitted->offsets;
  if (!fitted->zone.empty() || is_all_utc(known)) {
    const std::optional<TimeZone> zone =
        zone_or_fault(table, fitted->zone.empty() ? "UTC" : fitted->zone, column);
    for (std::size_t i = 0; zone && i < offsets.size(); ++i) {
      if (!std::isnan(offsets[i]))
        column.values[i] += zone->offset_at(column.values[i] - offsets[i]) - offsets[i];
    }
    if (fitted->zone.empty() && !is_all_utc(column.offsets)) {
      column.warnings.emplace_back(
          "to_utc", fmt::format("Took the times of {} to UTC, in which the fit has them.",
                                in_quotes(column.name)));
    }
    return;
  }
  const bool is_utc =
      is_all_utc(column.offsets) && column.zone.empty() && std::ranges::count(known, 0.0) == 0;
  const double spread = std::max(known.back(), column.offsets.back()) -
                        std::min(known.front(), column.offsets.front());
  if (is_utc || (known.back() - known.front() <= summer_shift && spread > summer_shift)) {
    column.fault = Diagnostic(
        "other_clock",
        fmt::format(
            "the fit's times are local, and these are in {}.\nWrite them in the fit's local "
            "time, with or without their offset.",
            is_utc ? "UTC" : "another zone"),
        {.source = table.source, .column = column.name});
  }
}

}  // namespace posterity
