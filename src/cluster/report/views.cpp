// Chooses the rows to plot and the plane to see them in.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "cluster/report/plots.h"
#include "posterity/random.h"

namespace posterity {
namespace {

using Vector = std::vector<double>;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

// In standard deviations within clusters from the overall mean; 0 where that is unknown.
double standardised(const Profiles& profiles, double value, Index j) {
  const double within = std::sqrt(std::max(1 - profiles.separation[j], 1e-3));
  const double z = (value - profiles.overall_means[j]) / (profiles.overall_sds[j] * within);
  return std::isfinite(z) ? z : 0;
}

Matrix standardised_centres(const Profiles& profiles) {
  Matrix centres = profiles.means;
  for (Index c = 0; c < centres.rows(); ++c) {
    for (Index j = 0; j < centres.cols(); ++j) {
      centres(c, j) = standardised(profiles, centres(c, j), j);
    }
  }
  return centres;
}

Coordinate column_coordinate(const Story& story, const std::vector<Index>& rows, Index j) {
  Coordinate coordinate{story.columns[j]};
  for (const Index i : rows) coordinate.values.push_back(story.points(i, j));
  return coordinate;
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
    for (Index j = 0; j < cloud.cols(); ++j) direction[j] = next[j] / length;
  }
  return direction;
}

}  // namespace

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
  const Matrix centres = standardised_centres(story.profiles);
  const auto overlap = [&](Index x, Index y) {
    double sum = 0;
    for (Index a = 0; a < centres.rows(); ++a) {
      for (Index b = 0; b < a; ++b) {
        const double apart =
            std::hypot(centres(a, x) - centres(b, x), centres(a, y) - centres(b, y));
        const auto sizes = static_cast<double>(story.profiles.sizes[a] * story.profiles.sizes[b]);
        sum += std::sqrt(sizes) * std::exp(-apart * apart / 8);
      }
    }
    return sum;
  };
  const std::span<const Index> candidates = story.best_columns(20);
  std::pair best(candidates[0], candidates[1]);
  for (const Index x : candidates) {
    for (const Index y : candidates) {
      if (x < y && overlap(x, y) < overlap(best.first, best.second)) best = {x, y};
    }
  }
  return {column_coordinate(story, rows, std::min(best.first, best.second)),
          column_coordinate(story, rows, std::max(best.first, best.second))};
}

View projection(const Story& story, const std::vector<Index>& rows) {
  const Clustering& clustering = story.clustering;
  const Index d = story.points.cols();
  const Matrix centres = standardised_centres(story.profiles);
  Matrix points(std::ssize(rows), d);
  // Each row is drawn most of the way to its centre. What remains of its own spread fixes the
  // directions that one or two centres leave open.
  Matrix cloud(std::ssize(rows), d);
  for (Index r = 0; r < points.rows(); ++r) {
    const Index i = rows[r];
    for (Index j = 0; j < d; ++j) {
      points(r, j) = standardised(story.profiles, story.points(i, j), j);
      for (Index c = 0; c < centres.rows() && std::isnan(story.points(i, j)); ++c) {
        points(r, j) += clustering.responsibilities(i, c) * centres(c, j);
      }
      if (clustering.outliers[i] != 0) continue;
      cloud(r, j) = std::lerp(centres(clustering.labels[i], j), points(r, j), 0.1);
    }
  }
  const Vector first = principal_direction(cloud, Vector(d));
  const Vector second = principal_direction(cloud, first);
  View view{{"first direction", {}, false}, {"second direction", {}, false}};
  for (Index r = 0; r < points.rows(); ++r) {
    view.x.values.push_back(dot(points.row(r), first));
    view.y.values.push_back(dot(points.row(r), second));
  }
  return view;
}

}  // namespace posterity
