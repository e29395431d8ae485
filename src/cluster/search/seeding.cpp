#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cluster/search/slots.h"

namespace posterity {
namespace {

/// Each row's claim to be a seed is scaled by chance from this to 1, so that searches differ.
constexpr double least_luck = 0.4;

/// Density peaks find the large groups, local units the tight ones, and plain units the remote
/// ones.
enum class Seed : std::uint8_t { peak, local, plain };

Seed kind_of_seed(Family family, int position) {
  using enum Seed;
  constexpr std::array general{peak, peak, local, peak, plain};
  constexpr std::array gaussian{peak, local, local, local,
                                plain};  // Its groups differ more in size.
  return (family == Family::general ? general : gaussian)[position % general.size()];
}

/// The squared distance over the dimensions that the row has, scaled up to all of them.
double distance_to(std::span<const double> row, std::span<const double> centre) {
  double sum = 0;
  int seen = 0;
  for (std::size_t j = 0; j < row.size(); ++j) {
    if (std::isnan(row[j])) continue;
    sum += (row[j] - centre[j]) * (row[j] - centre[j]);
    ++seen;
  }
  return sum * static_cast<double>(row.size()) / std::max(seen, 1);
}

/// The row's position. Each gap takes its value from the row that agrees best with what is known
/// so far, among those that have one; sharing more dimensions counts as agreeing better.
std::vector<double> seed_position(const Sample& sample, Index row) {
  const Index dims = sample.sketch.cols();
  std::vector<double> centre(sample.sketch.row(row).begin(), sample.sketch.row(row).end());
  for (int gap = 0; gap < dims; ++gap) {
    if (!std::isnan(centre[gap])) continue;
    double least = HUGE_VAL;
    double value = 0;
    for (Index i = 0; i < sample.rows.count; ++i) {
      if (std::isnan(sample.sketch(i, gap))) continue;
      double distance = 0;
      for (int j = 0; j < dims; ++j) {
        const double step = sample.sketch(i, j) - centre[j];
        distance += std::isnan(step) ? unknown_gap : step * step;
      }
      if (distance < least) least = distance, value = sample.sketch(i, gap);
    }
    centre[gap] = value;
  }
  return centre;
}

}  // namespace

SlotState seed_slots(const Sample& sample, Family family, int count, Random& random) {
  const Rows& rows = sample.rows;
  std::vector<double> radii = sample.radius;
  std::ranges::nth_element(radii, radii.begin() + rows.count / 2);
  const double typical = radii[rows.count / 2];
  SlotState state{.prior = initial_prior(family, rows.dims, typical * typical),
                  .totals = unit_totals(rows)};

  std::vector<double> nearest(rows.count, 1e30);
  std::vector<double> luck(rows.count);
  for (double& value : luck) value = random.uniform(least_luck, 1);
  std::vector<int> owner(rows.count);
  state.slots.resize(std::min<Index>(count, rows.count));
  for (int s = 0; s < std::ssize(state.slots); ++s) {
    const Seed kind = kind_of_seed(family, s);
    Index chosen = 0;
    double best = -1;
    for (Index i = 0; i < rows.count; ++i) {
      const double wide = sample.radius[i] + typical;
      const double unit = kind == Seed::plain  ? 1
                          : kind == Seed::peak ? wide * wide * wide
                                               : sample.radius[i];
      const double merit = nearest[i] * luck[i] / (unit * unit);
      if (merit > best) best = merit, chosen = i;
    }
    Slot& slot = state.slots[s];
    slot.cluster = s;
    slot.weights.resize(rows.stride());
    const std::vector<double> position = seed_position(sample, chosen);
    slot.moments = {.size = 1};
    std::copy_n(position.begin(), rows.dims, slot.moments.mean.begin());
    predict(state.prior, slot.moments, slot.student);
    for (Index i = 0; i < rows.count; ++i) {
      const double distance = distance_to(sample.sketch.row(i), position);
      if (distance < nearest[i]) nearest[i] = distance, owner[i] = s;
    }
  }
  for (Index i = 0; i < rows.count; ++i) state.slots[owner[i]].weights[i] = 1;
  read_rows(sample, state);
  return state;
}

}  // namespace posterity
