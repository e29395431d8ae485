#include "cluster/search/slots.h"

#include <algorithm>
#include <cmath>

namespace posterity {

void read_rows(const Rows& rows, SlotState& state) {
  for (Slot& slot : state.slots) {
    slot.moments = measure(rows, slot.weights.data(), slot.student);
    predict(state.prior, slot.moments, slot.student);
  }
}

void update_prior(SlotState& state, double inertia) {
  std::vector<const Moments*> moments;
  moments.reserve(state.slots.size());
  for (const Slot& slot : state.slots) {
    if (!slot.stray) moments.push_back(&slot.moments);
  }
  if (moments.empty()) return;
  state.prior = refit_prior(state.prior, moments, inertia);
  for (Slot& slot : state.slots) predict(state.prior, slot.moments, slot.student);
}

void sweep(const Rows& rows, SlotState& state) {
  thread_local std::vector<double*> columns;
  columns.clear();
  // A slot's scores take the place of its weights, and its new weights the place of those.
  for (Slot& slot : state.slots) {
    slot.distances.resize(rows.stride());
    score_rows(rows, slot.student.view(), slot.weights.data(), slot.distances.data(),
               slot.weights.data());
    columns.push_back(slot.weights.data());
  }
  share_rows(columns, 1, /*cutoff=*/7, state.totals.data(), rows.stride());
  read_rows(rows, state);
  double largest = 0;
  for (const Slot& slot : state.slots) largest = std::max(largest, slot.moments.size);
  std::erase_if(state.slots,
                [&](const Slot& slot) { return slot.moments.size < std::min(0.3, largest); });
}

std::vector<int> preferred_slots(const SlotState& state, Index rows) {
  std::vector<int> labels(rows);
  std::vector<double> best(rows);
  for (int s = 0; s < std::ssize(state.slots); ++s) {
    const double* weights = state.slots[s].weights.data();
    for (Index i = 0; i < rows; ++i) {
      labels[i] += static_cast<int>(weights[i] > best[i]) * (s - labels[i]);
      best[i] = std::max(best[i], weights[i]);
    }
  }
  return labels;
}

void fuse_slots(const Sample& sample, SlotState& state, int max_slots) {
  const int dims = sample.rows.dims;
  // Nats that a row may lose. Expected moments favour the slots under which they were taken.
  const double tolerance = dims * (0.06 + 0.5 * sample.missing_share);
  std::vector<Slot>& slots = state.slots;
  const auto gain_of = [&](const Slot& a, const Slot& b) -> double {
    if (a.cluster != b.cluster || a.stray || b.stray) return -HUGE_VAL;
    if (state.prior.family == Family::gaussian) return 1;
    const Moments both = combine(a.moments, b.moments, dims);
    const double gain = log_evidence(state.prior, both) - log_evidence(state.prior, a.moments) -
                        log_evidence(state.prior, b.moments) -
                        split_entropy(a.weights.data(), b.weights.data(), sample.rows.stride());
    return gain / both.size + tolerance;
  };
  const auto count = std::ssize(slots);
  Matrix gains(count, count, -HUGE_VAL);
  for (Index a = 0; a < count; ++a) {
    for (Index b = a + 1; b < count; ++b) gains(a, b) = gain_of(slots[a], slots[b]);
  }
  for (Index left = count; left > 1; --left) {
    const double* best = std::max_element(gains.data(), gains.data() + count * count);
    if (*best == -HUGE_VAL || (*best < 0 && left <= max_slots)) break;
    const Index a = (best - gains.data()) / count;
    const Index b = (best - gains.data()) % count;
    slots[a].moments = combine(slots[a].moments, slots[b].moments, dims);
    for (Index i = 0; i < sample.rows.stride(); ++i) slots[a].weights[i] += slots[b].weights[i];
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

FittedMixture mixture_of(const SlotState& state, const Space& space, Index columns) {
  FittedMixture mixture{.columns = static_cast<int>(columns), .space = space};
  const int dims = state.prior.dims;
  for (const Slot& slot : state.slots) {
    const Student& s = slot.student;
    mixture.components.push_back({s.weight,
                                  s.dof,
                                  {s.mean.begin(), s.mean.begin() + dims},
                                  {s.scale.begin(), s.scale.begin() + packed_size(dims)}});
  }
  return mixture;
}

}  // namespace posterity
