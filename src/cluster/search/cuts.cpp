#include "cluster/search/cuts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/eigen.h"
#include "cluster/search/contrasts.h"

namespace posterity {
namespace {

/// A row with less of a share in a slot takes no part in its split. Ten times as much would cut off
/// the overlap that tells one group from two.
constexpr double least_member_share = 0.02;
/// A pursuit only has to start EM off, and most are near their end after so many steps.
constexpr int pursuit_steps = 5;
/// It counts rows at no more than so many standard deviations, or it would find outliers.
constexpr double pursuit_reach = 2.5;
/// So few steps of the power method leave some chance in the axis, so that searches differ.
constexpr int power_steps = 3;
/// Thresholds are tried at this spacing in standard deviations, over the middle of the rows.
constexpr double threshold_spacing = 0.4;
constexpr int threshold_bins = 12;
/// Each side's variance is mixed with so many rows of the shared one, or a few close rows would
/// win.
constexpr double shared_variance_rows = 6;
/// A hard cut through one Gaussian loses most at its middle. This many nats times n p (1 - p), for
/// the share p of n rows on one side, even the loss out.
constexpr double middle_allowance = 0.7;
/// A row's remoteness is scaled by chance from this to 1, so that searches try different rows.
constexpr double least_fringe_luck = 0.7;
/// Rows go with the worst one within this share of its squared distance from the mean.
constexpr double fringe_reach = 0.2;

std::vector<double> project(MatrixView coordinates, const Point& direction) {
  std::vector<double> along(coordinates.cols());
  for (Index j = 0; j < coordinates.rows(); ++j) {
    for (Index i = 0; i < coordinates.cols(); ++i) along[i] += direction[j] * coordinates(j, i);
  }
  return along;
}

void normalise(Point& direction) {
  double square = 1e-300;
  for (const double value : direction) square += value * value;
  const double factor = 1 / std::sqrt(square);
  for (double& value : direction) value *= factor;
}

Point random_direction(int dims, Random& random) {
  Point direction{};
  for (int j = 0; j < dims; ++j) direction[j] = random.uniform(-1, 1);
  normalise(direction);
  return direction;
}

/// Newton steps towards a direction in which the whitened rows are least Gaussian, by their third
/// or fourth moment: v <- E[y g(v'y)] - E[g'(v'y)] v.
std::vector<double> pursue(const Members& members, bool skew, Random& random) {
  const Index count = members.rows.count;
  const int dims = members.rows.dims;
  const auto white = as_eigen(members.white).array();
  const Eigen::Map<const Eigen::Array<double, 1, -1>> weights(members.weights.data(), count);
  Eigen::Array<double, 1, -1> along(count);
  Eigen::Array<double, 1, -1> pull(count);
  Point direction = random_direction(dims, random);
  for (int step = 0; step < pursuit_steps; ++step) {
    along = direction[0] * white.row(0);
    for (int j = 1; j < dims; ++j) along += direction[j] * white.row(j);
    along = along.max(-pursuit_reach).min(pursuit_reach);
    pull = weights * along.square();
    double gradient = 0;
    if (!skew) {
      for (Index i = 0; i < count; ++i)
        gradient += std::abs(along[i]) < pursuit_reach ? 3 * pull[i] : 0;
      pull *= along;
    }
    for (int j = 0; j < dims; ++j)
      direction[j] = (pull * white.row(j)).sum() - gradient * direction[j];
    normalise(direction);
  }
  return project(members.white, direction);
}

/// The threshold at which two Gaussians, of a partly shared variance, best describe the positions.
/// Returns the gain in log-likelihood over one Gaussian, and the threshold.
std::pair<double, double> best_threshold(std::span<const double> along,
                                         std::span<const double> weights) {
  struct Sums {
    double size = 0, first = 0, second = 0;
    void add(const Sums& other) {
      size += other.size, first += other.first, second += other.second;
    }
    [[nodiscard]] double scatter() const { return second - first * first / size; }
  };
  const auto term = [&](std::size_t i) {
    return Sums{weights[i], weights[i] * along[i], weights[i] * along[i] * along[i]};
  };
  Sums all;
  for (std::size_t i = 0; i < along.size(); ++i) all.add(term(i));
  const double variance = all.scatter() / all.size;
  std::pair<double, double> best{-HUGE_VAL, 0};
  if (!(variance > 1e-30)) return best;
  const double width = std::sqrt(variance) * threshold_spacing;
  const double low = all.first / all.size - width * threshold_bins / 2;
  std::array<Sums, threshold_bins> histogram{};
  for (std::size_t i = 0; i < along.size(); ++i) {
    const double bin = (along[i] - low) * (1 / width);
    histogram[static_cast<int>(std::min(std::max(bin, 0.0), threshold_bins - 1.0))].add(term(i));
  }
  Sums left;
  for (int b = 0; b + 1 < threshold_bins; ++b) {
    left.add(histogram[b]);
    const Sums right{all.size - left.size, all.first - left.first, all.second - left.second};
    if (left.size < 1.5 || right.size < 1.5) continue;
    const double shared = (left.scatter() + right.scatter()) / all.size + 1e-6 * variance;
    double gain = 0;
    for (const Sums& side : {left, right}) {
      const double share = side.size / all.size;
      const double own =
          (side.scatter() + shared_variance_rows * shared) / (side.size + shared_variance_rows);
      gain += side.size / 2 * std::log(share * share * variance / own);
    }
    gain += middle_allowance * left.size * right.size / all.size;
    if (gain > best.first) best = {gain, low + width * (b + 1)};
  }
  return best;
}

Cut cut_at(std::span<const double> along, double threshold) {
  Cut cut(along.size());
  for (std::size_t i = 0; i < along.size(); ++i) cut[i] = along[i] > threshold ? 1 : 0;
  return cut;
}

}  // namespace

Members gather(const Sample& sample, const Slot& slot) {
  Members members;
  for (int i = 0; i < sample.rows.count; ++i) {
    if (slot.weights[i] > least_member_share) members.chosen.push_back(i);
  }
  static_cast<Observations&>(members) = select_rows(sample, members.chosen);
  const int dims = sample.rows.dims;
  const Index count = members.rows.count;
  members.weights.resize(members.rows.stride());
  members.offsets = Matrix(dims, count);
  for (Index i = 0; i < count; ++i) {
    members.weights[i] = slot.weights[members.chosen[i]];
    for (int j = 0; j < dims; ++j) {
      const double offset = sample.sketch(members.chosen[i], j) - slot.moments.mean[j];
      members.offsets(j, i) = std::isnan(offset) ? 0 : offset;
    }
  }
  members.white = members.offsets;
  for (int j = 0; j < dims; ++j) {
    const std::span<double> row = members.white.row(j);
    for (int k = 0; k < j; ++k) {
      const double factor = slot.student.root[packed(j, k)];
      for (Index i = 0; i < count; ++i) row[i] -= factor * members.white(k, i);
    }
    for (double& value : row) value *= slot.student.root[packed(j, j)];
  }
  return members;
}

Cut cut_across_gap(const Members& members, Random& random) {
  double best = -HUGE_VAL;
  Cut cut;
  const auto consider = [&](std::span<const double> along) {
    const auto [gain, threshold] = best_threshold(along, members.weights);
    if (gain > best) best = gain, cut = cut_at(along, threshold);
  };
  const int dims = members.rows.dims;
  // Missing cells pile up at zero in a column, which would pass for a group.
  const bool gaps = members.rows.noisy() > 0 && members.rows.diagonal_noise;
  if (!gaps || dims == 1) {
    for (int j = 0; j < dims; ++j) consider(members.offsets.row(j));
  }
  if (dims > 1) {
    for (const bool skew : {false, true, false}) consider(pursue(members, skew, random));
  }
  return cut;
}

Cut cut_across_length(const Members& members, const Slot& slot, Random& random) {
  Point direction = random_direction(members.rows.dims, random);
  for (int step = 0; step < power_steps; ++step) {
    Point next{};
    multiply(slot.moments.scatter.data(), members.rows.dims, direction.data(), next.data());
    normalise(direction = next);
  }
  return cut_at(project(members.offsets, direction), 0);
}

Cut cut_by_contrast(const Members& members, Random& random) {
  return cut_at(leading_contrast(members.levels, members.weights, {}, random).scores, 0);
}

Cut cut_out_level(const Members& members, Random& random) {
  const LevelRows& levels = members.levels;
  std::vector<double> odds;
  count_levels(levels, members.weights.data(), odds);
  odds.pop_back();
  const double rows = std::reduce(members.weights.begin(), members.weights.end());
  for (double& count : odds) count = std::max(count * (rows - count), 1e-9);
  const Index level = random.categorical(odds);
  const Index column =
      std::ranges::upper_bound(levels.prior->first, level) - levels.prior->first.begin() - 1;
  Cut cut(levels.count);
  for (Index i = 0; i < levels.count; ++i) cut[i] = levels.row(i)[column] == level ? 1 : 0;
  return cut;
}

Cut cut_off_fringe(const Members& members, const Slot& slot, Random& random) {
  Index worst = 0;
  double best = -1;
  for (Index i = 0; i < members.rows.count; ++i) {
    const double merit = members.weights[i] * slot.distances[members.chosen[i]] *
                         random.uniform(least_fringe_luck, 1);
    if (merit > best) best = merit, worst = i;
  }
  std::vector<double> apart(members.rows.count);
  double length = 0;
  for (int j = 0; j < members.rows.dims; ++j) {
    const std::span<const double> row = members.white.row(j);
    length += row[worst] * row[worst];
    for (std::size_t i = 0; i < row.size(); ++i)
      apart[i] -= (row[i] - row[worst]) * (row[i] - row[worst]);
  }
  return cut_at(apart, -fringe_reach * length - 1e-12);
}

}  // namespace posterity
