#include "predict/suggest/effects.h"

#include <algorithm>

namespace posterity::suggestion {
namespace {

constexpr Index line_steps = 48;
constexpr Index sobol_points = 1024;  ///< Gives a share to within a few hundredths.

std::vector<double> values_across(const Dimension& dimension) {
  std::vector<double> values;
  const bool lists_all = dimension.range->is_category() || dimension.choices() <= line_steps;
  const Index count = lists_all ? static_cast<Index>(dimension.choices()) : line_steps + 1;
  values.reserve(count);
  for (Index k = 0; k < count; ++k) {
    const auto step = static_cast<double>(k);
    values.push_back(lists_all ? dimension.value_at(0) + step
                               : dimension.value_at(step / line_steps));
  }
  values.erase(std::unique(values.begin(), values.end()), values.end());
  return values;
}

}  // namespace

// Jansen's estimate of a total index: the mean square change when that input alone is drawn again.
std::vector<Effect> measure_effects(const Space& space, const Surrogate& surrogate,
                                    std::span<const double> best, Random random) {
  Matrix points(sobol_points, space.coordinates());
  for (Index i = 0; i < sobol_points; ++i) space.draw(points.row(i), random);
  // A model may run far beyond the results where it has no trials, and those parts would decide.
  const auto losses_at = [&](MatrixView rows) {
    std::vector<double> losses = surrogate.centres(rows);
    for (double& loss : losses) loss = std::clamp(loss, -1.0, 2.0);
    return losses;
  };
  const std::vector<double> before = losses_at(points);
  const Point centre = space.encode(best);

  std::vector<Effect> effects(space.ranges().size());
  double total = 0;
  for (const Dimension& dimension : space.dimensions()) {
    if (dimension.choices() == 1) continue;
    Effect& effect = effects[dimension.input];
    Matrix moved = points;
    for (Index i = 0; i < sobol_points; ++i)
      dimension.write(dimension.value_at(random.uniform()), moved.row(i));
    const std::vector<double> after = losses_at(moved);
    for (Index i = 0; i < sobol_points; ++i) effect.share += std::pow(after[i] - before[i], 2);
    total += effect.share;

    effect.values = values_across(dimension);
    Matrix line(std::ssize(effect.values), space.coordinates());
    for (Index i = 0; i < line.rows(); ++i) {
      std::ranges::copy(centre, line.row(i).begin());
      dimension.write(effect.values[i], line.row(i));
    }
    effect.forecasts = surrogate.forecasts(line);
  }
  for (Effect& effect : effects) effect.share = total > 0 ? effect.share / total : 0;
  return effects;
}

}  // namespace posterity::suggestion
