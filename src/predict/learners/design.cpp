#include "predict/learners/design.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/context.h"
#include "base/radix_sort.h"
#include "predict/archive.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index max_indicators = 192;
constexpr Index max_ramps = 256;
constexpr Index folds = 5;

}  // namespace

DesignCoder::Scaling::Scaling(Warp chosen, std::span<const double> sorted) : warp(chosen) {
  // From evenly spaced values, which is quick and leaves out the extremes.
  const Index size = std::ssize(sorted);
  Index count = std::min<Index>(size, 64);
  if (sorted[size / (2 * count)] == sorted[(2 * count - 1) * size / (2 * count)]) count = size;
  const double origin = warp(0);
  double square = 0;
  for (Index i = 0; i < count; ++i) {
    const double z = warp(sorted[(2 * i + 1) * size / (2 * count)]) - origin;
    mean += z / static_cast<double>(count);
    square += z * z / static_cast<double>(count);
  }
  // The floor keeps a rare flag from standing many deviations out.
  sd = std::max(std::sqrt(std::max(square - mean * mean, 0.0)), 0.8 * warp.derivative(0));
  mean += origin;
}

float DesignCoder::Scaling::operator()(double x) const {
  constexpr double reach = 4;
  const double z = (warp(x) - mean) / sd;
  if (std::abs(z) <= reach) return static_cast<float>(z);
  return static_cast<float>(std::copysign(reach + 2 * std::log1p((std::abs(z) - reach) / 2), z));
}

Index DesignCoder::Category::find(double code) const {
  const auto level = std::ranges::lower_bound(levels, code, {}, &Level::code);
  return level != levels.end() && level->code == code ? level - levels.begin() : -1;
}

DesignCoder::DesignCoder(const DataSet& known, const Panel& targets, bool bends) {
  const Index rows = known.inputs.rows();
  std::vector<Index> columns = all_positions(known.inputs.cols());
  if (known.inputs.cols() > max_unscreened_columns) {
    // Columns that pass by chance mislead the fits, so few rows keep few columns.
    columns =
        screen_columns(known, targets, std::clamp<Index>(rows / 8, 16, max_unscreened_columns));
    dense_ = DenseScores(known, targets);
    first_dense_ = add_terms(dense_.outputs(), -1);
  }
  const Index room = std::max<Index>(max_ramps / std::max<Index>(std::ssize(columns), 1), 2);
  const Index ramps =
      bends ? std::min(std::clamp<Index>(std::lround(std::cbrt(rows)), 2, 16), room) : 1;
  for (const Index j : columns) {
    Context::poll();
    std::vector<double> sorted;
    for (const Keyed& cell : sorted_column(known.inputs, j))
      sorted.push_back(from_order_key(cell.key));
    if (sorted.empty()) continue;
    if (are_gaps_learned(rows - std::ssize(sorted), rows)) gaps_.push_back({j, add_terms(1, -1)});
    if (sorted.front() == sorted.back()) continue;
    if (!known.has_category(j)) {
      add_number(j, std::move(sorted), ramps);
      continue;
    }
    std::vector<Level>& levels = categories_.emplace_back(Category{.column = j}).levels;
    for (const double code : sorted) {
      if (levels.empty() || levels.back().code != code) levels.push_back({.code = code});
      ++levels.back().count;
    }
  }
  add_indicators(known, targets);
  if (groups_.size() == 1)
    add_terms(1, -1);  // A coordinate of zeros spares the fits an empty case.
  coordinates_end_ = std::ssize(groups_);
  for (Number& number : numbers_) {
    if (number.scalings.size() > 1) number.scalings[1].term = add_terms(1, number.column);
  }
  ramps_begin_ = std::ssize(groups_);
  for (Number& number : numbers_) {
    if (!number.knots.empty())
      number.first_ramp = add_terms(std::ssize(number.knots) - 1, number.column);
  }
}

bool DesignCoder::has_seen_targets() const {
  return dense_.outputs() > 0 ||
         std::ranges::any_of(categories_, [](const Category& own) { return own.means > 0; });
}

