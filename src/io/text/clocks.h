// Which clock a column of times counts by, and how new times come onto a fit's.
#pragma once

#include "io/text/types.h"
#include "posterity/schema.h"

namespace posterity {

/// Turns the instants of a column whose source names a zone into local times, and returns each
/// row's offset from UTC. The fault for a zone that the system lacks has the code "unknown_zone".
[[nodiscard]] std::vector<double> to_local_times(const TableBody& table, TypedColumn& column);

/// Notes the column's `offsets` from each row's, which is NaN where it states none. With a fit's
/// variable it puts the times on that one's clock, or else sets the fault "other_clock".
void settle_clock(const TableBody& table, std::span<const double> offsets, const Variable* fitted,
                  TypedColumn& column);

}  // namespace posterity
