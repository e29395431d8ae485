#include "mixture/column_moments.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/context.h"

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
  // The parts depend on the rows alone, so that any number of threads gives the same sums.
  const Index parts =
      std::clamp<Index>(points.rows() / std::max<Index>(20'000, 10 * clusters), 1, 16);
  const auto for_each_value = [&](Index part, const auto& visit) {
    const Index end = (part + 1) * points.rows() / parts;
    for (Index i = part * points.rows() / parts; i < end; ++i) {
      const int c = assignment.labels[i];
      const double weight = weights.empty() ? 1 : weights[i];
      if (weight == 0 || (assignment.outliers[i] != 0 && has_inlier[c])) continue;
      const std::span<const double> row = points.row(i);
      for (Index j = 0; j < columns; ++j) {
        if (!std::isnan(row[j])) visit(c * columns + j, row[j], weight);
      }
    }
  };

  struct Sums {
    double count = 0, mass = 0, sum = 0, largest = 0;
  };
  std::vector<std::vector<Sums>> firsts(parts);
  parallel_for(parts, [&](Index part) {
    firsts[part].resize(clusters * columns);
    for_each_value(part, [sums = firsts[part].data()](Index at, double value, double weight) {
      const Sums old = sums[at];
      sums[at] = {old.count + 1, old.mass + weight, old.sum + weight * value,
                  std::max(old.largest, std::abs(value))};
    });
  });
  Matrix counts(clusters, columns);
  Matrix masses(clusters, columns);
  Matrix& means = moments.means = Matrix(clusters, columns);
  std::vector<double> unit(columns, std::numeric_limits<double>::min());
  for (Index c = 0; c < clusters; ++c) {
    for (Index j = 0; j < columns; ++j) {
      for (const std::vector<Sums>& part : firsts) {
        const Sums& sums = part[c * columns + j];
        counts(c, j) += sums.count;
        masses(c, j) += sums.mass;
        means(c, j) += sums.sum;
        unit[j] = std::max(unit[j], sums.largest);
      }
      means(c, j) /= masses(c, j);
    }
  }

  std::vector<double> over_units(clusters * columns);
  for (Index at = 0; at < clusters * columns; ++at) over_units[at] = 1 / unit[at % columns];
  std::vector<std::vector<double>> seconds(parts);
  parallel_for(parts, [&](Index part) {
    seconds[part].resize(clusters * columns);
    for_each_value(part, [&, sums = seconds[part].data()](Index at, double value, double weight) {
      const double gap = (value - means.data()[at]) * over_units[at];
      sums[at] += weight * gap * gap;
    });
  });
  Matrix squares(clusters, columns);
  for (const std::vector<double>& part : seconds) {
    for (Index at = 0; at < clusters * columns; ++at) squares.data()[at] += part[at];
  }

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
