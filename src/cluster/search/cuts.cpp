#include "cluster/search/cuts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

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

std::vector<float> project(const Cloud& cloud, const Point& direction) {
  std::vector<float> along(cloud.stride());
  project_cloud(cloud, direction.data(), 0, along.data());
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

/// Towards a direction in which the whitened rows are least Gaussian, by their third or fourth
/// moment. Returns their positions along it.
std::vector<float> pursue(const Members& members, bool skew, Random& random) {
  std::vector<float> along(members.white.stride());
  Point direction = random_direction(members.rows.dims, random);
  for (int step = 0; step < pursuit_steps; ++step) {
    pursuit_step(members.white, members.rough_weights.data(), skew, pursuit_reach, along.data(),
                 direction.data());
    normalise(direction);
  }
  project_cloud(members.white, direction.data(), 0, along.data());
  return along;
}

double scatter_of(const LineSums& sums) {
  return std::max(sums.second - sums.first * sums.first / sums.size, 0.0);
}

/// The threshold at which two Gaussians, of a partly shared variance, best describe the positions.
/// Returns the gain in log-likelihood over one Gaussian, and the threshold.
std::pair<double, double> best_threshold(std::span<const float> along, const float* weights) {
  const LineSums all = sum_below(along, weights, HUGE_VAL);
  const double variance = scatter_of(all) / all.size;
  std::pair<double, double> best{-HUGE_VAL, 0};
  if (!(variance > 1e-30)) return best;
  const auto edge = [&, width = std::sqrt(variance) * threshold_spacing](int b) {
    return all.first / all.size + width * (b + 1 - threshold_bins / 2.0);
  };
  std::array<double, threshold_bins> sizes{};  // Of the left sides; 0 where a side is too small.
  std::array<double, padded(2 * threshold_bins)> ratios;
  ratios.fill(1);
  const double a_row = 1 / all.size;
  for (int b = 0; b + 1 < threshold_bins; ++b) {
    const LineSums left = sum_below(along, weights, edge(b));
    const LineSums right{all.size - left.size, all.first - left.first, all.second - left.second};
    if (left.size < 1.5 || right.size < 1.5) continue;
    sizes[b] = left.size;
    const double shared = (scatter_of(left) + scatter_of(right)) * a_row + 1e-6 * variance;
    double* ratio = &ratios[2 * b];
    for (const LineSums& side : {left, right}) {
      *ratio++ = side.size * side.size * variance * (side.size + shared_variance_rows) /
                 (all.size * all.size * (scatter_of(side) + shared_variance_rows * shared));
    }
  }
  log_in_place(ratios);
  for (int b = 0; b + 1 < threshold_bins; ++b) {
    const double right = all.size - sizes[b];
    const double gain = (sizes[b] * ratios[2 * b] + right * ratios[2 * b + 1]) / 2 +
                        middle_allowance * sizes[b] * right * a_row;
    if (sizes[b] > 0 && gain > best.first) best = {gain, edge(b)};
  }
  return best;
}

Cut cut_at(const Members& members, const auto& along, double threshold) {
  Cut cut(members.rows.count);
  for (Index i = 0; i < members.rows.count; ++i) cut[i] = along[i] > threshold ? 1 : 0;
  return cut;
}

}  // namespace

Members gather(const Sample& sample, const Slot& slot) {
  Members members;
  members.chosen.resize(sample.rows.count);
  Index count = 0;
  for (int i = 0; i < sample.rows.count; ++i) {  // Without a branch.
    members.chosen[count] = i;
    count += slot.weights[i] > least_member_share ? 1 : 0;
  }
  members.chosen.resize(count);
  static_cast<Observations&>(members) = select_rows(sample, members.chosen);
  const int dims = sample.rows.dims;
  members.weights.resize(members.rows.stride());
  members.offsets = Cloud(dims, count);
  for (Index i = 0; i < count; ++i) {
    members.weights[i] = slot.weights[members.chosen[i]];
    for (int j = 0; j < dims; ++j) {
      const double offset = sample.sketch(members.chosen[i], j) - slot.moments.mean[j];
      members.offsets[j][i] = std::isnan(offset) ? 0 : static_cast<float>(offset);
    }
  }
  members.rough_weights.assign(members.weights.begin(), members.weights.end());
  members.white = members.offsets;
  for (int j = 0; j < dims; ++j) {
    const std::span<float> row = members.white[j];
    for (int k = 0; k < j; ++k) {
      const auto factor = static_cast<float>(slot.student.root[packed(j, k)]);
      const std::span<const float> above = members.white[k];
      for (std::size_t i = 0; i < row.size(); ++i) row[i] -= factor * above[i];
    }
    const auto factor = static_cast<float>(slot.student.root[packed(j, j)]);
    for (float& value : row) value *= factor;
  }
  return members;
}

Cut cut_across_gap(const Members& members, Random& random) {
  double best = -HUGE_VAL;
  Cut cut;
  const auto consider = [&](std::span<const float> along) {
    const auto [gain, threshold] = best_threshold(along, members.rough_weights.data());
    if (gain > best) best = gain, cut = cut_at(members, along, threshold);
  };
  const int dims = members.rows.dims;
  // Missing cells pile up at zero in a column, which would pass for a group.
  const bool gaps = members.rows.noisy() > 0 && members.rows.diagonal_noise;
  if (!gaps || dims == 1) {
    for (int j = 0; j < dims; ++j) consider(members.offsets[j]);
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
  return cut_at(members, project(members.offsets, direction), 0);
}

Cut cut_by_contrast(const Members& members, Random& random) {
  return cut_at(members, leading_contrast(members.levels, members.weights, {}, random).scores, 0);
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
  std::vector<float> apart(members.white.stride());
  double length = 0;
  for (int j = 0; j < members.rows.dims; ++j) {
    const std::span<const float> row = members.white[j];
    const float own = row[worst];
    length += own * own;
    for (std::size_t i = 0; i < row.size(); ++i) apart[i] -= (row[i] - own) * (row[i] - own);
  }
  return cut_at(members, apart, -fringe_reach * length - 1e-12);
}

}  // namespace posterity
