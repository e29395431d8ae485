#include "predict/several/relevance.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "predict/normal.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr double false_keeps = 0.2;
/// More rows would only find dependences too weak to matter.
constexpr Index most_tested_rows = 20'000;
/// Each round tests the remaining features against those that the last one kept.
constexpr int test_rounds = 3;
constexpr Index most_partners = 24;
constexpr Index most_paired_partners = 8;
constexpr Index fine_bins = 8;
constexpr Index coarse_bins = 3;

using Bins = std::vector<std::uint8_t>;

/// A column as the tests take it.
struct Tested {
  std::vector<double> unit;  ///< Centred, with a length of 1.
  Bins fine;
  Bins coarse;
};

Tested tested_column(MatrixView values, Index j) {
  const Index rows = values.rows();
  Tested column{std::vector<double>(rows), Bins(rows), Bins(rows)};
  for (Index i = 0; i < rows; ++i) column.unit[i] = values(i, j);
  std::vector<double> sorted = column.unit;
  std::ranges::sort(sorted);
  const Index fine = std::clamp<Index>(std::lround(std::sqrt(rows / 12)), 2, fine_bins);
  for (Index i = 0; i < rows; ++i) {
    const auto ties = std::ranges::equal_range(sorted, column.unit[i]);
    const Index rank = (ties.begin() - sorted.begin()) + std::ssize(ties) / 2;
    column.fine[i] = static_cast<std::uint8_t>(rank * fine / rows);
    column.coarse[i] = static_cast<std::uint8_t>(rank * coarse_bins / rows);
  }
  const double mean = std::reduce(sorted.begin(), sorted.end()) / static_cast<double>(rows);
  double squares = 1e-300;
  for (double& x : column.unit) x -= mean, squares += x * x;
  for (double& x : column.unit) x /= std::sqrt(squares);
  return column;
}

/// P(chi-squared > statistic), by the cube root of Wilson and Hilferty.
double chi_squared_tail(double statistic, double freedom) {
  if (freedom < 1) return 1;
  const double variance = 2 / (9 * freedom);
  return normal_tail((std::cbrt(statistic / freedom) - 1 + variance) / std::sqrt(variance));
}

/// Pearson's test of independence. Each bin is under 16.
double table_chance(const Bins& a, const Bins& b) {
  constexpr Index side = 16;
  std::array<int, side * side> counts{};
  for (std::size_t i = 0; i < a.size(); ++i) ++counts[a[i] * side + b[i]];
  std::array<double, side> down{};
  std::array<double, side> across{};
  for (Index c = 0; c < side * side; ++c)
    down[c / side] += counts[c], across[c % side] += counts[c];
  double statistic = 0;
  for (Index c = 0; c < side * side; ++c) {
    const double expected = down[c / side] * across[c % side] / static_cast<double>(a.size());
    if (expected > 0) statistic += (counts[c] - expected) * (counts[c] - expected) / expected;
  }
  const auto freedom = [](const auto& sums) { return side - std::ranges::count(sums, 0) - 1; };
  return chi_squared_tail(statistic, static_cast<double>(freedom(down) * freedom(across)));
}

/// Fisher's transformation of the correlation, which is standard normal if there is none.
double correlation_score(const Tested& a, const Tested& b) {
  const double r = std::inner_product(a.unit.begin(), a.unit.end(), b.unit.begin(), 0.0);
  return std::atanh(std::min(std::abs(r), 1 - 1e-12)) *
         std::sqrt(static_cast<double>(a.unit.size()) - 3);
}

/// What a feature is tested against.
struct Partners {
  std::vector<const Tested*> singles;
  std::vector<Bins> pairs;

  void pair_up(std::span<const Tested* const> columns) {
    for (Index a = 0; a < std::ssize(columns); ++a) {
      for (const Tested* other : columns.first(a)) {
        Bins& cells = pairs.emplace_back(other->coarse);
        for (std::size_t i = 0; i < cells.size(); ++i)
          cells[i] += coarse_bins * columns[a]->coarse[i];
      }
    }
  }

  /// Of so strong a dependence on any of them by chance, by Bonferroni's bound.
  [[nodiscard]] double chance(const Tested& feature) const {
    double single = 1;
    double paired = 1;
    for (const Tested* partner : singles) {
      single = std::min({single, 2 * normal_tail(correlation_score(feature, *partner)),
                         table_chance(feature.fine, partner->fine)});
    }
    for (const Bins& cells : pairs) paired = std::min(paired, table_chance(feature.coarse, cells));
    return 3 * std::min(single * static_cast<double>(singles.size()),
                        paired * static_cast<double>(pairs.size() + 1));
  }
};

