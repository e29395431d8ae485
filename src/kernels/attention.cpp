#include "kernels/attention.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

/// The attention of one or two vectors of tokens. Its arrays have that many vectors in each line.
/// Scores are in units of ln 2.
template <bool paired, int vectors>
class Softmax {
 public:
  /// For the tokens from `first` on.
  HWY_INLINE Softmax(const Attention& head, const HeadMemory& memory, Index first, float* out)
      : width_(memory.width()), out_(out + first) {
    const Vec scale = all(log2e / std::sqrt(static_cast<float>(width_)));
    for (Index at = 0; at < line(); at += lanes()) {
      const auto channel = [&](const float* tile, Index c)
                               HWY_ATTR { return load(tile + c * tile_tokens + first + at); };
      const auto query = [&](Index c) HWY_ATTR { return hn::Mul(channel(head.queries, c), scale); };
      for (Index k = 0; k < width_ / group; ++k) {
        if constexpr (paired) {
          store(pair_lanes(query(2 * k), query(2 * k + 1)), &queries_[k * line() + at]);
        } else {
          store(query(k), &queries_[k * line() + at]);
        }
      }
      // -g (x - x')^2 = 2 g x x' - g x'^2 - g x^2, and raising the sink's score by the last term is
      // the same as lowering all others by it.
      Vec sink = all(head.sink ? 0 : -1e30F);
      for (Index d = 0; d < head.dims; ++d) {
        const Vec reach = hn::Add(channel(head.reaches, d), all(head.resting_reach));
        const Vec g = hn::Mul(limited_exp(hn::Min(reach, all(max_log_reach))), all(log2e));
        const Vec x = channel(head.coordinates, d);
        store(hn::Mul(hn::Add(g, g), x), &factors_[2 * d * line() + at]);
        store(hn::Neg(g), &factors_[(2 * d + 1) * line() + at]);
        sink = hn::MulAdd(hn::Mul(g, x), x, sink);
      }
      store(sink, &best_[at]);
      store(all(1), &total_[at]);
      for (Index c = 0; c < width_; ++c) store(all(0), out_ + c * tile_tokens + at);
    }
  }

  HWY_INLINE void score(const float* keys, const float* powers, Index terms, Index count) {
    for (Index j = 0; j < count; j += register_lines) {
      Block sums([](int, Index) HWY_ATTR { return all(0); });
      sums.add(
          queries_.data(), line(), 0, width_ / group,
          [&](int i, Index k) { return keys[k * chunk_tokens + j + i]; }, Term<paired>());
      sums.add(factors_.data(), line(), 0, terms,
               [&](int i, Index k) { return powers[k * chunk_tokens + j + i]; });
      sums.finish([&](int i, Index at, Vec sum)
                      HWY_ATTR { store(sum, &scores_[(j + i) * line() + at]); });
    }
    // `weigh` takes four keys at a time.
    for (Index at = count * line(); at % (4 * line()) != 0; at += lanes()) {
      store(all(-3e38F), &scores_[at]);
    }
  }

  /// Turns the scores into weights, relative to the best score so far.
  HWY_INLINE void weigh(Index count) {
    for (Index at = 0; at < line(); at += lanes()) {
      const auto score = [&](Index j) HWY_ATTR { return load(&scores_[j * line() + at]); };
      const Vec earlier = load(&best_[at]);
      Vec best = earlier;
      for (Index j = 0; j < count; j += 4) {
        best = hn::Max(
            best, hn::Max(hn::Max(score(j), score(j + 1)), hn::Max(score(j + 2), score(j + 3))));
      }
      const Vec fade = power_of_two(hn::Sub(earlier, best));
      Vec total = hn::Mul(load(&total_[at]), fade);
      for (Index j = 0; j < count; j += 2) {
        const Vec even = power_of_two<paired>(hn::Sub(score(j), best));
        const Vec odd = power_of_two<paired>(hn::Sub(score(j + 1), best));
        total = hn::Add(total, hn::Add(even, odd));
        if constexpr (paired) {
          store(pair_lanes(even, odd), &scores_[j * line() + at]);
        } else {
          store(even, &scores_[j * line() + at]);
          store(odd, &scores_[(j + 1) * line() + at]);
        }
      }
      store(best, &best_[at]);
      store(fade, &fade_[at]);
      store(total, &total_[at]);
    }
  }

  HWY_INLINE void mix(const float* values, Index count) {
    constexpr Index entries = chunk_tokens / group;
    for (Index c = 0; c < width_; c += register_lines, values += register_lines * entries) {
      float* own = out_ + c * tile_tokens;
      Block sums([&](int i, Index at) HWY_ATTR {
        return hn::Mul(load(own + i * tile_tokens + at), load(&fade_[at]));
      });
      sums.add(
          scores_.data(), group * line(), 0, (count + group - 1) / group,
          [&](int i, Index j) { return values[i * entries + j]; }, Term<paired>());
      sums.finish([&](int i, Index at, Vec sum)
                      HWY_ATTR { store(sum, own + i * tile_tokens + at); });
    }
  }

  HWY_INLINE void divide() {
    for (Index at = 0; at < line(); at += lanes()) {
      const Vec share = hn::Div(all(1), load(&total_[at]));
      for (float* sum = out_ + at; sum < out_ + width_ * tile_tokens; sum += tile_tokens) {
        store(hn::Mul(load(sum), share), sum);
      }
    }
  }

