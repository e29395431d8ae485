#include "predict/learners/boosted_trees.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>

#include "base/context.h"
#include "kernels/descent.h"
#include "predict/archive.h"

namespace posterity {
namespace {

/// Boosting stops when this many trees have not lowered the held rows' loss by `least_gain` of it.
constexpr int patience = 24;
constexpr double least_gain = 2e-3;
constexpr int max_trees = 500;
/// The rate grows by its first value over this many trees, to at most `max_rate`. A noisy table
/// stops while the steps are still small, and a clean one gets far in few trees.
constexpr float trees_a_rise = 150;
constexpr float max_rate = 0.3F;
/// From this many rows on, the trees are deeper and the bins finer.
constexpr Index deep_tree_rows = 4000;
/// The held rows are scored after every so many trees.
constexpr int trees_a_check = 4;
/// The most rows that one tree is grown on, which bounds its cost on a long table.
constexpr float max_tree_rows = 32'768;
/// A tree tries at most this many of a column's cuts, evenly spaced from a random one. That is
/// quicker than trying all, and the sum of the trees is smoother.
constexpr int max_cuts_tried = 31;
/// A place in a histogram has 16 bits.
constexpr Index max_tree_columns = 2048;
/// Cuts are judged by this many sums of the classes' gradients, with random signs for each tree.
constexpr Index sketch_size = 3;

/// `values` are scores by leaves.
void add_values(std::span<const float> values, std::span<const std::uint8_t> leaves,
                Panel& scores) {
  const Index count = std::ssize(values) / scores.rows();
  for (Index c = 0; c < scores.rows(); ++c) {
    const float* own = &values[c * count];
    float* sums = scores[c];
    for (Index i = 0, rows = scores.cols(); i < rows; ++i) sums[i] += own[leaves[i]];
  }
}

}  // namespace

/// Grows one tree after another, each by a Newton step from the rows' present scores.
class BoostedTrees::Grower {
 public:
  Grower(const LabelledRows& rows, const Binning& binning, const BinnedCells& cells,
         int num_classes, Random random)
      : rows_(&rows),
        binning_(&binning),
        cells_(&cells),
        num_classes_(num_classes),
        max_depth_(std::clamp(
            static_cast<int>(std::log2(cells.rows)) / 2 + (cells.rows < deep_tree_rows ? 0 : 1), 4,
            8)),
        first_rate_((num_classes > 2 ? 0.1F : 0.05F) * (cells.rows > 50'000 ? 3.0F : 1.0F)),
        share_(cells.rows < deep_tree_rows ? 0.7F : 0.5F),
        penalty_(num_classes == 0 ? 3 : 1),
        random_(random),
        uniforms_(2 * cells.rows),
        sizes_(cells.rows),
        shape_{.moments = num_classes > 2 ? sketch_size + 1 : 2} {
    for (float& x : uniforms_) x = static_cast<float>(random_.uniform());
  }

  /// Also adds the tree to the scores.
  Tree grow(Panel& scores) {
    if (num_classes_ > 0) chances_ = scores, to_chances(chances_);
    const Panel& expected = num_classes_ > 0 ? chances_ : scores;
    choose_rows(expected);
    take_moments(expected);
    choose_columns();
    tree_ = {};
    if (shape_.columns > 0) {
      order_.resize(chosen_.size());
      std::iota(order_.begin(), order_.end(), 0);
      scratch_.resize(chosen_.size());
      sums_.resize((max_depth_ + 1) * shape_.size());
      count_moments(order_, places_.data(), moments_.data(), histogram(0));
      split(0, order_, 0, 0);
    }
    leaves_.resize(cells_->stride);
    find_leaves(tree_.forks, cells_->bins.data(), leaves_);
    set_values(expected);
    add_values(tree_.values, leaves_, scores);
    return std::move(tree_);
  }

 private:
  /// This tree's bin of a cell is (bin + offset) >> shift.
  struct Column {
    int column = 0;
    int offset = 0;
    int shift = 0;
  };

  // Rows with large gradients are likelier to be chosen, and count for less when they are. So a
  // rare class that is still missed is in every tree.
  void choose_rows(const Panel& expected) {
    const Index rows = cells_->rows;
    const float* targets = rows_->targets.data();
    const float* weights = rows_->weights.data();
    if (num_classes_ > 2) {
      for (Index i = 0; i < rows; ++i)
        sizes_[i] = weights[i] * (1 - expected[static_cast<Index>(targets[i])][i]);
    } else {
      for (Index i = 0; i < rows; ++i)
        sizes_[i] = weights[i] * std::abs(expected[0][i] - targets[i]);
    }
    const float mean = std::reduce(sizes_.begin(), sizes_.end(), 1e-9F) / static_cast<float>(rows);
    const float half = std::min(share_, max_tree_rows / static_cast<float>(rows)) / 2;
    for (float& size : sizes_) size = std::min(half + size * (half / mean), 1.0F);
    const float* levels = &uniforms_[random_.below(rows)];
    chosen_.resize(rows);
    Index count = 0;
    for (int i = 0; i < rows; ++i) {
      chosen_[count] = i;
      count += levels[i] < sizes_[i] ? 1 : 0;
    }
    chosen_.resize(count);
    weights_.resize(count);
    for (Index k = 0; k < count; ++k) weights_[k] = weights[chosen_[k]] / sizes_[chosen_[k]];
  }

  [[nodiscard]] float curvature(float expected) const {
    return num_classes_ == 0 ? 1 : expected * (1 - expected);
  }

  void take_moments(const Panel& expected) {
    const Index count = std::ssize(chosen_);
    moments_.resize(count * shape_.moments);
    if (num_classes_ <= 2) {
      for (Index k = 0; k < count; ++k) {
        const float own = expected[0][chosen_[k]];
        moments_[2 * k] = weights_[k] * (own - rows_->targets[chosen_[k]]);
        moments_[2 * k + 1] = weights_[k] * curvature(own);
      }
      return;
    }
    Panel sketch(sketch_size, num_classes_);
    for (Index d = 0; d < sketch_size; ++d) {
      for (Index c = 0; c < num_classes_; ++c) {
        sketch[d][c] = num_classes_ == sketch_size ? static_cast<float>(c == d)
                                                   : static_cast<float>(random_.normal());
      }
    }
    const Panel sketched = product(sketch, expected);
    const std::vector<float> squares = column_squares(expected);
    for (Index k = 0; k < count; ++k) {
      const Index i = chosen_[k];
      float* own = &moments_[k * shape_.moments];
      for (Index d = 0; d < sketch_size; ++d)
        own[d] = weights_[k] * (sketched[d][i] - sketch[d][static_cast<Index>(rows_->targets[i])]);
      own[sketch_size] = weights_[k] * std::max(1 - squares[i], 0.0F);
    }
  }

  void choose_columns() {
    const double share = std::clamp(2.2 / std::sqrt(binning_->columns()), 0.25, 1.0);
    columns_.clear();
    shape_.bins = 0;
    for (int j = 0; j < binning_->columns() && std::ssize(columns_) < max_tree_columns; ++j) {
      const Index cuts = binning_->num_cuts(j);
      if (cuts == 0 || !random_.chance(share)) continue;
      int shift = 0;
      while (cuts > max_cuts_tried << shift) ++shift;
      const auto offset = static_cast<int>(random_.below(1 << shift));
      columns_.push_back({j, offset, shift});
      shape_.bins = std::max(shape_.bins, ((cuts + offset) >> shift) + 1);
    }
    const Index count = shape_.columns = std::ssize(columns_);
    const Index stride = shape_.stride();
    places_.resize(chosen_.size() * count);
    for (Index j = 0; j < count; ++j) {
      const auto [column, offset, shift] = columns_[j];
      const std::uint8_t* bins = &cells_->bins[column * cells_->stride];
      for (Index at = j; const int i : chosen_) {
        places_[at] = static_cast<std::uint16_t>(((bins[i] + offset) >> shift) * stride + j);
        at += count;
      }
    }
  }

  Histogram histogram(int number) {
    Histogram own = shape_;
    own.sums = &sums_[number * shape_.size()];
    return own;
  }

  // The smaller child is counted into the next histogram. The larger gets what is left of this one.
  void split(int leaf, std::span<int> rows, int depth, int number) {
    constexpr Index least_rows = 6;
    if (std::ssize(rows) < least_rows) return;
    const BinCut cut = best_cut(histogram(number), penalty_, num_classes_ == 0 ? 3 : 0.05F);
    if (cut.column < 0) return;
    const auto [column, offset, shift] = columns_[cut.column];
    tree_.forks.push_back({static_cast<std::uint16_t>(column),
                           static_cast<std::uint8_t>(((cut.bin + 1) << shift) - offset - 1),
                           static_cast<std::uint8_t>(leaf)});
    if (depth + 1 == max_depth_) return;
    const Index last_place = cut.bin * shape_.stride() + cut.column;
    const std::uint16_t* places = &places_[cut.column];
    Index below = 0;
    Index above = 0;
    for (const int k : rows) {
      const int is_above = places[k * shape_.columns] > last_place ? 1 : 0;
      rows[below] = scratch_[above] = k;
      below += 1 - is_above;
      above += is_above;
    }
    std::copy_n(scratch_.begin(), above, rows.begin() + below);
    const std::array sides{rows.first(below), rows.subspan(below)};
    const std::array leaves{leaf, static_cast<int>(tree_.forks.size())};
    const int small = below <= above ? 0 : 1;
    count_moments(sides[small], places_.data(), moments_.data(), histogram(number + 1));
    take_away(histogram(number + 1).sums, histogram(number));
    split(leaves[small], sides[small], depth + 1, number + 1);
    split(leaves[1 - small], sides[1 - small], depth + 1, number);
  }

  void set_values(const Panel& expected) {
    constexpr float max_step = 5;  // A Newton step overshoots where a class is thought impossible.
    const float rate =
        std::min(first_rate_ * (1 + static_cast<float>(grown_++) / trees_a_rise), max_rate);
    std::vector<std::array<float, 2>> sums;
    tree_.values.reserve(expected.rows() * (tree_.forks.size() + 1));
    for (int c = 0; c < expected.rows(); ++c) {
      sums.assign(tree_.forks.size() + 1, {});
      for (Index k = 0; k < std::ssize(chosen_); ++k) {
        const Index i = chosen_[k];
        const float own = expected[c][i];
        auto& [gradient, curvatures] = sums[leaves_[i]];
        gradient += weights_[k] * (own - observed(rows_->targets[i], num_classes_, c));
        curvatures += weights_[k] * curvature(own);
      }
      for (const auto [gradient, curvatures] : sums) {
        tree_.values.push_back(-rate *
                               std::clamp(gradient / (curvatures + penalty_), -max_step, max_step));
      }
    }
  }

  const LabelledRows* rows_;
  const Binning* binning_;
  const BinnedCells* cells_;
  int num_classes_;
  int max_depth_;
  float first_rate_;
  float share_;    ///< Of the rows, that a tree is grown on.
  float penalty_;  ///< On the square of a leaf's value.
  Random random_;
  Index grown_ = 0;
  std::vector<float> uniforms_;  ///< Each tree reads them from a random place.
  std::vector<float> sizes_;     ///< Of each row's gradient, and then its chance to be chosen.
  Histogram shape_;

  // Of the tree that is being grown.
  Tree tree_;
  Panel chances_;
  std::vector<Column> columns_;
  std::vector<std::uint8_t> leaves_;
  AlignedFloats sums_;  ///< A histogram for each depth.
  // Of its rows.
  std::vector<int> chosen_;
  std::vector<float> weights_;
  std::vector<float> moments_;
  std::vector<std::uint16_t> places_;
  std::vector<int> order_;
  std::vector<int> scratch_;
};

BoostedTrees::BoostedTrees(const LabelledRows& rows, const LabelledRows& held, int num_classes,
                           Random random)
    : binning_(rows.cells, rows.cells.cols() < deep_tree_rows ? 96 : Binning::max_bins),
      resting_(resting_scores(rows, num_classes)) {
  const BinnedCells cells = binning_.apply(rows.cells);
  const BinnedCells held_cells = binning_.apply(held.cells);
  Panel scores = at_rest(cells.rows);
  Panel held_scores = at_rest(held_cells.rows);
  Grower grower(rows, binning_, cells, num_classes, random);
  double least_loss = total_loss(held, num_classes, held_scores);
  std::vector<std::uint8_t> leaves;
  Index best = 0;
  for (Index count = 1; count <= max_trees && count <= best + patience; ++count) {
    Context::poll();
    trees_.push_back(grower.grow(scores));
    trees_.back().add_to(held_scores, held_cells, leaves);
    if (count % trees_a_check != 0) continue;
    const double loss = total_loss(held, num_classes, held_scores);
    if (loss < least_loss * (1 - least_gain)) least_loss = loss, best = count;
  }
  trees_.resize(best);
}

Panel BoostedTrees::at_rest(Index rows) const {
  Panel scores(std::ssize(resting_), rows);
  for (Index c = 0; c < scores.rows(); ++c) std::fill_n(scores[c], rows, resting_[c]);
  return scores;
}

void BoostedTrees::Tree::add_to(Panel& scores, const BinnedCells& cells,
                                std::vector<std::uint8_t>& leaves) const {
  leaves.resize(cells.stride);
  find_leaves(forks, cells.bins.data(), leaves);
  add_values(values, leaves, scores);
}

Panel BoostedTrees::predict(const Panel& cells) const {
  const BinnedCells binned = binning_.apply(cells);
  Panel scores = at_rest(binned.rows);
  std::vector<std::uint8_t> leaves;
  for (const Tree& tree : trees_) tree.add_to(scores, binned, leaves);
  return scores;
}

void BoostedTrees::Tree::store(Archive& archive) {
  auto count = static_cast<std::uint8_t>(forks.size());
  archive(count, values);
  if (archive.reading()) forks.resize(count);
  for (TreeFork& fork : forks) archive(fork.column, fork.bin, fork.leaf);
}

void BoostedTrees::store(Archive& archive, Index columns, int num_classes) {
  binning_.store(archive, columns);
  archive(resting_, trees_);
  const auto require = [&](bool holds) { archive.require(holds, "boosted trees"); };
  require(std::ssize(resting_) == num_scores(num_classes));
  for (const Tree& tree : trees_) {
    require(tree.values.size() == resting_.size() * (tree.forks.size() + 1));
    for (const TreeFork& fork : tree.forks) require(fork.column < columns);
  }
}

}  // namespace posterity
