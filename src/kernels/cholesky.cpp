#include "kernels/cholesky.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/context.h"
#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cholesky.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/doubles-inl.h"
#include "kernels/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

using namespace doubles;

namespace {

constexpr Index tile_rows = 4;

/// out[i][j] += sign times the sum over k < depth of left[k][i] right[k][j], for a few rows i.
struct Update {
  const double* left;
  Index left_width;
  const double* right;
  double* out;
  Index width;  ///< Of `right` and `out`.
  Index depth;
  double sign = -1;
};

template <int rows, int vectors>
HWY_INLINE void update_tile(const Update& u, Index column) {
  Sums<Tag, rows, vectors> sums([](int, Index) HWY_ATTR { return all(0); });
  sums.add(u.right + column, u.width, 0, u.depth,
           [&](int i, Index k) { return u.left[k * u.left_width + i]; });
  sums.finish([&](int i, Index at, Vec sum) HWY_ATTR {
    double* to = u.out + i * u.width + column + at;
    store(hn::MulAdd(sum, all(u.sign), load(to)), to);
  });
}

template <int rows = tile_rows>
void update(Update u, Index first, Index last) {
  for (; first + 2 * lanes() <= last; first += 2 * lanes()) update_tile<rows, 2>(u, first);
  if (first < last) update_tile<rows, 1>(u, first);
}

/// Ends forward substitution for row i of `out`, given that `update` has subtracted the rows before
/// `top`.
HWY_INLINE void finish_row(const double* factor, Index size, Index top, Index i, double scale,
                           double* out, Index width, Index first, Index last) {
  for (Index j = first; j < last; j += lanes()) {
    Vec rest = load(out + i * width + j);
    for (Index k = top; k < i; ++k) {
      rest = hn::NegMulAdd(all(factor[k * size + i]), load(out + k * width + j), rest);
    }
    store(hn::Mul(rest, all(scale)), out + i * width + j);
  }
}

}  // namespace

void add_crossed_simd(MatrixView left, MatrixView right, double* out) {
  const Index width = right.cols();
  for (Index top = 0; top < left.cols(); top += register_lines) {
    update<register_lines>(
        {left.data() + top, left.cols(), right.data(), out + top * width, width, left.rows(), 1},
        left.data() == right.data() ? block_start(top) : 0, width);
  }
}

bool factor_upper_simd(double* matrix, Index size) {
  for (Index top = 0; top < size; top += tile_rows) {
    Context::poll();
    const Index first = block_start(top);
    update({matrix + top, size, matrix, matrix + top * size, size, top}, first, size);
    for (Index i = top; i < top + tile_rows; ++i) {
      double pivot = matrix[i * size + i];
      for (Index k = top; k < i; ++k) pivot -= matrix[k * size + i] * matrix[k * size + i];
      if (!(pivot > 0) || std::isinf(pivot)) return false;
      const double root = std::sqrt(pivot);
      finish_row(matrix, size, top, i, 1 / root, matrix, size, first, size);
      matrix[i * size + i] = root;
    }
  }
  return true;
}

void solve_factor_simd(const double* factor, Index size, double* columns, Index width) {
  for (Index top = 0; top < size; top += tile_rows) {
    update({factor + top, size, columns, columns + top * width, width, top}, 0, width);
    for (Index i = top; i < top + tile_rows; ++i) {
      finish_row(factor, size, top, i, 1 / factor[i * size + i], columns, width, 0, width);
    }
  }
}

void invert_factor_simd(const double* factor, Index size, double* root) {
  std::fill_n(root, size * size, 0.0);
  for (Index top = 0; top < size; top += tile_rows) {
    // The root is lower triangular, so the columns from j on are zero in the rows before j.
    const Index last = padded_points(top + tile_rows);
    for (Index j = 0; j < top; j += 2 * point_block) {
      update({factor + j * size + top, size, root + j * size, root + top * size, size, top - j}, j,
             std::min(j + 2 * point_block, last));
    }
    for (Index i = top; i < top + tile_rows; ++i) {
      root[i * size + i] = 1;
      finish_row(factor, size, top, i, 1 / factor[i * size + i], root, size, 0, last);
    }
  }
}

void invert_factored_simd(const double* factor, Index size, double* root, double* inverse) {
  invert_factor_simd(factor, size, root);
  std::fill_n(inverse, size * size, 0.0);
  for (Index top = 0; top < size; top += tile_rows) {
    for (Index j = block_start(top); j < size; j += 2 * point_block) {
      update(
          {root + j * size + top, size, root + j * size, inverse + top * size, size, size - j, 1},
          j, std::min(j + 2 * point_block, size));
    }
  }
}

}  // namespace posterity::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posterity {

HWY_EXPORT(add_crossed_simd);
HWY_EXPORT(factor_upper_simd);
HWY_EXPORT(solve_factor_simd);
HWY_EXPORT(invert_factor_simd);
HWY_EXPORT(invert_factored_simd);

void add_crossed(MatrixView left, MatrixView right, double* out) {
  HWY_DYNAMIC_DISPATCH(add_crossed_simd)(left, right, out);
}

bool factor_upper(double* matrix, Index size) {
  return HWY_DYNAMIC_DISPATCH(factor_upper_simd)(matrix, size);
}

void solve_factor(const double* factor, Index size, double* columns, Index width) {
  HWY_DYNAMIC_DISPATCH(solve_factor_simd)(factor, size, columns, width);
}

void solve_factor(const double* factor, std::span<double> column) {
  const Index size = std::ssize(column);
  for (Index k = 0; k < size; ++k, factor += size) {
    const double solved = column[k] /= factor[k];
    for (Index j = k + 1; j < size; ++j) column[j] -= solved * factor[j];
  }
}

void invert_factor(const double* factor, Index size, double* root) {
  HWY_DYNAMIC_DISPATCH(invert_factor_simd)(factor, size, root);
}

void invert_factored(const double* factor, Index size, double* root, double* inverse) {
  HWY_DYNAMIC_DISPATCH(invert_factored_simd)(factor, size, root, inverse);
}

}  // namespace posterity
#endif
