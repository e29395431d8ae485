#include "table/categories.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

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

// Codes the cells of one column, row after row.
class Coder {
 public:
  Coder(std::string name, std::span<const std::string> missing)
      : category_{std::move(name)}, missing_(missing) {}

  [[nodiscard]] Index levels() const { return std::ssize(category_.levels); }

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
    const auto [entry, is_new] = by_key_.try_emplace(level_key(text), levels());
    if (is_new) category_.levels.emplace_back(text);
    // Case can matter, as in the genotypes AA and Aa.
    const std::string& level = category_.levels[entry->second];
    if (level != text && !read_cell(text).is_number() && category_.warnings.empty()) {
      category_.warnings.push_back(fmt::format(
          "Levels of {} that differ only in case or spacing, such as {} and {}, count as one.",
          in_quotes(category_.name), in_quotes(level), in_quotes(text)));
    }
    return entry->second;
  }

  Category category_;
  std::span<const std::string> missing_;
  std::unordered_map<std::string_view, int> by_spelling_;
  std::unordered_map<std::string, int> by_key_;
};

}  // namespace

std::string level_key(std::string_view text) {
  // Beyond 1e15, different whole numbers can be the same double.
  if (const Cell cell = read_cell(text); std::abs(cell.value) < 1e15)
    return fmt::format("{}", cell.value + 0.0);
  std::string key;
  for (text = trim_any_space(text); !text.empty();) {
    // The end is trimmed already, so only spaces at the start can go.
    const std::string_view rest = trim_any_space(text);
    key += rest.size() < text.size() ? ' ' : to_lower(text.front());
    text = rest.size() < text.size() ? rest : text.substr(1);
  }
  return key;
}

std::vector<std::optional<Category>> read_categories(const TableBody& table,
                                                     std::span<const Index> positions,
                                                     Index max_levels) {
  std::vector<Coder> coders;
  coders.reserve(positions.size());
  for (const Index position : positions)
    coders.emplace_back(table.names[position], table.options.missing);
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
  for (Index c = 0; c < std::ssize(positions); ++c) {
    if (coders[c].levels() <= max_levels) categories[c] = std::move(coders[c]).finish();
  }
  return categories;
}

}  // namespace posterity
