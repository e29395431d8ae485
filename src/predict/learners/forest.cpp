#include "predict/learners/forest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/context.h"
#include "kernels/splits.h"
#include "predict/archive.h"

namespace posterity {
namespace {

constexpr int forest_folds = 3;
constexpr int max_depth = 48;
/// Nodes read their random numbers from pools, at one of this many offsets.
constexpr Index pool_offsets = 1024;

}  // namespace

struct Forest::Pools {
  std::vector<float> positions;
  std::vector<float> favours;
};

/// Grows one tree. In each node's run of rows the tree's own come first.
class Forest::Grower {
 public:
  SplitSearch search;
  const Pools& pools;
  int least_split;
  Random random;
  Tree& tree;
  std::span<std::uint16_t> members;  ///< Of all trees.
  std::span<Place> left_out;         ///< Its entries for this round, `rounds` apart.
  Index rounds;
  int branch_size;
  std::vector<std::uint16_t> scratch;
  int used = 1;  ///< Nodes.

  void grow(int node, Place place, int own, int depth) {
    const Run run = place.leaf;
    const std::span rows = members.subspan(run.begin, run.size);
    const Split split = depth < max_depth ? choose(rows.first(own)) : Split{};
    if (split.column < 0) {
      tree.nodes[node] = {std::numeric_limits<float>::max(), 0,
                          static_cast<std::uint16_t>(tree.places.size()), node};
      tree.places.push_back(place);
      for (const Index row : rows.subspan(own)) left_out[row * rounds] = place;
      return;
    }
    const float* cells = (*search.cells)[0] + split.column;
    const Index stride = search.cells->stride();
    int left = 0;
    int right = 0;
    const auto part = [&](std::span<const std::uint16_t> some) {
      for (const std::uint16_t row : some) {
        const int above = cells[row * stride] > split.threshold ? 1 : 0;
        rows[left] = scratch[right] = row;
        left += 1 - above;
        right += above;
      }
    };
    part(rows.first(own));
    const int own_left = left;
    part(rows.subspan(own));
    std::copy_n(scratch.begin(), right, rows.begin() + left);

    const int child = used;
    used += 2;
    tree.nodes[node] = {split.threshold, static_cast<std::uint16_t>(split.column), 0, child};
    const auto within = [&](Run side) {
      return Place{side, run.size > branch_size && side.size >= 4 ? side : place.branch};
    };
    grow(child, within({run.begin, left}), own_left, depth + 1);
    grow(child + 1, within({run.begin + left, right}), own - own_left, depth + 1);
  }

