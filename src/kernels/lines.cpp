#include "kernels/lines.h"

#include <bit>
#include <cstdint>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/lines.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Each kind of character becomes one bit for each byte of a vector, the first byte's lowest.
std::size_t index_plain_lines_simd(std::string_view text, std::size_t start, char separator,
                                   std::size_t separators, std::vector<std::size_t>& starts) {
  const hn::CappedTag<std::uint8_t, 64> d;
  const std::size_t lanes = hn::Lanes(d);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(text.data());
  std::size_t seen = 0;
  for (std::size_t at = start; at + lanes <= text.size(); at += lanes) {
    const auto bits_of = [&](char c) HWY_ATTR {
      std::uint64_t bits = 0;
      const auto found = hn::Eq(hn::LoadU(d, bytes + at), hn::Set(d, static_cast<std::uint8_t>(c)));
      hn::StoreMaskBits(d, found, reinterpret_cast<std::uint8_t*>(&bits));
      return bits;
    };
    const std::uint64_t quotes = bits_of('"');
    const std::uint64_t before_quote = ~quotes & (quotes - 1);
    std::uint64_t marks = bits_of(separator);
    for (std::uint64_t ends = bits_of('\n') & before_quote; ends != 0; ends &= ends - 1) {
      const std::uint64_t line = ends ^ (ends - 1);
      if (seen + hwy::PopCount(marks & line) != separators) return start;
      starts.push_back(start);
      start = at + std::countr_zero(ends) + 1;
      marks &= ~line;
      seen = 0;
    }
    if (quotes != 0) break;
    seen += hwy::PopCount(marks);
  }
  return start;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(index_plain_lines_simd);

std::size_t index_plain_lines(std::string_view text, std::size_t start, char separator,
                              std::size_t separators, std::vector<std::size_t>& starts) {
  return HWY_DYNAMIC_DISPATCH(index_plain_lines_simd)(text, start, separator, separators, starts);
}

}  // namespace posterity
#endif
