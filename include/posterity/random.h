#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "posterity/matrix.h"

namespace posterity {

/// The SplitMix64 finaliser: a bijection in which every input bit affects every output bit.
[[nodiscard]] constexpr std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebULL;
  return x ^ (x >> 31U);
}

/// A counter-based random stream. The distributions are our own because those of `std::` differ
/// between standard libraries.
class Random {
 public:
  explicit Random(std::uint64_t seed) : key_(scramble(seed + stride)) {}

  /// An independent stream that depends on this one's seed and on `index`, not on its position.
  [[nodiscard]] Random split(std::uint64_t index) const { return Random(key_ ^ scramble(~index)); }

  std::uint64_t bits() { return scramble(key_ + stride * ++counter_); }
  /// In the open interval (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  double log_uniform(double low, double high);
  /// One of 0 .. count - 1.
  Index below(Index count) { return static_cast<Index>(uniform() * static_cast<double>(count)); }
  bool chance(double probability) { return uniform() < probability; }
  double normal();
  /// With unit scale.
  double gamma(double shape);
  /// An index drawn in proportion to `weights`, which need not sum to one.
  Index categorical(std::span<const double> weights);

  template <class T>
  void shuffle(std::span<T> items) {
    for (Index i = std::ssize(items); i > 1; --i) std::swap(items[i - 1], items[below(i)]);
  }

 private:
  static constexpr std::uint64_t stride = 0x9e3779b97f4a7c15ULL;
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace posterity
