// One search for the clusters: seed the slots, then by turns let the network group them and split
// them again. The same weights serve every round.
#pragma once

#include <functional>
#include <vector>

#include "cluster/networks/slots/network.h"

namespace posterity {

struct Calibration {
  double inverse_temperature = 1;  ///< The factor on the slots' scores.
  Matrix membership;               ///< Slots by clusters; each row sums to one.
};

/// Each slot belongs wholly to its cluster.
[[nodiscard]] Calibration uncalibrated(const SlotState& state);

class Search {
 public:
  /// Shown every view just before the network is; training collects its examples here.
  using Observer = std::function<void(const SlotState&, const SlotView&, bool settled)>;

  /// Runs all rounds. The arguments must outlive the search.
  Search(const Sample& sample, const SlotSettings& settings, const SlotNetwork& network,
         Random random, Observer observer = {});

  /// Entry k - 1 is the probability of k clusters that have rows.
  [[nodiscard]] const std::vector<double>& count_posterior() const { return posterior_; }
  [[nodiscard]] const SlotState& state() const { return state_; }

  /// Groups the slots into `count` clusters, fits them a last time and drops the outliers' slots.
  /// It settles for fewer clusters when slots run out.
  void settle(int count);

  /// The cluster of each of the sample's rows.
  [[nodiscard]] std::vector<int> labels() const;

  /// Asks the network how far to trust the settled slots, given the belief about the count.
  [[nodiscard]] Calibration calibrate(const std::vector<double>& posterior);

 private:
  SlotView run_network(int round, bool settled);
  void sweeps(int count);
  void group(int count);

  const Sample* sample_;
  const SlotSettings* settings_;
  const SlotNetwork* network_;
  Random random_;
  Observer observer_;
  SlotState state_;
  SlotHeads heads_;
  std::vector<double> posterior_;
};

/// The least count that the truth exceeds with a probability under `tail`.
[[nodiscard]] int upper_count(const std::vector<double>& count_posterior, double tail);

}  // namespace posterity
