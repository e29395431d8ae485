#include "predict/preparation/level_effects.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/context.h"
#include "base/radix_sort.h"
#include "predict/archive.h"
#include "predict/learners/coded_targets.h"
#include "predict/preparation/pilot.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index max_plain_levels = 64;
/// A fit that had both a small level's indicator and its effects from each fold could work out a
/// row's own target from their difference. That fades as the level grows.
constexpr Index least_common_rows = 300;
constexpr int effect_folds = 10;
constexpr Index max_effect_outputs = 6;

/// y = the sum of one normal effect for each factor + normal noise.
class CrossedEffects {
 public:
  /// For each factor: each row's level, and the number of levels.
  CrossedEffects(const std::vector<std::vector<Index>>& levels, std::span<const Index> sizes,
                 std::span<const float> targets, std::span<const float> weights)
      : levels_(&levels),
        sizes_(sizes),
        targets_(targets),
        weights_(weights),
        ratios_(sizes.size(), 1) {}

  /// The posterior means from some rows, for each factor by levels. Sweeps of backfitting find
  /// them.
  [[nodiscard]] std::vector<std::vector<double>> solve(std::span<const Index> rows) const {
    std::vector<double> unchanged = ratios_;
    return sweep(rows, sizes_.size() == 1 ? 1 : 8, false, unchanged);
  }

  /// Sets the variances by MacKay's updates.
  void tune(std::span<const Index> rows) { static_cast<void>(sweep(rows, 15, true, ratios_)); }

 private:
  std::vector<std::vector<double>> sweep(std::span<const Index> rows, int sweeps, bool tunes,
                                         std::vector<double>& ratios) const {
    std::vector<std::vector<double>> effects;
    for (const Index size : sizes_) effects.emplace_back(size);
    std::vector<double> errors(targets_.begin(), targets_.end());
    std::vector<double> determined(sizes_.size());
    for (int step = 0; step < sweeps; ++step) {
      Context::poll();
      for (Index f = 0; f < std::ssize(sizes_); ++f) {
        const std::vector<Index>& level = (*levels_)[f];
        std::vector<double> sums(sizes_[f]);
        std::vector<double> counts(sizes_[f]);
        for (const Index i : rows) {
          sums[level[i]] += weights_[i] * (errors[i] += effects[f][level[i]]);
          counts[level[i]] += weights_[i];
        }
        double square = 1e-9;
        determined[f] = 1e-9;
        for (Index k = 0; k < sizes_[f]; ++k) {
          effects[f][k] = sums[k] / (counts[k] + ratios[f]);
          square += effects[f][k] * effects[f][k];
          determined[f] += counts[k] / (counts[k] + ratios[f]);
        }
        double noise = 0;
        for (const Index i : rows)
          noise += weights_[i] * std::pow(errors[i] -= effects[f][level[i]], 2);
        if (!tunes) continue;
        noise /= std::max(
            static_cast<double>(rows.size()) - std::reduce(determined.begin(), determined.end()),
            1.0);
        ratios[f] = std::clamp(noise * determined[f] / square, 0.02, 1e3);
      }
    }
    return effects;
  }

  const std::vector<std::vector<Index>>* levels_;
  std::span<const Index> sizes_;
  std::span<const float> targets_;
  std::span<const float> weights_;
  std::vector<double> ratios_;  ///< The noise's variance over that of each factor's effects.
};

/// The latent value, or the indicators of the commonest classes.
Panel effect_outputs(const CodedTargets& targets) {
  const Panel all = targets.outputs();
  if (all.rows() <= 2) return all.slice(0, 1);
  std::vector<int> classes(all.rows());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::stable_sort(classes, std::greater(), [&](int c) { return targets.shares[c]; });
  classes.resize(std::min(all.rows(), max_effect_outputs));
  return all.transposed().pick_columns(classes).transposed();
}

}  // namespace

