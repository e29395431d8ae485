// What one core of this machine can do at most, from which the benchmarks work out their floors.
// Each function takes a few tenths of a second, and returns the best of many short trials.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstring>
#include <ctime>
#include <limits>
#include <vector>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace posterity::peak {

inline double wall_clock() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Other programs disturb this less, but it adds up the time of all threads.
inline double processor_clock() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// The least time in seconds that `work` takes in `trials` runs.
double best_seconds(int trials, const auto& work, double (*clock)() = wall_clock) {
  double best = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < trials; ++trial) {
    const double start = clock();
    work();
    best = std::min(best, clock() - start);
  }
  return best;
}

namespace detail {

inline constexpr int trials = 300;
inline constexpr int steps = 50'000;
/// Independent sums: enough to fill two pipelines of six stages, and few enough for the registers.
inline constexpr int chains = 12;

/// Makes the compiler compute what `value` points to.
inline void keep(const void* value) { asm volatile("" : : "r"(value) : "memory"); }

template <class T, int bytes>
struct MultiplyAdds {
  /// Returns the operations done.
  [[gnu::always_inline]] static double run() {
    using Vector [[gnu::vector_size(bytes)]] = T;
    Vector half = Vector{} + T{0.5};
    keep(&half);
    Vector sums[chains];  // NOLINT(*-c-arrays): std::array would drop the attribute.
    for (int i = 0; i < chains; ++i) sums[i] = half * static_cast<T>(i);
    for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
      for (Vector& sum : sums) sum = sum * half + half;
    }
    Vector total{};
    for (const Vector& sum : sums) total += sum;
    keep(&total);
    return 2.0 * steps * chains * bytes / sizeof(T);
  }
};

template <class T, int bytes>
struct Reads {
  /// Returns the bytes read.
  [[gnu::always_inline]] static double run(const std::vector<T>& data) {
    using Vector [[gnu::vector_size(bytes)]] = T;
    constexpr std::size_t lanes = bytes / sizeof(T);
    Vector seen{};
    for (std::size_t i = 0; i + lanes <= data.size(); i += lanes) {
      Vector next;
      std::memcpy(&next, &data[i], bytes);
      seen |= next;
    }
    const Vector result = seen;
    keep(&result);
    return static_cast<double>(data.size() * sizeof(T));
  }
};

template <int bytes>
using SingleAdds = MultiplyAdds<float, bytes>;
template <int bytes>
using DoubleAdds = MultiplyAdds<double, bytes>;
template <int bytes>
using WordReads = Reads<int, bytes>;

#ifdef __x86_64__
template <template <int> class Work>
[[gnu::target("avx512f")]] double with_avx512(const auto&... arguments) {
  return Work<64>::run(arguments...);
}

template <template <int> class Work>
[[gnu::target("avx2,fma")]] double with_avx2(const auto&... arguments) {
  return Work<32>::run(arguments...);
}

[[gnu::target("avx512f,avx512bf16")]] inline double bfloat16_products() {
  __m512 sums[chains];  // NOLINT(*-c-arrays)
  for (int i = 0; i < chains; ++i) sums[i] = _mm512_set1_ps(static_cast<float>(i));
  const __m512bh pairs = _mm512_cvtne2ps_pbh(sums[1], sums[2]);
  for (int step = 0; step < steps; ++step) {
#pragma GCC unroll 12
    for (__m512& sum : sums) sum = _mm512_dpbf16_ps(sum, pairs, pairs);
  }
  __m512 total = _mm512_setzero_ps();
  for (const __m512& sum : sums) total += sum;
  keep(&total);
  return 2.0 * steps * chains * 32;
}
#endif

/// What `Work` does in a second, in the widest vectors of this processor.
template <template <int> class Work>
double rate(int count, const auto&... arguments) {
  double done = 0;
  const double seconds = best_seconds(count, [&] {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return done = with_avx512<Work>(arguments...);
    if (__builtin_cpu_supports("avx2")) return done = with_avx2<Work>(arguments...);
#endif
    return done = Work<16>::run(arguments...);
  });
  return done / seconds;
}

}  // namespace detail

/// Operations a second, where a multiply-add counts as two.
inline double float32_rate() { return detail::rate<detail::SingleAdds>(detail::trials); }
inline double float64_rate() { return detail::rate<detail::DoubleAdds>(detail::trials); }

/// The same for bfloat16 dot products with single-precision sums, or 0 without AVX-512's.
inline double bfloat16_rate() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bf16")) {
    double done = 0;
    const double seconds =
        best_seconds(detail::trials, [&] { done = detail::bfloat16_products(); });
    return done / seconds;
  }
#endif
  return 0;
}

/// Bytes a second in reading a block of that size again and again. The default outgrows the caches.
inline double read_rate(std::size_t bytes = std::size_t{256} << 20U) {
  const std::vector<int> data(bytes / sizeof(int), 1);
  const auto count = std::clamp<std::size_t>((std::size_t{1} << 30U) / bytes, 4, detail::trials);
  return detail::rate<detail::WordReads>(static_cast<int>(count), data);
}

}  // namespace posterity::peak
