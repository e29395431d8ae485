#include "transform/warp.h"

#include <algorithm>
#include <limits>

#include "posterity/matrix.h"

namespace posterity {
namespace {

/// The middle one of each of `count` equal runs of the values, or all if there are no more.
std::vector<double> thinned(std::span<const double> sorted, Index count) {
  const Index size = std::ssize(sorted);
  count = std::min(count, size);
  std::vector<double> some(count);
  for (Index i = 0; i < count; ++i) some[i] = sorted[(2 * i + 1) * size / (2 * count)];
  return some;
}

}  // namespace

Units Units::of(std::span<const double> sorted) {
  const Index size = std::ssize(sorted);
  // Where most values are tied, the range widens until it holds two different ones.
  Index cut = size / 10;
  while (cut > 0 && sorted[cut] == sorted[size - 1 - cut]) cut /= 2;
  const double spread = 0.4 * sorted[size - 1 - cut] - 0.4 * sorted[cut];
  return {sorted[size / 2], std::max(spread, std::numeric_limits<double>::min())};
}

double Units::operator()(double x) const {
  return std::clamp((x / 2 - centre / 2) / spread * 2, -1e12, 1e12);
}

std::vector<Warp> candidate_warps(std::span<const double> sorted) {
  const Index size = std::ssize(sorted);
  const double low = sorted[size / 200];
  const double high = sorted[size - 1 - size / 200];
  // A point mass at one end would gain without limit from a logarithm that starts ever closer to
  // it.
  const Index above = std::ranges::upper_bound(sorted, low) - sorted.begin();
  const Index below = std::ranges::lower_bound(sorted, high) - sorted.begin();
  std::vector<Warp> warps{{}, {0, 2}, {0, 0.7}};
  if (above == size) return warps;
  for (const double gap : {8.0, 3.0, 1.2, 0.5, 0.2, 0.07, 0.02}) {
    if (gap > 0.4 * (sorted[above + (size - above) / 10] - low)) {
      warps.push_back({low - gap, gap / 4});
    }
  }
  for (const double gap : {4.0, 1.2, 0.4}) {
    if (gap > 0.4 * (high - sorted[below - 1 - below / 10])) warps.push_back({high + gap, gap / 4});
  }
  return warps;
}

int most_normal(std::span<const Warp> warps, std::span<const double> sorted) {
  const std::vector<double> some = thinned(sorted, 32);
  if (some.front() == some.back()) return 0;
  const auto count = static_cast<double>(some.size());
  int best = 0;
  double best_score = 0;
  for (int k = 0; k < std::ssize(warps); ++k) {
    double sum = 0;
    double square = 0;
    for (const double x : some) {
      const double z = warps[k](x) - warps[k](0);
      sum += z / count;
      square += z * z / count;
    }
    const double score = mean_log_derivative(warps[k], some) - std::log(square - sum * sum) / 2 +
                         (k == 0 ? 0.04 + 1.5 / static_cast<double>(sorted.size()) : 0);
    if (k == 0 || score > best_score) best = k, best_score = score;
  }
  return best;
}

double mean_log_derivative(const Warp& warp, std::span<const double> sorted) {
  const std::vector<double> some = thinned(sorted, 256);
  double sum = 0;
  double product = 1;
  for (Index i = 0; i < std::ssize(some); ++i) {
    product *= warp.derivative(some[i]);
    if (i % 16 == 15) sum += std::log(product), product = 1;
  }
  return (sum + std::log(product)) / static_cast<double>(some.size());
}

}  // namespace posterity
