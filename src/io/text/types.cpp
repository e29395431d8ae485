#include "io/text/types.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/context.h"
#include "base/text.h"
#include "io/text/decimal_marks.h"
#include "io/text/notations.h"
#include "table/names.h"

namespace posterity {
namespace {

/// Numbers with more different values than this are no scale, versions or boxes to tick.
constexpr Index few_values = 50;

// Room for the other spellings of each level, and for a fair sample of the cells.
Index most_spellings(Index max_levels) { return 4 * max_levels + 300; }

// Each spelling of a column of text, read as a number.
struct Readings {
  Readings(const TableBody& table, const Column& text, const NumberColumn& format)
      : counts(text.levels.size()) {
    const bool is_flag = format.low >= 0 && format.high <= 1;
    for (const std::string& level : text.levels) {
      Cell cell = std::ranges::count(table.options.missing, level) > 0 ? Cell{}
                                                                       : read_number(level, format);
      if (const auto flag =
              is_flag && cell.kind == CellKind::word ? read_flag(level) : std::nullopt) {
        cell = {CellKind::plain, static_cast<double>(*flag)};
      }
      if (cell.is_number()) tally.note_zeros(cell.kind, level);
      cells.push_back(cell);
    }
    if (format.unit.empty()) doubt_labels(text.levels, format);
    for (Index i = 0; i < std::ssize(text.values); ++i) {
      if (std::isnan(text.values[i])) continue;
      const auto k = static_cast<std::size_t>(text.values[i]);
      ++counts[k];
      tally.add(cells[k].kind, i);
    }
  }

  // "7 - Very much" is 7 only on a rating scale, whose range a fit knows best.
  void doubt_labels(std::span<const std::string> spellings, const NumberColumn& format) {
    ValueRange scale;
    for (const Cell& cell : cells) scale.add(cell.value);
    if (format.low <= format.high) scale = {.low = format.low, .high = format.high};
    constexpr double longest_scale = 10;
    const bool is_percentage = scale.low == 0 && scale.high == 100;
    if (scale.whole && (scale.high - scale.low <= longest_scale || is_percentage)) return;
    for (std::size_t k = 0; k < cells.size(); ++k) {
      if (cells[k].is_number() && read_labelled(spellings[k])) cells[k] = {CellKind::word};
    }
  }

  std::vector<Cell> cells;
  std::vector<Index> counts;
  Tally tally;
};

// Whether the text is numbers with at most a few slips, or with limits such as <0.8 among them.
bool holds_numbers(const Column& text, const Readings& readings) {
  Index unlabelled = 0;
  bool words_are_bounds = true;
  ValueRange numbers;
  for (std::size_t k = 0; k < text.levels.size(); ++k) {
    const Cell& cell = readings.cells[k];
    if (cell.kind == CellKind::word)
      words_are_bounds = words_are_bounds && is_bound(text.levels[k]);
    if (cell.is_number() && !is_numbered_label(text.levels[k])) unlabelled += readings.counts[k];
    numbers.add(cell.value);
  }
  const Tally& tally = readings.tally;
  const Index words = tally.count(CellKind::word);
  // "1 - Married" and "2 - Single" are levels, and so are 0, 1, 2 and "3+".
  if (tally.numbers() > 0 && unlabelled == 0) return false;
  if (words > 1 && words_are_bounds) return numbers.count > 10 || !numbers.whole;
  // In a short table, a single slip is already a large share.
  return tally.is_numeric() || (words == 1 && tally.numbers() > 1);
}

// Times such as 14:30 may be a clock's or a stopwatch's. A clock stays within a day, and uses much
// of it.
bool is_clock(const TypedColumn& column, const Readings& readings) {
  if (column.format.unit != duration_unit) return false;
  constexpr double hour = 3600;
  double latest = 0;
  for (std::size_t k = 0; k < column.levels.size(); ++k) {
    if (readings.cells[k].value < 0) return false;
    const bool lacks_seconds = std::ranges::count(column.levels[k], ':') == 1;
    latest = std::max(latest, readings.cells[k].value * (lacks_seconds ? 60 : 1));
  }
  return latest >= 7 * hour && latest <= 24 * hour &&
         !has_one_of(words_of(column.name),
                     "duration elapsed length runtime pace lap spent wait finish");
}

void make_numbers(TypedColumn& column, const Readings& readings) {
  for (double& value : column.values) {
    if (!std::isnan(value)) value = readings.cells[static_cast<std::size_t>(value)].value;
  }
  column.type = ColumnType::number;
  column.levels = {};
  column.tally = readings.tally;
  column.decimal = column.format.decimal;
}

// The boxes of "1,3,4" or "2;4", which rise. It is empty for any other text.
std::vector<double> ticks_in(std::string_view text) {
  std::vector<double> boxes;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(",;", start), text.size());
    const std::string_view box = trim_any_space(text.substr(start, end - start));
    const Cell cell = read_cell(box);
    if (cell.kind != CellKind::plain || box.size() > 2 || cell.value < 1 || box[0] == '0' ||
        (!boxes.empty() && cell.value <= boxes.back()))
      return {};
    boxes.push_back(cell.value);
    start = end + 1;
  }
  return boxes;
}

