#pragma once

#include <cstdint>

namespace posterity {

/// The most dimensions in which slots live. Wider tables are projected.
inline constexpr int max_slot_dims = 12;

/// The prior that a model learned from, which also decides how its slots are regularised.
enum class Family : std::uint8_t {
  gaussian,  ///< Every cluster is one Gaussian, unrelated in shape to the others.
  general,   ///< Clusters have related shapes and heavy tails, and may be unions of slots.
};

struct SlotSettings {
  Family family = Family::general;
  int max_clusters = 20;
  int max_rows = 1000;  ///< The most rows that the network sees.
  int width = 64;
  int pair_width = 32;
  int blocks = 3;
  int seeds = 16;      ///< The most slots in the first round.
  int max_slots = 36;  ///< The most slots in later rounds.
  int rounds = 4;
  int chains = 1;  ///< Searches from different seeds, whose answers are combined.
};

}  // namespace posterity
