#include "cluster/search/segments.h"

#include <algorithm>
#include <cmath>

#include "cluster/search/relations.h"

namespace posterity {
namespace {

/// Under EM the halves of one group drift together until they share every row. At this inverse
/// temperature they part the rows between them, as in k-means, and each keeps its own shape.
constexpr double segment_inverse_temperature = 3;
/// Up to so many clusters, splits are chosen by their evidence, which takes a fit for each.
constexpr int most_weighed_clusters = 20;
/// A small cluster is a group, and not the tail of another, if it is this many standard deviations
/// from all the large ones.
constexpr double distinct_separation = 6;
/// A label takes a part of a cluster if it has this share of the cluster's labelled rows. Fewer are
/// rows that overlap from a neighbour.
constexpr double least_label_share = 0.25;

/// The fewest rows of a segment: 3% of them or 20, but no more than 40% of an even share.
double usable_size(Index rows, int count) {
  return std::min(std::max(0.03 * rows, 20.0), 0.4 * rows / count);
}

/// By the rows that prefer each.
std::vector<double> cluster_sizes(const SlotState& state, Index rows) {
  std::vector<double> sizes(cluster_count(state));
  for (const int slot : preferred_slots(state, rows)) ++sizes[state.slots[slot].cluster];
  return sizes;
}

int labels_of(const SlotState& state) {
  return state.known.empty() ? 0 : std::ranges::max(state.known) + 1;
}

/// Drops the small clusters that are the tails of others, or single rows.
void drop_tails(const Sample& sample, SlotState& state, double usable) {
  const std::vector<double> sizes = cluster_sizes(state, sample.rows.count);
  const int labels = labels_of(state);
  std::vector<bool> dropped(sizes.size());
  for (const Slot& slot : state.slots) {
    const double size = sizes[slot.cluster];
    if (size >= usable || slot.cluster < labels || size == std::ranges::max(sizes)) continue;
    const auto is_near = [&](const Slot& other) {
      return sizes[other.cluster] >= usable &&
             shared_separation(sample, slot, other) < distinct_separation;
    };
    if (size < 3 || std::ranges::any_of(state.slots, is_near)) dropped[slot.cluster] = true;
  }
  if (std::erase_if(state.slots, [&](const Slot& slot) { return dropped[slot.cluster]; }) == 0) {
    return;
  }
  renumber_clusters(state, labels);
  em_step(sample, state);
}

/// Ward's method, on the clusters' means. Two labels are never joined.
void join_nearest(SlotState& state, int count) {
  const int dims = state.prior.dims;
  const int labels = labels_of(state);
  for (int left = cluster_count(state); left > count; --left) {
    std::vector<Moments> clusters(left);
    for (const Slot& slot : state.slots) {
      clusters[slot.cluster] = combine(clusters[slot.cluster], slot.moments, dims);
    }
    double least = HUGE_VAL;
    std::pair<int, int> nearest{left - 1, 0};
    for (int a = std::max(labels, 1); a < left; ++a) {
      for (int b = 0; b < a; ++b) {
        double square = 1e-12;
        for (int j = 0; j < dims; ++j) {
          square += std::pow(clusters[a].mean[j] - clusters[b].mean[j], 2);
        }
        const double cost = square / (1 / clusters[a].size + 1 / clusters[b].size);
        if (cost < least) least = cost, nearest = {a, b};
      }
    }
    for (Slot& slot : state.slots) {
      if (slot.cluster == nearest.first) slot.cluster = nearest.second;
    }
    renumber_clusters(state, labels);
  }
}

}  // namespace

std::optional<double> fit_given_count(const Sample& sample, SlotState& state, int count,
                                      Random random) {
  const Index rows = sample.rows.count;
  const double usable = usable_size(rows, count);
  const int found = cluster_count(state);
  if (state.prior.family == Family::general && rows > 6 * count) drop_tails(sample, state, usable);
  const bool unchanged = found == count && cluster_count(state) == count;
  join_nearest(state, count);

  state.prior.light_tails = true;  // The fit then labels the rows as they are counted here.
  double inverse_temperature = 1;
  const auto refit = [&] {
    // No cluster may shrink below a usable size, or lose half of its rows if it is smaller already.
    std::vector<double> least = cluster_sizes(state, rows);
    for (double& size : least) size = size < usable ? size / 2 : usable;
    converge(sample, state, inverse_temperature, [&](const SlotState& next) {
      return std::ranges::equal(cluster_sizes(next, rows), least, std::greater_equal());
    });
  };
  while (cluster_count(state) < count) {
    // A round adds up to a quarter, so that hundreds of segments take a few dozen fits.
    const int have = cluster_count(state);
    std::vector<double> sizes = cluster_sizes(state, rows);
    for (int next = have; next < std::min(count, have + 1 + have / 4); ++next) {
      if (next == have && inverse_temperature == 1 && have < most_weighed_clusters &&
          split_most_evident_cluster(sample, state, usable, random)) {
        break;
      }
      inverse_temperature = segment_inverse_temperature;
      const auto largest = std::ranges::max_element(sizes);
      *largest /= 2;
      halve_cluster(sample, state, static_cast<int>(largest - sizes.begin()), random);
    }
    update_prior(state);
    if (cluster_count(state) < count) refit();
  }
  refit();
  if (unchanged) return std::nullopt;
  return inverse_temperature;
}

void follow_known_labels(const Sample& sample, SlotState& state, std::vector<int> known,
                         int labels) {
  const int clusters = cluster_count(state);
  Matrix votes(clusters, labels);
  for (const Slot& slot : state.slots) {
    for (Index i = 0; i < sample.rows.count; ++i) {
      if (known[i] >= 0) votes(slot.cluster, known[i]) += slot.weights[i];
    }
  }
  std::vector<std::vector<int>> claims(clusters);
  for (int label = 0; label < labels; ++label) {
    int home = 0;
    double all = 0;
    for (int c = 0; c < clusters; ++c) {
      all += votes(c, label);
      if (votes(c, label) > votes(home, label)) home = c;
    }
    for (int c = 0; c < clusters; ++c) {
      double labelled = 0;
      for (const double vote : votes.row(c)) labelled += vote;
      // One stray row is too little to claim a cluster that is labelled far less than others.
      const bool enough = votes(c, label) > std::max(least_label_share * labelled, 0.1 * all);
      if (c == home || enough) claims[c].push_back(label);
    }
  }

  std::vector<Slot> slots;
  for (int c = 0; c < clusters; ++c) {
    if (claims[c].size() < 2) {
      for (const Slot& slot : state.slots) {
        if (slot.cluster != c) continue;
        slots.push_back(slot);
        slots.back().cluster = claims[c].empty() ? labels + c : claims[c][0];
      }
      continue;
    }
    // Each label starts from its own rows, and from a few rows' worth of the whole cluster.
    const Slot whole = cluster_as_slot(sample, state, c);
    const double blend = std::min((sample.rows.dims + 2) / whole.moments.size, 0.5);
    for (const int label : claims[c]) {
      Slot& slot = slots.emplace_back(whole);
      slot.cluster = label;
      for (Index i = 0; i < sample.rows.count; ++i) {
        slot.weights[i] = known[i] == label ? 1 : blend * whole.weights[i];
      }
      read_rows(sample, state.prior, slot);
      slot.student.weight = whole.student.weight / static_cast<double>(claims[c].size());
    }
  }
  state.slots = std::move(slots);
  state.known = std::move(known);
  renumber_clusters(state, labels);
  em_step(sample, state);
  update_prior(state);
}

}  // namespace posterity