LevelEffects::LevelEffects(DataSet& known) {
  const Index rows = known.inputs.rows();
  const Index columns = known.inputs.cols();
  for (Index j = 0; j < columns; ++j) {
    if (!known.has_category(j) || rows <= max_plain_levels) continue;
    Factor factor{.column = j};
    Index count = 0;
    for (const Keyed& cell : sorted_column(known.inputs, j)) {
      if (factor.codes.empty() || factor.codes.back() != from_order_key(cell.key)) {
        factor.codes.push_back(from_order_key(cell.key));
        factor.is_common.push_back(false);
        count = 0;
      }
      factor.is_common.back() = ++count >= std::max(least_common_rows, rows / max_plain_levels);
    }
    if (std::ssize(factor.codes) > max_plain_levels) factors_.push_back(std::move(factor));
  }
  if (factors_.empty()) return;

  std::vector<std::vector<Index>> levels(factors_.size(), std::vector<Index>(rows));
  std::vector<Index> sizes;
  for (Index f = 0; f < std::ssize(factors_); ++f) {
    const Factor& factor = factors_[f];
    sizes.push_back(std::ssize(factor.codes) + 1);
    for (Index i = 0; i < rows; ++i)
      levels[f][i] = factor.find(std::exchange(known.inputs(i, factor.column), 0));
  }
  const CodedTargets targets(known, most_normal_scale(known));
  const Panel residuals = pilot_residuals(known, effect_outputs(targets));
  const Index width = residuals.rows() + 1;
  known.inputs = widened(known.inputs, width * std::ssize(factors_));
  known.is_category.resize(known.inputs.cols());
  const std::vector<Index> all = all_positions(rows);
  std::vector<CrossedEffects> models;
  for (Index k = 0; k < residuals.rows(); ++k) {
    models.emplace_back(levels, sizes, std::span(residuals[k], rows), targets.weights).tune(all);
  }
  // For each factor, levels by features.
  const auto features_from = [&](std::span<const Index> some) {
    std::vector<Matrix> features;
    for (Index f = 0; f < std::ssize(sizes); ++f) {
      Matrix& own = features.emplace_back(sizes[f], width);
      for (const Index i : some) ++own(levels[f][i], width - 1);
      for (Index level = 0; level < sizes[f]; ++level)
        own(level, width - 1) = std::log1p(own(level, width - 1));
    }
    for (Index k = 0; k < std::ssize(models); ++k) {
      const std::vector<std::vector<double>> effects = models[k].solve(some);
      for (Index f = 0; f < std::ssize(sizes); ++f) {
        for (Index level = 0; level < sizes[f]; ++level) features[f](level, k) = effects[f][level];
      }
    }
    return features;
  };
  const std::vector<int> folds = deal_folds(known, known.groups, effect_folds);
  parallel_for(effect_folds + 1, [&](Index fold) {
    // The last fold holds no row, so its fit is the one for new rows.
    const FoldRows parts(folds, static_cast<int>(fold));
    std::vector<Matrix> features = features_from(parts.others);
    for (Index f = 0; f < std::ssize(factors_); ++f) {
      for (const Index i : parts.held) {
        known.inputs(i, factors_[f].column) = factors_[f].merged(levels[f][i]);
        std::ranges::copy(features[f].row(levels[f][i]), &known.inputs(i, columns + f * width));
      }
      if (fold == effect_folds) factors_[f].features = std::move(features[f]);
    }
  });
}

Index LevelEffects::Factor::find(double code) const {
  const auto level = std::ranges::lower_bound(codes, code);
  return (level != codes.end() && *level == code ? level : codes.end()) - codes.begin();
}

double LevelEffects::Factor::merged(Index level) const {
  return level < std::ssize(codes) && is_common[level] ? static_cast<double>(level + 1) : 0;
}

Matrix LevelEffects::apply(Matrix inputs) const {
  for (const Factor& factor : factors_) {
    const Index first = inputs.cols();
    inputs = widened(inputs, factor.features.cols());
    for (Index i = 0; i < inputs.rows(); ++i) {
      const Index level = factor.find(inputs(i, factor.column));
      inputs(i, factor.column) = factor.merged(level);
      std::ranges::copy(factor.features.row(level), &inputs(i, first));
    }
  }
  return inputs;
}

void LevelEffects::Factor::store(Archive& archive) { archive(column, codes, is_common, features); }

void LevelEffects::store(Archive& archive, Index& columns) {
  archive(factors_);
  for (const Factor& factor : factors_) {
    const Matrix& features = factor.features;
    archive.require_index(factor.column, columns, "levels");
    archive.require(
        factor.is_common.size() == factor.codes.size() && features.cols() > 0 &&
            features.rows() == std::ssize(factor.codes) + 1 &&
            std::all_of(features.data(), features.data() + features.rows() * features.cols(),
                        [](double x) { return std::isfinite(x); }),
        "levels");
    columns += features.cols();
  }
}

}  // namespace posterity
