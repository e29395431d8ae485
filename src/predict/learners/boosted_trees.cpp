#include "predict/learners/boosted_trees.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "base/context.h"
#include "predict/archive.h"

namespace posterity {
namespace {

constexpr int max_trees = 1000;
/// Boosting stops when this many trees have not lowered the held rows' loss by `least_gain` of it.
constexpr int patience = 40;
constexpr double least_gain = 1e-3;
/// The most rows that one tree is grown on, which bounds its cost on a long table.
constexpr float max_tree_rows = 32'768;
/// A node tries about this many of a column's cuts, evenly spaced from a random one. That is
/// quicker than trying all, and the sum of the trees is smoother.
constexpr int cuts_tried = 16;

}  // namespace

/// Each cell as the number of its column's cuts that lie below it.
struct BoostedTrees::BinnedCells {
  std::vector<std::vector<float>> cuts;
  std::vector<std::uint8_t> bins;  ///< Rows by columns.

  BinnedCells(const Panel& cells, Index most_bins)
      : cuts(cells.cols()), bins(cells.rows() * cells.cols()) {
    constexpr Index max_sorted = 50'000;  // The rows are in random order.
    std::vector<float> sorted(std::min(cells.rows(), max_sorted));
    const Index count = std::ssize(sorted);
    for (Index j = 0; j < cells.cols(); ++j) {
      for (Index i = 0; i < count; ++i) sorted[i] = cells[i][j];
      std::ranges::sort(sorted);
      // The ends have bins of their own, where rare extremes can be told from the bulk.
      const Index size = count / (most_bins - 24) + 1;
      for (Index i = 1, last = 0; i < count && std::ssize(cuts[j]) + 1 < most_bins; ++i) {
        const Index wanted = std::min({size, last + 4, (count - last) / 2 + 2});
        if (sorted[i] == sorted[i - 1] || i - last < wanted) continue;
        cuts[j].push_back(sorted[i - 1] / 2 + sorted[i] / 2);
        last = i;
      }
    }
    for (Index i = 0; i < cells.rows(); ++i) {
      for (Index j = 0; j < cells.cols(); ++j) {
        bins[i * cells.cols() + j] = static_cast<std::uint8_t>(
            std::ranges::lower_bound(cuts[j], cells[i][j]) - cuts[j].begin());
      }
    }
  }
};

/// Grows one tree after another, each by a Newton step from the rows' present scores. A row's
/// `moments` are the loss's gradient in each score, and last the sum of its curvatures.
class BoostedTrees::Grower {
 public:
  Grower(BoostedTrees& trees, const LabelledRows& rows, int num_classes, Random random)
      : trees_(&trees),
        rows_(&rows),
        num_classes_(num_classes),
        scores_(num_scores(num_classes)),
        width_(scores_ + 1),
        binned_(rows.cells, rows.cells.rows() < 4000 ? 96 : 256),
        max_depth_(std::clamp(static_cast<int>(std::log2(rows.cells.rows())) / 2 + 1, 4, 8)),
        rate_((num_classes > 2 ? 0.15F : 0.07F) * (rows.cells.rows() > 50'000 ? 2.0F : 1.0F)),
        penalty_(num_classes == 0 ? 3 : 1),
        random_(random),
        moments_(rows.cells.rows() * width_),
        curvatures_(rows.cells.rows() * scores_),
        histograms_(max_depth_ + 1) {}

  /// Returns the new tree's root.
  int grow(std::span<const float> scores) {
    take_moments(scores);
    choose_rows();
    choose_columns();
    const auto root = static_cast<int>(trees_->nodes_.size());
    trees_->nodes_.emplace_back();
    count(chosen_, histograms_[0]);
    split(root, chosen_, 0, 0);
    return root;
  }

 private:
  struct Column {
    int column = 0;
    int first_bin = 0;  ///< In a histogram.
  };
  struct Cut {
    float gain = 0;
    int column = -1;
    int bin = 0;
  };
  using Moments = std::array<float, max_classes + 1>;

  void take_moments(std::span<const float> scores) {
    for (Index i = 0; i < rows_->cells.rows(); ++i) {
      float* moments = &moments_[i * width_];
      to_expectations(&scores[i * scores_], num_classes_, moments);
      moments[scores_] = 0;
      for (int k = 0; k < scores_; ++k) {
        const float curvature =
            rows_->weights[i] * (num_classes_ == 0 ? 1 : moments[k] * (1 - moments[k]));
        moments[scores_] += curvatures_[i * scores_ + k] = curvature;
        moments[k] =
            rows_->weights[i] * (moments[k] - observed(rows_->targets[i], num_classes_, k));
      }
    }
  }

  // Rows with large gradients are likelier to be chosen, and count for less when they are. So a
  // rare class that is still missed is in every tree.
  void choose_rows() {
    const Index rows = rows_->cells.rows();
    const auto size = [&](Index i) {
      float sum = 0;
      for (int k = 0; k < scores_; ++k) sum += std::abs(moments_[i * width_ + k]);
      return sum;
    };
    double total = 1e-9;
    for (Index i = 0; i < rows; ++i) total += size(i);
    const auto mean = static_cast<float>(total / static_cast<double>(rows));
    const float share = std::min(0.6F, max_tree_rows / static_cast<float>(rows));
    chosen_.clear();
    for (Index i = 0; i < rows; ++i) {
      const float chance = std::min(share * (1 + size(i) / mean) / 2, 1.0F);
      if (!random_.chance(chance)) continue;
      chosen_.push_back(static_cast<int>(i));
      for (float& x : std::span(&moments_[i * width_], width_)) x /= chance;
      for (float& x : std::span(&curvatures_[i * scores_], scores_)) x /= chance;
    }
    scratch_.resize(chosen_.size());
  }

  void choose_columns() {
    const auto columns = static_cast<int>(binned_.cuts.size());
    const double share = std::clamp(2.2 / std::sqrt(columns), 0.25, 1.0);
    columns_.clear();
    bins_ = 0;
    for (int j = 0; j < columns; ++j) {
      if (binned_.cuts[j].empty() || !random_.chance(share)) continue;
      columns_.push_back({j, bins_});
      bins_ += static_cast<int>(binned_.cuts[j].size()) + 1;
    }
  }

  // A width that is known when compiling lets the common cases use one vector addition.
  template <int known_width>
  void count_at_width(std::span<const int> rows, float* histogram) const {
    const int width = known_width > 0 ? known_width : width_;
    const Index stride = std::ssize(binned_.cuts);
    Moments own{};
    for (const Index i : rows) {
      std::copy_n(&moments_[i * width], width, own.begin());
      const std::uint8_t* bins = &binned_.bins[i * stride];
      for (const auto [column, first_bin] : columns_) {
        float* sums = histogram + (first_bin + bins[column]) * width;
        for (int k = 0; k < width; ++k) sums[k] += own[k];
      }
    }
  }

  void count(std::span<const int> rows, std::vector<float>& histogram) const {
    histogram.assign(bins_ * width_, 0);
    if (width_ == 2) return count_at_width<2>(rows, histogram.data());
    if (width_ == 4) return count_at_width<4>(rows, histogram.data());
    count_at_width<0>(rows, histogram.data());
  }

  template <int known_width>
  Cut best_cut_at_width(const std::vector<float>& histogram) {
    const int width = known_width > 0 ? known_width : width_;
    const int last = width - 1;
    const float least_curvature = num_classes_ == 0 ? 3 : 0.05F;
    const auto add_bin = [&](int bin, Moments& sums) {
      for (int k = 0; k < width; ++k) sums[k] += histogram[bin * width + k];
    };
    Moments all{};
    for (int bin = 0; bin <= std::ssize(binned_.cuts[columns_[0].column]); ++bin) add_bin(bin, all);
    Cut best;
    for (int k = 0; k < last; ++k) best.gain += all[k] * all[k] / (all[last] + penalty_);
    for (const auto [column, first_bin] : columns_) {
      const auto cuts = static_cast<int>(binned_.cuts[column].size());
      const int step = cuts / cuts_tried + 1;
      Moments left;  // NOLINT(*-member-init): only `width` entries are used, and set here.
      std::fill_n(left.begin(), width, 0.0F);
      int counted = 0;
      for (auto bin = static_cast<int>(step == 1 ? 0 : random_.below(step)); bin < cuts;
           bin += step) {
        while (counted <= bin) add_bin(first_bin + counted++, left);
        const float right = all[last] - left[last];
        if (std::min(left[last], right) < least_curvature) continue;
        float below = 0;
        float above = 0;
        for (int k = 0; k < last; ++k) {
          below += left[k] * left[k];
          above += (all[k] - left[k]) * (all[k] - left[k]);
        }
        const float gain = below / (left[last] + penalty_) + above / (right + penalty_);
        if (gain > best.gain) best = {gain, column, bin};
      }
    }
    return best;
  }

  Cut best_cut(const std::vector<float>& histogram) {
    if (columns_.empty()) return {};
    if (width_ == 2) return best_cut_at_width<2>(histogram);
    return width_ == 4 ? best_cut_at_width<4>(histogram) : best_cut_at_width<0>(histogram);
  }

  void make_leaf(int node, std::span<const int> rows) {
    constexpr float max_step = 5;  // A Newton step overshoots where a class is thought impossible.
    trees_->nodes_[node].next = static_cast<int>(trees_->values_.size());
    Moments gradients{};
    Moments curvatures{};
    for (const Index i : rows) {
      for (int k = 0; k < scores_; ++k) {
        gradients[k] += moments_[i * width_ + k];
        curvatures[k] += curvatures_[i * scores_ + k];
      }
    }
    for (int k = 0; k < scores_; ++k) {
      trees_->values_.push_back(
          -rate_ * std::clamp(gradients[k] / (curvatures[k] + penalty_), -max_step, max_step));
    }
  }

  // The smaller child is counted into the next histogram. The larger gets what is left of this one.
  void split(int node, std::span<int> rows, int depth, int histogram) {
    constexpr Index least_rows = 6;
    const bool may_split = depth < max_depth_ && std::ssize(rows) >= least_rows;
    const Cut cut = may_split ? best_cut(histograms_[histogram]) : Cut{};
    if (cut.column < 0) return make_leaf(node, rows);
    Index below = 0;
    Index above = 0;
    for (const int i : rows) {
      const int is_above =
          binned_.bins[i * std::ssize(binned_.cuts) + cut.column] > cut.bin ? 1 : 0;
      rows[below] = scratch_[above] = i;
      below += 1 - is_above;
      above += is_above;
    }
    std::copy_n(scratch_.begin(), above, rows.begin() + below);
    const auto child = static_cast<int>(trees_->nodes_.size());
    trees_->nodes_.resize(child + 2);
    trees_->nodes_[node] = {cut.column, binned_.cuts[cut.column][cut.bin], child};
    const std::array sides{rows.first(below), rows.subspan(below)};
    const int small = below <= above ? 0 : 1;
    if (depth + 1 < max_depth_) {
      std::vector<float>& own = histograms_[histogram];
      count(sides[small], histograms_[histogram + 1]);
      std::ranges::transform(own, histograms_[histogram + 1], own.begin(), std::minus());
    }
    split(child + small, sides[small], depth + 1, histogram + 1);
    split(child + 1 - small, sides[1 - small], depth + 1, histogram);
  }

  BoostedTrees* trees_;
  const LabelledRows* rows_;
  int num_classes_;
  int scores_;
  int width_;
  BinnedCells binned_;
  int max_depth_;
  float rate_;
  float penalty_;  ///< On the square of a leaf's value.
  Random random_;
  std::vector<float> moments_;
  std::vector<float> curvatures_;
  std::vector<std::vector<float>> histograms_;  ///< Each is bins by moments.
  std::vector<int> chosen_;
  std::vector<int> scratch_;
  std::vector<Column> columns_;
  int bins_ = 0;
};

BoostedTrees::BoostedTrees(const LabelledRows& rows, const LabelledRows& held, int num_classes,
                           Random random)
    : resting_(resting_scores(rows, num_classes)) {
  const Index width = std::ssize(resting_);
  const auto at_rest = [&](Index count) {
    std::vector<float> scores(count * width);
    for (Index i = 0; i < count; ++i) std::ranges::copy(resting_, &scores[i * width]);
    return scores;
  };
  std::vector<float> scores = at_rest(rows.cells.rows());
  std::vector<float> held_scores = at_rest(held.cells.rows());
  Grower grower(*this, rows, num_classes, random);
  double least_loss = total_loss(held, num_classes, held_scores.data(), width);
  std::array<std::size_t, 3> best{};  // The numbers of trees, nodes and values.
  for (int tree = 0, last_gain = 0; tree < max_trees && tree < last_gain + patience; ++tree) {
    Context::poll();
    roots_.push_back(grower.grow(scores));
    add_tree(roots_.back(), rows.cells, scores.data(), width);
    add_tree(roots_.back(), held.cells, held_scores.data(), width);
    const double loss = total_loss(held, num_classes, held_scores.data(), width);
    if (loss >= least_loss * (1 - least_gain)) continue;
    least_loss = loss;
    last_gain = tree;
    best = {roots_.size(), nodes_.size(), values_.size()};
  }
  roots_.resize(best[0]);
  nodes_.resize(best[1]);
  values_.resize(best[2]);
}

// Several rows descend at once and without branches, so that their loads overlap. The panel's
// padding lets the last ones run past its rows.
void BoostedTrees::add_tree(int root, const Panel& cells, float* scores, Index stride) const {
  constexpr Index together = 8;
  const Index width = std::ssize(resting_);
  for (Index first = 0; first < cells.rows(); first += together) {
    std::array<int, together> at{};
    at.fill(root);
    for (int moving = 1; moving != 0;) {
      moving = 0;
      for (Index k = 0; k < together; ++k) {
        const Node& node = nodes_[at[k]];
        const int forks = ~node.column >> 31;  // All ones, or 0 at a leaf.
        const int child =
            node.next + (cells[first + k][node.column & forks] > node.threshold ? 1 : 0);
        at[k] += (child - at[k]) & forks;
        moving |= forks;
      }
    }
    for (Index k = 0; k < std::min(together, cells.rows() - first); ++k) {
      const float* values = &values_[nodes_[at[k]].next];
      for (Index c = 0; c < width; ++c) scores[(first + k) * stride + c] += values[c];
    }
  }
}

Panel BoostedTrees::predict(const Panel& cells) const {
  Panel scores(cells.rows(), std::ssize(resting_));
  for (Index i = 0; i < scores.rows(); ++i) std::ranges::copy(resting_, scores[i]);
  for (const int root : roots_) add_tree(root, cells, scores[0], scores.stride());
  return scores;
}

void BoostedTrees::Node::store(Archive& archive) { archive(column, threshold, next); }

void BoostedTrees::store(Archive& archive, Index columns, int num_classes) {
  archive(resting_, roots_, nodes_, values_);
  const auto require = [&](bool holds) { archive.require(holds, "boosted trees"); };
  require(std::ssize(resting_) == num_scores(num_classes));
  for (const int root : roots_) require(root >= 0 && root < std::ssize(nodes_));
  for (Index at = 0; at < std::ssize(nodes_); ++at) {
    const Node& node = nodes_[at];
    require(node.column < 0
                ? node.next >= 0 && node.next <= std::ssize(values_) - std::ssize(resting_)
                : node.column < columns && node.next > at && node.next < std::ssize(nodes_) - 1);
  }
}

}  // namespace posterity
