#include "cluster/search/slots.h"

#include <algorithm>
#include <cmath>

#include "base/context.h"

namespace posterity {
namespace {

/// Nats that a row may lose by a fusion, for each dimension. A mild skew or bend costs less, so
/// only a cluster of a really other shape stays a union of slots.
constexpr double loss_a_dimension = 0.06;
/// Expected moments favour the slots under which they were taken, by about this for a missing cell.
constexpr double loss_a_missing_cell = 0.5;
/// A discrete column holds far less than a dimension does.
constexpr double loss_a_discrete_column = 0.02;

/// Fuses the pair with the largest gain while that is positive, or there are over `max_slots`.
void fuse_by(const Observations& sample, SlotState& state, Index max_slots, const auto& gain_of) {
  std::vector<Slot>& slots = state.slots;
  const auto count = std::ssize(slots);
  Matrix gains(count, count, -HUGE_VAL);
  for (Index a = 0; a < count; ++a) {
    Context::poll();
    for (Index b = a + 1; b < count; ++b) gains(a, b) = gain_of(slots[a], slots[b]);
  }
  for (Index left = count; left > 1; --left) {
    Context::poll();
    const double* best = std::max_element(gains.data(), gains.data() + count * count);
    if (*best == -HUGE_VAL || (*best < 0 && left <= max_slots)) break;
    const Index a = (best - gains.data()) / count;
    const Index b = (best - gains.data()) % count;
    absorb(sample, slots[a], slots[b]);
    slots[b].weights.clear();
    for (Index c = 0; c < count; ++c) {
      gains(b, c) = gains(c, b) = -HUGE_VAL;
      if (c != a && !slots[c].weights.empty()) {
        gains(std::min(a, c), std::max(a, c)) = gain_of(slots[a], slots[c]);
      }
    }
  }
  std::erase_if(slots, [](const Slot& slot) { return slot.weights.empty(); });
  for (Slot& slot : slots) slot.parent = -1;
  update_prior(state);
}

}  // namespace

std::vector<double> unit_totals(const Rows& rows) {
  std::vector<double> totals(rows.stride());
  std::fill_n(totals.begin(), rows.count, 1);
  return totals;
}

void leave_out_outliers(const Sample& sample, SlotState& state) {
  const Rows& rows = sample.rows;
  const double remote = 30 + 4 * rows.dims;  // About six standard deviations in any dimension.
  std::vector<double> distances(rows.stride());
  state.totals.assign(rows.stride(), 0);
  for (const Slot& slot : state.slots) {
    score_rows(rows, slot.student.view(), distances.data(), nullptr);
    for (Index i = 0; i < rows.count; ++i) {
      if (distances[i] < remote) state.totals[i] = 1;
    }
  }
  em_step(sample, state);
}

void renumber_clusters(SlotState& state, int fixed) {
  std::vector<int> seen;
  for (Slot& slot : state.slots) {
    if (slot.cluster < fixed) continue;
    const auto found = std::ranges::find(seen, slot.cluster) - seen.begin();
    if (found == std::ssize(seen)) seen.push_back(slot.cluster);
    slot.cluster = fixed + static_cast<int>(found);
  }
}

int cluster_count(const SlotState& state) {
  return std::ranges::max_element(state.slots, {}, &Slot::cluster)->cluster + 1;
}

void replace_cluster(SlotState& state, int cluster, std::span<const int> rows, SlotState parts) {
  const int next = cluster_count(state);
  std::erase_if(state.slots, [&](const Slot& slot) { return slot.cluster == cluster; });
  for (Slot& slot : parts.slots) {
    std::vector<double> weights(state.totals.size());
    for (std::size_t i = 0; i < rows.size(); ++i) weights[rows[i]] = slot.weights[i];
    slot.weights = std::move(weights);
    slot.cluster = slot.cluster == 0 ? cluster : next + slot.cluster - 1;
    state.slots.push_back(std::move(slot));
  }
  for (const int i : rows) state.totals[i] = 1;
}

Slot cluster_as_slot(const Sample& sample, const SlotState& state, int cluster) {
  const auto first = std::ranges::find(state.slots, cluster, &Slot::cluster);
  Slot whole = *first;
  for (auto other = first + 1; other != state.slots.end(); ++other) {
    if (other->cluster == cluster) absorb(sample, whole, *other);
  }
  predict(state.prior, whole.moments, whole.student);
  return whole;
}

void fuse_slots(const Sample& sample, SlotState& state, int max_slots) {
  const double tolerance =
      sample.rows.dims * (loss_a_dimension + loss_a_missing_cell * sample.missing_share) +
      loss_a_discrete_column * sample.levels.columns;
  fuse_by(sample, state, max_slots, [&](const Slot& a, const Slot& b) -> double {
    if (a.cluster != b.cluster || a.stray || b.stray) return -HUGE_VAL;
    if (state.prior.family == Family::gaussian) return 1;
    return merge_gain(sample, state.prior, a, b) / (a.moments.size + b.moments.size) + tolerance;
  });
}

void fuse_needless_slots(const Observations& sample, SlotState& state, double price) {
  // In many dimensions a free shape explains two small groups cheaply, as one long one.
  const SlotPrior firm = rescale_prior(state.prior, 10);
  fuse_by(sample, state, std::ssize(state.slots), [&](const Slot& a, const Slot& b) {
    const double allowance = price + least_gain_a_row * (a.moments.size + b.moments.size);
    const double gain = merge_gain(sample, state.prior, a, b, -allowance) + allowance;
    return gain < 0 ? gain : std::min(gain, merge_gain(sample, firm, a, b, -allowance) + allowance);
  });
}

}  // namespace posterity
