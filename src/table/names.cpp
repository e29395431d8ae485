#include "table/names.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"

namespace posterity {
namespace {

// A plus or a minus can be all that tells two names apart, as in "CD4+" and "CD4-".
std::string letters_and_digits(std::string_view name) {
  std::string kept;
  for (const char c : name) {
    if (is_letter(c) || is_digit(c) || c == '+' || c == '%') kept += to_lower(c);
  }
  return name.ends_with('-') ? kept + '-' : kept;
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

Index find_column(const TableBody& table, std::string_view name) {
  const std::vector<std::string>& names = table.names;
  if (const auto exact = std::ranges::find(names, name); exact != names.end()) {
    return exact - names.begin();
  }
  const std::string wanted = letters_and_digits(name);
  if (!wanted.empty() && std::ranges::count(names, wanted, letters_and_digits) == 1) {
    return std::ranges::find(names, wanted, letters_and_digits) - names.begin();
  }
  const std::size_t shown = std::min<std::size_t>(names.size(), 30);
  throw InputError(fmt::format("{} has no column {}.\nIts columns are {}{}.", table.source,
                               in_quotes(name), in_quotes(std::span(names).first(shown)),
                               shown < names.size() ? " and more" : ""));
}

}  // namespace posterity
