#include "kernels/panels.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/panels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/singles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace singles;

namespace {

constexpr Index block = Panel::block;
static_assert(block == width_block);

/// out[i][j] += sum over k of left[i * row_step + k * inner_step] * right[k][j].
struct Operands {
  const float* left;
  Index row_step;
  Index inner_step;
  const float* right;
  float* out;
  Index stride;  ///< Of `right` and `out`.
};

struct AddSquaredGap {
  HWY_INLINE Vec operator()(Vec x, Vec y, Vec sum) const {
    return hn::MulAdd(hn::Sub(x, y), hn::Sub(x, y), sum);
  }
};

/// The zeros that a product skips.
struct Skips {
  bool left_lower = false;
  bool left_upper = false;
  bool right_lower = false;
  bool below_diagonal = false;  ///< Of the result.
};

/// The terms that are added at a time. That many rows of two vectors stay in the nearest cache.
constexpr Index depth = 160;

/// The terms from `begin` to before `end`, in one or two vectors of the first `rows` rows.
template <int lines, int vectors, class Add>
HWY_INLINE void add_strip(const Operands& p, Index rows, Index column, Index begin, Index end,
                          Skips skips) {
  const float* right = p.right + begin * p.stride + column;
  Index stride = p.stride;
  // Rows that lie far apart would push each other out of the cache.
  HWY_ALIGN std::array<float, depth * vectors * block> copy;
  if (rows > 4 * lines && stride > 4 * block) {
    stride = vectors * lanes();
    for (Index k = 0; k < end - begin; ++k, right += p.stride) {
      for (Index at = 0; at < stride; at += lanes())
        store(load(right + at), &copy[k * stride + at]);
    }
    right = copy.data();
  }
  for (Index row = 0; row < rows; row += lines) {
    const Index first = skips.left_upper ? std::max(begin, row) : begin;
    const Index last = skips.left_lower ? std::min(end, row + lines) : end;
    if (first >= last) continue;
    const float* left = p.left + row * p.row_step + begin * p.inner_step;
    Sums<Tag, lines, vectors> sums([](int, Index) HWY_ATTR { return all(0); });
    sums.add(
        right, stride, first - begin, last - begin,
        [&](int i, Index k) { return left[i * p.row_step + k * p.inner_step]; }, Add());
    sums.finish([&](int i, Index at, Vec sum) HWY_ATTR {
      put(sum, Finish::add, p.out + (row + i) * p.stride + column + at);
    });
  }
}

template <int lines, class Add>
HWY_NOINLINE void add_strips(Operands p, Index rows, Index columns, Index inner, Skips skips) {
  for (Index top = 0; top < inner; top += depth) {
    const Index end = std::min(top + depth, inner);
    for (Index column = 0; column < columns; column += 2 * lanes()) {
      const Index begin = skips.right_lower ? std::max(top, column) : top;
      const Index last = skips.below_diagonal ? std::min(rows, column + 2 * lanes()) : rows;
      if (begin >= end) break;
      if (column + lanes() < columns) {
        add_strip<lines, 2, Add>(p, last, column, begin, end, skips);
      } else {
        add_strip<lines, 1, Add>(p, last, column, begin, end, skips);
      }
    }
  }
}

template <class Add = MultiplyAdd>
void add_tiles(const Operands& p, Index rows, Index columns, Index inner, Skips skips = {}) {
  if (rows <= 4) return add_strips<4, Add>(p, rows, columns, inner, skips);
  add_strips<register_lines, Add>(p, rows, columns, inner, skips);
}

using Square = std::array<float, block * block>;

/// `invert_root` for one block, by eliminating in it and in the identity alike.
Square invert_block_root(float* a, Index stride, float least_pivot) {
  Square root{};
  for (Index i = 0; i < block; ++i) root[i * block + i] = 1;
  for (Index k = 0; k < block; ++k) {
    const float* pivot_row = a + k * stride;
    const float inverse = 1 / std::max(least_pivot, pivot_row[k]);
    for (Index j = 0; j < block; j += lanes()) {
      const Vec upper = load(pivot_row + j);
      const Vec lower = load(&root[k * block + j]);
      for (Index i = k + 1; i < block; ++i) {
        const Vec factor = all(pivot_row[i] * inverse);
        store(hn::NegMulAdd(factor, upper, load(a + i * stride + j)), a + i * stride + j);
        store(hn::NegMulAdd(factor, lower, load(&root[i * block + j])), &root[i * block + j]);
      }
      store(hn::Mul(lower, all(std::sqrt(inverse))), &root[k * block + j]);
    }
  }
  return root;
}

}  // namespace

void add_product_simd(const Panel& a, const Panel& b, Form form, Panel& sum) {
  const bool across = form == Form::plain || form == Form::lower;
  add_tiles({a[0], across ? a.stride() : 1, across ? 1 : a.stride(), b[0], sum[0], b.stride()},
            sum.rows(), sum.cols(), b.rows(),
            {.left_lower = form == Form::lower,
             .left_upper = form == Form::lower_transposed || form == Form::both_lower,
             .right_lower = form == Form::both_lower,
             .below_diagonal = form == Form::symmetric});
}

