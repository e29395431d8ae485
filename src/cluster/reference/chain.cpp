#include "cluster/reference/chain.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "base/context.h"
#include "cluster/reference/kmeans.h"
#include "cluster/reference/standard_table.h"

namespace posterity::engines {
namespace {

// A choice this many nats below another has a chance under 1e-13, and is given none.
constexpr double negligible = 30;

// A merge is mostly refused from the moments alone, whereas a split visits rows.
constexpr int proposals_per_sweep = 8;
constexpr double split_chance = 0.25;

// For x >= 1, the chord of ln x between neighbouring powers of two, which lies below the curve.
double log_lower_bound(double x) {
  const auto above_one = std::bit_cast<std::int64_t>(x) - std::bit_cast<std::int64_t>(1.0);
  return static_cast<double>(above_one) * (0x1p-52 * std::numbers::ln2);
}

// The log ratio of the chance of choosing a merge and its anchors to that of choosing the split
// that it undoes, where `count` is the number of groups after the split.
double log_choice_ratio(const Group& first, const Group& second, int count) {
  const double size = first.rows.weight + second.rows.weight;
  return std::log((1 - split_chance) / split_chance * size * (size - 1) /
                  (count * first.rows.weight * second.rows.weight));
}

}  // namespace

Chain::Chain(const CollapsedModel& model, MatrixView points, std::vector<int> labels, Random random)
    : model_(model),
      observed_(points),
      random_(random),
      points_(points),
      labels_(std::move(labels)),
      groups_(std::ranges::max(labels_) + 1),
      partial_(points.rows()),
      log_alone_(points.rows()) {
  const Matrix means = label_means(points, labels_, count());
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      if (!std::isnan(points(i, j))) continue;
      points_(i, j) = means(labels_[i], j);
      partial_[i] = true;
    }
    log_alone_[i] = CollapsedModel::log_join(model_.empty(), points_.row(i));
  }
  rebuild();
}

void Chain::clear(Group& group) const {
  group.rows = model_.empty().rows;
  group.counts = model_.empty().counts;
}

void Chain::add(Group& group, Index row, double weight) const {
  group.rows.add(points_.row(row), weight);
  model_.add_levels(group, row, weight);
}

double Chain::log_join(const Group& group, Index row) const {
  return CollapsedModel::log_join(group, points_.row(row)) + model_.log_levels(group, row);
}

void Chain::rebuild() {
  for (Group& group : groups_) clear(group);
  for (Index i = 0; i < points_.rows(); ++i) add(groups_[labels_[i]], i);
  for (int c = count() - 1; c >= 0; --c) {
    model_.refresh(groups_[c]);
    if (groups_[c].size() == 0) drop_group(c);
  }
}

// The last group takes the dropped one's place.
void Chain::drop_group(int group) {
  std::swap(groups_[group], groups_.back());
  groups_.pop_back();
  std::ranges::replace(labels_, count(), group);
}

void Chain::join(Index row, int group) {
  if (group == count()) groups_.push_back(model_.empty());
  labels_[row] = group;
  add(groups_[group], row);
  model_.refresh(groups_[group]);
}

// An emptied group stays in place, for the caller to fill or drop.
void Chain::leave(Index row) {
  Group& group = groups_[labels_[row]];
  if (group.size() == 1) {
    group = model_.empty();
  } else {
    add(group, row, -1);
    model_.refresh(group);
  }
}

double Chain::log_count_weight(int count) const {
  return model_.log_count_prior(count) - penalty_ * std::abs(count - target_count_);
}

double Chain::log_joint() const {
  double sum = model_.log_count_prior(count());
  for (const Group& group : groups_) sum += model_.log_factor(group);
  return sum;
}

// Turns `weights_` from logarithms into weights, and draws one.
int Chain::choose() {
  const double top = std::ranges::max(weights_);
  for (double& weight : weights_) {
    if (weight == top) {
      weight = 1;
    } else {
      weight = weight > top - negligible ? std::exp(weight - top) : 0;
    }
  }
  return static_cast<int>(random_.categorical(weights_));
}

