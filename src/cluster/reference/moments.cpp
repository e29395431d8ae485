#include "cluster/reference/moments.h"

#include <algorithm>
#include <cmath>

namespace posterity::engines {

void Moments::add(std::span<const double> row, double row_weight) {
  if (row_weight == 0) return;
  const double step = row_weight / (weight + row_weight);
  for (Index a = std::ssize(mean) - 1; a >= 0; --a) {
    const double gap = row[a] - mean[a];
    const double pull = weight * step * gap;
    double* const products = scatter.row(a).data();
    for (Index b = 0; b <= a; ++b) products[b] += pull * (row[b] - mean[b]);
    mean[a] += step * gap;
  }
  weight += row_weight;
}

void Moments::add(const Moments& other) {
  add(other.mean, other.weight);
  for (Index a = 0; a < scatter.rows(); ++a) {
    for (Index b = 0; b <= a; ++b) scatter(a, b) += other.scatter(a, b);
  }
}

double factor_in_place(Matrix& symmetric) {
  // A logarithm costs as much as a small factor, so one is taken only before the product overflows.
  double log_product = 0;
  double product = 1;
  for (Index a = 0; a < symmetric.rows(); ++a) {
    double* const row = symmetric.row(a).data();
    double pivot = row[a];
    for (Index b = 0; b < a; ++b) {
      const double* const above = symmetric.row(b).data();
      double rest = row[b];
      for (Index c = 0; c < b; ++c) rest -= row[c] * above[c];
      row[b] = rest / above[b];
      pivot -= row[b] * row[b];
    }
    row[a] = std::sqrt(std::max(1e-13 * std::abs(row[a]), pivot));
    product *= row[a];
    if (product < 1e-100 || product > 1e100) {
      log_product += std::log(product);
      product = 1;
    }
  }
  return 2 * (log_product + std::log(product));
}

void invert_in_place(Matrix& lower) {
  for (Index a = 0; a < lower.rows(); ++a) {
    double* const row = lower.row(a).data();
    const double inverse = 1 / row[a];
    // Row a of the inverse is -sum_b L(a, b) (row b of the inverse) / L(a, a).
    for (Index b = 0; b < a; ++b) {
      const double* const above = lower.row(b).data();
      const double factor = -row[b] * inverse;
      for (Index c = 0; c < b; ++c) row[c] += factor * above[c];
      row[b] = factor * above[b];
    }
    row[a] = inverse;
  }
}

void select_symmetric(const Matrix& symmetric, std::span<const Index> order, Matrix& part) {
  const Index size = std::ssize(order);
  if (part.rows() != size) part = Matrix(size, size);
  for (Index a = 0; a < size; ++a) {
    for (Index b = 0; b <= a; ++b) {
      part(a, b) = symmetric(std::max(order[a], order[b]), std::min(order[a], order[b]));
    }
  }
}

}  // namespace posterity::engines
