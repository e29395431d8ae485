#include "predict/priors/table_prior_mechanisms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace posterity {
namespace {

using Causes = std::span<const Variable* const>;

double sigmoid(double x) { return x / std::sqrt(1 + x * x); }

/// One of the first causes more often than one of the last.
const Variable& pick(Causes causes, Random& random) {
  return *causes[log_uniform_count(1, std::ssize(causes), random) - 1];
}

/// A standardised function of one variable.
Variable draw_curve(Variable x, Random& random) {
  const double centre = 0.8 * random.normal();
  const double rate = random.log_uniform(0.5, 3);
  const double lean = random.normal();
  const auto apply = [&](auto curve) {
    for (double& value : x) value = curve(std::clamp(value - centre, -6.0, 6.0));
  };
  switch (random.below(9)) {
    case 0:
    case 1:
      apply([&](double t) { return sigmoid(rate * t); });
      break;
    case 2:
      apply([&](double t) { return std::max(t, 0.0) + 0.3 * lean * t; });
      break;
    case 3:
      apply([&](double t) { return t * t + lean * t; });
      break;
    case 4:
      apply([&](double t) { return std::exp(std::copysign(0.3 * rate, lean) * t); });
      break;
    case 5:
      apply([&](double t) { return t > 0 ? 1.0 : 0.0; });
      break;
    case 6:
      apply([&](double t) { return 1 / (1 + rate * rate * t * t); });
      break;
    case 7:
      apply([&](double t) { return std::sin(rate * t + lean) + 0.5 * lean * t; });
      break;
    default:
      apply([&](double t) { return std::log(0.05 * rate + std::max(t + 2, 0.0)); });
  }
  standardise(x);
  return x;
}

/// A standardised sum of the causes, or of curves of them, whose weights fall off as a power.
Variable draw_sum(Causes causes, double decay, bool curved, Random& random) {
  Variable sum(causes[0]->size());
  for (Index k = 0; k < std::ssize(causes); ++k) {
    const double weight =
        (random.chance(0.5) ? 1 : -1) * random.uniform(0.3, 1.5) * std::pow(k + 1, -decay);
    if (curved && random.chance(0.6)) {
      add_scaled(sum, weight, draw_curve(*causes[k], random));
    } else {
      add_scaled(sum, weight, *causes[k]);
    }
  }
  standardise(sum);
  return sum;
}

void add_tree(Causes causes, std::span<int> rows, int depth, double step, Variable& sum,
              Random& random) {
  const double value = step * random.normal();
  for (const int row : rows) sum[row] += value;
  if (depth == 0 || rows.size() < 2) return;
  const Variable& x = pick(causes, random);
  const double threshold = x[rows[random.below(std::ssize(rows))]];
  const auto right =
      std::ranges::stable_partition(rows, [&](int row) { return x[row] < threshold; });
  add_tree(causes, {rows.begin(), right.begin()}, depth - 1, 0.85 * step, sum, random);
  add_tree(causes, right, depth - 1, 0.85 * step, sum, random);
}

Variable draw_trees(Causes causes, Random& random) {
  Variable sum(causes[0]->size());
  std::vector<int> rows(sum.size());
  const auto depth = static_cast<int>(2 + random.below(4));
  for (Index count = log_uniform_count(1, 12, random); count > 0; --count) {
    std::iota(rows.begin(), rows.end(), 0);
    add_tree(causes, rows, depth, 1, sum, random);
  }
  return sum;
}

/// A sum of ridges: a network with one hidden layer, or with waves about a Gaussian process.
Variable draw_ridges(Causes causes, double decay, bool waves, Random& random) {
  Variable sum(causes[0]->size());
  const double reach = random.log_uniform(0.5, 3);
  const bool hinges = random.chance(0.5);
  for (Index count = log_uniform_count(waves ? 4 : 2, 12, random); count > 0; --count) {
    const Variable along = draw_sum(causes, decay, false, random);
    const double rate = reach * random.log_uniform(0.4, 2);
    const double shift = waves ? random.uniform(-3, 3) : random.normal();
    const double weight = random.normal() / (waves ? rate : 1);
    for (Index i = 0; i < std::ssize(sum); ++i) {
      const double t = rate * along[i] + shift;
      sum[i] += weight * (waves ? std::sin(t) : hinges ? std::max(t, 0.0) : sigmoid(t));
    }
  }
  return sum;
}

/// Each row takes the value of the nearest of some rows.
Variable draw_patches(Causes causes, Random& random) {
  const Index rows = std::ssize(*causes[0]);
  Variable values(rows);
  Variable least(rows, 1e300);
  for (Index count = log_uniform_count(3, 40, random); count > 0; --count) {
    const Index centre = random.below(rows);
    const double value = random.normal();
    for (Index i = 0; i < rows; ++i) {
      double square = 0;
      for (const Variable* x : causes)
        square += ((*x)[i] - (*x)[centre]) * ((*x)[i] - (*x)[centre]);
      if (square < least[i]) least[i] = square, values[i] = value;
    }
  }
  return values;
}

Variable draw_products(Causes causes, double decay, Random& random) {
  Variable sum(causes[0]->size());
  const bool of_sums = random.chance(0.4);
  for (Index count = log_uniform_count(1, 5, random); count > 0; --count) {
    const Variable a = of_sums ? draw_sum(causes, decay, true, random) : pick(causes, random);
    const Variable b = draw_sum(causes.first(log_uniform_count(1, std::ssize(causes), random)),
                                decay, true, random);
    const double shift = random.normal();
    const double weight = random.normal();
    for (Index i = 0; i < std::ssize(sum); ++i) sum[i] += weight * (a[i] + shift) * b[i];
  }
  return sum;
}

Variable draw_interaction(Causes causes, double decay, Random& random) {
  const Causes few = causes.first(std::min<Index>(std::ssize(causes), 12));
  switch (random.below(8)) {
    case 0:
    case 1:
      return draw_trees(causes, random);
    case 2:
      return draw_ridges(few, decay, true, random);
    case 3:
      return draw_ridges(few, decay, false, random);
    case 4:
      return draw_patches(few.first(1 + random.below(std::ssize(few))), random);
    case 5:
      return draw_curve(draw_sum(causes, decay, true, random), random);
    default:
      return draw_products(few, decay, random);
  }
}

}  // namespace

