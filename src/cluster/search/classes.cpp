#include "cluster/search/classes.h"

#include <algorithm>

#include "base/context.h"
#include "cluster/search/pieces.h"
#include "cluster/search/relations.h"

namespace posterity {
namespace {

/// Classes this many standard deviations apart share about one row in a hundred. The pieces into
/// which a latent trait cuts one class lie nearer.
constexpr double class_separation = 4.5;
/// Each round may double the slots, and the first ones are spent on poor splits of many classes.
constexpr int class_rounds = 12;

}  // namespace

SlotState distinct_classes(const Sample& sample, SlotState state, int most, Random random) {
  for (int round = 0; round < class_rounds && std::ssize(state.slots) < most; ++round) {
    const auto before = std::ssize(state.slots);
    for (Slot& slot : state.slots) slot.split_gain = 0;
    split_evident_slots(sample, state, least_piece_size, random);
    for (int step = 0; step < 3; ++step) {
      Context::poll();
      sweep(sample, state);
    }
    fuse_needless_slots(sample, state, volume_price);
    if (std::ssize(state.slots) <= before) break;
  }
  std::vector<Slot>& slots = state.slots;
  for (int a = 0; a < std::ssize(slots); ++a) {
    slots[a].cluster = a;
    for (int b = 0; b < a; ++b) {
      const int other = slots[b].cluster;
      if (other == a || shared_separation(sample, slots[a], slots[b]) > class_separation) continue;
      for (int c = 0; c < a; ++c) {
        if (slots[c].cluster == other) slots[c].cluster = a;
      }
    }
  }
  renumber_clusters(state);
  return state;
}

}  // namespace posterity
