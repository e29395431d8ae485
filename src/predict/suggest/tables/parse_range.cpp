#include <fmt/format.h>

#include <algorithm>

#include "base/stored.h"
#include "base/text.h"
#include "posterity/suggest.h"

namespace posterity {
namespace {

std::vector<std::string> split_trimmed(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    end = std::min(text.find(separator, start), text.size());
    parts.emplace_back(trim_any_space(text.substr(start, end - start)));
  }
  return parts;
}

std::optional<double> end_in(const std::string& text) {
  return number_in<double>(text.starts_with('+') ? text.substr(1) : text);
}

}  // namespace

StatedRange parse_range(std::string_view text) {
  const auto refusal = [&](std::string_view expected) {
    return InputError(Diagnostic(
        "bad_range",
        fmt::format("the range {} cannot be read: expected {}.", in_quotes(text), expected)));
  };
  const std::size_t equals = text.find('=');
  if (equals == 0 || equals == std::string_view::npos) throw refusal("NAME=LOW:HIGH or NAME=A,B,C");
  StatedRange range{std::string(trim_any_space(text.substr(0, equals)))};
  const std::string_view rest = text.substr(equals + 1);
  const std::vector<std::string> parts = split_trimmed(rest, ':');
  // Levels such as the ratios "1:2,1:3" each have a colon, and ends such as "0,5:1,5" do not.
  const std::vector<std::string> levels = split_trimmed(rest, ',');
  const auto has_colon = [](const std::string& level) { return level.find(':') != level.npos; };
  if (parts.size() == 1 || (levels.size() > 1 && std::ranges::all_of(levels, has_colon))) {
    if (std::ranges::count(levels, "") > 0)
      throw refusal("LOW:HIGH or A,B,C after the name, with no empty level");
    range.levels = levels;
    return range;
  }
  const std::optional<double> low = end_in(parts[0]);
  const std::optional<double> high = end_in(parts[1]);
  if (!low || !high) throw refusal("two numbers, with decimal points, as in x=0.5:2");
  range.low = *low;
  range.high = *high;
  for (const std::string& word : std::span(parts).subspan(2)) {
    std::optional<bool>& kind = is_one_of(word, "log linear") ? range.log : range.whole;
    if (!is_one_of(word, "log linear whole real") || kind)
      throw refusal("log or linear, and whole or real, after the ends");
    kind = is_one_of(word, "log whole");
  }
  return range;
}

}  // namespace posterity
