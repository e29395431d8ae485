// The words by which Python, the command and saved files name an enumeration's values. Each
// enumeration has a function `words` beside it that lists them in order.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace posterity::posthoc {

/// Throws InputError, naming `option` and the words allowed, if `word` is none of them.
[[nodiscard]] std::size_t position_of_word(std::string_view option, std::string_view word,
                                           std::span<const char* const> allowed);

template <class Enum>
[[nodiscard]] Enum from_word(std::string_view option, std::string_view word) {
  return static_cast<Enum>(position_of_word(option, word, words(Enum{})));
}

template <class Enum>
[[nodiscard]] std::string to_word(Enum value) {
  return words(value)[static_cast<std::size_t>(value)];
}

}  // namespace posterity::posthoc
