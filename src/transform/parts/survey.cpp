// This file has a folder, and so a unit, of its own: the Python extension must not link what reads
// files.
#include "transform/parts/survey.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "io/text/decimal_marks.h"
#include "table/names.h"
#include "transform/transform.h"

namespace posterity {
namespace {

/// Refusals that weigh all of a column's cells, and so may not hold for the whole table.
constexpr std::string_view weighed_faults =
    "ambiguous_decimal_mark other_unit date_order other_clock";

/// What the parts so far have shown of a column.
struct Showing {
  std::optional<char> decimal;
  std::optional<std::string> unit;
  std::optional<bool> day_first;
  std::set<double> codes;  ///< For missing, beyond those of the fit.
  ValueRange extent;

  /// Whether the part is read as the others are.
  bool admits(const TypedColumn& column, const Variable& fitted) {
    const auto agrees = [](auto& shown, const auto& value) {
      if (!shown) shown = value;
      return shown == value;
    };
    for (const double code : column.format.missing_codes) {
      if (std::ranges::count(fitted.missing_codes, code) == 0) codes.insert(code);
    }
    if (column.extent.count > 0) {
      extent.low = std::fmin(extent.low, column.extent.low);
      extent.high = std::fmax(extent.high, column.extent.high);
      extent.whole = extent.whole && column.extent.whole;
      extent.count += column.extent.count;
    }
    const auto may_be_kept = [&](double code) { return code >= extent.low && code <= extent.high; };
    if (std::ranges::any_of(codes, may_be_kept)) return false;
    if (column.extent.count == 0 || fitted.is_category()) return true;
    if (fitted.is_time) {
      const std::optional<bool> order = variable_of(column).day_first;
      return !order || agrees(day_first, *order);
    }
    using enum CellKind;
    const bool has_marks =
        std::ranges::any_of(std::array{point, comma, unsure_point, unsure_comma},
                            [&](CellKind kind) { return column.tally.count(kind) > 0; });
    return agrees(unit, column.format.unit) &&
           (!has_marks || agrees(decimal, column.format.decimal));
  }
};

}  // namespace

Survey survey_parts(const TableParts& parts, std::span<const Variable> inputs,
                    const Variable* target) {
  Survey survey;
  std::vector<Variable> given;
  std::vector<Showing> showings;
  bool has_target = false;
  parts.for_each([&](const Table& part) {
    const TableBody& body = TableBody::of(part);
    if (survey.rows == 0) {
      // Whether a column of times may be absent is for the job to say.
      std::ranges::copy_if(inputs, std::back_inserter(given), [&](const Variable& input) {
        return !input.is_time || look_for_column(body, input.name);
      });
      const std::optional<Index> position =
          target == nullptr ? std::nullopt : look_for_column(body, target->name);
      has_target = position && std::ranges::none_of(given, [&](const Variable& input) {
                     return look_for_column(body, input.name) == position;
                   });
      showings.resize(given.size() + (has_target ? 1 : 0));
    }
    survey.rows += part.rows();
    std::vector<TypedColumn> columns;
    try {
      columns = read_variables(body, given).columns;
      if (has_target)
        columns.push_back(std::move(read_variables(body, {target, 1}, false).columns[0]));
    } catch (const InputError& error) {
      if (!is_one_of(error.diagnostic().code, weighed_faults)) throw;
      throw NeedsWholeTable("some of its rows leave in doubt how a column is written");
    }
    for (std::size_t k = 0; k < columns.size(); ++k) {
      TypedColumn& column = columns[k];
      if (!showings[k].admits(column, k < given.size() ? given[k] : *target))
        throw NeedsWholeTable(
            fmt::format("column {} is not written alike throughout", in_quotes(column.name)));
      if (k == given.size()) {
        const double end =
            target->is_category() ? static_cast<double>(target->levels.size()) : HUGE_VAL;
        survey.has_targets = survey.has_targets ||
                             std::ranges::any_of(column.values, [&](double y) { return y < end; });
      }
      column.extent = showings[k].extent;
      column.format.decimal = showings[k].decimal.value_or(column.format.decimal);
    }
    if (!std::ranges::all_of(columns,
                             [](const TypedColumn& column) { return column.extent.whole; }))
      survey.decimal = prevailing_mark(body, columns);
  });
  return survey;
}

void PartWarnings::add(const Diagnostics& warnings) {
  ++parts_;
  for (const Diagnostic& warning : warnings) {
    // The thing is the first that the message quotes, which is usually a column.
    const std::string& text = warning.message;
    const std::size_t open = std::min(text.find('"'), text.size());
    std::string key =
        warning.code + warning.place.column + text.substr(open, text.find('"', open + 1) - open);
    if (warning.code.ends_with("missing_code")) key = text;
    constexpr std::size_t most_kept = 1000;
    if (entries_.size() == most_kept && !places_.contains(key)) continue;
    const auto [place, is_new] = places_.try_emplace(key, entries_.size());
    if (is_new) entries_.push_back({warning});
    Entry& entry = entries_[place->second];
    ++entry.parts;
    entry.varies = entry.varies || entry.first.message != text;
  }
}

Diagnostics PartWarnings::merged() const {
  Diagnostics all;
  for (const Entry& entry : entries_) {
    if (entry.first.code == "empty_column" && entry.parts < parts_) continue;
    all.push_back(entry.first);
    if (entry.varies) all.back().message += " Later rows have more such.";
  }
  return all;
}

}  // namespace posterity
