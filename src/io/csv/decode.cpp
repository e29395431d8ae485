#include "io/csv/decode.h"

#include <fmt/format.h>
#include <iconv.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "table/limits.h"

namespace posterity {
namespace {

[[noreturn]] void refuse_encoding(std::string message, Place place) {
  throw InputError(Diagnostic("encoding", std::move(message), std::move(place))
                       .advise("Pass {} with the file's encoding, such as windows-1252 or UTF-16.",
                               {{"encoding"}})
                       .advise("A file that is no text must be a .csv.gz, .xlsx or .parquet file, "
                               "and be named so."));
}

bool is_ascii(std::string_view text) {
  return std::accumulate(text.begin(), text.end(), std::uint8_t{0}, std::bit_or<std::uint8_t>()) <
         0x80;
}

// A carriage return before a line feed stays, and is trimmed with the last field.
void replace_lone_returns(std::string& text) {
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
}

}  // namespace

bool Decoder::is_utf8() const { return encoding_ == ReadOptions().encoding; }

void Decoder::watch(std::string_view bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += mebibyte)
    watch_piece(bytes.substr(at, mebibyte));
}

// A piece is shorter than the longest line allowed, so only the lines at its ends can be too long.
void Decoder::watch_piece(std::string_view piece) {
  const std::size_t first_end = piece.find_first_of("\r\n");
  line_bytes_ += std::min(first_end, piece.size());
  if (line_bytes_ > max_row_bytes) refuse_long_row({source_, lines()});
  if (first_end != piece.npos) line_bytes_ = piece.size() - piece.find_last_of("\r\n") - 1;
  // The first lines already give away a compressed file.
  if (std::exchange(is_at_start_, false) && is_utf8() && !is_ascii(piece)) {
    static_cast<void>(convert(piece.substr(0, piece.size() - line_bytes_)));
  }

  // Counters of one byte let the loop be vectorised.
  constexpr std::size_t stretch = 240;
  for (std::size_t at = 0; at < piece.size(); at += stretch) {
    std::uint8_t line_feeds = 0;
    std::uint8_t returns = 0;
    std::uint8_t bits = 0;
    for (const char byte : piece.substr(at, stretch)) {
      line_feeds += byte == '\n' ? 1 : 0;
      returns += byte == '\r' ? 1 : 0;
      bits |= static_cast<std::uint8_t>(byte);
    }
    line_feeds_ += line_feeds;
    returns_ += returns;
    all_bits_ |= bits;
  }
  if (lines() - (line_bytes_ == 0 ? 1 : 0) > Table::max_rows) {
    refuse_more_than(counted(Table::max_rows, "line"), {source_});
  }
}

// UTF-8 is only checked, and gives an empty text.
std::string Decoder::convert(std::string_view bytes) const {
  iconv_t opened = iconv_open("UTF-8", encoding_.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    throw InputError(
        fmt::format("unknown encoding {}. `iconv -l` lists the names.", in_quotes(encoding_)));
  }
  const std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> converter(opened,
                                                                                    iconv_close);
  const bool only_checks = is_utf8();
  std::string text;
  if (!only_checks) text.reserve(bytes.size() + 1);
  std::string buffer(1U << 16U, '\0');
  char* in = const_cast<char*>(bytes.data());  // iconv does not write to it.
  for (std::size_t in_left = bytes.size(); in_left > 0;) {
    if (only_checks && in_left > buffer.size() && is_ascii({in, buffer.size()})) {
      in += buffer.size();
      in_left -= buffer.size();
      continue;
    }
    char* out = buffer.data();
    std::size_t out_left = buffer.size();
    const bool failed =
        iconv(opened, &in, &in_left, &out, &out_left) == std::string::npos && errno != E2BIG;
    if (!only_checks) text.append(buffer.data(), out);
    if (failed) {
      const std::string_view good = only_checks ? bytes.substr(0, bytes.size() - in_left) : text;
      const Index ends = std::max(std::ranges::count(good, '\n'), std::ranges::count(good, '\r'));
      refuse_encoding(fmt::format("this is not {} text.\n", encoding_), {source_, ends + 1});
    }
  }
  return text;
}

std::string Decoder::decode(std::string bytes) const {
  if (!is_utf8()) {
    bytes = convert(bytes);
  } else if (all_bits_ >= 0x80) {
    static_cast<void>(convert(bytes));
  }
  if (std::string_view(bytes).substr(0, 2).find('\0') != std::string_view::npos) {
    refuse_encoding(
        fmt::format("{} starts with a NUL byte, so it is not {} text.\n", source_, encoding_), {});
  }
  if (returns_ > 0 || !is_utf8()) replace_lone_returns(bytes);
  if (!bytes.ends_with('\n')) bytes += '\n';
  return bytes;
}

}  // namespace posterity
