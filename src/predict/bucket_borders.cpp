#include "predict/bucket_borders.h"

#include <algorithm>
#include <cmath>

#include "posterity/errors.h"

namespace posterity {
namespace {

/// A target in an outer bucket costs nats however well the known rows place it. So each is cut into
/// `parts` that widen outwards, and a tail as wide as the whole begins at the sample's extreme.
Buckets divide_outer(const Buckets& buckets, int parts) {
  if (parts == 0) return buckets;
  const Index last = buckets.size() - 1;
  std::vector<double> borders(buckets.borders().begin() + 1, buckets.borders().end() - 1);
  for (const auto& [start, width] : {std::pair(borders.front(), -buckets.width(0)),
                                     std::pair(borders.back(), buckets.width(last))}) {
    for (int i = 1; i <= parts; ++i) borders.push_back(start + width * i * i / (parts * parts));
    borders.push_back(start + 2 * width);
  }
  std::ranges::sort(borders);
  borders.erase(std::ranges::unique(borders).begin(), borders.end());
  return Buckets(std::move(borders));
}

}  // namespace

Buckets place_buckets(std::vector<double> targets, int count, int outer) {
  const bool whole = std::ranges::all_of(
      targets, [](double y) { return y == std::floor(y) && std::abs(y) < 1e15; });
  if (targets.empty()) throw InputError("buckets need some targets.");
  const auto [low, high] = std::ranges::minmax(targets);
  const double span = high - low + 1;
  if (whole && span + 2 <= count) {
    std::vector<double> borders{low - 1.5};
    for (int i = 0; i <= span; ++i) borders.push_back(low - 0.5 + i);
    borders.push_back(high + 0.5 + std::ceil(span / 4));
    return Buckets(std::move(borders));
  }
  Buckets buckets =
      divide_outer(Buckets::of_equal_mass(std::move(targets), count - 2 * outer), outer);
  if (!whole) return buckets;
  std::vector<double> borders = buckets.borders();
  for (double& border : borders) {
    border = border > low ? std::floor(border) + 0.5 : std::ceil(border) - 0.5;
  }
  borders.erase(std::ranges::unique(borders).begin(), borders.end());
  return Buckets(std::move(borders));
}

}  // namespace posterity
