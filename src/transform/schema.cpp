#include "transform/schema.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "io/text/cells.h"
#include "io/text/times.h"
#include "table/names.h"
#include "transform/missing_codes.h"

namespace posterity {
namespace {

using Names = std::vector<std::string>;

std::string_view describe(Role role) {
  constexpr auto descriptions = std::to_array<std::string_view>(
      {"measurements", "categories", "identifiers", "dates", "free text", "constant", "empty"});
  return descriptions[static_cast<int>(role)];
}

// Sorts the columns of a table into inputs and what is left out.
class Selector {
 public:
  Selector(const TableBody& table, const Needs& needs, const InputChoice& choice)
      : table_(table),
        needs_(needs),
        are_named_(!choice.columns.empty()),
        day_first_(choice.day_first) {}

  Selection run(Positions undeclared, Positions declared) && {
    for (TypedColumn& column : read_as_levels(table_, declared, LetterCase::ignored)) {
      take_levels(std::move(column), true);
    }
    std::vector<TypedColumn> numbers;
    const Index max_levels = are_named_ ? Table::max_rows : needs_.max_levels;
    for (TypedColumn& column : guess_types(table_, undeclared, max_levels, warnings_)) {
      if (needs_.takes_times && holds_times(column) && take_times(column.position)) continue;
      if (column.mixture) warnings_.push_back(*column.mixture);
      if (column.type == ColumnType::time && are_named_)
        column.type = ColumnType::number, blank(column, {});
      if (column.type == ColumnType::time) {
        left_out_[Role::date].push_back(column.name);
      } else if (column.type == ColumnType::number) {
        numbers.push_back(std::move(column));
      } else {
        take_levels(std::move(column), are_named_);
      }
    }
    take_numbers(std::move(numbers));
    std::ranges::sort(chosen_, {}, &TypedColumn::position);
    explain();
    return {std::move(chosen_), std::move(warnings_)};
  }

 private:
  // Dates in a form that cannot be read are left to the other rules.
  bool take_times(Index position) {
    TypedColumn column = read_as_times(table_, position, day_first_);
    if (column.fault && column.fault->code == "date_order") {
      column.fault->advice.push_back(
          {"Pass {} or {}.", {{"day_first", "true"}, {"day_first", "false"}}});
    } else if (column.fault && column.fault->code == "unknown_zone") {
      throw InputError(*column.fault);
    } else if (column.fault || (column.extent.low == column.extent.high && !are_named_)) {
      if (column.fault && column.extent.count > 0) warnings_.push_back(*column.fault);
      return false;
    }
    accept(column, warnings_);
    chosen_.push_back(std::move(column));
    return true;
  }

  // `otherwise` is what it is called if its levels are too many for a category.
  void take_levels(TypedColumn column, bool is_asked_for, std::optional<Role> otherwise = {}) {
    constexpr Index usual_levels = 1000;  // By which to name a category that the job cannot take.
    const Role role =
        is_asked_for && !column.levels.empty()
            ? Role::category
            : role_of_levels(column, needs_.max_levels > 0 ? needs_.max_levels : usual_levels,
                             needs_.purpose);
    if (role != Role::category) {
      left_out_[otherwise.value_or(role)].push_back(column.name);
    } else if (needs_.max_levels > 0) {
      column.type = ColumnType::category;
      accept(column, warnings_);
      chosen_.push_back(std::move(column));
    } else if (is_asked_for) {
      throw InputError(
          {"takes_no_categories",
           fmt::format("it holds categories such as {}, and the {} model takes only numbers.",
                       in_quotes(column.levels.front()), printable(needs_.model)),
           {.source = table_.source, .column = column.name}});
    } else {
      refused_.push_back(column.name);
    }
  }