// A row that is alone in its group has that group as its new one.
void Chain::reassign(Index row, bool count_may_change) {
  if (row % 1024 == 0) Context::poll();
  weights_.resize(count() + 1);
  if (partial_[row]) {
    reassign_partial(row, count_may_change);
    return;
  }
  const std::span<const double> x = points_.row(row);
  const int own = labels_[row];
  const bool alone = groups_[own].size() == 1;
  const int others = alone ? count() - 1 : count();
  const double log_new = log_alone_[row] + log_count_weight(others + 1) - log_count_weight(others);
  const double log_own =
      alone ? log_new
            : model_.log_rejoin(groups_[own], x) + model_.log_levels(groups_[own], row, true);
  for (int c = 0; c < count(); ++c) {
    if (c == own) continue;
    const Group& group = groups_[c];
    const double base = 1 + group.shrink * group.distance(x);
    const double constant = group.constant + model_.log_levels(group, row);
    const double at_most = constant - group.exponent * log_lower_bound(base);
    weights_[c] =
        at_most < log_own - negligible ? -HUGE_VAL : constant - group.exponent * std::log(base);
  }
  weights_[own] = log_own;
  weights_.back() = count_may_change && !alone ? log_new : -HUGE_VAL;
  const int chosen = choose();
  if (chosen == own) return;
  leave(row);
  join(row, chosen);
  if (alone) drop_group(own);
}

// Draws the group from the observed cells alone, and then the missing cells from that group.
void Chain::reassign_partial(Index row, bool count_may_change) {
  const int own = labels_[row];
  const bool alone = groups_[own].size() == 1;
  const int others = alone ? count() - 1 : count();
  leave(row);
  partial_row_.cells = points_.row(row);
  partial_row_.observed = observed_first(observed_.row(row), partial_row_.order);
  for (int c = 0; c < count(); ++c) {
    weights_[c] = model_.log_join(groups_[c], partial_row_) + model_.log_levels(groups_[c], row);
  }
  const double log_birth = log_count_weight(others + 1) - log_count_weight(others);
  if (alone) weights_[own] += log_birth;
  weights_.back() = count_may_change && !alone
                        ? model_.log_join(model_.empty(), partial_row_) + log_birth
                        : -HUGE_VAL;
  const int chosen = choose();
  model_.draw_missing(chosen < count() ? groups_[chosen] : model_.empty(), partial_row_, random_);
  join(row, chosen);
  if (alone && chosen != own) drop_group(own);
}

void Chain::reassign_rows() {
  if (++sweeps_ % 8 == 0) rebuild();  // Sheds the rounding that removals leave in the moments.
  for (Index i = 0; i < points_.rows(); ++i) reassign(i, true);
}

// Appends the group's rows to `members_`.
void Chain::gather(int group) {
  for (Index i = 0; i < points_.rows(); ++i) {
    if (labels_[i] == group) members_.push_back(i);
  }
}

// Sequential allocation: the two anchors found `sides_`, and the other members join one or the
// other in random order, each by its predictive weight. The choices are drawn, or else those that
// reproduce the present groups. Returns their log probability. A side's predictive is refreshed
// only when it has grown by a third, which is valid because it depends on earlier choices alone.
double Chain::allocate(bool draw) {
  random_.shuffle(std::span(members_).subspan(2));
  std::array<Index, 2> refreshed_at = {1, 1};
  for (const int side : {0, 1}) {
    clear(sides_[side]);
    add(sides_[side], members_[side]);
    model_.refresh(sides_[side]);
  }
  moved_.assign(1, members_[1]);
  double log_probability = 0;
  for (const Index row : std::span(members_).subspan(2)) {
    const double lead = log_join(sides_[1], row) - log_join(sides_[0], row);
    const double odds = std::exp(-std::abs(lead));  // Of the less likely side.
    const bool second =
        draw ? (lead > 0) == random_.chance(1 / (1 + odds)) : labels_[row] == labels_[members_[1]];
    log_probability -= std::log(1 + odds) + (second == (lead > 0) ? 0 : std::abs(lead));
    if (second) moved_.push_back(row);
    const int side = second ? 1 : 0;
    add(sides_[side], row);
    if (3 * sides_[side].size() >= 4 * refreshed_at[side]) {
      model_.refresh(sides_[side]);
      refreshed_at[side] = sides_[side].size();
    }
  }
  for (Group& side : sides_) model_.refresh(side);
  return log_probability;
}

