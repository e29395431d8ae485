// Extremely randomised trees, as a way to find the known rows that resemble a row.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "kernels/panels.h"
#include "posterity/random.h"

namespace posterity {

class Archive;

struct ForestOptions {
  int rounds = 16;  ///< Each grows three trees, and each of those leaves out a third of the rows.
  int least_split = 2;                      ///< A node with fewer of the tree's own rows is a leaf.
  float column_share = 1;                   ///< The chance that a column competes for a split.
  std::span<const float> row_weights = {};  ///< Empty for equal weights.
  /// Empty, or each row's subject. A tree leaves a subject out whole, and a row is no neighbour of
  /// its own subject's.
  std::span<const Index> groups = {};
};

struct WeightedRow {
  int row = 0;
  float weight = 0;
};

/// A tree's splits come from its own rows, but its leaves hold all. Takes 2 to 65,535 rows.
class Forest {
 public:
  /// A run of the rows in some tree's order.
  struct Run {
    int begin = 0;
    int size = 0;
  };
  /// A leaf, and the branch around it that holds about the square root of all rows.
  struct Place {
    Run leaf;
    Run branch;

    void store(Archive& archive);
  };
  /// Where some rows fall: in every tree, or for the known rows in those that left them out.
  struct Places {
    std::vector<Place> places;
    Index trees = 0;
    bool known = false;
  };

  Forest() = default;
  /// `cells` are rows by columns. `targets` are numbers if `num_classes` is 0.
  Forest(const Panel& cells, std::span<const float> targets, int num_classes,
         const ForestOptions& options, Random random);

  [[nodiscard]] const Places& known() const { return known_; }
  [[nodiscard]] Places place(const Panel& cells) const;

  /// Fills `found` with the other known rows in the leaves or branches of a row, at most a few from
  /// each. A row may come more than once, and the weights sum to one.
  void neighbours(const Places& places, Index row, Run Place::* reach,
                  std::vector<WeightedRow>& found) const;

  /// Keeps what new rows need.
  void store(Archive& archive, Index rows, Index columns);

 private:
  /// A leaf leads to itself, since no cell is above its threshold.
  struct Node {
    float threshold = 0;
    std::uint16_t column = 0;
    std::uint16_t leaf = 0;  ///< Its position among the tree's places.
    int left = 0;

    void store(Archive& archive);
  };
  struct Tree {
    std::vector<Node> nodes;
    std::vector<Place> places;  ///< For each leaf.

    void store(Archive& archive);
  };
  struct Pools;
  class Grower;

  std::vector<Tree> trees_;
  std::vector<std::uint16_t> members_;  ///< Trees by rows.
  std::vector<float> row_weights_;
  std::vector<Index> groups_;
  Places known_;
};

}  // namespace posterity
