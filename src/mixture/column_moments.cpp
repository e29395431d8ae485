#include "mixture/column_moments.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace posterity {

// Two passes, the second in units of each column's largest value, so that neither a large offset
// nor an extreme unit loses the spread.
ColumnMoments column_moments(MatrixView points, const Assignment& assignment,
                             std::span<const double> weights) {
  const Index clusters = assignment.responsibilities.cols();
  ColumnMoments moments{.sizes = std::vector<Index>(clusters)};
  std::vector<bool> has_inlier(clusters);
  for (Index i = 0; i < points.rows(); ++i) {
    ++moments.sizes[assignment.labels[i]];
    if (assignment.outliers[i] == 0) has_inlier[assignment.labels[i]] = true;
  }
  const Index columns = points.cols();
  const auto for_each_value = [&](const auto& visit) {
    for (Index i = 0; i < points.rows(); ++i) {
      const int c = assignment.labels[i];
      const double weight = weights.empty() ? 1 : weights[i];
      if (weight == 0 || (assignment.outliers[i] != 0 && has_inlier[c])) continue;
      for (Index j = 0; j < columns; ++j) {
        if (!std::isnan(points(i, j))) visit(c, j, points(i, j), weight);
      }
    }
  };

  Matrix counts(clusters, columns);
  Matrix masses(clusters, columns);
  Matrix& means = moments.means = Matrix(clusters, columns);
  std::vector<double> unit(columns, std::numeric_limits<double>::min());
  for_each_value([&](int c, Index j, double value, double weight) {
    ++counts(c, j);
    masses(c, j) += weight;
    means(c, j) += weight * value;
    unit[j] = std::max(unit[j], std::abs(value));
  });
  for (Index c = 0; c < clusters; ++c) {
    for (Index j = 0; j < columns; ++j) means(c, j) /= masses(c, j);
  }
  Matrix squares(clusters, columns);
  for_each_value([&](int c, Index j, double value, double weight) {
    const double gap = (value - means(c, j)) / unit[j];
    squares(c, j) += weight * gap * gap;
  });

  moments.sds = Matrix(clusters, columns, NAN);
  for (Index j = 0; j < columns; ++j) {
    double count = 0;
    double mass = 0;
    double sum = 0;
    double within = 0;
    for (Index c = 0; c < clusters; ++c) {
      if (counts(c, j) == 0) continue;
      count += counts(c, j);
      mass += masses(c, j);
      sum += masses(c, j) * means(c, j);
      within += squares(c, j);
      if (counts(c, j) == 1) continue;
      moments.sds(c, j) =
          unit[j] * std::sqrt(squares(c, j) * (counts(c, j) / masses(c, j)) / (counts(c, j) - 1));
    }
    double between = 0;
    for (Index c = 0; c < clusters; ++c) {
      const double gap = (means(c, j) - sum / mass) / unit[j];
      if (counts(c, j) > 0 && counts(c, j) < count) between += masses(c, j) * gap * gap;
    }
    moments.overall_means.push_back(sum / mass);
    moments.overall_sds.push_back(
        count > 1 ? unit[j] * std::sqrt((within + between) * (count / mass) / (count - 1)) : NAN);
    moments.separation.push_back(between > 0 ? between / (within + between) : 0);
  }
  return moments;
}

}  // namespace posterity