 private:
  Split choose(std::span<const std::uint16_t> rows) {
    const auto differs = [&](Index row) { return search.targets[row] != search.targets[rows[0]]; };
    if (std::ssize(rows) < least_split || std::ranges::none_of(rows, differs)) return {};
    const std::uint64_t bits = random.bits();
    search.rows = rows;
    search.positions = &pools.positions[bits % pool_offsets];
    search.favours = &pools.favours[bits / pool_offsets % pool_offsets];
    return best_split(search);
  }
};

Forest::Forest(const Panel& cells, std::span<const float> targets, int num_classes,
               const ForestOptions& options, Random random)
    : trees_(options.rounds * forest_folds),
      members_(trees_.size() * cells.rows()),
      row_weights_(options.row_weights.begin(), options.row_weights.end()),
      groups_(options.groups.begin(), options.groups.end()),
      known_{std::vector<Place>(cells.rows() * options.rounds), options.rounds, true} {
  const auto rows = static_cast<int>(cells.rows());
  Pools pools;
  for (Index k = 0; k < pool_offsets + cells.stride(); ++k) {
    pools.positions.push_back(static_cast<float>(random.uniform(0.01, 0.99)));
    // A column that does not compete still serves where no other can. The noise breaks ties.
    pools.favours.push_back(static_cast<float>(random.uniform(0.99, 1) *
                                               (random.chance(options.column_share) ? 1 : 1e-4)));
  }
  const auto grow_round = [&](Index round) {
    Random stream = random.split(round);
    std::vector<std::uint16_t> order(rows);
    std::iota(order.begin(), order.end(), 0);
    stream.shuffle(std::span(order));
    if (!groups_.empty()) {
      const std::uint64_t salt = stream.bits();
      std::ranges::stable_sort(order, {}, [&](Index i) { return scramble(salt + groups_[i]); });
    }
    // Where classes are too many for the search, each round merges them in its own way.
    std::vector<float> merged(targets.begin(), targets.end());
    if (num_classes > max_split_classes) {
      std::vector<int> names(num_classes);
      std::iota(names.begin(), names.end(), 0);
      stream.shuffle(std::span(names));
      for (float& c : merged)
        c = static_cast<float>(names[static_cast<int>(c)] % max_split_classes);
    }
    for (int fold = 0; fold < forest_folds; ++fold) {
      const auto t = static_cast<int>(round * forest_folds + fold);
      const int end = (fold + 1) * rows / forest_folds;
      const int own = rows - (end - fold * rows / forest_folds);
      std::ranges::rotate_copy(order, order.begin() + end, members_.begin() + t * rows);
      Tree& tree = trees_[t];
      tree.nodes.resize(2 * own);
      tree.places.reserve(own);
      Grower grower{.search = {.cells = &cells,
                               .targets = merged.data(),
                               .num_classes = std::min(num_classes, max_split_classes)},
                    .pools = pools,
                    .least_split = options.least_split,
                    .random = stream.split(fold),
                    .tree = tree,
                    .members = members_,
                    .left_out = std::span(known_.places).subspan(round),
                    .rounds = options.rounds,
                    .branch_size = static_cast<int>(4 + 1.5 * std::sqrt(rows)),
                    .scratch = std::vector<std::uint16_t>(rows)};
      const Run all{t * rows, rows};
      grower.grow(0, {all, all}, own, 0);
      tree.nodes.resize(grower.used);
    }
  };
  parallel_for(options.rounds, grow_round);
}

// Several rows descend at once and without branches, so that their loads overlap.
Forest::Places Forest::place(const Panel& cells) const {
  constexpr Index together = 8;
  const Index count = std::ssize(trees_);
  Places found{std::vector<Place>(cells.rows() * count), count, false};
  for (Index t = 0; t < count; ++t) {
    const Tree& tree = trees_[t];
    for (Index first = 0; first < cells.rows(); first += together) {
      std::array<int, together> at{};
      for (int moved = 1; moved != 0;) {
        moved = 0;
        for (Index k = 0; k < together; ++k) {
          const Node& node = tree.nodes[at[k]];
          moved |= node.left ^ at[k];
          at[k] = node.left + (std::min(cells[first + k][node.column],
                                        std::numeric_limits<float>::max()) > node.threshold
                                   ? 1
                                   : 0);
        }
      }
      for (Index k = 0; k < std::min(together, cells.rows() - first); ++k) {
        found.places[(first + k) * count + t] = tree.places[tree.nodes[at[k]].leaf];
      }
    }
  }
  return found;
}

void Forest::neighbours(const Places& places, Index row, Run Place::* reach,
                        std::vector<WeightedRow>& found) const {
  constexpr int most = 8;
  const Index self = places.known ? row : -1;
  found.resize((places.trees + 1) * most);
  WeightedRow* next = found.data();
  for (const Place& place : std::span(places.places).subspan(row * places.trees, places.trees)) {
    const Run run = place.*reach;
    // Evenly spaced rows of a long run. A short one is read in full, by the same fixed steps.
    const int span = std::max(run.size, most);
    const int offset = span / 2;
    WeightedRow* first = next;
    for (int k = 0; k < most; ++k) {
      const int position = (k * span + offset) / most;
      next->row = members_[run.begin + std::min(position, run.size - 1)];
      next += static_cast<int>(position < run.size) & static_cast<int>(next->row != self);
    }
    const float weight = 1 / static_cast<float>((next - first) * places.trees);
    for (int k = 0; k < most; ++k) first[k].weight = weight;
  }
  found.resize(next - found.data());
  const bool is_grouped = places.known && !groups_.empty();
  if (!is_grouped && row_weights_.empty()) return;
  const auto is_other = [&](WeightedRow near) { return groups_[near.row] != groups_[row]; };
  if (is_grouped && std::ranges::any_of(found, is_other))
    std::erase_if(found, std::not_fn(is_other));
  float total = 0;
  for (auto& [other, weight] : found)
    total += weight *= row_weights_.empty() ? 1 : row_weights_[other];
  for (WeightedRow& near : found) near.weight /= total;
}

void Forest::Place::store(Archive& archive) {
  archive(leaf.begin, leaf.size, branch.begin, branch.size);
}

void Forest::Node::store(Archive& archive) { archive(threshold, column, leaf, left); }

void Forest::Tree::store(Archive& archive) { archive(nodes, places); }

void Forest::store(Archive& archive, Index rows, Index columns) {
  archive(trees_, members_, row_weights_);
  const auto require = [&](bool holds) { archive.require(holds, "forest"); };
  require(!trees_.empty() && (row_weights_.empty() || std::ssize(row_weights_) == rows));
  for (const Index row : members_) require(row < rows);
  for (const Tree& tree : trees_) {
    const Index size = std::ssize(tree.nodes);
    require(size > 0);
    for (Index at = 0; at < size; ++at) {
      const Node& node = tree.nodes[at];
      require(node.column < columns && node.leaf < std::ssize(tree.places) &&
              (node.left == at ? node.threshold == std::numeric_limits<float>::max()
                               : node.left > at && node.left < size - 1));
    }
    for (const Place& place : tree.places) {
      for (const Run run : {place.leaf, place.branch}) {
        require(run.begin >= 0 && run.size > 0 &&
                run.size <= std::min(rows, std::ssize(members_) - run.begin));
      }
    }
  }
}

}  // namespace posterity
