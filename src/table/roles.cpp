#include "table/roles.h"

#include <algorithm>

namespace posterity {

std::vector<Sample> sample_columns(const TableBody& table) {
  const Index count =
      std::min(table.rows(), std::clamp<Index>(cells_per_block / table.columns(), 50, 500));
  std::vector<Sample> samples(table.columns());
  for (Index i = 0; i < count; ++i) {
    FieldReader reader = table.row(i * table.rows() / count);
    for (Sample& sample : samples) sample.push_back(reader.next().trimmed());
  }
  return samples;
}

ScannedColumn preview(const TableBody& table, Index position, const Sample& sample) {
  const std::vector<std::string>& missing = table.options.missing;
  const auto tally_of = [&](std::string_view unit) {
    Tally tally;
    for (Index i = 0; i < std::ssize(sample); ++i) {
      if (std::ranges::find(missing, sample[i]) != missing.end()) continue;
      tally.add(read_cell(sample[i], '.', unit), i);
    }
    return tally;
  };
  ScannedColumn column{{table.names[position]}, position, tally_of("")};
  if (column.tally.count(CellKind::word) > 0) {
    const auto typed = std::ranges::find_if_not(sample, &std::string_view::empty, unit_of);
    const std::string_view unit = typed == sample.end() ? std::string_view() : unit_of(*typed);
    const Tally with_unit = tally_of(unit);
    if (with_unit.is_numeric() &&
        with_unit.count(CellKind::word) < column.tally.count(CellKind::word)) {
      column.unit = unit;
      column.tally = with_unit;
    }
  }
  // Only a first guess, which saves a second pass where it is right.
  const bool has_commas = column.tally.count(CellKind::comma) > 0;
  column.decimal = table.options.decimal.value_or(has_commas ? ',' : '.');
  // With --missing -1, the cell -1.0 is missing too.
  for (const std::string& spelling : missing) {
    const Cell code = read_cell(spelling, column.decimal);
    if (code.is_number()) column.missing_codes.push_back(code.value);
  }
  return column;
}

Role role_of_words(const Sample& sample, const std::optional<Category>& category) {
  const Index filled = std::ssize(sample) - std::ranges::count(sample, std::string_view());
  if (2 * std::ranges::count_if(sample, looks_like_date) > filled) return Role::date;
  if (category) {
    const Index used = std::ssize(category->codes) - std::ranges::count(category->codes, -1);
    if (category->levels.size() == 1 && used == std::ssize(category->codes)) return Role::constant;
    if (2 * std::ssize(category->levels) <= used) return Role::category;
  }
  const auto has_space = [](std::string_view cell) { return cell.find(' ') != cell.npos; };
  Sample sorted = sample;
  std::erase(sorted, "");
  std::ranges::sort(sorted);
  const bool repeats = std::ranges::adjacent_find(sorted) != sorted.end();
  return filled < std::ssize(sample) || repeats || std::ranges::any_of(sample, has_space)
             ? Role::text
             : Role::identifier;
}

}  // namespace posterity
