#include "cluster/search/families.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cluster/labels.h"
#include "cluster/search/pieces.h"
#include "cluster/search/relations.h"

namespace posterity {
namespace {

/// In standard deviations. The prior's clusters are seldom so far apart.
constexpr double family_gap = 25;
constexpr Index least_family_rows = 10;
/// That some family hides further clusters has these odds, against those that the network gives a
/// table of its own. Otherwise each of many families would add its own chance of a false split.
constexpr double hidden_odds = 0.4;
/// The nats that a further slot must gain. With less, groups of a few dozen rows fall apart.
constexpr double hidden_price = 3 * volume_price;
/// The table's space must give this share of a family's rows the labels that they got alone.
constexpr double least_kept_share = 0.9;

/// Entry j is the probability of j more clusters than `count`, whose odds are multiplied by `odds`.
std::vector<double> further_counts(std::span<const double> posterior, Index count, double odds) {
  std::vector<double> further(std::max<Index>(std::ssize(posterior) - count, 0) + 1);
  for (Index k = 1; k <= std::ssize(posterior); ++k) {
    further[std::max<Index>(k - count, 0)] += posterior[k - 1] * (k > count ? odds : 1);
  }
  const double sum = std::reduce(further.begin(), further.end());
  for (double& probability : further) probability /= sum;
  return further;
}

/// The distribution of the sum of a count and further ones. The last entry means "or more".
std::vector<double> add_counts(std::span<const double> counts, std::span<const double> further,
                               Index most) {
  std::vector<double> sums(most);
  for (Index k = 0; k < std::ssize(counts); ++k) {
    for (Index j = 0; j < std::ssize(further); ++j) {
      sums[std::min(k + j, most - 1)] += counts[k] * further[j];
    }
  }
  return sums;
}

std::vector<double> cut_off(std::span<const double> counts, Index most) {
  return add_counts(counts, std::array{1.0}, most);
}

/// The components that a family has alone, as slots in the table's space with a prior of their own.
/// There are none if that space cannot tell them apart. A lone cloud, above all a small or wide
/// one, leaves the network in doubt, so slots that the evidence does not ask for are joined.
std::optional<SlotState> as_slots(const Observations& part, MatrixView cells,
                                  const FittedMixture& alone, const SlotPrior& prior,
                                  const Student& guide) {
  SlotState state{.prior = prior, .totals = std::vector<double>(part.rows.stride())};
  state.prior.any_scale = true;
  for (const int cluster : likeliest(alone.membership)) {
    state.slots.push_back({.weights = state.totals, .student = guide, .cluster = cluster});
  }
  score_table(alone, cells, Scoring::with_shares, [&](const ScoredBlock& block) {
    for (Index i = 0; i < std::ssize(block.rows); ++i) {
      if (block.remoteness[i] > 1) continue;
      state.totals[block.rows[i]] = 1;
      for (Index s = 0; s < block.shares.rows(); ++s) {
        state.slots[s].weights[block.rows[i]] = block.shares(s, i);
      }
    }
  });
  // Each step forgets more of the blurred prior, and of what the guide made of missing cells.
  constexpr int steps = 6;
  for (int step = 0; step < steps; ++step) {
    read_rows(part, state);
    update_prior(state);
  }
  const std::vector<int> before = preferred_slots(state, part.rows.count);
  em_step(part, state);
  const std::vector<int> after = preferred_slots(state, part.rows.count);
  Index kept = 0;
  for (Index i = 0; i < part.rows.count; ++i) {
    kept += state.slots[before[i]].cluster == state.slots[after[i]].cluster ? 1 : 0;
  }
  if (kept < least_kept_share * part.rows.count) return {};
  fuse_needless_slots(part, state, hidden_price);
  renumber_clusters(state);
  return state;
}

/// Each cluster's rows.
std::vector<double> cluster_sizes(const SlotState& state) {
  std::vector<double> sizes(cluster_count(state));
  for (const Slot& slot : state.slots) sizes[slot.cluster] += slot.moments.size;
  return sizes;
}

/// Whether `part` has more clusters of several rows than the family had. An outlier alone is none.
bool shows_more(const SlotState& part, const SlotState& whole, std::span<const int> clusters) {
  const auto has_rows = [](double size) { return size >= least_piece_size; };
  const std::vector<double> sizes = cluster_sizes(whole);
  return cluster_count(part) > std::ssize(clusters) &&
         std::ranges::count_if(cluster_sizes(part), has_rows) >
             std::ranges::count_if(clusters, has_rows, [&](int cluster) { return sizes[cluster]; });
}

}  // namespace

std::vector<ClusterFamily> find_families(const Sample& sample, const SlotState& state) {
  std::vector<int> heads(cluster_count(state));
  std::iota(heads.begin(), heads.end(), 0);
  // A slot that is nearly empty is as wide as its prior, and would reach across any gap.
  std::vector<double> needed(heads.size());
  for (const Slot& slot : state.slots) {
    needed[slot.cluster] = std::clamp(slot.moments.size, needed[slot.cluster], least_piece_size);
  }
  const auto is_slight = [&](const Slot& slot) { return slot.moments.size < needed[slot.cluster]; };
  for (const Slot& a : state.slots) {
    for (const Slot& b : std::span(state.slots.data(), &a)) {
      const int from = heads[a.cluster];
      const int to = heads[b.cluster];
      if (from == to || is_slight(a) || is_slight(b)) continue;
      if (Discriminant(a.student, b.student, sample.rows.dims).separation() < family_gap) {
        std::ranges::replace(heads, from, to);
      }
    }
  }
  if (std::ranges::count(heads, heads[0]) == std::ssize(heads)) return {};
  std::vector<ClusterFamily> families(heads.size());
  for (int c = 0; c < std::ssize(heads); ++c) families[heads[c]].clusters.push_back(c);
  const std::vector<int> slots = preferred_slots(state, sample.rows.count);
  for (int i = 0; i < sample.rows.count; ++i) {
    families[heads[state.slots[slots[i]].cluster]].rows.push_back(i);
  }
  const auto size = [](const ClusterFamily& family) { return std::ssize(family.rows); };
  if (sample.rows.count - size(std::ranges::max(families, {}, size)) < least_piece_size) return {};
  std::erase_if(families, [&](const auto& family) { return size(family) < least_family_rows; });
  return families;
}

bool divide_families(const Sample& sample, MatrixView points,
                     std::span<const ClusterFamily> families, int most,
                     const ClusterAlone& cluster_alone, Division& found) {
  SlotState& state = found.state;
  const int before = cluster_count(state);
  int count = before;
  bool is_doubted = false;
  // The doubt about fewer clusters stays the table's, and that about more is now the families'.
  std::vector<double> posterior = cut_off(found.count_posterior, before);
  std::vector<std::optional<SlotState>> parts(families.size());
  for (std::size_t f = 0; f < families.size(); ++f) {
    const auto& [clusters, rows] = families[f];
    Matrix cells(std::ssize(rows), points.cols());
    for (Index i = 0; i < cells.rows(); ++i) {
      std::ranges::copy(points.row(sample.source[rows[i]]), cells.row(i).begin());
    }
    const std::optional<SlotAnswer> alone = cluster_alone(cells);
    const Index more = alone ? alone->mixture.membership.cols() - std::ssize(clusters) : 0;
    if (more <= 0 || count + more > most) continue;
    const Slot& guide = *std::ranges::find(state.slots, clusters[0], &Slot::cluster);
    std::optional<SlotState> part =
        as_slots(select_rows(sample, rows), cells, alone->mixture, state.prior, guide.student);
    if (!part || !shows_more(*part, state, clusters)) continue;
    const std::vector<double> further = further_counts(alone->count_posterior, std::ssize(clusters),
                                                       hidden_odds / std::ssize(families));
    posterior = add_counts(posterior, further, most);
    is_doubted = true;
    if (further[0] >= 0.5) continue;
    count += cluster_count(*part) - static_cast<int>(clusters.size());
    parts[f] = std::move(part);
  }
  if (!is_doubted) return false;
  // The last entry stays the network's, or the one after the count.
  const Index entries =
      std::max<Index>(std::min(count + 1, most), std::ssize(found.count_posterior));
  found.count_posterior = cut_off(posterior, entries);
  move_mode(found.count_posterior, count);
  if (count == before) return false;

  for (std::size_t f = 0; f < families.size(); ++f) {
    if (!parts[f]) continue;
    const auto& [clusters, rows] = families[f];
    for (Slot& slot : state.slots) {
      if (std::ranges::count(clusters, slot.cluster) > 0) slot.cluster = clusters[0];
    }
    state.prior = parts[f]->prior;  // Of all priors, this one blurs the new slots least.
    replace_cluster(state, clusters[0], rows, std::move(*parts[f]));
  }
  renumber_clusters(state);
  return true;
}

}  // namespace posterity
