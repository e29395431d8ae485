#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "cluster/search/slots.h"
#include "kernels/directions.h"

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

/// The rows' sketches, laid out for measuring from one seed after another.
class Ruler {
 public:
  explicit Ruler(MatrixView sketch)
      : points_(static_cast<int>(sketch.cols()), sketch.rows()), scales_(sketch.rows()) {
    for (Index i = 0; i < sketch.rows(); ++i) {
      int seen = 0;
      for (int j = 0; j < points_.dims(); ++j) {
        points_[j][i] = static_cast<float>(sketch(i, j));
        seen += std::isnan(sketch(i, j)) ? 0 : 1;
      }
      scales_[i] = static_cast<float>(points_.dims()) / static_cast<float>(std::max(seen, 1));
    }
  }

  /// Writes the squared distances over the dimensions that each row has, scaled up to all of them.
  void measure(std::span<const double> centre, std::vector<float>& distances) const {
    distances.assign(scales_.size(), 0);
    for (int j = 0; j < points_.dims(); ++j) {
      const std::span<const float> values = points_[j];
      const auto origin = static_cast<float>(centre[j]);
      for (std::size_t i = 0; i < scales_.size(); ++i) {
        const float square = scales_[i] * (values[i] - origin) * (values[i] - origin);
        distances[i] += std::isnan(square) ? 0 : square;
      }
    }
  }

 private:
  Cloud points_;
  std::vector<float> scales_;
};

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

  Matrix claims(3, rows.count);  // For each kind of seed, the factor on a row's squared distance.
  for (Index i = 0; i < rows.count; ++i) {
    const double luck = random.uniform(least_luck, 1);
    const double wide = sample.radius[i] + typical;
    const double cube = wide * wide * wide;
    claims(static_cast<int>(Seed::peak), i) = luck / (cube * cube);
    claims(static_cast<int>(Seed::local), i) = luck / (sample.radius[i] * sample.radius[i]);
    claims(static_cast<int>(Seed::plain), i) = luck;
  }
  const Ruler ruler(sample.sketch);
  std::vector<float> nearest(rows.count, 1e30F);
  std::vector<float> distances;
  std::vector<int> owner(rows.count);
  state.slots.resize(std::min<Index>(count, rows.count));
  for (int s = 0; s < std::ssize(state.slots); ++s) {
    const std::span<const double> claim = claims.row(static_cast<int>(kind_of_seed(family, s)));
    Index chosen = 0;
    double best = -1;
    for (Index i = 0; i < rows.count; ++i) {
      if (const double merit = nearest[i] * claim[i]; merit > best) best = merit, chosen = i;
    }
    Slot& slot = state.slots[s];
    slot.cluster = s;
    slot.weights.resize(rows.stride());
    const std::vector<double> position = seed_position(sample, chosen);
    slot.moments = {.size = 1};
    std::copy_n(position.begin(), rows.dims, slot.moments.mean.begin());
    predict(state.prior, slot.moments, slot.student);
    ruler.measure(position, distances);
    for (std::size_t i = 0; i < distances.size(); ++i) {
      const bool is_nearer = distances[i] < nearest[i];
      owner[i] += static_cast<int>(is_nearer) * (s - owner[i]);
      nearest[i] = is_nearer ? distances[i] : nearest[i];
    }
  }
  for (Index i = 0; i < rows.count; ++i) state.slots[owner[i]].weights[i] = 1;
  read_rows(sample, state);
  return state;
}

}  // namespace posterity
