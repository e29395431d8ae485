#include "base/text.h"

#include <algorithm>

namespace posterity {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

}  // namespace

Index count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

std::string printable(std::string_view text, Index max_characters) {
  const bool is_long = count_characters(text) > max_characters;
  std::string shown;
  Index characters = 0;
  for (const char byte : text) {
    if (starts_character(byte) && ++characters == max_characters && is_long) return shown + "…";
    const auto code = static_cast<unsigned char>(byte);
    if (code < 0xA0 && shown.ends_with('\xC2')) {  // The controls U+0080 to U+009F.
      shown.back() = ' ';
    } else {
      shown += code < 0x20 || code == 0x7F ? ' ' : byte;
    }
  }
  return shown;
}

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

std::string in_quotes(std::span<const std::string> texts) {
  std::string list;
  for (const std::string& text : texts) list += (list.empty() ? "" : ", ") + in_quotes(text);
  return list;
}

std::string with_commas(Index count) {
  std::string digits = std::to_string(count);
  for (Index at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, 1, ',');
  return digits;
}

std::string counted(Index count, std::string_view noun) {
  return with_commas(count) + ' ' + std::string(noun) + (count == 1 ? "" : "s");
}

}  // namespace posterity