Index DesignCoder::add_terms(Index count, Index owner) {
  owners_.insert(owners_.end(), count, owner);
  const int group = groups_.back() + 1;
  groups_.insert(groups_.end(), count, group);
  return std::ssize(groups_) - count;
}

void DesignCoder::add_number(Index column, std::vector<double> sorted, Index ramps) {
  Number number{.column = column, .units = Units::of(sorted)};
  for (double& x : sorted) x = number.units(x);
  number.low = sorted.front();
  number.high = sorted.back();
  const std::vector<Warp> warps = candidate_warps(sorted);
  const bool two_values = *std::ranges::upper_bound(sorted, number.low) == number.high;
  const int chosen = two_values ? 0 : most_normal(warps, sorted);
  number.scalings.emplace_back(warps[chosen], sorted).term = add_terms(1, column);
  if (chosen != 0) number.scalings.emplace_back(Warp{}, sorted);

  for (Index k = 0; k <= ramps; ++k) {
    const double knot = sorted[k * (std::ssize(sorted) - 1) / ramps];
    if (k == 0 || knot > number.knots.back() + 1e-9) number.knots.push_back(knot);
  }
  if (number.knots.size() < 3) number.knots.clear();
  numbers_.push_back(std::move(number));
}

// The commonest levels of all columns get the indicators. Two levels need only one between them.
void DesignCoder::add_indicators(const DataSet& known, const Panel& targets) {
  std::vector<Index> counts;
  for (const Category& category : categories_) {
    if (category.levels.size() == 2) continue;
    for (const Level& level : category.levels) counts.push_back(level.count);
  }
  std::ranges::sort(counts, std::greater());
  const Index too_rare = std::ssize(counts) > max_indicators ? counts[max_indicators] : 0;
  for (Category& category : categories_) {
    if (category.levels.size() == 2) {
      category.levels[1].term = add_terms(1, category.column);
      continue;
    }
    const auto common = [&](const Level& level) { return level.count > too_rare; };
    const Index count = std::ranges::count_if(category.levels, common);
    Index term = add_terms(count, category.column);
    bool left_out = false;
    for (Level& level : category.levels) {
      if (common(level)) level.term = term++;
      left_out = left_out || (!common(level) && level.count > 1);
    }
    if (left_out) add_level_means(category, known, targets);
  }
}

void DesignCoder::add_level_means(Category& category, const DataSet& known, const Panel& targets) {
  category.means = targets.rows() == 2 ? 1 : std::min<Index>(targets.rows(), 3);
  category.first_mean = add_terms(category.means, category.column);
  std::vector<float> counts(category.levels.size() * (folds + 1));
  for (Level& level : category.levels) level.means.resize(category.means * (folds + 1));
  for (Index i = 0; i < known.inputs.rows(); ++i) {
    const Index level = category.find(known.inputs(i, category.column));
    for (Index fold = 0; level >= 0 && fold <= folds; ++fold) {
      if (fold == i % folds) continue;
      ++counts[level * (folds + 1) + fold];
      for (Index k = 0; k < category.means; ++k) {
        category.levels[level].means[k * (folds + 1) + fold] += targets[k][i];
      }
    }
  }
  for (Index level = 0; level < std::ssize(category.levels); ++level) {
    std::vector<float>& means = category.levels[level].means;
    for (Index k = 0; k < std::ssize(means); ++k) {
      means[k] *= 2 / (counts[level * (folds + 1) + k % (folds + 1)] + 3);
    }
  }
}