void standardise(Variable& x) {
  const auto count = static_cast<double>(x.size());
  const double mean = std::accumulate(x.begin(), x.end(), 0.0) / count;
  double variance = 0;
  for (const double value : x) variance += (value - mean) * (value - mean);
  const double factor = variance > 1e-18 * count ? std::sqrt(count / variance) : 0;
  for (double& value : x) value = factor * (value - mean);
}

void add_scaled(Variable& sum, double factor, const Variable& x) {
  for (Index i = 0; i < std::ssize(sum); ++i) sum[i] += factor * x[i];
}

Index log_uniform_count(Index least, Index most, Random& random) {
  const double draw = random.log_uniform(static_cast<double>(least), static_cast<double>(most + 1));
  return std::min(static_cast<Index>(draw), most);
}

Variable draw_noise(Index rows, double normal_chance, Random& random) {
  const Index kind = random.chance(normal_chance) ? -1 : random.below(5);
  const double strength = random.uniform(0.2, 0.7);
  const double wild = random.log_uniform(0.005, 0.08);
  Variable noise(rows);
  for (double& x : noise) {
    x = kind == 0 ? random.uniform(-1.73, 1.73) : random.normal();
    if (kind == 1) x = (std::exp(strength * x) - 1) / strength;
    if (kind == 2 || kind == 3) x *= std::exp(strength * (random.normal() - strength));
    if (kind == 4 && random.chance(wild)) x *= 2 + 8 * strength;
  }
  return noise;
}

Variable draw_effect(Causes causes, double bend, Random& random) {
  const double decay = random.uniform(0, 1.5);
  Variable effect = draw_sum(causes, decay, random.chance(0.2 + bend), random);
  if (random.chance(1.3 * bend)) {
    Variable interaction = draw_interaction(causes, decay, random);
    standardise(interaction);
    add_scaled(effect, random.log_uniform(0.15, 0.5 + 8 * bend * bend), interaction);
    standardise(effect);
  }
  return effect;
}

Variable cut_into_levels(const Variable& x, Index count, Random& random) {
  Variable sorted = x;
  std::ranges::sort(sorted);
  const double evenness = random.log_uniform(0.8, 20);
  Variable cuts(count);
  for (double& share : cuts) share = 0.02 + random.gamma(evenness);
  std::partial_sum(cuts.begin(), cuts.end(), cuts.begin());
  const double total = cuts.back();
  cuts.pop_back();
  for (double& cut : cuts)
    cut = sorted[static_cast<Index>(cut / total * static_cast<double>(x.size()))];
  Variable levels(x.size());
  for (Index i = 0; i < std::ssize(x); ++i) {
    levels[i] = static_cast<double>(std::ranges::upper_bound(cuts, x[i]) - cuts.begin());
  }
  return levels;
}

Variable level_effects(const Variable& levels, Random& random) {
  Variable effects(static_cast<Index>(std::ranges::max(levels)) + 1);
  for (double& effect : effects) effect = random.normal();
  Variable values(levels.size());
  for (Index i = 0; i < std::ssize(levels); ++i) values[i] = effects[static_cast<Index>(levels[i])];
  standardise(values);
  return values;
}

}  // namespace posterity
