// The parts that every report is made of.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "plot/wording.h"

namespace posterity {

// These take markup, so a user's text must be escaped first.

[[nodiscard]] std::string heading(std::string_view title, std::string_view explanation);
[[nodiscard]] std::string captioned(std::string_view svg, std::string_view caption);
/// `body` shows when the reader opens it.
[[nodiscard]] std::string folded(std::string_view summary, std::string_view body);
/// A table's cell, whose colour is the stronger the nearer `strength` is to 1.
[[nodiscard]] std::string shaded_cell(std::string_view content, std::string_view colour,
                                      double strength);
/// An element whose styles touch nothing outside it, for a notebook.
[[nodiscard]] std::string as_element(std::string_view body);

// These take plain text, but for `body`.

struct KeyFigure {
  std::string name;
  std::string value;
  std::string remark;
};

[[nodiscard]] std::string meter(double share, std::string_view text);
[[nodiscard]] std::string key_figures(std::span<const KeyFigure> figures);
/// The grid's first row names the columns.
[[nodiscard]] std::string grid_table(const Grid& grid);
/// A section with the warnings, or nothing if there are none.
[[nodiscard]] std::string notes(std::span<const std::string> warnings);
/// A whole page with no script and no outside resource. The title may be empty.
[[nodiscard]] std::string as_page(std::string_view title, std::string_view headline,
                                  std::string_view body);

}  // namespace posterity
