#include "transform/transform.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/context.h"
#include "io/text/decimal_marks.h"
#include "io/text/notations.h"
#include "io/text/times.h"
#include "table/names.h"
#include "transform/missing_codes.h"

namespace posterity {
namespace {

// Finds a spelling among a fit's levels: as it is, or by ever looser keys for as long as they leave
// one choice. No spelling's answer depends on the others.
class LevelFinder {
 public:
  explicit LevelFinder(std::span<const std::string> levels) {
    const bool is_flag =
        levels.size() <= 2 && std::ranges::all_of(levels, [](const std::string& level) {
          return read_flag(level).has_value();
        });
    kinds_ = is_flag ? 5 : 4;
    for (std::size_t code = 0; code < levels.size(); ++code) {
      for (int kind = 0; kind < kinds_; ++kind) {
        const auto [entry, is_new] = codes_.try_emplace(key(levels[code], kind), code);
        if (!is_new) entry->second = NAN;
      }
    }
  }

  struct Match {
    double code = NAN;
    bool is_by_value = false;  ///< As 417 is for 0417, once a spreadsheet has saved it.
  };

  [[nodiscard]] Match find(std::string_view text) const {
    // "NA" and "-" are levels only as the fit spelled them.
    for (int kind = 0; kind < (spells_missing(text) ? 1 : kinds_); ++kind) {
      const std::string wanted = key(text, kind);
      const auto found = wanted.size() > 1 ? codes_.find(wanted) : codes_.end();
      if (found != codes_.end() && !std::isnan(found->second)) return {found->second, kind == 3};
    }
    return {};
  }

 private:
  static std::string key(std::string_view text, int kind) {
    const std::string start = std::to_string(kind);
    if (kind == 0) return start + std::string(text);
    if (kind <= 2)
      return start + level_key(text, kind == 1 ? LetterCase::kept : LetterCase::ignored);
    if (kind == 4)
      return read_flag(text) ? start + std::to_string(read_flag(text).value_or(0)) : start;
    const double value = read_cell(text).value;
    return std::abs(value) < least_inexact ? fmt::format("{}{}", start, value + 0.0) : start;
  }