  [[nodiscard]] Verdict verdict_on(const TypedColumn& column) const {
    const ValueRange& extent = column.extent;
    if (are_named_) return {extent.count == 0 && !column.fault ? Role::empty : Role::measurement};
    const bool is_constant = needs_.purpose == Purpose::prediction && !needs_.keeps_constants &&
                             extent.low == extent.high && extent.count == table_.rows() &&
                             table_.rows() > 1;
    const Verdict verdict = role_of_numbers(table_, column, needs_.purpose);
    return is_constant && !column.as_levels && verdict.role <= Role::category
               ? Verdict{Role::constant}
               : verdict;
  }

  void take_numbers(std::vector<TypedColumn> columns) {
    std::vector<Verdict> verdicts(columns.size());
    std::ranges::transform(columns, verdicts.begin(),
                           [&](const TypedColumn& column) { return verdict_on(column); });
    std::vector<Index> codes;
    std::map<Index, Diagnostic> reasons;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      if (verdicts[k].role != Role::category) continue;
      codes.push_back(columns[k].position);
      reasons.emplace(
          codes.back(),
          columns[k].as_levels.value_or(
              Diagnostic("numbers_as_codes",
                         fmt::format("Read the numbers of {} as codes of a category.",
                                     in_quotes(columns[k].name)))
                  .advise("If they are amounts, name the inputs in {}.", {{"columns"}})));
    }
    for (TypedColumn& column :
         read_as_levels(table_, codes, LetterCase::ignored, needs_.max_levels)) {
      column.warnings.push_back(reasons.at(column.position));
      take_levels(std::move(column), false, Role::identifier);
    }

    // A table of "date" and "sales" alone can only be meant as a curve.
    Role wanted = Role::measurement;
    for (const Role role : {Role::date, Role::identifier, Role::constant}) {
      const bool has_none = std::ranges::find(verdicts, wanted, &Verdict::role) == verdicts.end();
      if (needs_.purpose == Purpose::prediction && !needs_.has_inputs && chosen_.empty() &&
          has_none)
        wanted = role;
    }
    std::vector<TypedColumn> kept;
    for (std::size_t k = 0; k < columns.size(); ++k) {
      const auto [role, doubt] = verdicts[k];
      if (role != wanted) {
        if (role != Role::category) left_out_[role].push_back(columns[k].name);
        continue;
      }
      if (wanted != Role::measurement) for_want_of_others_.push_back(columns[k].name);
      if (columns[k].extent.low < columns[k].extent.high) doubts_[doubt].push_back(columns[k].name);
      accept(kept.emplace_back(std::move(columns[k])), warnings_);
    }
    if (!table_.options.keep_codes) blank_missing_codes(kept, warnings_);
    for (TypedColumn& column : kept) {
      if (needs_.purpose == Purpose::clustering && !(column.extent.low < column.extent.high)) {
        left_out_[column.extent.count == 0 ? Role::empty : Role::constant].push_back(column.name);
      } else {
        chosen_.push_back(std::move(column));
      }
    }
  }

  void explain() {
    for (const auto& [role, names] : left_out_) {
      warnings_.emplace_back("left_out", fmt::format("Left out of the fit as {}: {}.",
                                                     describe(role), in_quotes(names)));
    }
    if (!refused_.empty()) {
      warnings_.emplace_back("takes_no_categories",
                             fmt::format("Left out {}, since the {} model takes no categories.",
                                         in_quotes(refused_), printable(needs_.model)));
    }
    if (!for_want_of_others_.empty()) {
      warnings_.emplace_back("only_input",
                             fmt::format("Took {} as plain numbers, for want of another input.",
                                         in_quotes(for_want_of_others_)));
    }
    for (const auto& [doubt, names] : doubts_) {
      const bool is_clustering = needs_.purpose == Purpose::clustering;
      if (!doubt.empty() && (is_clustering || (doubt == "identifiers" && chosen_.size() > 1))) {
        warnings_.push_back(
            Diagnostic("doubtful_input",
                       fmt::format("{} {}, which may hold {}.", is_clustering ? "Fitted" : "Used",
                                   in_quotes(names), doubt))
                .advise("If so, pass {} with the name.", {{"ignore"}}));
      } else if (doubt == "class labels" && needs_.max_levels > 0) {
        warnings_.push_back(
            Diagnostic("doubtful_amounts", fmt::format("Took {} as amounts.", in_quotes(names)))
                .advise("For codes of categories, pass {} with the name.", {{"categories"}}));
      }
    }
  }

