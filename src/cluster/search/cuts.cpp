#include "cluster/search/cuts.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/eigen.h"
#include "cluster/search/contrasts.h"

namespace posterity {
namespace {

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
  for (int step = 0; step < 5; ++step) {
    along = direction[0] * white.row(0);
    for (int j = 1; j < dims; ++j) along += direction[j] * white.row(j);
    along = along.max(-2.5).min(2.5);
    pull = weights * along.square();
    double gradient = 0;
    if (!skew) {
      for (Index i = 0; i < count; ++i) gradient += std::abs(along[i]) < 2.5 ? 3 * pull[i] : 0;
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
  constexpr int bins = 12;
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
  const double width = std::sqrt(variance) * 0.4;
  const double low = all.first / all.size - width * bins / 2;
  std::array<Sums, bins> histogram{};
  for (std::size_t i = 0; i < along.size(); ++i) {
    const double bin = (along[i] - low) * (1 / width);
    histogram[static_cast<int>(std::min(std::max(bin, 0.0), bins - 1.0))].add(term(i));
  }
  Sums left;
  for (int b = 0; b + 1 < bins; ++b) {
    left.add(histogram[b]);
    const Sums right{all.size - left.size, all.first - left.first, all.second - left.second};
    if (left.size < 1.5 || right.size < 1.5) continue;
    const double shared = (left.scatter() + right.scatter()) / all.size + 1e-6 * variance;
    double gain = 0;
    for (const Sums& side : {left, right}) {
      const double share = side.size / all.size;
      const double own = (side.scatter() + 6 * shared) / (side.size + 6);
      gain += side.size / 2 * std::log(share * share * variance / own);
    }
    // A hard cut through one Gaussian loses most at its middle; this evens the loss out.
    gain += 0.7 * left.size * right.size / all.size;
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
    if (slot.weights[i] > 0.02) members.chosen.push_back(i);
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
  if (gaps && random.chance(0.6)) {
    const std::span<const double> column = members.offsets.row(random.below(dims));
    cut = cut_at(column, 0);
    for (std::size_t i = 0; i < cut.size(); ++i) cut[i] = column[i] == 0 ? 0.5 : cut[i];
    return cut;
  }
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
  for (int step = 0; step < 3; ++step) {
    Point next{};
    multiply(slot.moments.scatter.data(), members.rows.dims, direction.data(), next.data());
    normalise(direction = next);
  }
  return cut_at(project(members.offsets, direction), 0);
}

Cut cut_out_core(const Sample& sample, const Members& members, Random& random) {
  int centre = members.chosen[0];
  double best = 0;
  for (std::size_t i = 0; i < members.chosen.size(); ++i) {
    const double merit =
        members.weights[i] * random.uniform(0.5, 1) / sample.radius[members.chosen[i]];
    if (merit > best) best = merit, centre = members.chosen[i];
  }
  Cut cut(members.chosen.size());
  const auto take = [&](int row) {
    const auto found = std::ranges::lower_bound(members.chosen, row);
    if (found != members.chosen.end() && *found == row) cut[found - members.chosen.begin()] = 1;
  };
  take(centre);
  const Index reach = std::min<Index>(neighbour_count, std::ssize(cut) / 2 - 1);
  for (Index k = 0; k < reach; ++k) take(sample.neighbours[centre * neighbour_count + k].row);
  return cut;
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
    const double merit =
        members.weights[i] * slot.distances[members.chosen[i]] * random.uniform(0.7, 1);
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
  return cut_at(apart, -0.2 * length - 1e-12);
}

}  // namespace posterity
