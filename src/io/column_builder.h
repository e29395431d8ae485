// One column from cells that each state their own type.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "posterity/table.h"

namespace posterity {

/// The column has the type of its cells. If these differ, it is text, with each cell spelled in
/// full.
class ColumnBuilder {
 public:
  void add_gap() { column_.values.push_back(NAN); }
  void add_number(double value) { add(ColumnType::number, value); }
  void add_time(double seconds) { add(ColumnType::time, seconds); }
  void add_boolean(bool value);
  void add_text(std::string_view text);

  /// Makes the column a category, and gives the level's position for `add_level`.
  [[nodiscard]] double declare_level(std::string_view level);
  void add_level(double position) { column_.values.push_back(position); }

  [[nodiscard]] Column finish(std::string name) &&;

 private:
  void add(ColumnType type, double value);
  void take_type(ColumnType type);
  [[nodiscard]] double position_of(std::string_view level);

  Column column_{.type = ColumnType::number};
  bool has_type_ = false;
  std::unordered_map<std::string, double> positions_;
};

/// A cell that is no gap as text: a level, a number in its shortest exact form, or a time.
[[nodiscard]] std::string spelled_cell(const Column& column, double value);
/// "26:05:09", with any fraction of a second.
[[nodiscard]] std::string spelled_clock(double seconds);
[[nodiscard]] bool is_boolean(const Column& column);

}  // namespace posterity
