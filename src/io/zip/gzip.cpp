#include "io/zip/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <memory>

#include "base/context.h"
#include "base/files.h"
#include "io/zip/unpacked_size.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

constexpr int gzip_window = MAX_WBITS + 16;  // The 16 asks for gzip's header and checksum.
constexpr std::size_t gzip_piece_bytes = 256U << 10U;

/// Runs `step` on the start of `in`, which it shortens. Gives what came out to `sink`.
template <class Step>
int pump(z_stream& stream, std::string_view& in, std::string& out, const ByteSink& sink,
         Step step) {
  Context::poll();
  const std::size_t offered = std::min(in.size(), gibibyte);
  stream.next_in = reinterpret_cast<const Bytef*>(in.data());
  stream.avail_in = static_cast<uInt>(offered);
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  stream.avail_out = static_cast<uInt>(out.size());
  const int status = step();
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  in.remove_prefix(offered - stream.avail_in);
  const std::size_t made = out.size() - stream.avail_out;
  if (made > 0 && status >= 0) sink(std::string_view(out).substr(0, made));
  return status;
}

void inflate_members(std::string_view packed, const std::string& source, const ByteSink& sink) {
  gunzip_pieces([&](const ByteSink& take) { take(packed); }, source, sink);
}

}  // namespace

void gunzip_pieces(const std::function<void(const ByteSink&)>& read, const std::string& source,
                   const ByteSink& sink) {
  z_stream stream{};
  if (inflateInit2(&stream, gzip_window) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  const auto refuse = [&] {
    throw InputError(Diagnostic("damaged_file", "it is damaged, cut short, or no gzip file.",
                                {.source = source}));
  };
  std::string piece(gzip_piece_bytes, '\0');
  int status = Z_OK;
  bool is_padding = false;  // Tapes pad with zeros.
  read([&](std::string_view packed) {
    while (!packed.empty()) {
      if (status == Z_STREAM_END) {
        is_padding = is_padding || packed[0] == '\0';
        if (is_padding && packed.find_first_not_of('\0') != packed.npos) refuse();
        if (is_padding) return;
        inflateReset(&stream);
      }
      status = pump(stream, packed, piece, sink, [&] { return inflate(&stream, Z_NO_FLUSH); });
      if (status != Z_OK && status != Z_STREAM_END) refuse();
    }
  });
  if (status != Z_STREAM_END) refuse();
}

std::string gunzip(std::string_view packed, const std::string& source, std::size_t max_bytes,
                   const ByteSink& watch) {
  // Few tables pack better than this. What does is measured before it is given any more memory.
  const std::size_t plausible = 32 * packed.size() + 16 * mebibyte;
  const std::string contents = source + ", unpacked,";
  std::string text;
  std::size_t total = 0;
  inflate_members(packed, source, [&](std::string_view piece) {
    total += piece.size();
    check_file_size(contents, total, most_unpacked(packed.size(), max_bytes));
    watch(piece);
    if (total <= plausible) text += piece;
  });
  if (total <= plausible) return text;
  text.clear();
  text.reserve(total + 1);
  inflate_members(packed, source, [&](std::string_view piece) { text += piece; });
  return text;
}

void gzip(const std::function<void(const ByteSink&)>& write, const ByteSink& sink) {
  constexpr int quick_level =
      2;  // On digits, higher levels cost far more time than they save room.
  constexpr int usual_memory = 8;
  z_stream stream{};
  if (deflateInit2(&stream, quick_level, Z_DEFLATED, gzip_window, usual_memory,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, deflateEnd);
  std::string piece(gzip_piece_bytes, '\0');
  write([&](std::string_view text) {
    while (!text.empty())
      pump(stream, text, piece, sink, [&] { return deflate(&stream, Z_NO_FLUSH); });
  });
  std::string_view nothing;
  while (pump(stream, nothing, piece, sink, [&] { return deflate(&stream, Z_FINISH); }) == Z_OK) {
  }
}

}  // namespace posterity
