#include "cluster/search/valleys.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "cluster/labels.h"
#include "cluster/search/classes.h"
#include "cluster/search/links.h"
#include "cluster/search/pieces.h"
#include "cluster/search/relations.h"

namespace posterity {
namespace {

/// The network takes the lumps of a class for one cluster, and valleys do not. So they overrule it
/// only with this many times the clusters that it can count, or where this share of the pieces are
/// groups by themselves, or with this many times the rows that it saw.
constexpr double lumpy_excess = 2;
constexpr double plain_share = 0.8;
constexpr Index unseen_ratio = 4;
/// Classes in discrete columns are joined with a margin already, and need less of an excess.
constexpr double class_excess = 1.2;
/// Tails over many orders of magnitude take hundreds of pieces, and ever more as those are split.
/// From so many on, pieces that form groups of at least this many on average are left as they are.
constexpr Index least_cloud_pieces = 60;
constexpr Index pieces_a_cloud = 10;
/// Clusters with long tails take at least so many pieces each.
constexpr Index pieces_with_tails = 3;
/// Each round may split every piece once.
constexpr int split_rounds = 4;
constexpr int fuse_rounds = 3;
/// A few pieces are looked for in about so many rows, which show any split that gains enough for
/// each row. All rows then fit them, and are the evidence for valleys.
constexpr Index searched_rows = 16'000;
constexpr Index searched_rows_a_piece = 1000;

/// The given rows of a sample, with their numbers alone.
Sample numbers_of(const Sample& sample, std::span<const int> rows) {
  Sample part{{select_rows(sample, rows).rows}};
  part.missing_share = sample.missing_share;
  part.sketch = Matrix(std::ssize(rows), sample.rows.dims);
  for (Index i = 0; i < std::ssize(rows); ++i) {
    std::copy_n(sample.sketch.row(rows[i]).begin(), sample.rows.dims, part.sketch.row(i).begin());
  }
  return part;
}

void drop_small_pieces(SlotState& state) {
  const auto too_small = [](const Slot& slot) {
    return slot.moments.size < least_piece_size - 0.5;
  };
  if (!std::ranges::all_of(state.slots, too_small)) std::erase_if(state.slots, too_small);
}

void settle_pieces(const Sample& part, SlotState& state) {
  for (int step = 0; step < 3; ++step) {
    Context::poll();
    sweep(part, state);
    drop_small_pieces(state);
  }
}

bool are_few_clouds(const Sample& part, const SlotState& state) {
  const Index pieces = std::ssize(state.slots);
  return pieces >= least_cloud_pieces &&
         pieces_a_cloud * most_probable(group_counts(spanning_links(part, state), pieces)) <=
             pieces;
}

/// The fit is left rough once it has fewer than `needed` pieces, or they form a few clouds.
SlotState fit_pieces(const Sample& part, std::span<const Moments> pieces, Index needed,
                     Random& random) {
  const int dims = part.rows.dims;
  std::vector<double> variances;
  for (const Moments& piece : pieces) variances.push_back(mean_variance(piece, dims));
  const auto middle = variances.begin() + std::ssize(variances) / 2;
  std::ranges::nth_element(variances, middle);
  SlotState state{.prior = initial_prior(Family::general, dims, *middle),
                  .totals = unit_totals(part.rows)};
  state.prior.any_scale = state.prior.light_tails = true;
  for (const Moments& piece : pieces) state.slots.push_back({.moments = piece});
  update_prior(state);
  settle_pieces(part, state);
  for (int round = 0; round < split_rounds; ++round) {
    if (are_few_clouds(part, state)) return state;
    update_prior(state);
    if (split_evident_slots(part, state, 2 * least_piece_size, random) == 0) break;
    settle_pieces(part, state);
  }
  // Pieces of one Gaussian would creep for a hundred steps of EM, so the plainest are joined first.
  fuse_needless_slots(part, state, 0);
  // Many a split only made up for a fit that had not settled.
  for (int round = 0; round < fuse_rounds && std::ssize(state.slots) >= needed; ++round) {
    converge(part, state);
    const std::size_t before = state.slots.size();
    fuse_needless_slots(part, state, volume_price);
    drop_small_pieces(state);
    if (state.slots.size() == before) break;
  }
  return state;
}

/// The same from an even part of a long sample, with a last fit to all of it.
SlotState fit_pieces_quickly(const Sample& part, std::span<const Moments> pieces, Index needed,
                             Random& random) {
  const Index step =
      part.rows.count / std::max(searched_rows, searched_rows_a_piece * std::ssize(pieces));
  if (step < 2) return fit_pieces(part, pieces, needed, random);
  // A small piece keeps all rows within twice its radius, unless those are many: then it lies in a
  // larger group, in which they would make a lump.
  const int dims = part.rows.dims;
  std::vector<int> some;
  for (int i = 0; i < part.rows.count; i += static_cast<int>(step)) some.push_back(i);
  for (const Moments& piece : pieces) {
    if (piece.size >= 2 * least_piece_size * step) continue;
    const double reach = 4 * dims * mean_variance(piece, dims);
    std::vector<int> near;
    for (int i = 0; i < part.rows.count; ++i) {
      double square = 0;
      for (int j = 0; j < dims; ++j) square += std::pow(part.sketch(i, j) - piece.mean[j], 2);
      if (square < reach) near.push_back(i);
    }
    if (std::ssize(near) < 8 * least_piece_size * step)
      some.insert(some.end(), near.begin(), near.end());
  }
  std::ranges::sort(some);
  some.erase(std::ranges::unique(some).begin(), some.end());
  SlotState state = fit_pieces(numbers_of(part, some), pieces, needed, random);
  state.totals = unit_totals(part.rows);
  em_step(part, state);
  converge(part, state);
  return state;
}

/// The groups of some of the sample's rows, as slots with weights on those rows alone.
Division find_groups(const Sample& sample, std::span<const int> rows,
                     std::span<const Moments> pieces, Index needed, int most, Random random) {
  const Sample part = numbers_of(sample, rows);
  Division division{fit_pieces_quickly(part, pieces, needed, random)};
  std::vector<Slot>& slots = division.state.slots;
  const std::vector<Link> tree = spanning_links(part, division.state);
  std::vector<double>& posterior = division.count_posterior = group_counts(tree, std::ssize(slots));
  for (; std::ssize(posterior) > most; posterior.pop_back()) {
    posterior[most - 1] += posterior.back();
  }
  if (std::ssize(posterior) < most) posterior.push_back(0);  // The last entry means "or more".
  const Index joins = std::min(std::ssize(slots) - most_probable(posterior), std::ssize(tree));
  const std::vector<int> groups = joined_groups(std::span(tree).first(joins), std::ssize(slots));
  for (std::size_t s = 0; s < slots.size(); ++s) slots[s].cluster = groups[s];
  renumber_clusters(division.state);
  return division;
}

/// Whether a slot's own ellipsoid holds clearly fewer rows somewhere on its way to `goal`.
bool thins_out_towards(const Sample& sample, const Student& slot, const Point& goal) {
  constexpr int steps = 8;
  constexpr double standard_errors = 3;
  const int dims = sample.rows.dims;
  std::vector<double> distances(sample.rows.stride());
  Student moved = slot;
  double at_home = 0;
  for (int step = 0; step < steps; ++step) {
    for (int j = 0; j < dims; ++j)
      moved.mean[j] = std::lerp(slot.mean[j], goal[j], 1.0 * step / steps);
    score_rows(sample.rows, moved.view(), distances.data(), nullptr);
    const auto held =
        static_cast<double>(std::ranges::count_if(std::span(distances).first(sample.rows.count),
                                                  [&](double square) { return square < dims; }));
    if (step == 0) at_home = held;
    if (at_home - held > standard_errors * std::sqrt(at_home + held)) return true;
  }
  return false;
}

/// How many clusters are the tail of another: they have few rows, which grow only denser up to it.
int count_tails(const Sample& sample, const SlotState& state) {
  constexpr double most_share = 0.1;
  constexpr double most_separation = 4;
  std::vector<Slot> clusters(cluster_count(state));
  for (int c = 0; c < std::ssize(clusters); ++c) clusters[c] = cluster_as_slot(sample, state, c);
  return static_cast<int>(std::ranges::count_if(clusters, [&](const Slot& tail) {
    return std::ranges::any_of(clusters, [&](const Slot& core) {
      return tail.moments.size < most_share * core.moments.size &&
             Discriminant(tail.student, core.student, sample.rows.dims).separation() <
                 most_separation &&
             std::ranges::none_of(
                 state.slots,
                 [&](const Slot& part) {
                   return part.cluster == tail.cluster &&
                          thins_out_towards(sample, part.student, core.student.mean);
                 });
    });
  }));
}

/// Whether some piece is so small that the search's least variance blurs it.
bool has_fine_piece(std::span<const Moments> pieces, int dims) {
  return std::ranges::any_of(
      pieces, [&](const Moments& piece) { return mean_variance(piece, dims) < least_variance; });
}

/// Looks for groups within each cluster, or only within those that have a fine piece.
std::optional<Division> divide_clusters(const Sample& sample, const Division& found, int most,
                                        bool only_fine, Random random) {
  const int dims = sample.rows.dims;
  const int before = cluster_count(found.state);
  std::vector<std::vector<int>> members(before);
  const std::vector<int> slots = preferred_slots(found.state, sample.rows.count);
  for (int i = 0; i < sample.rows.count; ++i)
    members[found.state.slots[slots[i]].cluster].push_back(i);
  std::vector<std::optional<Division>> parts(before);
  parallel_for(before, only_fine ? 1 : Context::threads(), [&](Index c) {
    const std::vector<Moments> pieces = compact_pieces(sample.sketch, dims, members[c]);
    if (pieces.empty() || (only_fine && !has_fine_piece(pieces, dims))) return;
    parts[c] = find_groups(sample, members[c], pieces, 0, most, random.split(c));
  });
  std::optional<Division> division;
  for (int c = 0; c < before; ++c) {
    const int groups = parts[c] ? cluster_count(parts[c]->state) : 1;
    if (groups == 1 || cluster_count((division ? *division : found).state) + groups > most)
      continue;
    if (!division) division = found;
    replace_cluster(division->state, c, members[c], std::move(parts[c]->state));
  }
  if (!division) return {};
  division->state.prior.any_scale = true;
  read_rows(sample, division->state);
  move_mode(division->count_posterior, cluster_count(division->state));
  return division;
}

}  // namespace

std::optional<Division> divide_further(const Sample& sample, const Division& found,
                                       const SlotSettings& settings, Random random) {
  const int dims = sample.rows.dims;
  const int most = *settings.table_clusters;
  const int before = cluster_count(found.state);
  const bool at_limit = before == settings.max_clusters;
  if (sample.levels.columns > 0 && at_limit) {
    Division division{distinct_classes(sample, found.state, most, random.split(0)),
                      found.count_posterior};
    const int count = cluster_count(division.state);
    move_mode(division.count_posterior, count);
    if (count > class_excess * before && count <= most) return division;
  }
  std::vector<int> all(sample.rows.count);
  std::iota(all.begin(), all.end(), 0);
  const std::vector<Moments> pieces = compact_pieces(sample.sketch, dims, all);
  const bool unseen_rows = sample.rows.count > unseen_ratio * settings.max_rows;
  const bool only_numbers = sample.levels.columns == 0;
  if (std::ssize(pieces) > settings.max_clusters ||
      (unseen_rows && only_numbers && !pieces.empty())) {
    const Index needed = unseen_rows ? 0 : settings.max_clusters + 1;
    Division division = find_groups(sample, all, pieces, needed, most, random.split(1));
    const int count = cluster_count(division.state);
    const auto slots = std::ssize(division.state.slots);
    const bool many =
        count > (count >= plain_share * slots ? 1 : lumpy_excess) * settings.max_clusters;
    // Where each group is one Gaussian, all rows draw better borders than the network's sample did.
    const bool gaussian = unseen_rows && only_numbers && count == slots && count >= before;
    // In that sample a long tail may end in a clump, which all rows show to be no group. Where few
    // pieces fit them, the clump is a small Gaussian group, too near for a valley.
    const bool only_tails_lost = unseen_rows && only_numbers && count < before &&
                                 slots >= pieces_with_tails * before &&
                                 count == before - count_tails(sample, found.state);
    if (many || (gaussian && count > 1) || only_tails_lost) {
      read_rows(sample, division.state);
      if (many) return division;
      division.count_posterior = found.count_posterior;
      if (only_tails_lost) {  // The counts change places, since a tail may yet be a group.
        std::swap(division.count_posterior[count - 1], division.count_posterior[before - 1]);
      }
      move_mode(division.count_posterior, count);
      return division;
    }
    if (count == 1 && before == 1 && slots >= needed) return {};
  }

  const bool fine = std::ssize(pieces) > before && has_fine_piece(pieces, dims);
  if (!unseen_rows && !fine && !at_limit) return {};
  std::optional<Division> division =
      divide_clusters(sample, found, most, !unseen_rows && !at_limit, random.split(2));
  if (division && !unseen_rows && !fine && cluster_count(division->state) <= lumpy_excess * before)
    return {};
  return division;
}

}  // namespace posterity
