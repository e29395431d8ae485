#include "predict/suggest/failures.h"

#include <algorithm>
#include <cmath>

namespace posterity::suggestion {
namespace {

// The gap before a penalty, in spreads of the results on either side: a penalty may have noise on
// it. A heavy tail can leave one result far out, but hardly two close together.
constexpr double least_gap_if_repeated = 30;
constexpr double least_gap_if_single = 300;
/// Fewer different results than this have no spread to judge by.
constexpr Index least_different = 3;
/// Results that diverged are far from each other too. A search that has converged leaves such a gap
/// as well, but there the better trials huddle within a small share of some input's range.
constexpr double least_gap_if_diverged = 1e4;
constexpr double least_share_of_range = 0.25;

bool are_widespread(const Trials& trials, std::span<const Index> rows) {
  for (Index j = 0; j < trials.inputs.cols(); ++j) {
    const Range& range = trials.ranges[j];
    if (range.is_category()) continue;
    const auto scaled = [&](double x) { return range.log ? std::log(x) : x; };
    const auto [least, most] =
        std::ranges::minmax(rows, {}, [&](Index i) { return trials.inputs(i, j); });
    if (scaled(trials.inputs(most, j)) - scaled(trials.inputs(least, j)) <
        least_share_of_range * (scaled(range.high) - scaled(range.low)))
      return false;
  }
  return true;
}

}  // namespace

Index count_successes(const Trials& trials, std::span<const Index> ranked) {
  const auto result = [&](Index i) { return trials.results[ranked[i]]; };
  // Halves cannot overflow.
  const auto apart = [&](Index i, Index j) { return std::abs(result(i) / 2 - result(j) / 2); };
  Index end = std::ssize(ranked);
  Index least = 0;
  for (Index different = 0; least < end && different < least_different; ++least)
    different += least == 0 || result(least) != result(least - 1) ? 1 : 0;
  for (Index first = end - 1; first >= least; --first) {
    const double gap = apart(first, first - 1);
    const double least_gap = end - first > 1 ? least_gap_if_repeated : least_gap_if_single;
    const double spread = apart(first - 1, 0);
    if (gap / least_gap > std::max(spread, apart(first, end - 1)) ||
        (gap / least_gap_if_diverged > spread && are_widespread(trials, ranked.first(first))))
      end = first;
  }
  return end;
}

}  // namespace posterity::suggestion
