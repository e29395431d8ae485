#pragma once

#include <array>
#include <span>
#include <vector>

#include "base/context.h"
#include "cluster/reference/collapsed_model.h"

namespace posterity::engines {

/// One Markov chain over the partitions of a table's rows, and over its missing cells.
class Chain {
 public:
  /// `labels` run from 0. The model and the points must outlive the chain.
  Chain(const CollapsedModel& model, MatrixView points, std::vector<int> labels, Random random);

  /// Draws each row's group given all the others.
  void reassign_rows();
  /// Proposes to split a group or to merge two, and accepts by Metropolis-Hastings.
  void split_or_merge();
  /// `reassign_rows`, and then several `split_or_merge`.
  void sweep();

  /// Sweeps under a growing penalty until there are `count` groups, so that the cheapest splits or
  /// merges tend to be the ones made. The model must allow that count.
  void steer_to(int count);

  /// Each row's probability of each present group, averaged over sweeps that keep the count. The
  /// surest row of each group stays in it, which keeps groups from trading names.
  [[nodiscard]] Matrix memberships(int sweeps);

  [[nodiscard]] int count() const { return static_cast<int>(groups_.size()); }
  [[nodiscard]] const std::vector<int>& labels() const { return labels_; }
  /// With the missing cells as last drawn.
  [[nodiscard]] const Matrix& points() const { return points_; }
  [[nodiscard]] const Group& group(int index) const { return groups_[index]; }
  /// ln p(partition, points).
  [[nodiscard]] double log_joint() const;
  [[nodiscard]] double acceptance() const { return accepted_ / proposed_; }

 private:
  void clear(Group& group) const;
  void add(Group& group, Index row, double weight = 1) const;
  [[nodiscard]] double log_join(const Group& group, Index row) const;
  void rebuild();
  void drop_group(int group);
  void join(Index row, int group);
  void leave(Index row);
  [[nodiscard]] double log_count_weight(int count) const;

  void reassign(Index row, bool count_may_change);
  void reassign_partial(Index row, bool count_may_change);
  int choose();

  void propose_split();
  void propose_merge();
  void gather(int group);
  double allocate(bool draw);

  const CollapsedModel& model_;
  MatrixView observed_;
  Random random_;
  Matrix points_;
  std::vector<int> labels_;
  std::vector<Group> groups_;
  std::vector<bool> partial_;      ///< Whether each row has a missing cell.
  std::vector<double> log_alone_;  ///< Each complete row's log weight of joining the empty group.
  int sweeps_ = 0;
  int target_count_ = 0;
  double penalty_ = 0;  ///< Nats for each group more or fewer than `target_count_`.
  double proposed_ = 0;
  double accepted_ = 0;

  // Space that the moves reuse.
  std::vector<double> weights_;  ///< Of a row's choices: each group, and last a new one.
  CollapsedModel::PartialRow partial_row_;
  std::vector<Index> members_;  ///< The rows of a split or merge, its two anchors first.
  std::vector<Index> moved_;    ///< Those of them on the second anchor's side.
  std::array<Group, 2> sides_;
  Group merged_;
};

}  // namespace posterity::engines
