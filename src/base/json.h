// Reading JSON that anyone may have written.
#pragma once

#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "posterity/errors.h"

namespace posterity {

/// Copying, comparing and writing JSON recurse, so depth is limited on the way in.
inline constexpr int max_json_depth = 64;
/// A value takes up to a hundred bytes of memory, and as few as two of text.
inline constexpr std::int64_t max_json_values = 10'000'000;

/// Throws InputError with the cause, which starts with `subject`, such as "its header".
[[nodiscard]] nlohmann::json parse_json(std::string_view text, std::string_view subject);

/// Runs `read`. If that meets an absent entry or one of the wrong type, throws InputError as above.
template <class Read>
auto reading_json(std::string_view subject, const Read& read) {
  try {
    return read();
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();  // It starts with a tag in brackets.
    throw InputError(std::string(subject) +
                     " is malformed: " + std::string(cause.substr(cause.find("] ") + 2)));
  }
}

/// Throws InputError unless `value` is a whole number in the range. The library's own conversion
/// would cut 2.5 to 2, and 2^32 + 1 to 1.
[[nodiscard]] std::int64_t whole_number(
    const nlohmann::json& value, std::int64_t least = std::numeric_limits<std::int64_t>::min(),
    std::int64_t most = std::numeric_limits<std::int64_t>::max());

/// Sixteen hexadecimal digits that depend on every key and value, but not on how they are spelled,
/// spaced or, in an object, ordered. Stored files rely on it never changing.
[[nodiscard]] std::string json_checksum(const nlohmann::json& value);

}  // namespace posterity