void Chain::propose_split() {
  const auto whole = static_cast<int>(random_.below(count()));
  const Index size = groups_[whole].size();
  if (size < 2 || std::isinf(model_.log_count_prior(count() + 1))) return;
  members_.clear();
  gather(whole);
  std::swap(members_[0], members_[random_.below(size)]);
  std::swap(members_[1], members_[1 + random_.below(size - 1)]);
  const double log_allocation = allocate(true);
  const double log_ratio = log_count_weight(count() + 1) - log_count_weight(count()) +
                           model_.log_factor(sides_[0]) + model_.log_factor(sides_[1]) -
                           model_.log_factor(groups_[whole]) +
                           log_choice_ratio(sides_[0], sides_[1], count() + 1) - log_allocation;
  if (std::log(random_.uniform()) >= log_ratio) return;
  for (const Index row : moved_) labels_[row] = count();
  groups_[whole] = sides_[0];
  groups_.push_back(sides_[1]);
  ++accepted_;
}

void Chain::propose_merge() {
  if (count() < 2) return;
  const auto first = static_cast<int>(random_.below(count()));
  const auto second = static_cast<int>((first + 1 + random_.below(count() - 1)) % count());
  merged_.rows = groups_[first].rows;
  merged_.rows.add(groups_[second].rows);
  merged_.counts = groups_[first].counts;
  for (std::size_t l = 0; l < merged_.counts.size(); ++l)
    merged_.counts[l] += groups_[second].counts[l];
  model_.refresh(merged_);
  const double log_ratio = log_count_weight(count() - 1) - log_count_weight(count()) +
                           model_.log_factor(merged_) - model_.log_factor(groups_[first]) -
                           model_.log_factor(groups_[second]) -
                           log_choice_ratio(groups_[first], groups_[second], count());
  // The reverse allocation has probability 1 at most, so this refusal does not need it.
  const double threshold = std::log(random_.uniform());
  if (threshold >= log_ratio) return;

  members_.clear();
  gather(first);
  gather(second);
  const Index first_size = groups_[first].size();
  std::swap(members_[0], members_[random_.below(first_size)]);
  std::swap(members_[1], members_[first_size + random_.below(groups_[second].size())]);
  if (threshold >= log_ratio + allocate(false)) return;
  for (const Index row : moved_) labels_[row] = first;
  groups_[first] = merged_;
  drop_group(second);
  ++accepted_;
}

void Chain::split_or_merge() {
  ++proposed_;
  if (random_.chance(split_chance)) {
    propose_split();
  } else {
    propose_merge();
  }
}

void Chain::sweep() {
  reassign_rows();
  for (int i = 0; i < proposals_per_sweep; ++i) split_or_merge();
}

void Chain::steer_to(int count) {
  target_count_ = count;
  for (penalty_ = 1; this->count() != count; penalty_ *= 1.1) {
    if (std::isinf(penalty_)) throw std::runtime_error("the sampler could not reach the count.");
    sweep();
  }
  penalty_ = 0;
}

Matrix Chain::memberships(int sweeps) {
  const Index rows = points_.rows();
  std::vector<Index> anchors(count());
  std::vector<double> margins(count(), -HUGE_VAL);
  for (Index i = 0; i < rows; ++i) {
    const int own = labels_[i];
    double rival = -HUGE_VAL;
    for (int c = 0; c < count(); ++c) {
      if (c != own) rival = std::max(rival, log_join(groups_[c], i));
    }
    // Drawn cells would make a row look surer than it is, so a complete row is preferred.
    const double margin = log_join(groups_[own], i) - rival - (partial_[i] ? 1e9 : 0);
    if (margin >= margins[own]) {
      margins[own] = margin;
      anchors[own] = i;
    }
  }

  Matrix shares(rows, count());
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    if (sweep % 8 == 0) rebuild();
    for (Index i = 0; i < rows; ++i) {
      if (i == anchors[labels_[i]]) {
        shares(i, labels_[i]) = 1;
        continue;
      }
      reassign(i, false);
      const double total = sweeps * std::accumulate(weights_.begin(), weights_.end(), 0.0);
      for (int c = 0; c < count(); ++c) shares(i, c) += weights_[c] / total;
    }
  }
  return shares;
}

}  // namespace posterity::engines
