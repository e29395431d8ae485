#include "base/radix_sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "base/memory.h"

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

constexpr std::size_t few = 24;
constexpr int most_bits = 11;

/// Equal ranges of the keys present, at most 2^bits of them.
struct Ranges {
  Ranges(std::span<const Keyed> items, int bits) {
    std::uint64_t high = 0;
    for (const Keyed& item : items) low = std::min(low, item.key), high = std::max(high, item.key);
    shift = std::max(0, static_cast<int>(std::bit_width(high - low)) - bits);
    count = ((high - low) >> shift) + 1;
  }
  std::size_t operator()(const Keyed& item) const { return (item.key - low) >> shift; }

  std::uint64_t low = UINT64_MAX;
  int shift = 0;
  std::size_t count = 0;
};

/// Deals the items into ranges, and repeats within each, until none holds more than a few keys.
void sort_roughly(std::span<Keyed> items, Keyed* spare) {
  if (items.size() <= few) return;
  const Ranges range_of(items, std::min<int>(most_bits, std::bit_width(items.size())));
  if (range_of.count == 1) return;
  std::array<std::uint32_t, (1U << most_bits) + 1> ends;
  std::fill_n(ends.begin(), range_of.count + 1, 0);
  for (const Keyed& item : items) ++ends[range_of(item) + 1];
  std::partial_sum(ends.begin(), ends.begin() + range_of.count, ends.begin());
  for (const Keyed& item : items) spare[ends[range_of(item)]++] = item;
  std::copy_n(spare, items.size(), items.begin());
  for (std::size_t r = 0, begin = 0; r < range_of.count; begin = ends[r++]) {
    // Most ranges are small, and the test spares them a call.
    if (ends[r] - begin > few) sort_roughly(items.subspan(begin, ends[r] - begin), spare);
  }
}

/// For more items than the cache holds. Keys of numbers crowd into a few exponents, so the ranges
/// are fine ones, joined into groups of about equal size. A group is then sorted within the cache.
void sort_in_groups(std::vector<Keyed>& items) {
  const Ranges range_of(items, 18);
  std::vector<std::uint32_t> groups(range_of.count);  // A range's size, and then its group.
  for (const Keyed& item : items) ++groups[range_of(item)];
  const std::size_t enough = items.size() / 512;
  std::vector<std::size_t> ends = {0};
  std::size_t total = 0;
  for (std::uint32_t& entry : groups) {
    if (total - ends.back() > enough) ends.push_back(total);
    total += std::exchange(entry, ends.size() - 1);
  }
  std::vector<Keyed> dealt;
  reserve_large(dealt, items.size());
  dealt.resize(items.size());
  for (const Keyed& item : items) dealt[ends[groups[range_of(item)]]++] = item;
  for (std::size_t g = 0, begin = 0; g < ends.size(); begin = ends[g++]) {
    const std::span group = std::span(dealt).subspan(begin, ends[g] - begin);
    sort_roughly(group, items.data());
    insertion_sort(group);
  }
  items = std::move(dealt);
}

}  // namespace

void sort_by_key(std::vector<Keyed>& items) {
  if (items.size() > 1U << 16U) return sort_in_groups(items);
  std::vector<Keyed> spare(items.size());
  sort_roughly(items, spare.data());
  insertion_sort(items);
}

std::vector<Keyed> sorted_column(MatrixView values, Index column) {
  std::vector<Keyed> sorted;
  reserve_large(sorted, values.rows());
  for (Index i = 0; i < values.rows(); ++i) {
    if (!std::isnan(values(i, column))) sorted.push_back({order_key(values(i, column)), i});
  }
  sort_by_key(sorted);
  return sorted;
}

}  // namespace posterity
