#include "base/radix_sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace posterity {
namespace {

void insertion_sort(std::span<Keyed> items) {
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Keyed item = items[i];
    std::size_t at = i;
    for (; at > 0 && items[at - 1].key > item.key; --at) items[at] = items[at - 1];
    items[at] = item;
  }
}

/// Deals the items into equal ranges of the keys present, and repeats within the larger ranges.
void sort_range(std::span<Keyed> items, Keyed* spare) {
  constexpr std::size_t few = 24;
  constexpr int most_bits = 11;
  if (items.size() > few) {
    const auto [low, high] = std::ranges::minmax(items, {}, &Keyed::key);
    if (low.key == high.key) return;
    const int bits = std::min<int>(most_bits, std::bit_width(items.size()));
    const int shift = std::max<int>(0, static_cast<int>(std::bit_width(high.key - low.key)) - bits);
    const std::size_t buckets = ((high.key - low.key) >> shift) + 1;
    std::array<std::uint32_t, (1U << most_bits) + 1> ends;
    std::fill_n(ends.begin(), buckets + 1, 0);
    for (const Keyed& item : items) ++ends[((item.key - low.key) >> shift) + 1];
    for (std::size_t b = 0; b < buckets; ++b) ends[b + 1] += ends[b];
    for (const Keyed& item : items) spare[ends[(item.key - low.key) >> shift]++] = item;
    std::copy_n(spare, items.size(), items.begin());
    for (std::size_t b = 0, begin = 0; b < buckets; begin = ends[b++]) {
      if (ends[b] - begin > 1) sort_range(items.subspan(begin, ends[b] - begin), spare);
    }
  } else {
    insertion_sort(items);
  }
}

}  // namespace

void sort_by_key(std::vector<Keyed>& items) {
  std::vector<Keyed> spare(items.size());
  sort_range(items, spare.data());
}

std::vector<Keyed> sorted_column(MatrixView values, Index column) {
  std::vector<Keyed> sorted;
  sorted.reserve(values.rows());
  for (Index i = 0; i < values.rows(); ++i) {
    if (!std::isnan(values(i, column))) sorted.push_back({order_key(values(i, column)), i});
  }
  sort_by_key(sorted);
  return sorted;
}

}  // namespace posterity
