#include "base/radix_sort.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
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

std::pair<std::uint64_t, std::uint64_t> key_span(std::span<const Keyed> items) {
  std::uint64_t low = UINT64_MAX;
  std::uint64_t high = 0;
  for (const Keyed& item : items) low = std::min(low, item.key), high = std::max(high, item.key);
  return {low, high};
}

/// Equal ranges of the keys present, at most 2^bits of them.
struct Ranges {
  Ranges(std::span<const Keyed> items, int bits) {
    std::uint64_t high = 0;
    std::tie(low, high) = key_span(items);
    shift = std::max(0, static_cast<int>(std::bit_width(high - low)) - bits);
    count = ((high - low) >> shift) + 1;
  }
  std::size_t operator()(const Keyed& item) const { return (item.key - low) >> shift; }

  std::uint64_t low = 0;
  int shift = 0;
  std::size_t count = 0;
};

/// Equal ranges of the numbers that the keys stand for. Those fill far more evenly than the keys',
/// most of which go to sizes near zero. There is only one if they cannot be measured.
struct NumberRanges {
  NumberRanges(std::span<const Keyed> items, int bits) {
    const auto [least, most] = key_span(items);
    low = from_order_key(least);
    const double length = from_order_key(most) - low;
    if (!(length > 1e-300 && length < 1e300)) return;
    count = std::size_t{1} << bits;
    factor = static_cast<double>(count - 1) / length;
  }
  std::size_t operator()(const Keyed& item) const {
    return static_cast<int>((from_order_key(item.key) - low) * factor);
  }

  double low = 0;
  double factor = 0;
  std::size_t count = 1;
};

/// Deals the items into ranges, and repeats within each, until none holds more than a few keys.
template <class Cuts = Ranges>
void sort_roughly(std::span<Keyed> items, Keyed* spare) {
  if (items.size() <= few) return;
  const Cuts range_of(items, std::min<int>(most_bits, std::bit_width(items.size()) + 1));
  if (range_of.count == 1) {
    if constexpr (!std::is_same_v<Cuts, Ranges>) sort_roughly(items, spare);
    return;
  }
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

template <class Cuts>
void sort_items(std::vector<Keyed>& items) {
  if (items.size() > 1U << 17U) return sort_in_groups(items);
  std::vector<Keyed> spare(items.size());
  sort_roughly<Cuts>(items, spare.data());
  insertion_sort(items);
}

}  // namespace

void sort_by_key(std::vector<Keyed>& items) { sort_items<Ranges>(items); }
void sort_by_number(std::vector<Keyed>& items) { sort_items<NumberRanges>(items); }

std::vector<Keyed> sorted_column(MatrixView values, Index column) {
  std::vector<Keyed> sorted;
  reserve_large(sorted, values.rows());
  for (Index i = 0; i < values.rows(); ++i) {
    if (!std::isnan(values(i, column))) sorted.push_back({order_key(values(i, column)), i});
  }
  sort_by_number(sorted);
  return sorted;
}

}  // namespace posterity