// Lists of ticked boxes. 2,4 alone may be a decimal, unless other columns have decimal points or
// many such pairs all rise, as only about half of all decimals do.
bool holds_ticks(const Column& text, bool others_have_points) {
  std::set<double> seconds;
  Index pairs = 0;
  bool is_no_decimal = others_have_points;
  for (const std::string& level : text.levels) {
    const std::vector<double> boxes = ticks_in(level);
    if (boxes.empty() && !spells_missing(level)) return false;
    if (boxes.size() < 2) continue;
    ++pairs;
    seconds.insert(boxes[1]);
    is_no_decimal = is_no_decimal || read_cell(level).kind == CellKind::word;
  }
  return pairs > 0 && (is_no_decimal || (pairs >= 8 && seconds.size() >= 3));
}

// Versions and codes show themselves by 3.1 beside 3.10, or 417 beside 0417, each more than once.
// Where most values have two spellings, two exports were joined. Long codes show themselves by
// being one double, so that they are `is_inexact`.
std::optional<Diagnostic> twins_in(const Column& text, const Readings& readings, bool is_inexact) {
  std::map<double, std::string> firsts;
  std::vector<std::string> twins;
  for (std::size_t k = 0; k < text.levels.size(); ++k) {
    if (!readings.cells[k].is_number() || (readings.counts[k] < 2 && !is_inexact)) continue;
    const std::string& first =
        firsts.try_emplace(readings.cells[k].value, text.levels[k]).first->second;
    if (level_key(first) != level_key(text.levels[k]))
      twins.insert(twins.end(), {first, text.levels[k]});
  }
  if (twins.empty() || (!is_inexact && twins.size() > 4 && twins.size() > firsts.size()))
    return std::nullopt;
  return Diagnostic("twin_spellings",
                    fmt::format("Column {} has both {} and {}, so it was read as a category.",
                                in_quotes(text.name), in_quotes(twins[0]), in_quotes(twins[1])))
      .advise("If they are one number, spell them alike or name the inputs in {}.", {{"columns"}});
}

bool has_inexact_wholes(const TypedColumn& column) {
  const auto is_inexact = [](double value) { return std::abs(value) >= least_inexact; };
  return column.tally.count(CellKind::plain) == column.tally.numbers() &&
         std::ranges::any_of(
             std::span(column.values).first(std::min<std::size_t>(column.values.size(), 1000)),
             is_inexact);
}

bool has_few_values(const TypedColumn& column) {
  std::set<double> seen;
  for (const double value : column.values) {
    if (!std::isnan(value) && seen.insert(value).second && std::ssize(seen) > few_values)
      return false;
  }
  return true;
}

// A second look at the spelling of those numbers that may be something else.
void find_levels_among_numbers(const TableBody& table, std::span<TypedColumn> columns) {
  const bool has_points =
      table.writes_points || std::ranges::any_of(columns, [](const TypedColumn& column) {
        return column.tally.count(CellKind::point) > 0;
      });
  std::vector<Index> positions;
  for (const TypedColumn& column : columns) {
    const Tally& tally = column.tally;
    const bool may_be_ticks = tally.count(CellKind::comma) > 0 || tally.count(CellKind::word) > 0;
    if (column.type == ColumnType::number && column.format.unit.empty() &&
        (has_inexact_wholes(column) ||
         ((may_be_ticks || tally.padded_digits > 0 || tally.has_trailing_zeros) &&
          has_few_values(column)))) {
      positions.push_back(column.position);
    }
  }
  std::vector<StoredColumn> spelled = table.spell(positions, most_spellings(few_values));
  for (std::size_t k = 0; k < positions.size(); ++k) {
    TypedColumn& column =
        *std::ranges::lower_bound(columns, positions[k], {}, &TypedColumn::position);
    const bool is_inexact = has_inexact_wholes(column);
    if (spelled[k].is_cut && !is_inexact) continue;
    if (table.options.decimal != ',' && holds_ticks(spelled[k], has_points)) {
      column = {std::move(spelled[k]), positions[k]};
      column.warnings.push_back(
          Diagnostic("ticked_boxes", fmt::format("Read column {} as lists of ticked boxes.",
                                                 in_quotes(column.name)))
              .advise("If they are numbers, pass {}.", {{"decimal", "comma"}}));
    } else {
      column.as_levels =
          twins_in(spelled[k], Readings(table, spelled[k], column.format), is_inexact);
    }
  }
}