  int kinds_ = 0;
  std::unordered_map<std::string, double> codes_;  ///< NaN for a key that several levels have.
};

TypedColumn match_levels(const TableBody& table, StoredColumn spelled, Index position,
                         const Variable& known) {
  TypedColumn column{std::move(spelled), position};
  const LevelFinder finder(known.levels);
  std::vector<double> codes;
  std::vector<std::string> strangers;
  for (const std::string& text : column.levels) {
    auto [code, is_by_value] = finder.find(text);
    const bool is_gap =
        is_declared_missing(text, table.options) ||
        (std::isnan(code) && column.type == ColumnType::text && spells_missing(text));
    if (!is_gap && std::isnan(code)) {
      code = static_cast<double>(known.levels.size());
      strangers.push_back(text);
    } else if (!is_gap && is_by_value && column.warnings.empty()) {
      column.warnings.emplace_back(
          "level_by_value", fmt::format("Took {} in column {} for the known level {}.",
                                        in_quotes(text), in_quotes(column.name),
                                        in_quotes(known.levels[static_cast<std::size_t>(code)])));
    }
    codes.push_back(is_gap ? NAN : code);
  }
  if (!strangers.empty()) {
    column.warnings.emplace_back(
        "unseen_levels",
        fmt::format("Column {} has {} that no known row has: {}.", in_quotes(column.name),
                    counted(std::ssize(strangers), "value"), in_quotes(strangers, 5)));
  }
  for (double& value : column.values) {
    if (!std::isnan(value)) value = codes[static_cast<std::size_t>(value)];
  }
  column.type = ColumnType::category;
  column.levels = known.levels;
  column.extent = ValueRange::of(column.values);
  return column;
}

void match_format(const TableBody& table, TypedColumn& column, const NumberColumn& known) {
  const std::string& unit = column.format.unit;
  if (!unit.empty() && !known.unit.empty() && unit != known.unit) {
    throw InputError({"other_unit",
                      fmt::format("expected the fit's unit {}, found {}.", in_quotes(known.unit),
                                  in_quotes(unit)),
                      {.source = table.source, .column = column.name}});
  }
  // A spreadsheet shows 29% and stores 0.29, so the side without the sign may hold either.
  const auto are_shares = [](double low, double high) {
    return low >= -1.5 && high <= 1.5 && (low < 0 || high > 0);
  };
  const bool fit_has_shares = known.low <= known.high && are_shares(known.low, known.high);
  const bool has_shares =
      column.extent.count > 0 && are_shares(column.extent.low, column.extent.high);
  if ((known.unit == "%" && unit.empty() && has_shares && !fit_has_shares &&
       !column.extent.whole) ||
      (unit == "%" && known.unit.empty() && fit_has_shares && !has_shares &&
       column.extent.high > 0)) {
    throw InputError({"other_unit",
                      "of the fit's values and these, one side has percentages such as 29% and the "
                      "other shares such as 0.29.\nWrite both alike.",
                      {.source = table.source, .column = column.name}});
  }
  if (!unit.empty() && known.unit.empty() && known.low <= known.high) {
    column.warnings.emplace_back(
        "unit", fmt::format("Took {} to be the unit that column {} had in the fit.",
                            in_quotes(unit), in_quotes(column.name)));
  }
  if (!table.options.keep_codes && !known.missing_codes.empty()) blank(column, known.missing_codes);
}

// The position of each variable, with a warning where the names differ.
std::vector<Index> match_names(const TableBody& table, std::span<const Variable> variables,
                               Diagnostics& warnings) {
  std::vector<std::string> names(variables.size());
  std::ranges::transform(variables, names.begin(), &Variable::name);
  const std::vector<Index> positions = find_each_column(table, names);
  std::vector<bool> taken(table.columns());
  std::string inexact;
  for (std::size_t k = 0; k < names.size(); ++k) {
    const std::string& found = table.names[positions[k]];
    if (taken[positions[k]]) {
      throw InputError(
          {"ambiguous_name",
           fmt::format("column {} stands for two of the fit's columns.", in_quotes(found)),
           {table.source}});
    }
    taken[positions[k]] = true;
    if (found == names[k]) continue;
    inexact += fmt::format("{}{} for {}", inexact.empty() ? "" : ", ", in_quotes(found),
                           in_quotes(names[k]));
  }
  if (!inexact.empty())
    warnings.emplace_back("inexact_names", fmt::format("Took column {}.", inexact));
  return positions;
}

}  // namespace

Selection read_variables(const TableBody& table, std::span<const Variable> variables,
                         bool is_optional) {
  Selection read{std::vector<TypedColumn>(variables.size())};
  const std::vector<Index> positions = match_names(table, variables, read.warnings);
  std::map<Index, std::size_t> variable_at;
  for (std::size_t k = 0; k < positions.size(); ++k) variable_at[positions[k]] = k;
  std::vector<Index> numbers;
  std::vector<NumberColumn> formats;
  std::vector<Index> categories;
  for (const auto& [position, k] : variable_at) {
    if (variables[k].is_time) {
      TypedColumn& times = read.columns[k] =
          read_as_times(table, position, variables[k].day_first, &variables[k]);
      if (times.fault && times.fault->code == "date_order")
        times.fault->advice.push_back({"Write the dates like 2024-01-31.", {}});
      continue;
    }
    (variables[k].is_category() ? categories : numbers).push_back(position);
    if (!variables[k].is_category()) formats.push_back(variables[k]);
  }
  for (TypedColumn& column : read_as_numbers(table, numbers, formats, read.warnings)) {
    const std::size_t k = variable_at[column.position];
    match_format(table, column, variables[k]);
    read.columns[k] = std::move(column);
  }
  std::vector<StoredColumn> spelled = table.spell(categories, Table::max_rows);
  for (std::size_t c = 0; c < categories.size(); ++c) {
    const std::size_t k = variable_at[categories[c]];
    read.columns[k] = match_levels(table, std::move(spelled[c]), categories[c], variables[k]);
  }
  for (TypedColumn& column : read.columns) accept(column, read.warnings, is_optional);
  if (!table.options.keep_codes) blank_missing_codes(read.columns, read.warnings);
  for (const TypedColumn& column : read.columns) {
    if (column.extent.count > 0) continue;
    read.warnings.emplace_back("empty_column",
                               fmt::format("Column {} is empty.", in_quotes(column.name)));
  }
  return read;
}

Matrix to_matrix(std::span<TypedColumn> columns, Index rows) {
  const Index width = std::ssize(columns);
  Matrix values(rows, width);
  // A cache line from each of this many rows stays in the first cache.
  constexpr Index tile_rows = 128;
  const Index block_rows = std::max(tile_rows, cells_per_block / std::max<Index>(width, 1));
  parallel_for((rows + block_rows - 1) / block_rows, [&](Index block) {
    const Index end = std::min(rows, (block + 1) * block_rows);
    for (Index top = block * block_rows; top < end; top += tile_rows) {
      for (Index j = 0; j < width; ++j) {
        const double* column = columns[j].values.data();
        for (Index i = top; i < std::min(end, top + tile_rows); ++i) values(i, j) = column[i];
      }
    }
  });
  for (TypedColumn& column : columns) column.values = std::vector<double>();
  return values;
}

Inputs to_inputs(const TableBody& table, Selection selection) {
  Inputs inputs{.values = to_matrix(selection.columns, table.rows()),
                .warnings = table.warnings,
                .decimal = prevailing_mark(table, selection.columns)};
  for (const TypedColumn& column : selection.columns) inputs.columns.push_back(variable_of(column));
  std::ranges::move(selection.warnings, std::back_inserter(inputs.warnings));
  return inputs;
}

void warn_of_empty_rows(const TableBody& table, std::span<const TypedColumn> columns,
                        Diagnostics& warnings) {
  const auto is_full = [&](const TypedColumn& column) {
    return column.extent.count == table.rows();
  };
  if (std::ranges::any_of(columns, is_full)) return;
  Index count = 0;
  Index first = 0;
  for (Index i = 0; i < table.rows(); ++i) {
    const auto is_missing = [i](const TypedColumn& column) { return std::isnan(column.values[i]); };
    if (std::ranges::all_of(columns, is_missing) && count++ == 0) first = i;
  }
  if (count == 0) return;
  warnings.emplace_back("empty_rows",
                        fmt::format("Kept {} with no measurement, starting at {}.",
                                    counted(count, "row"), table.place_of_row(first).text()));
}

void require_complete(const TableBody& table, std::span<const TypedColumn> columns,
                      std::string_view model) {
  Index row = table.rows();
  Index position = 0;
  for (const TypedColumn& column : columns) {
    const Index gap = std::ranges::find_if(column.values, [](double x) { return std::isnan(x); }) -
                      column.values.begin();
    if (gap < row) row = gap, position = column.position;
  }
  if (row == table.rows()) return;
  const std::string text = table.cell(row, position);
  Diagnostic gap("missing_cells",
                 fmt::format("the cell is missing, and the {} model takes no missing cells.\n",
                             printable(model)),
                 table.place(row, position));
  if (read_cell(text).is_number() && table.options.missing.empty()) {
    gap.advice.push_back({"If " + text + " is a measurement, pass {}.", {{"keep_codes", "true"}}});
  } else {
    gap.advice.push_back({"Fill it in, remove the row, or choose a model that takes them.", {}});
  }
  throw InputError(std::move(gap));
}

}  // namespace posterity
