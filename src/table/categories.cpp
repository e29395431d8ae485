#include "table/categories.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "table/cells.h"
#include "table/names.h"

namespace posterity {
namespace {

bool means_missing(std::string_view text, std::span<const std::string> missing) {
  const auto is_same = [&](const std::string& given) {
    return text == given || read_cell(text).value == read_cell(given).value;
  };
  if (std::ranges::any_of(missing, is_same)) return true;
  // Among words these are answers, names or an element. "-" is settled once every level is known.
  return read_cell(text).kind == CellKind::missing && !is_one_of(level_key(text), "none nil -") &&
         !is_one_of(text, "Na Nan Nat");
}

bool has_inner_capital(std::string_view text) {
  return std::ranges::adjacent_find(text, [](char a, char b) {
           return a >= 'a' && a <= 'z' && b >= 'A' && b <= 'Z';
         }) != text.end();
}

// Codes the cells of one column, row after row.
class Coder {
 public:
  Coder(std::string name, std::span<const std::string> missing, LetterCase letters)
      : category_{std::move(name)}, missing_(missing), letters_(letters) {}

  [[nodiscard]] Index levels() const { return std::ssize(category_.levels); }

  /// Whether levels were merged that hardly differ by accident: "mW" and "MW", or all there are,
  /// as with the genotypes "AA", "Aa" and "aa".
  [[nodiscard]] bool lost_meaning() const {
    return merged_odd_case_ || (merged_case_ && levels() == 1);
  }

  void add(const Field& field) {
    const auto [entry, is_new] = by_spelling_.try_emplace(field.trimmed());
    if (is_new) entry->second = code_of(trim_any_space(field.value()));
    category_.codes.push_back(entry->second);
  }

  [[nodiscard]] Category finish() && {
    if (const auto dash = by_key_.find("-"); dash != by_key_.end() && !by_key_.contains("+")) {
      const int gone = dash->second;
      category_.levels.erase(category_.levels.begin() + gone);
      for (int& code : category_.codes) code = code == gone ? -1 : code > gone ? code - 1 : code;
    }
    return std::move(category_);
  }

 private:
  int code_of(std::string_view text) {
    if (means_missing(text, missing_)) return -1;
    const auto [entry, is_new] = by_key_.try_emplace(level_key(text, letters_), levels());
    if (is_new) category_.levels.emplace_back(text);
    if (is_new && letters_ == LetterCase::kept) warn_of_twin(text);
    const std::string& level = category_.levels[entry->second];
    if (level == text || read_cell(text).is_number()) return entry->second;
    if (level_key(level, LetterCase::kept) != level_key(text, LetterCase::kept)) {
      merged_case_ = true;
      merged_odd_case_ = merged_odd_case_ || has_inner_capital(level) || has_inner_capital(text);
    }
    if (!std::exchange(warned_of_merger_, true)) {
      category_.warnings.push_back(fmt::format(
          "Levels of {} that differ only in {}spacing, such as {} and {}, count as one.",
          in_quotes(category_.name), letters_ == LetterCase::kept ? "" : "case or ",
          in_quotes(level), in_quotes(text)));
    }
    return entry->second;
  }

  void warn_of_twin(std::string_view text) {
    const auto [twin, is_new] = without_case_.try_emplace(level_key(text), text);
    if (is_new || std::exchange(warned_of_twin_, true)) return;
    category_.warnings.push_back(
        fmt::format("Levels of {} that differ only in case, such as {} and {}, are kept apart. If "
                    "they are one, spell them alike.",
                    in_quotes(category_.name), in_quotes(twin->second), in_quotes(text)));
  }

  Category category_;
  std::span<const std::string> missing_;
  LetterCase letters_;
  bool merged_case_ = false;
  bool merged_odd_case_ = false;
  bool warned_of_merger_ = false;
  bool warned_of_twin_ = false;
  std::unordered_map<std::string, std::string> without_case_;
  std::unordered_map<std::string_view, int> by_spelling_;
  std::unordered_map<std::string, int> by_key_;
};

}  // namespace

std::string level_key(std::string_view text, LetterCase letters) {
  // Beyond 1e15, different whole numbers can be the same double.
  if (const Cell cell = read_cell(text); std::abs(cell.value) < 1e15)
    return fmt::format("{}", cell.value + 0.0);
  std::string key;
  for (text = trim_any_space(text); !text.empty();) {
    // The end is trimmed already, so only spaces at the start can go.
    const std::string_view rest = trim_any_space(text);
    const char letter = letters == LetterCase::kept ? text.front() : to_lower(text.front());
    key += rest.size() < text.size() ? ' ' : letter;
    text = rest.size() < text.size() ? rest : text.substr(1);
  }
  return key;
}

std::vector<std::optional<Category>> read_categories(const TableBody& table,
                                                     std::span<const Index> positions,
                                                     Index max_levels, LetterCase letters) {
  std::vector<Coder> coders;
  coders.reserve(positions.size());
  for (const Index position : positions)
    coders.emplace_back(table.names[position], table.options.missing, letters);
  Index remaining = std::ssize(positions);
  for (Index i = 0; i < table.rows() && remaining > 0; ++i) {
    FieldReader reader = table.row(i);
    Index position = 0;
    for (Index c = 0; c < std::ssize(positions); ++c) {
      if (coders[c].levels() > max_levels) continue;
      Field field;
      for (; position <= positions[c]; ++position) field = reader.next();
      coders[c].add(field);
      if (coders[c].levels() > max_levels) --remaining;
    }
  }
  std::vector<std::optional<Category>> categories(positions.size());
  std::vector<Index> by_case;
  for (Index c = 0; c < std::ssize(positions); ++c) {
    if (coders[c].levels() > max_levels) continue;
    if (coders[c].lost_meaning()) {
      by_case.push_back(positions[c]);
    } else {
      categories[c] = std::move(coders[c]).finish();
    }
  }
  if (by_case.empty()) return categories;
  auto again = read_categories(table, by_case, max_levels, LetterCase::kept);
  for (std::size_t k = 0; k < by_case.size(); ++k) {
    categories[std::ranges::lower_bound(positions, by_case[k]) - positions.begin()] =
        std::move(again[k]);
  }
  return categories;
}

std::map<Index, Category> categories_at(const TableBody& table, const std::set<Index>& positions,
                                        LetterCase letters) {
  const std::vector rising(positions.begin(), positions.end());
  auto read = read_categories(table, rising, Table::max_rows, letters);
  std::map<Index, Category> categories;
  for (std::size_t c = 0; c < read.size(); ++c) categories[rising[c]] = std::move(read[c].value());
  return categories;
}

Category category_at(const TableBody& table, Index position, LetterCase letters) {
  return std::move(categories_at(table, {position}, letters).at(position));
}

}  // namespace posterity
