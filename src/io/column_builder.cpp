#include "io/column_builder.h"

#include <fmt/format.h>

#include <utility>

#include "table/stated.h"

namespace posterity {

void ColumnBuilder::take_type(ColumnType type) {
  if (!std::exchange(has_type_, true)) column_.type = type;
  if (column_.type == type || column_.type == ColumnType::text) return;
  if (column_.type != ColumnType::category) {
    for (double& value : column_.values) {
      if (!std::isnan(value)) value = position_of(spelled_cell(column_, value));
    }
  }
  column_.type = ColumnType::text;
}

double ColumnBuilder::position_of(std::string_view level) {
  const auto [entry, is_new] = positions_.try_emplace(std::string(level), positions_.size());
  if (is_new) column_.levels.emplace_back(level);
  return entry->second;
}

void ColumnBuilder::add(ColumnType type, double value) {
  if (std::isnan(value)) return add_gap();
  if (!has_type_ || column_.type != type) take_type(type);
  add_level(column_.type == type ? value : position_of(spelled_cell({.type = type}, value)));
}

void ColumnBuilder::add_boolean(bool value) {
  const double no = declare_level("false");
  const double yes = declare_level("true");
  add_level(value ? yes : no);
}

void ColumnBuilder::add_text(std::string_view text) {
  take_type(ColumnType::text);
  add_level(position_of(text));
}

double ColumnBuilder::declare_level(std::string_view level) {
  take_type(ColumnType::category);
  return position_of(level);
}

Column ColumnBuilder::finish(std::string name) && {
  column_.name = std::move(name);
  return std::move(column_);
}

std::string spelled_cell(const Column& column, double value) {
  if (column.type == ColumnType::number) return fmt::format("{}", value);
  if (column.type == ColumnType::time) return time_text(value);
  return column.levels[static_cast<std::size_t>(value)];
}

std::string spelled_clock(double seconds) {
  constexpr double million = 1e6;
  const double micros = std::round(std::abs(seconds) * million);
  const double whole = std::floor(micros / million);
  std::string fraction = fmt::format(".{:06.0f}", std::fmod(micros, million));
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  return fmt::format("{}{:02.0f}:{:02.0f}:{:02.0f}{}", seconds < 0 ? "-" : "",
                     std::floor(whole / 3600), std::fmod(std::floor(whole / 60), 60),
                     std::fmod(whole, 60), fraction);
}

bool is_boolean(const Column& column) {
  return column.type == ColumnType::category &&
         column.levels == std::vector<std::string>{"false", "true"};
}

}  // namespace posterity