std::optional<Diagnostic> stray_cell(const TableBody& table, const TypedColumn& column) {
  const bool is_word = column.tally.count(CellKind::word) > 0;
  const CellKind kind = is_word ? CellKind::word : CellKind::infinite;
  if (column.tally.count(kind) == 0) return std::nullopt;
  const Index row = column.tally.first_row(kind);
  const std::string text = table.cell(row, column.position);
  const std::string& unit = column.format.unit;
  Diagnostic fault(is_word ? "stray_word" : "infinite_cell",
                   fmt::format("expected a {}number{}, found {}.\n", is_word ? "" : "finite ",
                               unit.empty() ? "" : " in " + in_quotes(unit), in_quotes(text)),
                   table.place(row, column.position));
  Advice advice{"If this marks a missing value, pass {}.", {{"missing", text}}};
  if (is_bound(text)) {
    advice = {"Write a value for such a limit, or pass {} to leave it unknown.",
              {{"missing", text}}};
  } else if (glance_at(text, {}).is_number()) {
    advice = {"Write the whole column in one unit.", {}};
  }
  fault.advice.push_back(advice);
  table.advise_on_row(row, fault);
  return fault;
}

// Settles the decimal marks of the numbers among `columns`, and their faults and extents.
void finish_numbers(const TableBody& table, std::span<TypedColumn> columns, Diagnostics& warnings) {
  std::vector<TypedColumn*> numbers;
  for (TypedColumn& column : columns) {
    if (column.type != ColumnType::number) continue;
    column.format.name = column.name;
    column.format.decimal = column.decimal;
    column.fault = stray_cell(table, column);
    numbers.push_back(&column);
  }
  settle_decimal_marks(table, numbers, warnings);
  for (const char mark : {'.', ','}) {
    std::vector<TypedColumn*> misread;
    std::vector<Index> positions;
    for (TypedColumn* column : numbers) {
      const Index unsure =
          column->tally.count(CellKind::unsure_point) + column->tally.count(CellKind::unsure_comma);
      if (unsure == 0 || column->format.decimal != mark || column->decimal == mark) continue;
      misread.push_back(column);
      positions.push_back(column->position);
    }
    std::vector<StoredColumn> again = table.fetch(positions, Table::max_rows, mark);
    for (std::size_t k = 0; k < misread.size(); ++k) {
      TypedColumn& column = *misread[k];
      static_cast<StoredColumn&>(column) = std::move(again[k]);
      if (column.type != ColumnType::number) make_numbers(column, {table, column, column.format});
    }
  }
  const int threads = table.rows() * std::ssize(numbers) > cells_per_block ? Context::threads() : 1;
  parallel_for(std::ssize(numbers), threads, [&](Index k) {
    // With -1 as a spelling of missing, the cell -1.0 is missing too.
    std::vector<double> codes;
    for (const std::string& text : table.options.missing) {
      if (const Cell code = read_cell(text, numbers[k]->format.decimal); code.is_number())
        codes.push_back(code.value);
    }
    blank(*numbers[k], codes);
  });
}

std::vector<TypedColumn> with_positions(std::vector<StoredColumn> stored, Positions positions) {
  std::vector<TypedColumn> columns;
  columns.reserve(stored.size());
  for (std::size_t k = 0; k < stored.size(); ++k) {
    // From here on, levels mean that the values are codes, so the name of a zone must go.
    if (stored[k].type == ColumnType::number || stored[k].type == ColumnType::time)
      stored[k].levels.clear();
    columns.push_back({std::move(stored[k]), positions[k]});
  }
  return columns;
}

}  // namespace