// A block of rows at a time. The rows above it hold W on the left, and on the right what is still
// needed of the Cholesky factor U = W^-T, so that one elimination serves both.
void invert_root_simd(Panel& a, float least_pivot) {
  const Index size = a.stride();
  for (Index i = 0; i < size; ++i) {
    std::fill(a[i] + (i < a.rows() ? a.cols() : 0), a[i] + size, 0.0F);
    if (i >= a.rows()) a[i][i] = 1;
  }
  Panel factors(size, block);
  Panel strip(block, size);
  for (Index at = 0; at < size; at += block) {
    for (Index i = 0; i < block; ++i) {
      std::fill_n(strip[i], at, 0.0F);
      std::copy(a[at + i] + at, a[at + i] + size, strip[i] + at);
    }
    for (Index k = 0; k < at; ++k) {
      for (Index j = 0; j < block; j += lanes())
        store(hn::Neg(load(a[k] + at + j)), factors[k] + j);
    }
    add_tiles({factors[0], 1, block, a[0], strip[0], size}, block, at, at, {.right_lower = true});
    add_tiles({factors[0], 1, block, a[0] + at, strip[0] + at, size}, block, size - at, at);
    for (Index k = 0; k < at; ++k) std::fill_n(a[k] + at, block, 0.0F);

    const Square root = invert_block_root(strip[0] + at, size, least_pivot);
    std::fill_n(a[at], block * size, 0.0F);
    add_tiles({root.data(), block, 1, strip[0], a[at], size}, block, size, block,
              {.left_lower = true});
    for (Index i = 0; i < block; ++i) std::copy_n(&root[i * block], block, a[at + i] + at);
  }
}

std::vector<float> column_squares_simd(const Panel& a) {
  std::vector<float> sums(a.stride());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index j = 0; j < a.cols(); j += lanes()) {
      store(hn::MulAdd(load(a[i] + j), load(a[i] + j), load(&sums[j])), &sums[j]);
    }
  }
  sums.resize(a.cols());
  return sums;
}

std::vector<float> row_products_simd(const Panel& a, const Panel& b) {
  std::vector<float> sums(a.rows());
  for (Index i = 0; i < a.rows(); ++i) {
    Vec sum = all(0);
    for (Index j = 0; j < a.cols(); j += lanes()) {
      sum = hn::Add(sum, before(a.cols(), j, hn::Mul(load(a[i] + j), load(b[i] + j))));
    }
    sums[i] = total(sum);
  }
  return sums;
}

Panel squared_distances_simd(const Panel& a, const Panel& b) {
  Panel squares(a.cols(), b.cols());
  add_tiles<AddSquaredGap>({a[0], 1, a.stride(), b[0], squares[0], b.stride()}, a.cols(), b.cols(),
                           a.rows());
  return squares;
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(add_product_simd);
HWY_EXPORT(invert_root_simd);
HWY_EXPORT(column_squares_simd);
HWY_EXPORT(row_products_simd);
HWY_EXPORT(squared_distances_simd);

Panel Panel::transposed() const {
  Panel out(cols_, rows_);
  for (Index start = 0; start < rows_; start += block) {
    for (Index j = 0; j < cols_; ++j) {
      for (Index i = start; i < std::min(start + block, rows_); ++i) out[j][i] = (*this)[i][j];
    }
  }
  return out;
}

Panel Panel::slice(Index begin, Index end) const {
  Panel out(end - begin, cols_);
  std::copy((*this)[begin], (*this)[end], out[0]);
  return out;
}

Panel Panel::pick_columns(std::span<const int> columns) const {
  Panel out(rows_, std::ssize(columns));
  for (Index i = 0; i < rows_; ++i) {
    std::ranges::transform(columns, out[i], [row = (*this)[i]](int j) { return row[j]; });
  }
  return out;
}

void add_product(const Panel& a, const Panel& b, Form form, Panel& sum) {
  HWY_DYNAMIC_DISPATCH(add_product_simd)(a, b, form, sum);
}

Panel product(const Panel& a, const Panel& b, Form form) {
  Panel sum(form == Form::plain || form == Form::lower ? a.rows() : a.cols(), b.cols());
  add_product(a, b, form, sum);
  return sum;
}

void invert_root(Panel& a, float least_pivot) {
  HWY_DYNAMIC_DISPATCH(invert_root_simd)(a, least_pivot);
}

std::vector<float> column_squares(const Panel& a) {
  return HWY_DYNAMIC_DISPATCH(column_squares_simd)(a);
}

std::vector<float> row_products(const Panel& a, const Panel& b) {
  return HWY_DYNAMIC_DISPATCH(row_products_simd)(a, b);
}

Panel squared_distances(const Panel& a, const Panel& b) {
  return HWY_DYNAMIC_DISPATCH(squared_distances_simd)(a, b);
}

}  // namespace posterity
#endif
