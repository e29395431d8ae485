#include "base/text.h"

#include <algorithm>

namespace posterity {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }

// C0 and C1 controls, line and paragraph separators, and Unicode's Bidi_Control characters. UTF-8
// sorts as its code points do.
bool is_control(std::string_view character) {
  const auto is_within = [&](std::string_view first, std::string_view last) {
    return character.size() == first.size() && character >= first && character <= last;
  };
  // NOLINTBEGIN(misc-misleading-bidirectional)
  return character < " " || character == "\x7F" || is_within("\xC2\x80", "\xC2\x9F") ||
         character == "\u061C" || is_within("\u200E", "\u200F") || is_within("\u2028", "\u202E") ||
         is_within("\u2066", "\u2069");
  // NOLINTEND(misc-misleading-bidirectional)
}

}  // namespace

Index count_characters(std::string_view text) {
  return std::ranges::count_if(text, starts_character);
}

std::string printable(std::string_view text, Index max_characters) {
  const bool is_long = count_characters(text) > max_characters;
  std::string shown;
  Index characters = 0;
  std::size_t start = 0;  // Of the last character.
  for (const char byte : text) {
    if (starts_character(byte) && ++characters == max_characters && is_long) return shown + "…";
    if (starts_character(byte)) start = shown.size();
    shown += byte;
    if (is_control(std::string_view(shown).substr(start))) {
      shown.resize(start);
      shown += ' ';
    }
  }
  return shown;
}

std::string in_quotes(std::string_view text) { return '"' + printable(text) + '"'; }

std::string in_quotes(std::span<const std::string> texts, Index most) {
  std::string list;
  for (const std::string& text : texts.first(std::min(std::ssize(texts), most))) {
    if (!list.empty()) list += ", ";
    list += in_quotes(text);
  }
  const Index more = std::ssize(texts) - most;
  return more > 0 ? list + " and " + with_commas(more) + " more" : list;
}

std::string_view trim_any_space(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : {" ", "\u00A0", "\u202F", "\u2009"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

bool is_one_of(std::string_view word, std::string_view list) {
  for (std::size_t start = 0; start < list.size();) {
    const std::size_t end = std::min(list.find(' ', start), list.size());
    if (list.substr(start, end - start) == word) return true;
    start = end + 1;
  }
  return false;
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