Design DesignCoder::code(MatrixView inputs, bool known) const {
  const Index rows = inputs.rows();
  Design design{Panel(std::ssize(groups_), rows), {}, std::vector<float>(rows)};
  Panel& terms = design.terms;
  // A term that a missing cell leaves unknown takes its mean.
  constexpr float unknown = std::numeric_limits<float>::quiet_NaN();
  for (const Number& number : numbers_) {
    for (Index i = 0; i < rows; ++i) {
      const double x = number.units(inputs(i, number.column));
      if (std::isnan(x)) {
        design.unknown.emplace_back(i, number.column);
      } else {
        design.outside[i] += static_cast<float>(std::max({number.low - x, x - number.high, 0.0}));
      }
      for (const Scaling& scaling : number.scalings) terms[scaling.term][i] = scaling(x);
      for (Index k = 0; k + 1 < std::ssize(number.knots); ++k) {
        const double rise = (x - number.knots[k]) / (number.knots[k + 1] - number.knots[k]);
        terms[number.first_ramp + k][i] = static_cast<float>(std::clamp(rise, 0.0, 1.0));
      }
    }
  }
  for (const Category& category : categories_) {
    for (Index i = 0; i < rows; ++i) {
      const Index found = category.find(inputs(i, category.column));
      if (found < 0) {
        design.unknown.emplace_back(i, category.column);
        for (const Level& level : category.levels) terms[level.term][i] = unknown;
        continue;
      }
      const Level& level = category.levels[found];
      terms[level.term][i] = category.levels.size() == 2 ? 2 : 1.5F;
      for (Index k = 0; k < category.means; ++k) {
        terms[category.first_mean + k][i] =
            level.means[k * (folds + 1) + (known ? i % folds : folds)];
      }
    }
  }
  for (const Gap& gap : gaps_) {
    for (Index i = 0; i < rows; ++i) terms[gap.term][i] = std::isnan(inputs(i, gap.column)) ? 1 : 0;
  }
  const Panel scores = dense_.score(inputs, known);
  for (Index k = 0; k < scores.rows(); ++k) std::copy_n(scores[k], rows, terms[first_dense_ + k]);
  std::fill_n(terms[0], rows, 1.0F);
  for (Index t = 1; t < std::ssize(means_); ++t) {
    for (float& x : std::span(terms[t], rows)) x = std::isnan(x) ? 0 : x - means_[t];
  }
  return design;
}

Design DesignCoder::centre(MatrixView inputs) {
  Design design = code(inputs, true);
  means_.resize(groups_.size());
  for (Index t = 1; t < std::ssize(means_); ++t) {
    const std::span term(design.terms[t], inputs.rows());
    double sum = 0;
    double count = 0;
    for (const float x : term) {
      if (!std::isnan(x)) sum += x, ++count;
    }
    means_[t] = static_cast<float>(sum / count);
    for (float& x : term) x = std::isnan(x) ? 0 : x - means_[t];
  }
  return design;
}

void DesignCoder::Scaling::store(Archive& archive) { archive(warp, mean, sd, term); }

void DesignCoder::Number::store(Archive& archive) {
  archive(column, units, low, high, scalings, knots, first_ramp);
}

void DesignCoder::Level::store(Archive& archive) { archive(code, count, term, means); }

void DesignCoder::Category::store(Archive& archive) { archive(column, levels, first_mean, means); }

void DesignCoder::Gap::store(Archive& archive) { archive(column, term); }

void DesignCoder::store(Archive& archive, Index columns) {
  archive(numbers_, categories_, gaps_, first_dense_, groups_, means_, coordinates_end_);
  dense_.store(archive, columns);
  const auto require_terms = [&](Index column, Index first, Index count) {
    archive.require_index(column, columns, "design");
    archive.require(count >= 0 && count <= num_terms(), "design");
    archive.require_index(first, num_terms() - count + 1, "design");
  };
  archive.require(means_.size() == groups_.size() && coordinates_end_ > 1, "design");
  require_terms(0, 0, coordinates_end_);
  require_terms(0, first_dense_, dense_.outputs());
  for (const Gap& gap : gaps_) require_terms(gap.column, gap.term, 1);
  for (const Number& number : numbers_) {
    require_terms(number.column, number.first_ramp,
                  std::max<Index>(std::ssize(number.knots) - 1, 0));
    for (const Scaling& scaling : number.scalings) require_terms(0, scaling.term, 1);
  }
  for (const Category& category : categories_) {
    require_terms(category.column, category.first_mean, category.means);
    for (const Level& level : category.levels) {
      require_terms(0, level.term, 1);
      archive.require(std::ssize(level.means) == category.means * (folds + 1), "design");
    }
  }
}

}  // namespace posterity
