// Chooses the rows to plot and the plane to see them in.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "cluster/report/plots.h"
#include "mixture/column_moments.h"
#include "posterity/random.h"

namespace posterity {
namespace {

using Vector = std::vector<double>;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// Columns, or levels of them, in standard deviations within clusters from their mean.
struct Standardised {
  Matrix points;  ///< For the plotted rows.
  Matrix centres;
};

Coordinate column_coordinate(const Story& story, const std::vector<Index>& rows, Index j) {
  const ColumnScale scale(story, j);
  Coordinate coordinate{.name = scale.title, .log_shift = scale.log_shift};
  for (const Index i : rows) coordinate.values.push_back(scale(story.points(i, j)));
  return coordinate;
}

std::vector<Vector> features_of(const Story& story, const std::vector<Index>& rows,
                                std::span<const Index> columns) {
  constexpr Index levels_taken = 8;
  std::vector<Vector> features;
  for (const Index j : columns) {
    Vector values = column_coordinate(story, rows, j).values;
    if (story.category_of[j] < 0) {
      features.push_back(std::move(values));
      continue;
    }
    const std::vector<std::string>& levels = story.variables[j].levels;
    const std::span commonest(story.profiles.categories[story.category_of[j]].levels);
    for (const std::string& level : commonest.first(std::min(levels_taken, std::ssize(levels)))) {
      const auto code = static_cast<double>(std::ranges::find(levels, level) - levels.begin());
      for (double& value : features.emplace_back(values)) {
        if (!std::isnan(value)) value = value == code ? 1 : 0;
      }
    }
  }
  return features;
}

Standardised standardise_features(const Story& story, const std::vector<Index>& rows,
                                  std::span<const Index> columns) {
  const std::vector<Vector> features = features_of(story, rows, columns);
  Matrix points(std::ssize(rows), std::ssize(features));
  Assignment plotted{.responsibilities = Matrix(0, story.clusters())};
  for (Index r = 0; r < points.rows(); ++r) {
    for (Index f = 0; f < points.cols(); ++f) points(r, f) = features[f][r];
    plotted.labels.push_back(story.clustering.labels[rows[r]]);
    plotted.outliers.push_back(story.clustering.outliers[rows[r]]);
  }
  ColumnMoments moments = column_moments(points, plotted);
  // A column that is constant within clusters must not drown the others.
  constexpr double least_within = 0.02;
  const auto standardised = [&](double value, Index f) {
    const double within = std::sqrt(std::max(1 - moments.separation[f], least_within));
    const double z = (value - moments.overall_means[f]) / (moments.overall_sds[f] * within);
    return std::isfinite(z) ? z : 0;
  };
  Matrix& centres = moments.means;
  for (Index f = 0; f < points.cols(); ++f) {
    for (Index r = 0; r < points.rows(); ++r) {
      const double value = points(r, f);
      points(r, f) = standardised(std::isnan(value) ? centres(plotted.labels[r], f) : value, f);
    }
    for (Index c = 0; c < centres.rows(); ++c) centres(c, f) = standardised(centres(c, f), f);
  }
  return {std::move(points), std::move(centres)};
}

// Moves each value by a fortieth of the range or so, which shows how many rows share a point.
void jitter(Vector& values, Random& random) {
  Extent extent;
  for (const double value : values) extent.add(value);
  const double step = extent.low < extent.high ? (extent.high - extent.low) / 80 : 1;
  for (double& value : values) value += step * random.normal();
}

// By power iteration, the unit vector at right angles to `other` along which `cloud` spreads most.
Vector principal_direction(const Matrix& cloud, const Vector& other) {
  Random random(0);
  Vector direction(cloud.cols());
  for (double& entry : direction) entry = random.uniform();
  for (int step = 0; step < 50; ++step) {
    Vector next = direction;
    for (double& entry : next) entry *= 1e-6;  // Keeps a direction where nothing spreads.
    for (Index i = 0; i < cloud.rows(); ++i) {
      const double along = dot(cloud.row(i), direction);
      for (Index j = 0; j < cloud.cols(); ++j) next[j] += along * cloud(i, j);
    }
    const double shared = dot(next, other);
    for (Index j = 0; j < cloud.cols(); ++j) next[j] -= shared * other[j];
    const double length = std::sqrt(dot(next, next));
    if (!(length > 0)) return Vector(cloud.cols());
    for (Index j = 0; j < cloud.cols(); ++j) direction[j] = next[j] / length;
  }
  return direction;
}

}  // namespace

ColumnScale::ColumnScale(const Story& story, Index j) : title(printable(story.columns[j], 44)) {
  if (!story.is_skewed(j)) return;
  double least = INFINITY;
  bool has_zero = false;
  for (Index i = 0; i < story.points.rows(); ++i) {
    const double value = story.points(i, j);
    if (value > 0) least = std::min(least, value);
    has_zero = has_zero || value == 0;
  }
  title += " (log scale)";
  log_shift = has_zero ? least : 0;
}

bool has_pair(const Story& story) {
  return std::ssize(story.best_measurements(2)) == std::min<Index>(2, story.points.cols());
}

std::vector<Index> rows_to_plot(const Story& story) {
  const auto chance_for = [](Index wanted, Index among) {
    return static_cast<double>(wanted) / static_cast<double>(among);
  };
  const Profiles& profiles = story.profiles;
  const Index outliers = std::reduce(profiles.outliers.begin(), profiles.outliers.end());
  Random random(0);
  std::vector<Index> rows;
  for (Index i = 0; i < story.points.rows(); ++i) {
    const Index size = profiles.sizes[story.clustering.labels[i]];
    const double chance =
        std::max({chance_for(2500, story.points.rows()), chance_for(600, size * story.clusters()),
                  story.clustering.outliers[i] != 0 ? chance_for(60, outliers) : 0});
    if (random.chance(chance)) rows.push_back(i);
  }
  random.shuffle(std::span(rows));  // So that no cluster covers another because of the row order.
  return rows;
}

View best_pair(const Story& story, const std::vector<Index>& rows) {
  if (story.points.cols() == 1) {
    View strip{column_coordinate(story, rows, 0), {"", Vector(rows.size()), false}};
    Random random(0);
    for (double& height : strip.y.values) height = random.uniform();
    return strip;
  }
  // Two Gaussians whose centres lie D apart overlap by exp(-D^2 / 8); sum that over the pairs.
  constexpr Index most_candidates = 16;
  constexpr Index clusters_compared = 60;
  const std::vector<Index> candidates = story.best_measurements(most_candidates);
  const Matrix centres = standardise_features(story, rows, candidates).centres;
  const auto overlap = [&](Index x, Index y) {
    double sum = 0;
    for (Index a = 0; a < std::min(centres.rows(), clusters_compared); ++a) {
      for (Index b = 0; b < a; ++b) {
        const double apart =
            std::hypot(centres(a, x) - centres(b, x), centres(a, y) - centres(b, y));
        const auto sizes = static_cast<double>(story.profiles.sizes[a] * story.profiles.sizes[b]);
        sum += std::sqrt(sizes) * std::exp(-apart * apart / 8);
      }
    }
    return sum;
  };
  std::pair<Index, Index> best = std::minmax(candidates[0], candidates[1]);
  double least = overlap(0, 1);
  for (Index y = 2; y < std::ssize(candidates); ++y) {
    for (Index x = 0; x < y; ++x) {
      const double sum = overlap(x, y);
      if (sum < least) least = sum, best = std::minmax(candidates[x], candidates[y]);
    }
  }
  return {column_coordinate(story, rows, best.first), column_coordinate(story, rows, best.second)};
}

View projection(const Story& story, const std::vector<Index>& rows) {
  const Clustering& clustering = story.clustering;
  const auto [points, centres] =
      standardise_features(story, rows, story.best_columns(max_projected_columns));
  // Each row is drawn most of the way to its centre. What remains of its own spread fixes the
  // directions that one or two centres leave open.
  Matrix cloud(points.rows(), points.cols());
  for (Index r = 0; r < points.rows(); ++r) {
    for (Index f = 0; f < points.cols() && clustering.outliers[rows[r]] == 0; ++f) {
      cloud(r, f) = std::lerp(centres(clustering.labels[rows[r]], f), points(r, f), 0.1);
    }
  }
  const Vector first = principal_direction(cloud, Vector(points.cols()));
  const Vector second = principal_direction(cloud, first);
  View view{{"first direction", {}, false}, {"second direction", {}, false}};
  for (Index r = 0; r < points.rows(); ++r) {
    view.x.values.push_back(dot(points.row(r), first));
    view.y.values.push_back(dot(points.row(r), second));
  }
  if (story.best_measurements(2).size() < 2) {
    Random random(0);
    jitter(view.x.values, random);
    jitter(view.y.values, random);
  }
  return view;
}

}  // namespace posterity
