// Small symmetric and lower-triangular matrices, stored as the rows of their lower triangle.
// The slots factor thousands of these per table, where a general library's overhead would dominate.
#pragma once

#include <algorithm>
#include <cmath>

namespace posterity {

/// The position of entry (i, j), for j <= i.
constexpr int packed(int i, int j) { return i * (i + 1) / 2 + j; }
constexpr int packed_size(int dims) { return packed(dims, 0); }
/// The position of entry (i, j) of a symmetric matrix, for any i and j.
constexpr int mirrored(int i, int j) { return i >= j ? packed(i, j) : packed(j, i); }

/// Calls `work` with `dims`, as a constant where it is small. Loops over a few dimensions then
/// unroll, and their matrices stay in registers.
[[gnu::always_inline]] inline auto unrolled(int dims, const auto& work) {
  switch (dims) {
    case 2:
      return work(2);
    case 3:
      return work(3);
    case 4:
      return work(4);
    case 5:
      return work(5);
    default:
      return work(dims);
  }
}

/// Factors a positive definite A as L L' and returns ln det A. The diagonal of `root` holds the
/// reciprocals of L's. A pivot that rounding has cancelled is raised to 1e-13 of its entry.
inline double cholesky(const double* a, int dims, double* root) {
  double log_det = 0;
  double det = 1;
#pragma GCC unroll 5
  for (int i = 0; i < dims; ++i) {
    double* row = root + packed(i, 0);
    double pivot = a[packed(i, i)];
    for (int j = 0; j < i; ++j) {
      const double* above = root + packed(j, 0);
      double sum = a[packed(i, j)];
      for (int k = 0; k < j; ++k) sum -= row[k] * above[k];
      row[j] = sum * above[j];
      pivot -= row[j] * row[j];
    }
    pivot = std::max({pivot, 1e-13 * a[packed(i, i)], 1e-100});
    row[i] = std::sqrt(pivot) * (1 / pivot);  // Neither slow step waits for the other.
    det *= pivot;
    if (det < 1e-150 || det > 1e150) {
      log_det += std::log(det);
      det = 1;
    }
  }
  return log_det + std::log(det);
}

/// Replaces x by L^-1 x, and returns its squared length, x' A^-1 x.
inline double whiten(const double* root, int dims, double* x) {
  double square = 0;
  for (int i = 0; i < dims; ++i) {
    const double* row = root + packed(i, 0);
    double sum = x[i];
    for (int k = 0; k < i; ++k) sum -= row[k] * x[k];
    x[i] = sum * row[i];
    square += x[i] * x[i];
  }
  return square;
}

/// Replaces x by A^-1 x, and returns x' A^-1 x.
inline double solve(const double* root, int dims, double* x) {
  const double square = whiten(root, dims, x);
  for (int i = dims - 1; i >= 0; --i) {
    const double* row = root + packed(i, 0);
    x[i] *= row[i];
    for (int k = 0; k < i; ++k) x[k] -= row[k] * x[i];
  }
  return square;
}

/// Writes A^-1, given A's factor.
inline void invert(const double* root, int dims, double* inverse) {
  for (int i = 0; i < dims; ++i) {
    inverse[packed(i, i)] = root[packed(i, i)];
    for (int j = 0; j < i; ++j) {
      double sum = 0;
      for (int k = j; k < i; ++k) sum -= root[packed(i, k)] * inverse[packed(k, j)];
      inverse[packed(i, j)] = sum * root[packed(i, i)];
    }
  }
  for (int i = 0; i < dims; ++i) {
    for (int j = 0; j <= i; ++j) {
      double sum = 0;
      for (int k = i; k < dims; ++k) sum += inverse[packed(k, i)] * inverse[packed(k, j)];
      inverse[packed(i, j)] = sum;
    }
  }
}

/// out = A x.
inline void multiply(const double* a, int dims, const double* x, double* out) {
  for (int i = 0; i < dims; ++i) {
    out[i] = 0;
    for (int j = 0; j < dims; ++j) out[i] += a[mirrored(i, j)] * x[j];
  }
}

/// x' A x.
inline double quadratic(const double* a, int dims, const double* x) {
  double sum = 0;
  for (int i = 0; i < dims; ++i) {
    double below = 0;
    for (int j = 0; j < i; ++j) below += a[packed(i, j)] * x[j];
    sum += x[i] * (2 * below + a[packed(i, i)] * x[i]);
  }
  return sum;
}

/// A += weight x x'.
inline void add_outer(double* a, int dims, const double* x, double weight) {
  for (int i = 0; i < dims; ++i) {
    for (int j = 0; j <= i; ++j) a[packed(i, j)] += weight * x[i] * x[j];
  }
}

}  // namespace posterity
