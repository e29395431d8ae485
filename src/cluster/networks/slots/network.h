// The learned part of the slot Cluster-PFN: a transformer whose tokens are slots.
// src/train/slot_network.cpp is the same function on libtorch.
#pragma once

#include <span>
#include <vector>

#include "cluster/networks/slots/features.h"
#include "nn/layers.h"

namespace posterity {

/// The channels of the heads for a slot, and for an ordered pair of slots.
namespace head {
inline constexpr int stray = 0;   ///< Logit that its rows are outliers.
inline constexpr int leader = 1;  ///< Logit that it is the largest slot of a cluster.
inline constexpr int doubt = 2;   ///< Logit of twice the share that it hands to other clusters.
inline constexpr int inverse_temperature =
    3;                              ///< Averaged over slots; the scores' factor is exp(tanh(.)).
inline constexpr int together = 0;  ///< Summed over both orders: logit that two share a cluster.
inline constexpr int transfer = 1;  ///< Logit of where the first slot's doubt goes.
inline constexpr int channels = width_block;
}  // namespace head

inline constexpr int count_features = 12;

struct SlotHeads {
  Floats slots;         ///< count by head::channels.
  Floats pairs;         ///< count by count by head::channels.
  Floats count_logits;  ///< Entry k - 1 is for k clusters that have rows.
};

/// For each count k, `count_features` numbers: how likely it is that k slots, or a few more or
/// fewer, are leaders, and what the round before believed. The first is the logit's baseline.
[[nodiscard]] Floats describe_counts(std::span<const float> leader_logits,
                                     std::span<const double> earlier);

class SlotNetwork {
 public:
  SlotNetwork(const SlotSettings& settings, const ParameterSource& source);

  [[nodiscard]] SlotHeads operator()(const SlotView& view) const;

 private:
  /// Adds what two slots say to the features of their pair.
  struct Join {
    Norm norm;
    Linear first, second;
  };
  struct Block {
    Join join;
    Linear logits, values, out;
    Norm norm;
    Linear widen, narrow;
  };

  int pair_width_;
  Linear slot_in_, slot_mix_, pair_in_, pair_mix_;
  std::vector<Block> blocks_;
  Join last_;
  Linear slot_head_, pair_head_, pool_, count_in_, count_head_;
};

}  // namespace posterity
