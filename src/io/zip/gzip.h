// gzip, by zlib.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace posterity {

using ByteSink = std::function<void(std::string_view)>;

/// The contents of all the members, one after another. `watch` sees each piece once, and may throw.
/// Throws InputError, naming `source`, for damage or for more than `most_unpacked`.
[[nodiscard]] std::string gunzip(std::string_view packed, const std::string& source,
                                 std::size_t max_bytes, const ByteSink& watch);

/// The same, with no limit, for the bytes that `read` gives to its own sink.
void gunzip_pieces(const std::function<void(const ByteSink&)>& read, const std::string& source,
                   const ByteSink& sink);

/// Sends `sink` one gzip member that holds all that `write` gives to its own sink.
void gzip(const std::function<void(const ByteSink&)>& write, const ByteSink& sink);

}  // namespace posterity
