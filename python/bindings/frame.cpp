#include "frame.h"

#include <fmt/compile.h>

#include <array>
#include <cmath>

namespace posterity::python {
namespace {

void append(std::string& text, std::string_view cell) {
  text += '"';
  for (const char c : cell) {
    if (c == '"') text += '"';
    text += c == '\n' || c == '\r' ? ' ' : c;
  }
  text += '"';
}

void append(std::string& text, double cell) {
  if (std::isnan(cell)) {
    text += "NA";
  } else {
    std::array<char, 32> digits{};  // The longest double takes 24.
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), cell));
  }
}

}  // namespace

Table to_table(std::span<const FrameColumn> columns, Index rows, ReadOptions options,
               const std::function<void()>& poll) {
  std::string text;
  for (const FrameColumn& column : columns) {
    append(text, column.name);
    text += &column == &columns.back() ? '\n' : ',';
  }
  for (Index i = 0; i < rows; ++i) {
    if (i % 256 == 0) poll();
    for (const FrameColumn& column : columns) {
      std::visit([&](const auto& cells) { append(text, cells[i]); }, column.cells);
      text += &column == &columns.back() ? '\n' : ',';
    }
  }
  options.separator = ',';
  options.decimal = '.';
  options.header = true;
  options.skip = 0;
  options.skip_footer = 0;
  return Table::parse(std::move(text), "X", options);
}

}  // namespace posterity::python
