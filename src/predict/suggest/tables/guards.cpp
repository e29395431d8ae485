#include "predict/suggest/tables/guards.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "base/stored.h"
#include "table/names.h"
#include "transform/schema.h"

namespace posterity::suggestion {
namespace {

/// Fewer rows than this count up by chance.
constexpr Index least_counted_rows = 5;

/// In the singular only: "iterations" and "repeats" are settings.
bool is_named_counter(std::string_view name) {
  constexpr auto things =
      "trial iteration iter run experiment exp attempt round replicate replication repetition "
      "repeat rep";
  constexpr auto numbers = "no nr num number id idx index";
  const std::vector<std::string> words = words_of(name);
  if (words.empty() || words.size() > 2) return false;
  return words.size() == 1 ? is_one_of(words[0], things) || is_one_of(words[0], numbers)
                           : is_one_of(words[0], things) && is_one_of(words[1], numbers);
}

/// Rows that were appended from suggestions have no number yet.
std::vector<double> filled(std::vector<double> values) {
  std::erase_if(values, [](double x) { return std::isnan(x); });
  return values;
}

bool steps_by_one(std::span<const double> values) {
  return std::ranges::adjacent_find(values, [](double a, double b) { return b != a + 1; }) ==
         values.end();
}

/// Whether the values fill half of their span, and never fall or never repeat.
bool numbers_rows(const TypedColumn& column) {
  std::vector<double> values = filled(column.values);
  const bool never_falls = std::ranges::is_sorted(values);
  std::ranges::sort(values);
  const Index different = std::unique(values.begin(), values.end()) - values.begin();
  return (never_falls || different == std::ssize(values)) &&
         column.extent.high - column.extent.low < 2 * static_cast<double>(different);
}

/// Whether it counts up from its least value within most sets of rows that agree in the `others`.
bool numbers_repeats(const TypedColumn& column, std::span<const TypedColumn* const> others) {
  std::map<std::vector<double>, std::vector<double>> groups;
  for (std::size_t i = 0; i < column.values.size(); ++i) {
    std::vector<double> key(others.size());
    std::ranges::transform(others, key.begin(), [i](auto* other) { return other->values[i]; });
    const auto is_gap = [](double x) { return std::isnan(x); };
    if (!is_gap(column.values[i]) && std::ranges::none_of(key, is_gap))
      groups[std::move(key)].push_back(column.values[i]);
  }
  Index counting = 0;
  for (auto& [key, values] : groups) {
    std::ranges::sort(values);
    counting += values.front() == column.extent.low && steps_by_one(values) ? 1 : 0;
  }
  return 2 * counting > std::ssize(groups);
}

std::optional<double> number_of(std::string_view text) {
  return number_in<double>(std::string(trim_any_space(text)));
}

/// The ends in "0-1", "0..1", "0 to 1", "[0, 1]" and their like.
std::optional<std::pair<double, double>> ends_in(const std::vector<std::string>& levels) {
  std::string text = fmt::format("{}", fmt::join(levels, ","));
  const bool is_bracketed = text.size() > 2 && (text.front() == '[' || text.front() == '(') &&
                            (text.back() == ']' || text.back() == ')');
  if (is_bracketed) text = text.substr(1, text.size() - 2);
  if (levels.size() > (is_bracketed ? 2 : 1)) return std::nullopt;
  for (const std::string_view mark : {"...", "..", "-", "–", "to", "~", ";", ",", " "}) {
    for (auto at = text.find(mark, 1); at != text.npos; at = text.find(mark, at + 1)) {
      const auto low = number_of(std::string_view(text).substr(0, at));
      const auto high = number_of(std::string_view(text).substr(at + mark.size()));
      if (low && high) return std::pair(*low, *high);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> find_counters(std::span<const TypedColumn> columns,
                                       std::span<const TypedColumn* const> stated,
                                       const TableBody& table) {
  std::vector<const TypedColumn*> others(stated.begin(), stated.end());
  std::vector<const TypedColumn*> suspects;
  const TypedColumn* unclear = nullptr;
  for (const TypedColumn& column : columns) {
    const bool is_whole =
        column.type == ColumnType::number && column.extent.whole && column.format.unit.empty();
    const bool is_suspect = is_whole && is_named_counter(column.name);
    (is_suspect ? suspects : others).push_back(&column);
    if (is_whole && !is_suspect && column.extent.count >= least_counted_rows &&
        steps_by_one(filled(column.values)))
      unclear = &column;
  }
  if (others.empty()) return {};
  if (unclear != nullptr && others.size() > 1) {
    const double low = unclear->extent.low;
    const double high = unclear->extent.high;
    throw InputError(
        Diagnostic(
            "counter_or_input",
            fmt::format("it counts from {} to {} down the rows, so it may number the trials.\n",
                        low, high),
            {.source = table.source, .column = unclear->name})
            .advise("If it does, pass {}. If it is an input, pass {}.",
                    {{"ignore", unclear->name},
                     {"range", fmt::format("{}={}:{}", unclear->name, low, high)}}));
  }
  std::vector<std::string> names;
  for (const TypedColumn* column : suspects) {
    if (numbers_rows(*column) || numbers_repeats(*column, others)) names.push_back(column->name);
  }
  return names;
}

void check_levels(const StatedRange& stated, const TableBody* table) {
  if (stated.levels.empty()) return;
  std::optional<std::pair<double, double>> ends = ends_in(stated.levels);
  std::string fault = "its range lists levels, but they look like two ends.\n";
  if (table != nullptr) {
    const Index position = find_column(*table, stated.name);
    const TypedColumn cells =
        std::move(read_as_levels(*table, {&position, 1}, LetterCase::kept).front());
    const auto is_cell = [&](const std::string& level) {
      return std::ranges::count(cells.levels, level) > 0;
    };
    if (ends && std::ranges::all_of(stated.levels, is_cell)) return;

    Diagnostics ignored;
    const TypedColumn column =
        std::move(read_as_numbers(*table, {&position, 1}, {}, ignored).front());
    if (!ends && !column.fault && column.extent.count > 0) {
      std::set<double> listed;
      for (const std::string& level : stated.levels) {
        if (const auto number = number_of(level)) listed.insert(*number);
      }
      Index among = 0;
      bool is_between = false;
      for (Index i = 0; i < table->rows(); ++i) {
        const double x = column.values[i];
        const bool is_listed =
            !std::isnan(x) &&
            (listed.contains(x) ||
             std::ranges::count(stated.levels,
                                cells.levels[static_cast<std::size_t>(cells.values[i])]) > 0);
        among += is_listed ? 1 : 0;
        is_between |= listed.size() == 2 && x > *listed.begin() && x < *listed.rbegin();
      }
      if (2 * among >= column.extent.count && !is_between) return;
      fault = "its range lists levels, but the column holds other numbers.\n";
      ends = listed.empty() ? std::pair(column.extent.low, column.extent.high)
                            : std::pair(*listed.begin(), *listed.rbegin());
    }
  }
  if (!ends) return;
  throw InputError(
      Diagnostic("bad_range", fault, {.column = stated.name})
          .advise("For numbers between two ends, pass {}. For a category, add {}.",
                  {{"range", fmt::format("{}={}:{}", stated.name, ends->first, ends->second)},
                   {"categories", stated.name}}));
}

}  // namespace posterity::suggestion
