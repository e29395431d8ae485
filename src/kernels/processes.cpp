#include "kernels/processes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/processes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "kernels/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posterity::HWY_NAMESPACE {

namespace {

using Tag = hn::CappedTag<double, point_block>;
using Vec = hn::Vec<Tag>;

constexpr Index tile_rows = 4;

HWY_INLINE Vec load(const double* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, double* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec all(double value) { return hn::Set(Tag(), value); }
HWY_INLINE Index lanes() { return static_cast<Index>(hn::Lanes(Tag())); }
HWY_INLINE double total(Vec value) { return hn::GetLane(hn::SumOfLanes(Tag(), value)); }
HWY_INLINE Index block_start(Index i) { return i / point_block * point_block; }

/// Turns squared distances into covariances. The cap on the exponent keeps far points out of the
/// slow, subnormal range, and changes a correlation by less than 1e-39.
HWY_INLINE void correlate(const Covariance& covariance, Index count, double* cells,
                          double* slopes) {
  const Vec variance = all(covariance.variance);
  const bool matern = covariance.correlation == Correlation::matern;
  for (Index j = 0; j < count; j += lanes()) {
    const Vec square = load(cells + j);
    const Vec s =
        hn::Min(matern ? hn::Sqrt(hn::Mul(square, all(5))) : hn::Mul(square, all(0.5)), all(100));
    Vec value = hn::Mul(variance, hn::Exp(Tag(), hn::Neg(s)));
    Vec slope = value;
    if (matern) {
      const Vec linear = hn::MulAdd(s, value, value);
      slope = hn::Mul(linear, all(5.0 / 3));
      value = hn::MulAdd(hn::Mul(hn::Mul(s, s), all(1.0 / 3)), value, linear);
    }
    store(value, cells + j);
    if (slopes != nullptr) store(slope, slopes + j);
  }
}

void fill_covariance(const Covariance& covariance, MatrixView left, MatrixView right,
                     bool upper_only, double* out, double* slopes) {
  const Index width = right.cols();
  std::vector<double> scales(covariance.lengths.size());
  for (Index c = 0; c < left.rows(); ++c) scales[c] = 1 / covariance.lengths[c];
  for (Index i = 0; i < left.cols(); ++i) {
    const Index first = upper_only ? block_start(i) : 0;
    for (Index j = first; j < width; j += lanes()) {
      Vec square = all(0);
      for (Index c = 0; c < left.rows(); ++c) {
        const Vec gap = hn::Sub(load(right.data() + c * width + j), all(left(c, i)));
        const Vec scaled = hn::Mul(gap, all(scales[c]));
        square = hn::MulAdd(scaled, scaled, square);
      }
      store(square, out + i * width + j);
    }
    const Index at = i * width + first;
    correlate(covariance, width - first, out + at, slopes == nullptr ? nullptr : slopes + at);
  }
}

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

void cross_covariance_simd(const Covariance& covariance, MatrixView left, MatrixView right,
                           double* out) {
  fill_covariance(covariance, left, right, false, out, nullptr);
}

void own_covariance_simd(const Covariance& covariance, MatrixView points, double* out,
                         double* slopes) {
  fill_covariance(covariance, points, points, true, out, slopes);
}

void sum_length_terms_simd(MatrixView points, const double* weights, double* inverse,
                           const double* slopes, double* out) {
  const Index size = points.cols();
  for (Index i = 0; i < size; ++i) {
    for (Index j = block_start(i); j < size; j += lanes()) {
      const Index at = i * size + j;
      const Vec gap = hn::MulSub(all(weights[i]), load(weights + j), load(inverse + at));
      const auto above = hn::Gt(hn::Iota(Tag(), static_cast<double>(j)), all(i));
      store(hn::IfThenElseZero(above, hn::Mul(gap, load(slopes + at))), inverse + at);
    }
  }
  for (Index c = 0; c < points.rows(); ++c) {
    const double* x = points.data() + c * size;
    Vec sum = all(0);
    for (Index i = 0; i < size; ++i) {
      Vec row = all(0);
      for (Index j = block_start(i); j < size; j += lanes()) {
        const Vec gap = hn::Sub(load(x + j), all(x[i]));
        row = hn::MulAdd(hn::Mul(gap, load(inverse + i * size + j)), gap, row);
      }
      sum = hn::Add(sum, row);
    }
    out[c] = total(sum);
  }
}

void fill_waves_simd(MatrixView frequencies, const double* amplitudes, MatrixView points,
                     double* out) {
  const Index width = points.cols();
  double* sines = out + frequencies.rows() * width;
  for (Index w = 0; w < frequencies.rows(); ++w) {
    for (Index j = 0; j < width; j += lanes()) {
      Vec phase = all(0);
      for (Index c = 0; c < points.rows(); ++c) {
        phase = hn::MulAdd(all(frequencies(w, c)), load(points.data() + c * width + j), phase);
      }
      store(hn::Mul(hn::Cos(Tag(), phase), all(amplitudes[w])), out + w * width + j);
      store(hn::Mul(hn::Sin(Tag(), phase), all(amplitudes[w])), sines + w * width + j);
    }
  }
}

void add_crossed_simd(MatrixView left, MatrixView right, double* out) {
  const Index width = right.cols();
  for (Index top = 0; top < left.cols(); top += register_lines) {
    update<register_lines>(
        {left.data() + top, left.cols(), right.data(), out + top * width, width, left.rows(), 1},
        left.data() == right.data() ? block_start(top) : 0, width);
  }
}

bool factor_upper_simd(double* matrix, Index size, const std::function<void()>& poll) {
  for (Index top = 0; top < size; top += tile_rows) {
    if (poll) poll();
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

HWY_EXPORT(cross_covariance_simd);
HWY_EXPORT(own_covariance_simd);
HWY_EXPORT(sum_length_terms_simd);
HWY_EXPORT(fill_waves_simd);
HWY_EXPORT(add_crossed_simd);
HWY_EXPORT(factor_upper_simd);
HWY_EXPORT(solve_factor_simd);
HWY_EXPORT(invert_factor_simd);
HWY_EXPORT(invert_factored_simd);

void cross_covariance(const Covariance& covariance, MatrixView left, MatrixView right,
                      double* out) {
  HWY_DYNAMIC_DISPATCH(cross_covariance_simd)(covariance, left, right, out);
}

void own_covariance(const Covariance& covariance, MatrixView points, double* out, double* slopes) {
  HWY_DYNAMIC_DISPATCH(own_covariance_simd)(covariance, points, out, slopes);
}

void sum_length_terms(MatrixView points, const double* weights, double* inverse,
                      const double* slopes, double* out) {
  HWY_DYNAMIC_DISPATCH(sum_length_terms_simd)(points, weights, inverse, slopes, out);
}

void fill_waves(MatrixView frequencies, const double* amplitudes, MatrixView points, double* out) {
  HWY_DYNAMIC_DISPATCH(fill_waves_simd)(frequencies, amplitudes, points, out);
}

void add_crossed(MatrixView left, MatrixView right, double* out) {
  HWY_DYNAMIC_DISPATCH(add_crossed_simd)(left, right, out);
}

bool factor_upper(double* matrix, Index size, const std::function<void()>& poll) {
  return HWY_DYNAMIC_DISPATCH(factor_upper_simd)(matrix, size, poll);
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
