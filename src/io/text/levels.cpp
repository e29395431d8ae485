#include "io/text/levels.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "io/text/notations.h"

namespace posterity {
namespace {

bool has_inner_capital(std::string_view text) {
  return std::ranges::adjacent_find(text, [](char a, char b) {
           return a >= 'a' && a <= 'z' && b >= 'A' && b <= 'Z';
         }) != text.end();
}

bool is_short_code(std::string_view text, std::size_t length) {
  return text.size() == length &&
         std::ranges::all_of(text, [](char c) { return c != to_lower(c) || is_digit(c); }) &&
         !std::ranges::all_of(text, is_digit);
}

// For each spelling, whether it is a gap. One of the usual ones is a level where it is not foreign
// to the others: NA among EU and AS, and - beside +.
std::vector<bool> find_gaps(const TableBody& table, const Column& column, Diagnostics& warnings) {
  const std::vector<std::string>& all = column.levels;
  const auto others = std::ssize(all) - std::ranges::count_if(all, spells_missing);
  std::vector<bool> gaps;
  for (const std::string& text : all) {
    const bool is_declared = is_declared_missing(text, table.options);
    gaps.push_back(is_declared || (column.type == ColumnType::text && spells_missing(text)));
    if (is_declared || !gaps.back()) continue;
    if (text == "-" && std::ranges::count(all, "+") > 0) gaps.back() = false;
    if (!is_short_code(text, text.size())) continue;
    const auto alike = std::ranges::count_if(all, [&](const std::string& other) {
      return is_short_code(other, text.size()) && !spells_missing(other);
    });
    if (alike == 0 || 3 * alike < 2 * others) continue;
    const bool has_blanks =
        std::ranges::any_of(column.values, [](double x) { return std::isnan(x); });
    gaps.back() = text == "NA" && table.writes_na && !has_blanks;
    Diagnostic guess("missing_or_level",
                     fmt::format("Took {} in {} {}.", in_quotes(text), in_quotes(column.name),
                                 gaps.back() ? "to mean missing, as it does elsewhere in the table"
                                             : "as a level like the others"));
    if (!gaps.back())
      guess.advice.push_back({"If it means missing, pass {}.", {{"missing", text}}});
    warnings.push_back(std::move(guess));
  }
  return gaps;
}

struct Merger {
  std::vector<std::string> levels;
  std::vector<double> codes;  ///< For each spelling.
  /// The first two spellings that were merged though they are words, and two that differ in case.
  std::vector<std::string> merged;
  std::vector<std::string> by_case;
  bool merged_odd_case = false;  ///< Such as "mW" and "MW".
};

Merger merge(const Column& column, const std::vector<bool>& gaps, LetterCase letters) {
  // A flag may change its spelling halfway down, where two exports were joined.
  bool is_flag = true;
  for (std::size_t k = 0; k < gaps.size() && is_flag; ++k) {
    const std::string& text = column.levels[k];
    is_flag = gaps[k] || (read_flag(text) && !is_one_of(level_key(text), "t f y n"));
  }
  const bool is_declared = column.type == ColumnType::category;
  Merger merger;
  std::unordered_map<std::string, std::size_t> by_key;
  std::unordered_map<std::string, std::string_view> without_case;
  for (std::size_t k = 0; k < gaps.size(); ++k) {
    if (gaps[k]) {
      merger.codes.push_back(NAN);
      continue;
    }
    const std::string text(is_declared ? column.levels[k] : trim_any_space(column.levels[k]));
    const std::string key = is_declared ? text
                            : is_flag   ? std::to_string(read_flag(text).value_or(0))
                                        : level_key(text, letters);
    const auto [entry, is_new] = by_key.try_emplace(key, merger.levels.size());
    merger.codes.push_back(static_cast<double>(entry->second));
    if (is_new) merger.levels.push_back(text);
    if (is_declared || is_flag) continue;
    const std::string& level = merger.levels[entry->second];
    if (level != text && !read_cell(text).is_number() && merger.merged.empty())
      merger.merged = {level, text};
    const std::string_view twin =
        without_case.try_emplace(level_key(text), column.levels[k]).first->second;
    if (twin != text && level_key(twin, LetterCase::kept) != level_key(text, LetterCase::kept)) {
      if (merger.by_case.empty()) merger.by_case = {std::string(twin), text};
      merger.merged_odd_case =
          merger.merged_odd_case || has_inner_capital(twin) || has_inner_capital(text);
    }
  }
  return merger;
}

}  // namespace

std::string level_key(std::string_view text, LetterCase letters) {
  text = trim_any_space(text);
  if (const CellKind kind = read_cell(text).kind; kind > CellKind::plain) {
    // Programs write 1 as 1.0 once a column has a gap, and 2.5 as 2,5 in other countries.
    const std::size_t mark = text.find_first_of(".,");
    const bool is_whole =
        text.find_first_not_of('0', mark + 1) == text.npos && kind != CellKind::unsure_comma;
    std::string key(is_whole ? text.substr(0, mark) : text);
    if (kind == CellKind::comma) std::ranges::replace(key, ',', '.');
    return key;
  }
  std::string key;
  while (!text.empty()) {
    // The end is trimmed already, so only spaces at the start can go.
    const std::string_view rest = trim_any_space(text);
    const char letter = letters == LetterCase::kept ? text.front() : to_lower(text.front());
    key += rest.size() < text.size() ? ' ' : letter;
    text = rest.size() < text.size() ? rest : text.substr(1);
  }
  return key;
}

bool is_declared_missing(std::string_view text, const ReadOptions& options) {
  return std::ranges::any_of(options.missing, [&](const std::string& given) {
    return text == given || read_cell(text).value == read_cell(given).value;
  });
}

bool spells_missing(std::string_view text) {
  return read_cell(text).kind == CellKind::missing && !is_one_of(level_key(text), "none nil") &&
         !is_one_of(text, "Na Nan Nat");
}

void merge_spellings(const TableBody& table, Column& column, LetterCase letters,
                     Diagnostics& warnings) {
  const std::vector<bool> gaps = find_gaps(table, column, warnings);
  Merger merger = merge(column, gaps, letters);
  // Such levels hardly differ by accident, nor do all there are, as the genotypes AA, Aa and aa.
  if (letters == LetterCase::ignored &&
      (merger.merged_odd_case || (!merger.by_case.empty() && merger.levels.size() == 1))) {
    letters = LetterCase::kept;
    merger = merge(column, gaps, letters);
  }
  const bool keeps_case = letters == LetterCase::kept;
  if (!merger.merged.empty()) {
    warnings.emplace_back(
        "merged_levels",
        fmt::format("Levels of {} that differ only in {}spacing, such as {} and {}, count as one.",
                    in_quotes(column.name), keeps_case ? "" : "case or ",
                    in_quotes(merger.merged[0]), in_quotes(merger.merged[1])));
  }
  if (keeps_case && !merger.by_case.empty()) {
    warnings.emplace_back("levels_differ_in_case",
                          fmt::format("Levels of {} that differ only in case, such as {} and {}, "
                                      "are kept apart. If they are one, spell them alike.",
                                      in_quotes(column.name), in_quotes(merger.by_case[0]),
                                      in_quotes(merger.by_case[1])));
  }
  for (double& value : column.values) {
    if (!std::isnan(value)) value = merger.codes[static_cast<std::size_t>(value)];
  }
  column.levels = std::move(merger.levels);
}

}  // namespace posterity
