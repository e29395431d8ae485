#pragma once

#include <span>
#include <string>
#include <string_view>

#include "posterity/matrix.h"

namespace posterity {

[[nodiscard]] constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
/// Every byte beyond ASCII counts as part of a letter.
[[nodiscard]] constexpr bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) >= 0x80;
}
[[nodiscard]] constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}

/// The number of characters in UTF-8 text.
[[nodiscard]] Index count_characters(std::string_view text);

/// A user's text made fit to show: characters that control a terminal or the direction of text
/// become spaces, and "…" ends a long text.
[[nodiscard]] std::string printable(std::string_view text, Index max_characters = 80);

/// `printable(text)` in double quotes.
[[nodiscard]] std::string in_quotes(std::string_view text);
/// The first `most` texts in double quotes, with commas between, and how many more there are.
[[nodiscard]] std::string in_quotes(std::span<const std::string> texts, Index most = 30);

/// Without the spaces at its ends, non-breaking and thin ones too.
[[nodiscard]] std::string_view trim_any_space(std::string_view text);

/// A `list` is words with a space between them.
[[nodiscard]] bool is_one_of(std::string_view word, std::string_view list);

/// "1 row" or "1,200 rows".
[[nodiscard]] std::string counted(Index count, std::string_view noun);
/// "1,200".
[[nodiscard]] std::string with_commas(Index count);

}  // namespace posterity