 private:
  using Block = Sums<Tag, register_lines, vectors>;
  template <Index count>
  using Lines = std::array<float, count * vectors * width_block>;
  static constexpr Index group = paired ? 2 : 1;  ///< Numbers in an entry.

  static HWY_INLINE Index line() { return vectors * lanes(); }

  HWY_ALIGN Lines<chunk_tokens> scores_;
  HWY_ALIGN Lines<max_head_width / group> queries_;
  HWY_ALIGN Lines<2 * max_coordinates> factors_;  ///< Of `KeyPlaces::powers`.
  HWY_ALIGN Lines<1> best_;
  HWY_ALIGN Lines<1> total_;
  HWY_ALIGN Lines<1> fade_;  ///< What the latest rise of the best score does to earlier weights.
  Index width_;
  float* out_;
};

template <bool paired, int vectors>
HWY_NOINLINE void attend_tokens(const Attention& head, const HeadMemory& memory,
                                const KeyPlaces& places, Index first, float* out) {
  Softmax<paired, vectors> softmax(head, memory, first, out);
  const Index terms = 2 * places.used;
  for (Index chunk = 0; chunk * chunk_tokens < memory.count(); ++chunk) {
    const Index count = std::min(chunk_tokens, memory.count() - chunk * chunk_tokens);
    softmax.score(memory.keys(chunk), places.powers.data() + chunk * terms * chunk_tokens, terms,
                  count);
    softmax.weigh(count);
    softmax.mix(memory.values(chunk), count);
  }
  softmax.divide();
}

template <bool paired>
void attend_all(const Attention& head, const HeadMemory& memory, const KeyPlaces& places,
                float* out) {
  Index at = 0;
  for (; at + lanes() < head.tokens; at += 2 * lanes()) {
    attend_tokens<paired, 2>(head, memory, places, at, out);
  }
  if (at < head.tokens) attend_tokens<paired, 1>(head, memory, places, at, out);
}

template <bool paired>
void keep_all(TileShape shape, const float* keys, const float* values, float* to_keys,
              float* to_values) {
  for (Index at = 0; at < shape.tokens; at += lanes()) {
    for (Index c = 0; c < shape.channels; ++c) {
      const float* key = keys + c * tile_tokens + at;
      const float* value = values + c * tile_tokens + at;
      if constexpr (paired) {
        if (c % 2 == 0) {
          store(pair_lanes(load(key), load(key + tile_tokens)),
                to_keys + c / 2 * chunk_tokens + at);
        }
        const hn::Half<Tag> half;
        hn::StoreU(hn::LowerHalf(half, pair_neighbours(load(value), all(0))), half,
                   to_values + (c * chunk_tokens + at) / 2);
      } else {
        store(load(key), to_keys + c * chunk_tokens + at);
        store(load(value), to_values + c * chunk_tokens + at);
      }
    }
  }
}

}  // namespace

void attend_simd(const Attention& head, const HeadMemory& memory, const KeyPlaces& places,
                 float* out) {
  if (memory.paired()) return attend_all<has_pairs>(head, memory, places, out);
  attend_all<false>(head, memory, places, out);
}

void keep_simd(bool paired, TileShape shape, const float* keys, const float* values, float* to_keys,
               float* to_values) {
  if (paired) return keep_all<has_pairs>(shape, keys, values, to_keys, to_values);
  keep_all<false>(shape, keys, values, to_keys, to_values);
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {
namespace {

Index chunks(Index count) { return (count + chunk_tokens - 1) / chunk_tokens; }

}  // namespace

HWY_EXPORT(attend_simd);
HWY_EXPORT(keep_simd);

HeadMemory::HeadMemory(Index count, Index width, Arithmetic arithmetic)
    : count_(count),
      width_(width),
      paired_(arithmetic == Arithmetic::bfloat16 && has_bfloat16()),
      entries_(2 * chunks(count) * half()) {}

void HeadMemory::keep(Index first, Index tokens, const float* keys, const float* values) {
  const Index within = first % chunk_tokens;
  float* chunk = &entries_[2 * (first / chunk_tokens) * half()];
  HWY_DYNAMIC_DISPATCH(keep_simd)(paired_, {width_, tokens}, keys, values, chunk + within,
                                  chunk + half() + within / (paired_ ? 2 : 1));
}

KeyPlaces::KeyPlaces(const float* coordinates, Index count, Index dims) {
  for (Index i = 0; i < count; ++i) {
    for (Index d = used; d < dims; ++d) {
      if (coordinates[i * dims + d] != 0) used = d + 1;
    }
  }
  powers.assign(chunks(count) * 2 * used * chunk_tokens, 0);
  for (Index i = 0; i < count; ++i) {
    for (Index d = 0; d < used; ++d) {
      const Index at = 2 * (i / chunk_tokens * used + d) * chunk_tokens + i % chunk_tokens;
      const float x = coordinates[i * dims + d];
      powers[at] = x;
      powers[at + chunk_tokens] = x * x;
    }
  }
}

void attend(const Attention& head, const HeadMemory& memory, const KeyPlaces& places, float* out) {
  HWY_DYNAMIC_DISPATCH(attend_simd)(head, memory, places, out);
}

}  // namespace posterity
#endif
