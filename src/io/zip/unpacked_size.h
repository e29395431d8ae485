#pragma once

#include <algorithm>

#include "base/files.h"

namespace posterity {

/// The most that a compressed file may unpack to, in whole MiB. Tables pack 3 to 30 times, and
/// deflate reaches 1,000, so without a bound on the ratio a small file could take minutes to
/// refuse.
[[nodiscard]] constexpr std::size_t most_unpacked(std::size_t packed_bytes, std::size_t max_bytes) {
  return std::clamp(100 * packed_bytes / mebibyte * mebibyte, 256 * mebibyte, max_bytes);
}

}  // namespace posterity
