#include "kernels/levels.h"

#include <algorithm>
#include <array>

#include "base/log_gamma.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/levels.cpp"
#include <hwy/foreach_target.h>

#include "kernels/rough-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {
using namespace doubles;

void log_in_place_simd(std::span<double> x) {
  for (Index at = 0; at < std::ssize(x); at += lanes())
    store(quick_log(Tag(), load(&x[at])), &x[at]);
}

// Stirling's series at x + 8, less the logarithm of the rising product that leads there.
void log_gamma_in_place_simd(std::span<double> x) {
  for (Index at = 0; at < std::ssize(x); at += lanes()) {
    Vec y = load(&x[at]);
    Vec rising = all(1);
    for (int step = 0; step < 8; ++step, y = hn::Add(y, all(1))) rising = hn::Mul(rising, y);
    const Vec over = hn::Div(all(1), y);
    Vec series = all(0);
    for (const double term : stirling_terms) {
      series = hn::MulAdd(series, hn::Mul(over, over), all(term));
    }
    const Vec rest = hn::MulAdd(series, over, hn::Sub(all(half_log_two_pi), y));
    store(hn::Sub(hn::MulAdd(hn::Sub(y, all(0.5)), quick_log(Tag(), y), rest),
                  quick_log(Tag(), rising)),
          &x[at]);
  }
}

void sum_levels_simd(std::span<const std::int32_t> cells, Index columns, const float* table,
                     float* sums) {
  constexpr int ways = 4;  // Rows that go together, as each is one chain. The last may repeat.
  const Index rows = std::ssize(cells) / columns;
  for (Index top = 0; top < rows; top += ways) {
    std::array<Index, ways> row;
    for (int w = 0; w < ways; ++w) row[w] = std::min(top + w, rows - 1);
    for (Index lane = 0; lane < level_lanes; lane += rough::lanes()) {
      rough::Vec sum[ways];  // NOLINT(*-avoid-c-arrays)
      for (rough::Vec& start : sum) start = rough::all(0);
      for (Index j = 0; j < columns; ++j) {
        for (int w = 0; w < ways; ++w) {
          sum[w] = hn::Add(sum[w],
                           rough::load(table + lane + cells[row[w] * columns + j] * level_lanes));
        }
      }
      for (int w = 0; w < ways; ++w) rough::store(sum[w], sums + row[w] * level_lanes + lane);
    }
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(log_in_place_simd);
HWY_EXPORT(log_gamma_in_place_simd);
HWY_EXPORT(sum_levels_simd);

void log_in_place(std::span<double> x) { HWY_DYNAMIC_DISPATCH(log_in_place_simd)(x); }

void log_gamma_in_place(std::span<double> x) { HWY_DYNAMIC_DISPATCH(log_gamma_in_place_simd)(x); }

void sum_levels(std::span<const std::int32_t> cells, Index columns, const float* table,
                float* sums) {
  HWY_DYNAMIC_DISPATCH(sum_levels_simd)(cells, columns, table, sums);
}

}  // namespace posterity
#endif
