#include "kernels/short_numbers.h"

#include <cstring>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/short_numbers.cpp"
#include <hwy/foreach_target.h>

#include "kernels/doubles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
namespace {

using namespace doubles;

/// Each lane holds eight bytes of text, the first one lowest, in which each digit has its value.
using WordTag = hn::RebindToUnsigned<Tag>;
using Words = hn::Vec<WordTag>;

constexpr std::uint64_t each_byte = 0x0101010101010101;

HWY_INLINE Words words(std::uint64_t value) { return hn::Set(WordTag(), value); }

/// All bits of the bytes before the first that is no digit. Only 0 to 9 stay below 0x80 when 0x76
/// is added.
HWY_INLINE Words leading_digit_bits(Words text) {
  const Words others =
      hn::And(hn::Or(text, hn::Add(text, words(each_byte * 0x76))), words(each_byte * 0x80));
  return hn::ShiftRight<7>(hn::AndNot(others, hn::Sub(others, words(1))));
}

HWY_INLINE Words byte_at(Words text, Words bit) {
  return hn::And(hn::Shr(text, hn::And(bit, words(63))), words(0xFF));
}

HWY_INLINE auto is_character(Words byte, char c) {
  return hn::Eq(byte, words(static_cast<unsigned char>(c ^ '0')));
}

HWY_INLINE Words times_ten(Words x) { return hn::Add(hn::ShiftLeft<3>(x), hn::Add(x, x)); }

HWY_INLINE Vec as_double(Words small) {
  const Vec shift = all(0x1p52);
  return hn::Sub(hn::Or(hn::BitCast(Tag(), small), shift), shift);
}

/// Of eight digits. Neighbours are joined, and then neighbouring pairs.
HWY_INLINE Vec value_of_eight(Words digits) {
  const Words pairs =
      hn::And(hn::Add(times_ten(digits), hn::ShiftRight<8>(digits)), words(0x00FF00FF00FF00FF));
  const Words fours = hn::Add(times_ten(times_ten(pairs)), hn::ShiftRight<16>(pairs));
  return hn::MulAdd(as_double(hn::And(fours, words(0xFFFF))), all(1e4),
                    as_double(hn::And(hn::ShiftRight<32>(fours), words(0xFFFF))));
}

}  // namespace

void read_short_numbers_simd(std::span<const char* const> cells, char decimal, char separator,
                             ShortNumbers& numbers) {
  static constexpr std::array<double, 8> powers{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7};
  // The text from each cell's first digit, the same a byte later, and whether a minus stands first.
  std::array<std::uint64_t, ShortNumbers::most_cells> heads;
  std::array<std::uint64_t, ShortNumbers::most_cells> tails;
  std::array<std::uint64_t, ShortNumbers::most_cells> minuses;
  const Index count = std::ssize(cells);
  for (Index r = 0; r < count; ++r) {
    const char* first = cells[r] + (minuses[r] = *cells[r] == '-' ? 1 : 0);
    std::memcpy(&heads[r], first, sizeof heads[r]);
    std::memcpy(&tails[r], first + 1, sizeof tails[r]);
  }
  for (Index r = count; r % most_lanes != 0; ++r) heads[r] = tails[r] = minuses[r] = 0;

  const WordTag d;
  for (Index r = 0; r < count; r += lanes()) {
    const Words head = hn::Xor(hn::LoadU(d, &heads[r]), words(each_byte * '0'));
    const Words tail = hn::Xor(hn::LoadU(d, &tails[r]), words(each_byte * '0'));
    const Words minus = hn::LoadU(d, &minuses[r]);
    // Places are counted in bits. Eight digits give 57, and are not short.
    const Words before_mark = leading_digit_bits(head);
    const Words whole = hn::PopulationCount(before_mark);
    const auto has_mark = is_character(byte_at(head, whole), decimal);
    const Words joined = hn::IfThenElse(
        has_mark, hn::Or(hn::And(before_mark, head), hn::AndNot(before_mark, tail)), head);
    const Words end = hn::PopulationCount(leading_digit_bits(joined));
    const Words stop = byte_at(joined, end);
    const auto ends_cell = hn::Or(is_character(stop, separator),
                                  hn::Or(is_character(stop, '\n'), is_character(stop, '\r')));
    const auto lacks_digits =
        hn::Or(hn::Eq(whole, words(0)), hn::And(has_mark, hn::Eq(end, whole)));
    const auto is_short = hn::AndNot(hn::Or(lacks_digits, hn::TestBit(end, words(1))), ends_cell);

    // Both are exact as doubles, so their quotient is rounded correctly.
    const Words digits = hn::Shl(joined, hn::And(hn::Sub(words(64), end), words(63)));
    const Words decimals = hn::And(hn::ShiftRight<3>(hn::Sub(end, whole)), words(7));
    const Vec divisor =
        hn::GatherIndex(Tag(), powers.data(), hn::BitCast(hn::RebindToSigned<Tag>(), decimals));
    store(hn::Or(hn::Div(value_of_eight(digits), divisor),
                 hn::BitCast(Tag(), hn::ShiftLeft<63>(minus))),
          &numbers.values[r]);

    const Words zeros =
        hn::Or(hn::IfThenElseZero(is_character(hn::And(head, words(0xFF)), '0'), words(64)),
               hn::IfThenElseZero(is_character(hn::ShiftRight<56>(digits), '0'), words(128)));
    const Words shape = hn::Or(hn::Or(whole, decimals), hn::Or(zeros, hn::ShiftLeft<8>(minus)));
    hn::StoreU(hn::IfThenElseZero(is_short, shape), d, &numbers.shapes[r]);
    hn::StoreU(
        hn::Add(hn::Add(hn::ShiftRight<3>(end), minus), hn::IfThenElseZero(has_mark, words(1))), d,
        &numbers.lengths[r]);
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(read_short_numbers_simd);

void read_short_numbers(std::span<const char* const> cells, char decimal, char separator,
                        ShortNumbers& numbers) {
  HWY_DYNAMIC_DISPATCH(read_short_numbers_simd)(cells, decimal, separator, numbers);
}

}  // namespace posterity
#endif
