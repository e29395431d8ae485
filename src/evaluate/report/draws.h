// Draws from a prior as a table, as JSON and as a page.
#pragma once

#include <string>

#include "evaluate/draws.h"
#include "posterity/table.h"

namespace posterity {

/// The columns are `set` if there are several, x1, x2 and so on, and then `y` or `label`. Levels
/// and classes are words, such as "c0", so that the table is read as it was drawn.
void write_csv(const Draws& draws, const TextSink& sink);
void write_json(const Draws& draws, const TextSink& sink);
/// Plots of the first sets.
[[nodiscard]] std::string report_html(const Draws& draws);

}  // namespace posterity