std::vector<TypedColumn> guess_types(const TableBody& table, Positions positions, Index max_levels,
                                     Diagnostics& warnings) {
  std::vector<TypedColumn> columns = with_positions(
      table.fetch(positions, most_spellings(max_levels), table.options.decimal), positions);
  // The first rows of a long column tell whether it is worth reading whole.
  std::vector<Index> unfinished;
  for (const TypedColumn& column : columns) {
    if (!column.is_cut) continue;
    const Readings readings(table, column, guess_notation(column.levels, table.options.decimal));
    if (holds_numbers(column, readings)) unfinished.push_back(column.position);
  }
  for (TypedColumn& whole : with_positions(table.spell(unfinished, Table::max_rows), unfinished)) {
    *std::ranges::lower_bound(columns, whole.position, {}, &TypedColumn::position) =
        std::move(whole);
  }

  for (TypedColumn& column : columns) {
    if (column.type != ColumnType::text) continue;
    column.format = guess_notation(column.levels, table.options.decimal);
    const Readings readings(table, column, column.format);
    if (!column.is_cut && holds_numbers(column, readings) && !is_clock(column, readings)) {
      make_numbers(column, readings);
    } else if (!holds_ticks(column, true)) {
      column.mixture = mixture_in(table, column);
    }
  }
  find_levels_among_numbers(table, columns);
  finish_numbers(table, columns, warnings);
  for (TypedColumn& column : columns) {
    const bool has_levels = column.type == ColumnType::text || column.type == ColumnType::category;
    if (has_levels && !column.is_cut)
      merge_spellings(table, column, LetterCase::ignored, column.warnings);
  }
  return columns;
}

std::vector<TypedColumn> read_as_numbers(const TableBody& table, Positions positions,
                                         std::span<const NumberColumn> fitted,
                                         Diagnostics& warnings) {
  std::vector<TypedColumn> columns =
      with_positions(table.fetch(positions, Table::max_rows, table.options.decimal), positions);
  for (std::size_t k = 0; k < columns.size(); ++k) {
    TypedColumn& column = columns[k];
    const NumberColumn fit = fitted.empty() ? NumberColumn{} : fitted[k];
    const bool has_gaps = column.tally.count(CellKind::missing) > 0;
    if (column.type == ColumnType::number && fit.dash_is_zero && has_gaps) {
      column = {std::move(table.spell(positions.subspan(k, 1), Table::max_rows)[0]), positions[k]};
    }
    const bool is_spelled = column.type == ColumnType::text || column.type == ColumnType::category;
    if (is_spelled) column.format = guess_notation(column.levels, table.options.decimal);
    if (!fitted.empty()) column.format.dash_is_zero = fit.dash_is_zero;
    column.format.low = fit.low;
    column.format.high = fit.high;
    column.fitted_decimal = fit.decimal;
    if (is_spelled) make_numbers(column, {table, column, column.format});
    column.type = ColumnType::number;
  }
  finish_numbers(table, columns, warnings);
  return columns;
}

std::vector<TypedColumn> read_as_levels(const TableBody& table, Positions positions,
                                        LetterCase letters, Index max_levels) {
  std::vector<TypedColumn> columns =
      with_positions(table.spell(positions, most_spellings(max_levels)), positions);
  for (TypedColumn& column : columns) {
    if (column.is_cut) continue;
    merge_spellings(table, column, letters, column.warnings);
    column.type = ColumnType::category;
  }
  return columns;
}

std::optional<Diagnostic> mixture_in(const TableBody& table, const Column& text) {
  const auto first = [&](bool number) {
    return std::ranges::find_if(text.levels, [&](const std::string& level) {
      const Cell cell = glance_at(level, table.options.missing);
      return number ? cell.is_number() : cell.kind == CellKind::word;
    });
  };
  if (first(true) == text.levels.end()) return std::nullopt;
  const std::string name = in_quotes(text.name);
  if (first(false) == text.levels.end()) {
    return Diagnostic("mixed_units",
                      fmt::format("Column {} has numbers that are not all in one unit.", name));
  }
  return Diagnostic("numbers_and_words",
                    fmt::format("Column {} mixes numbers with words such as {}.", name,
                                in_quotes(*first(false))))
      .advise("If that marks a missing value, pass {}.", {{"missing", *first(false)}});
}

void blank(TypedColumn& column, std::span<const double> codes) {
  for (const double code : codes) std::ranges::replace(column.values, code, NAN);
  std::ranges::copy(codes, std::back_inserter(column.format.missing_codes));
  column.extent = ValueRange::of(column.values);
}

}  // namespace posterity
