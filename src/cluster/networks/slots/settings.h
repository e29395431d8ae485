#pragma once

#include <optional>
#include <vector>

#include "mixture/normal_wishart.h"

namespace posterity {

struct SlotSettings {
  Family family = Family::general;
  int max_clusters = 20;  ///< The most that the network counts.
  int max_rows = 1000;    ///< The most rows that the network sees.
  int max_columns = 200;  ///< The most columns that it was trained on.
  int width = 64;
  int pair_width = 32;
  int blocks = 3;
  int seeds = 16;      ///< The most slots in the first round.
  int max_slots = 36;  ///< The most slots in later rounds.
  int rounds = 4;
  int chains = 1;  ///< Searches from different seeds, whose answers are combined.
  /// Positions in the lists of features.h, in the order of the network's inputs.
  std::vector<int> slot_features = {};
  std::vector<int> pair_features = {};
  /// It reads features of discrete columns. Otherwise it takes flags and grades for numbers.
  bool discrete = false;
  /// If set, valleys that the network cannot see are looked for too, up to so many clusters.
  std::optional<int> table_clusters = std::nullopt;
};

}  // namespace posterity
