// The work that a pass through a network cannot avoid, and the least time that it can take.
#pragma once

#include <algorithm>
#include <cmath>

#include "nn/transformer.h"
#include "peak.h"

namespace posterity {

/// The best of the runs of `work` that fit into 0.1 seconds, and of at least three.
double least_seconds(int threads, const auto& work) {
  double least = INFINITY;
  double spent = 0;
  for (int runs = 0; runs < 3 || spent < 0.1; ++runs) {
    const double seconds =
        peak::best_seconds(1, work, threads == 1 ? peak::processor_clock : peak::wall_clock);
    least = std::min(least, seconds);
    spent += seconds;
  }
  return least;
}

/// Multiply-adds of matrix products alone, by their format, and the bytes of weights to read.
struct Work {
  double bfloat16 = 0;
  double float32 = 0;
  double float64 = 0;
  double bytes = 0;

  /// A layer's product for some rows.
  void add_layer(double rows, double inputs, double outputs, Arithmetic arithmetic) {
    add(rows * inputs * outputs, arithmetic);
    bytes += inputs * outputs * (halved(arithmetic) ? 2 : 4);
  }
  void add(double count, Arithmetic arithmetic) {
    (halved(arithmetic) ? bfloat16 : float32) += count;
  }

  /// On one core at its peak, reading from its largest cache while it computes.
  [[nodiscard]] double floor_seconds() const {
    static const double halves = has_bfloat16() ? peak::bfloat16_rate() : 1;
    static const double singles = peak::float32_rate();
    static const double doubles = peak::float64_rate();
    static const double reads = peak::read_rate(std::size_t{8} << 20U);
    return std::max(2 * (bfloat16 / halves + float32 / singles + float64 / doubles), bytes / reads);
  }

 private:
  static bool halved(Arithmetic arithmetic) {
    return arithmetic == Arithmetic::bfloat16 && has_bfloat16();
  }
};

/// Without queries, the context's own states are wanted.
inline Work transformer_work(const TransformerShape& shape, double context, double queries,
                             Arithmetic arithmetic) {
  Work work;
  const double width = shape.width;
  const double feeds = shape.style == BlockStyle::gated ? 3 : 2;
  for (int b = 0; b < shape.blocks; ++b) {
    const double rows = queries + (b + 1 < shape.blocks || queries == 0 ? context : 0);
    work.add_layer(context, width, 2 * width, arithmetic);
    work.add_layer(rows, width, 2 * width + feeds * shape.hidden, arithmetic);
    work.add_layer(rows, width, shape.heads * shape.coordinates, Arithmetic::float32);
    work.add(rows * context * 2 * width, arithmetic);
    work.float32 += rows * context * shape.heads * 2 * shape.coordinates;
  }
  return work;
}

}  // namespace posterity
