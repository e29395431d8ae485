#include "mixture/fill.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace posterity {
namespace {

double median_of(std::span<double> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  if (values.size() % 2 == 1) return *middle;
  return std::midpoint(*std::max_element(values.begin(), middle), *middle);
}

}  // namespace

double mean_of(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += value - values[0];
  return values[0] + sum / static_cast<double>(values.size());
}

std::vector<double> fill_values(MatrixView points, bool median) {
  std::vector<double> fills(points.cols());
  std::vector<double> seen;
  for (Index j = 0; j < points.cols(); ++j) {
    seen.clear();
    for (Index i = 0; i < points.rows(); ++i) {
      if (!std::isnan(points(i, j))) seen.push_back(points(i, j));
    }
    if (!seen.empty()) fills[j] = median ? median_of(seen) : mean_of(seen);
  }
  return fills;
}

Matrix filled_in(MatrixView points, std::span<const double> values) {
  Matrix filled(points);
  for (Index i = 0; i < filled.rows(); ++i) {
    for (Index j = 0; j < filled.cols(); ++j) {
      if (std::isnan(filled(i, j))) filled(i, j) = values[j];
    }
  }
  return filled;
}

}  // namespace posterity
