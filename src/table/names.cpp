#include "table/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace posterity {
namespace {

// A name without its case and the marks between its words. Signs stay, as in "x<5" and "CD4-", and
// so does whatever shapes a number, as in "dose_-2", "dose_1.5" and "dose_1_5".
std::string gist(std::string_view name) {
  name = trim_any_space(name);
  std::string kept;
  for (std::size_t i = 0; i < name.size(); ++i) {
    const char c = name[i];
    const bool is_last = i + 1 == name.size();
    const bool before_digit = !is_last && is_digit(name[i + 1]);
    const bool is_sign = c == '-' && (before_digit || is_last);
    const bool is_point = c == '.' && before_digit && (i == 0 || !is_letter(name[i - 1]));
    if (is_sign || is_point ||
        std::string_view(" \t\r\n_.,:-()[]").find(c) == std::string_view::npos) {
      kept += to_lower(c);
    } else if (before_digit && !kept.empty() && is_digit(kept.back())) {
      kept += '_';
    }
  }
  return kept;
}

}  // namespace

std::vector<std::string> make_distinct(std::vector<std::string> names) {
  std::unordered_map<std::string, int> copies;
  for (const std::string& name : names) copies[name] = 0;
  for (std::string& name : names) {
    int& count = copies[name];
    if (++count == 1) continue;
    while (copies.contains(fmt::format("{}_{}", name, count))) ++count;
    name = fmt::format("{}_{}", name, count);
  }
  return names;
}

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  char previous = ' ';
  for (const char c : name) {
    if (is_letter(c) || is_digit(c)) {
      const bool is_hump = c != to_lower(c) && previous >= 'a' && previous <= 'z';
      if (is_hump || (!is_letter(previous) && !is_digit(previous))) words.emplace_back();
      words.back() += to_lower(c);
    }
    previous = c;
  }
  return words;
}

bool has_one_of(std::span<const std::string> words, std::string_view list) {
  return std::ranges::any_of(words, [&](const std::string& word) { return is_one_of(word, list); });
}

bool has_only(std::span<const std::string> words, std::string_view list) {
  return std::ranges::all_of(words, [&](const std::string& word) { return is_one_of(word, list); });
}

std::optional<Index> look_for_column(const TableBody& table, std::string_view name) {
  const std::vector<std::string>& names = table.names;
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) {
    return exact - names.begin();
  }
  const std::string wanted = gist(name);
  if (!wanted.empty() && std::ranges::count(names, wanted, gist) == 1) {
    return std::ranges::find(names, wanted, gist) - names.begin();
  }
  return std::nullopt;
}

Index find_column(const TableBody& table, std::string_view name) {
  if (const std::optional<Index> found = look_for_column(table, name)) return *found;
  const std::vector<std::string>& names = table.names;
  throw InputError(
      {"no_such_column", fmt::format("{} has no column {}.\nIts columns are {}.", table.source,
                                     in_quotes(name), in_quotes(names))});
}

std::vector<Index> find_each_column(const TableBody& table, std::span<const std::string> names) {
  if (names.empty()) return {};
  std::unordered_map<std::string_view, Index> exact;
  for (Index j = 0; j < table.columns(); ++j) exact.emplace(table.names[j], j);
  std::unordered_multimap<std::string, Index> loose;
  std::vector<Index> positions;
  for (const std::string& name : names) {
    if (const auto found = exact.find(name); found != exact.end()) {
      positions.push_back(found->second);
      continue;
    }
    for (Index j = std::ssize(loose); j < table.columns(); ++j)
      loose.emplace(gist(table.names[j]), j);
    const std::string wanted = gist(name);
    positions.push_back(!wanted.empty() && loose.count(wanted) == 1 ? loose.find(wanted)->second
                                                                    : find_column(table, name));
  }
  return positions;
}

void check_nameless_columns(const TableBody& table, std::span<const std::string> known,
                            std::span<const std::string> targets, std::string_view source) {
  const std::size_t width = table.names.size();
  if (!table.header.empty() || known.empty()) return;
  const auto is_target = [&](const std::string& name) {
    return std::ranges::count(targets, name) > 0;
  };
  if (width <= known.size() && std::ranges::all_of(known.subspan(width), is_target)) return;
  throw InputError(fmt::format(
      "{} has {} and {} has {}, and neither names them.\nGive both a header, or the same columns.",
      table.source, counted(static_cast<Index>(width), "column"), source, known.size()));
}

}  // namespace posterity
