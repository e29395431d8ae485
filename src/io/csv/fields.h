// Splits one record into fields without copying.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace posterity {

[[nodiscard]] inline std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

inline constexpr std::uint64_t every_byte = 0x0101010101010101;

struct Field {
  std::string_view text;  ///< Without outer spaces and quotes; inner quotes are still doubled.
  bool quoted = false;

  [[nodiscard]] std::string_view trimmed() const { return quoted ? trim(text) : text; }

  /// The text that the field stands for.
  [[nodiscard]] std::string value() const {
    const std::string_view source = trimmed();
    // A spreadsheet's mark for text, which `write_csv` puts before what could be a formula.
    const bool is_marked = source.size() > 1 && source[0] == '\'' &&
                           std::string_view("=+-@").find(source[1]) != source.npos;
    std::string plain;
    for (std::size_t i = is_marked ? 1 : 0; i < source.size();
         i += quoted && source[i] == '"' ? 2 : 1) {
      plain += source[i];
    }
    return plain;
  }
};

/// Reads the record that starts `text`, which must end with a line feed. A quote is special only
/// at the start of a field, so 5" is ordinary text.
class FieldReader {
 public:
  FieldReader(std::string_view text, char separator)
      : at_(text.data()), end_(text.data() + text.size()), separator_(separator) {}

  [[nodiscard]] bool done() const { return done_; }
  /// Whether a quote was never closed, or text followed the closing one. That ends the record.
  [[nodiscard]] bool malformed() const { return malformed_; }
  /// The start of the next field or, once done, of the next record.
  [[nodiscard]] const char* position() const { return at_; }

  Field next() {
    const char* start = skip_padding(at_);
    if (*start == '"') return next_quoted(start + 1);
    const char* stop = start;
    while (*stop != separator_ && *stop != '\n') ++stop;
    leave_field(stop);
    while (stop > start && is_padding(stop[-1])) --stop;
    return {{start, stop}};
  }

  /// Passes over `count` fields, none of which is the record's last.
  void skip(std::ptrdiff_t count) {
    // Eight bytes at a time, for as long as no quote could hide a separator.
    for (const char* at = at_; count > 0 && separator_ != ' ' && at + 8 <= end_; at += 8) {
      std::uint64_t word = 0;
      std::memcpy(&word, at, sizeof word);
      if (bytes_that_are('"', word) != 0) break;
      for (auto found = bytes_that_are(separator_, word); found != 0 && count > 0;
           found &= found - 1) {
        at_ = at + std::countr_zero(found) / 8 + 1;
        --count;
      }
    }
    for (; count > 0; --count) next();
  }

 private:
  /// The top bit of each such byte.
  static std::uint64_t bytes_that_are(char c, std::uint64_t word) {
    word ^= every_byte * static_cast<unsigned char>(c);
    return ~(word | ((word & (every_byte * 0x7F)) + every_byte * 0x7F)) & (every_byte * 0x80);
  }

  [[nodiscard]] bool is_padding(char c) const {
    return c == ' ' || c == '\r' || (c == '\t' && separator_ != '\t');
  }

  [[nodiscard]] const char* skip_padding(const char* at) const {
    while (is_padding(*at)) ++at;
    return at;
  }

  void leave_field(const char* stop) {
    if (separator_ == ' ' && *skip_padding(stop) == '\n') stop = skip_padding(stop);
    done_ = *stop == '\n';
    at_ = stop + 1;
  }

  Field next_quoted(const char* start) {
    const char* close = std::find(start, end_, '"');
    while (close != end_ && close[1] == '"') close = std::find(close + 2, end_, '"');
    if (close != end_) {
      const char* stop = close[1] == separator_ ? close + 1 : skip_padding(close + 1);
      if (*stop == separator_ || *stop == '\n') {
        leave_field(stop);
        return {{start, close}, true};
      }
    }
    malformed_ = true;
    const char* line_end = std::find(start, end_, '\n');
    leave_field(line_end);
    return {{start - 1, line_end}};
  }

  const char* at_;
  const char* end_;
  char separator_;
  bool done_ = false;
  bool malformed_ = false;
};

}  // namespace posterity
