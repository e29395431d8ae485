#include "table/tally.h"

namespace posterity {

ValueRange ValueRange::of(std::span<const double> values) {
  ValueRange range;
  // A sum with 2^52 has no room for a fraction, and larger values have none anyway.
  range.whole = std::ranges::none_of(values, [](double value) {
    const double size = std::min(0x1p52, std::abs(value));
    return size + 0x1p52 - 0x1p52 != size;
  });
  // Several at a time, which the compiler does not do by itself where there may be NaNs.
  using Lanes [[gnu::vector_size(16)]] = double;
  std::array<Lanes, 2> lows{Lanes{} + range.low, Lanes{} + range.low};
  std::array<Lanes, 2> highs{Lanes{} + range.high, Lanes{} + range.high};
  decltype(Lanes{} < Lanes{}) counts{};
  for (; values.size() >= 4; values = values.subspan(4)) {
    for (std::size_t k = 0; k < 2; ++k) {
      const Lanes pair{values[2 * k], values[2 * k + 1]};
      lows[k] = pair < lows[k] ? pair : lows[k];
      highs[k] = pair > highs[k] ? pair : highs[k];
      counts -= pair <= HUGE_VAL;
    }
  }
  range.count += counts[0] + counts[1];
  range.low = std::min({lows[0][0], lows[0][1], lows[1][0], lows[1][1]});
  range.high = std::max({highs[0][0], highs[0][1], highs[1][0], highs[1][1]});
  for (const double value : values) range.add(value);
  return range;
}

}  // namespace posterity