std::vector<Tested> tested_residuals(const ScaledRows& rows, std::span<const Index> kept) {
  Matrix errors;
  const LinearChain fit({take_columns(rows.features, kept), rows.targets, rows.weights}, errors);
  std::vector<Tested> residuals;
  for (Index k = 0; k < errors.cols(); ++k) {
    for (Index i = 0; i < errors.rows(); ++i) errors(i, k) -= rows.targets(i, k);
    residuals.push_back(tested_column(errors, k));
  }
  return residuals;
}

/// Lowers the chances of features whose bins tell of a residual only in pairs, unless the pairs are
/// too many to try.
void try_pairs(std::span<const Tested> features, std::span<const Index> rest,
               std::span<const Tested> residuals, std::vector<double>& chances) {
  constexpr double most_cells = 3e8;
  const auto tests = static_cast<double>(rest.size() * (rest.size() - 1) * residuals.size()) / 2;
  if (tests * static_cast<double>(residuals[0].unit.size()) > most_cells) return;
  std::vector<std::pair<double, Index>> best(rest.size(), {HUGE_VAL, 0});
  parallel_for(std::ssize(rest), [&](Index a) {
    for (const Index other : rest.first(a)) {
      Partners both;
      both.pair_up(std::array{&features[rest[a]], &features[other]});
      for (const Tested& residual : residuals)
        best[a] = std::min(best[a], {tests * table_chance(residual.coarse, both.pairs[0]), other});
    }
  });
  for (Index a = 1; a < std::ssize(rest); ++a) {
    for (const Index f : {rest[a], best[a].second})
      chances[f] = std::min(chances[f], best[a].first);
  }
}

/// Whether features that each show too little show enough together.
bool tell_together(std::span<const Tested> features, std::span<const Index> rest,
                   std::span<const Tested> residuals) {
  double statistic = 0;
  for (const Index f : rest) {
    for (const Tested& residual : residuals)
      statistic += std::pow(correlation_score(features[f], residual), 2);
  }
  return chi_squared_tail(statistic, static_cast<double>(rest.size() * residuals.size())) < 0.002;
}

}  // namespace

std::vector<Index> relevant_features(const ScaledRows& rows) {
  if (rows.rows() > most_tested_rows)
    return relevant_features(rows.take(all_positions(most_tested_rows)));
  const Index count = rows.features.cols();
  std::vector<Tested> features(count);
  parallel_for(count, [&](Index f) { features[f] = tested_column(rows.features, f); });
  std::vector<Tested> targets;
  targets.reserve(rows.targets.cols());
  for (Index k = 0; k < rows.targets.cols(); ++k) targets.push_back(tested_column(rows.targets, k));

  std::vector<Index> kept;  // The clearest first.
  std::vector<Index> rest = all_positions(count);
  for (int round = 0; !rest.empty(); ++round) {
    const std::vector<Tested> residuals = tested_residuals(rows, kept);
    Partners partners;
    for (const Tested& target : targets) partners.singles.push_back(&target);
    std::vector<const Tested*> paired = partners.singles;
    paired.resize(std::min(std::ssize(paired), most_paired_partners / 2));
    for (const Index f : std::span(kept).first(std::min(std::ssize(kept), most_partners))) {
      partners.singles.push_back(&features[f]);
      if (std::ssize(paired) < most_paired_partners) paired.push_back(&features[f]);
    }
    for (const Tested& residual : residuals) partners.singles.push_back(&residual);
    partners.pair_up(paired);
    std::vector<double> chances(count);
    parallel_for(std::ssize(rest),
                 [&](Index r) { chances[rest[r]] = partners.chance(features[rest[r]]); });
    const auto is_idle = [&](Index f) {
      return chances[f] * static_cast<double>(count) > false_keeps;
    };
    // Beside a feature that tells on its own, any other would make a telling pair.
    if (std::ranges::all_of(rest, is_idle)) try_pairs(features, rest, residuals, chances);
    std::ranges::stable_sort(rest, {}, [&](Index f) { return chances[f]; });
    const auto end = std::ranges::find_if(rest, is_idle);
    if (end == rest.begin() || round == test_rounds) {
      if (tell_together(features, rest, residuals)) return all_positions(count);
      break;
    }
    kept.insert(kept.end(), rest.begin(), end);
    rest.erase(rest.begin(), end);
  }
  std::ranges::sort(kept);
  return kept;
}

}  // namespace posterity