  const TableBody& table_;
  const Needs& needs_;
  bool are_named_;  ///< The user chose the columns, so none is second-guessed.
  std::optional<bool> day_first_;
  std::vector<TypedColumn> chosen_;
  std::map<Role, Names> left_out_;
  std::map<std::string_view, Names> doubts_;
  Names refused_;
  Names for_want_of_others_;
  Diagnostics warnings_;
};

}  // namespace

std::set<Index> find_columns(const TableBody& table, std::span<const std::string> names) {
  const std::vector<Index> positions = find_each_column(table, names);
  return {positions.begin(), positions.end()};
}

Selection select_inputs(const TableBody& table, const Needs& needs, const InputChoice& choice,
                        std::optional<Index> target) {
  const std::set<Index> named = find_columns(table, choice.columns);
  const std::set<Index> categories = find_columns(table, choice.categories);
  const std::set<Index> ignored = find_columns(table, choice.ignore);
  std::vector<Index> undeclared;
  std::vector<Index> declared;
  for (Index j = 0; j < table.columns(); ++j) {
    if (j == target || ignored.contains(j) || (!named.empty() && !named.contains(j))) continue;
    (categories.contains(j) ? declared : undeclared).push_back(j);
  }
  return Selector(table, needs, choice).run(undeclared, declared);
}

void accept(TypedColumn& column, Diagnostics& warnings, bool is_optional) {
  if (column.fault) {
    if (is_optional)
      column.fault->advice.push_back(
          {"To leave the column out of a fit, pass {}.", {{"ignore", column.name}}});
    throw InputError(*column.fault);
  }
  std::ranges::move(column.warnings, std::back_inserter(warnings));
  const bool is_from_fit = column.format.low <= column.format.high;
  if (column.type == ColumnType::number && !column.format.unit.empty() && !is_from_fit) {
    warnings.emplace_back(
        "unit", fmt::format("Read column {} as numbers in the unit {}.", in_quotes(column.name),
                            in_quotes(column.format.unit)));
  }
}

void refuse_selection(const TableBody& table, std::string_view lacks, const Diagnostics& warnings) {
  Diagnostic refusal("no_input", fmt::format("{} has {}.\n", table.source, lacks));
  for (const Diagnostic& warning : warnings) {
    refusal.message += warning.message + '\n';
    std::ranges::copy(warning.advice, std::back_inserter(refusal.advice));
  }
  throw InputError(std::move(refusal));
}

void sort_levels(TypedColumn& column) {
  std::vector<std::tuple<double, std::string, std::string, std::size_t>> keys;
  for (std::string& level : column.levels) {
    const Cell cell = read_cell(level);
    std::string key = level_key(level);
    keys.emplace_back(cell.is_number() ? cell.value : HUGE_VAL, std::move(key), std::move(level),
                      keys.size());
  }
  if (keys.empty()) return;
  std::ranges::sort(keys);
  std::vector<double> ranks(keys.size());
  for (std::size_t rank = 0; rank < keys.size(); ++rank) {
    column.levels[rank] = std::move(std::get<2>(keys[rank]));
    ranks[std::get<3>(keys[rank])] = static_cast<double>(rank);
  }
  for (double& value : column.values) {
    if (!std::isnan(value)) value = ranks[static_cast<std::size_t>(value)];
  }
}

Variable variable_of(const TypedColumn& column) {
  if (column.type == ColumnType::time)
    return {{column.name}, {}, true, column.day_first, column.offsets, column.zone};
  if (column.type != ColumnType::number) return {{column.name}, column.levels};
  Variable variable{column.format};
  variable.low = column.extent.low;
  variable.high = column.extent.high;
  return variable;
}

}  // namespace posterity
