// From a file's bytes to lines of UTF-8.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "posterity/matrix.h"

namespace posterity {

/// Looks at the bytes as they arrive, so that an endless or binary input is refused early, and
/// plain ASCII needs no second look.
class Decoder {
 public:
  Decoder(std::string source, std::string encoding)
      : source_(std::move(source)), encoding_(std::move(encoding)) {}

  /// Takes the next bytes. Throws InputError past the limits on lines.
  void watch(std::string_view bytes);
  [[nodiscard]] Index lines() const { return std::max(line_feeds_, returns_) + 1; }

  /// All the bytes that were watched, as UTF-8 in which every line ends with a line feed. Throws
  /// InputError if they are not text in the encoding.
  [[nodiscard]] std::string decode(std::string bytes) const;

 private:
  void watch_piece(std::string_view piece);
  [[nodiscard]] bool is_utf8() const;
  [[nodiscard]] std::string convert(std::string_view bytes) const;

  std::string source_;
  std::string encoding_;
  Index line_feeds_ = 0;
  Index returns_ = 0;
  std::size_t line_bytes_ = 0;  ///< Of the last line so far.
  std::uint8_t all_bits_ = 0;
  bool is_at_start_ = true;
};

}  // namespace posterity
