#include "cluster/search/valleys.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "cluster/labels.h"
#include "cluster/search/classes.h"
#include "cluster/search/pieces.h"
#include "cluster/search/relations.h"

namespace posterity {
namespace {

constexpr int valley_bins = 48;
/// Pieces this many standard deviations apart have a valley between them without a test.
constexpr double plain_valley = 12;
/// A piece joins only one of the pieces that are this many times its size, so that a thin bridge or
/// a halo does not join two groups.
constexpr double bridge_ratio = 5;
/// Before the links are seen, a valley has the odds of 3 to 100, and that is worth ten links.
constexpr double prior_valleys = 0.3;
constexpr double prior_links = 10;
/// Two pieces of one group often show a dip that is worth nothing, which must not pass for a
/// valley.
constexpr double most_valley_chance = 0.25;
/// Without a valley, under one link in fifty reaches this evidence.
constexpr double clear_valley = 4;
/// The network takes the lumps of a class for one cluster, and valleys do not. So they overrule it
/// only with this many times the clusters that it can count, or where this share of the pieces are
/// groups by themselves, or with this many times the rows that it saw.
constexpr double lumpy_excess = 2;
constexpr double plain_share = 0.8;
constexpr Index unseen_ratio = 4;
/// Classes in discrete columns are joined with a margin already, and need less of an excess.
constexpr double class_excess = 1.2;
/// Each round may split every piece once.
constexpr int split_rounds = 4;
constexpr int fuse_rounds = 3;
/// A few pieces are looked for in about so many rows, which show any split that gains enough for
/// each row. All rows then fit them, and are the evidence for valleys.
constexpr Index searched_rows = 16'000;
constexpr Index searched_rows_a_piece = 1000;

/// Replaces the values by the nearest falling sequence, pooling adjacent violators.
void make_falling(std::span<double> values) {
  for (std::size_t end = 1; end < values.size(); ++end) {
    std::size_t begin = end;
    double sum = values[end];
    while (begin > 0 && values[begin - 1] * (end + 1 - begin) < sum) sum += values[--begin];
    std::ranges::fill(values.subspan(begin, end + 1 - begin), sum / (end + 1 - begin));
  }
}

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

/// The fit is left rough once it has fewer than `needed` pieces.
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

struct Link {
  double evidence = 0;  ///< For a valley.
  int a = 0;
  int b = 0;
};

/// The evidence for a valley between two pieces, in their rows and those of the `bridges`.
double weigh_link(const Sample& part, const SlotState& state,
                  std::span<const std::vector<int>> members, const Link& link,
                  std::span<const int> bridges) {
  const Slot& first = state.slots[link.a];
  const Slot& second = state.slots[link.b];
  const Discriminant line(first.student, second.student, part.rows.dims);
  if (line.separation() > plain_valley) return plain_valley * line.separation();
  std::vector<RowOnLine> rows;
  const auto add = [&](int slot, int role) {
    for (const int i : members[slot]) {
      const double along = line.along(part.sketch.row(i));
      if (!std::isnan(along)) rows.push_back({along, state.slots[slot].weights[i], role});
    }
  };
  add(link.a, 0);
  add(link.b, 1);
  for (const int bridge : bridges) add(bridge, -1);
  // Among links without any valley, the shortest comes first.
  return std::max(valley_evidence(rows), line.separation() - 1000);
}

/// Every pair of pieces, by rising evidence of a valley.
std::vector<Link> weigh_links(const Sample& part, const SlotState& state) {
  const auto count = static_cast<int>(state.slots.size());
  std::vector<std::vector<int>> members(count);
  Matrix alone(count, count, HUGE_VAL);
  std::vector<Link> links;
  for (int a = 0; a < count; ++a) {
    for (int i = 0; i < part.rows.count; ++i) {
      if (state.slots[a].weights[i] > 0) members[a].push_back(i);
    }
    for (int b = 0; b < a; ++b) links.push_back({0, a, b});
  }
  const int threads = part.rows.count > searched_rows ? Context::threads() : 1;
  parallel_for(std::ssize(links), threads, [&](Index l) {
    Link& link = links[l];
    link.evidence = weigh_link(part, state, members, link, {});
    alone(link.a, link.b) = alone(link.b, link.a) = link.evidence;
  });
  // A third piece that adjoins both may hold the very rows that seem to be lacking between them.
  std::vector<int> bridges;
  for (Link& link : links) {
    bridges.clear();
    for (int c = 0; link.evidence > 0 && c < count; ++c) {
      if (std::max(alone(link.a, c), alone(link.b, c)) < clear_valley) bridges.push_back(c);
    }
    if (!bridges.empty()) link.evidence = weigh_link(part, state, members, link, bridges);
  }
  std::ranges::stable_sort(links, {}, &Link::evidence);
  return links;
}

void join_groups(std::vector<int>& groups, const Link& link) {
  const int from = groups[link.a];
  const int to = groups[link.b];
  std::ranges::replace(groups, from, to);
}

/// Kruskal's spanning tree, whose links have the least evidence of a valley, in that order.
std::vector<Link> spanning_links(std::span<const Link> links, const SlotState& state) {
  std::vector<int> groups(state.slots.size());
  std::iota(groups.begin(), groups.end(), 0);
  std::vector<bool> attached(groups.size());
  std::vector<Link> tree;
  for (const Link& link : links) {
    if (groups[link.a] == groups[link.b]) continue;
    const auto size = [&](int s) { return state.slots[s].moments.size; };
    const auto [small, large] = std::ranges::minmax({link.a, link.b}, {}, size);
    if (size(large) > bridge_ratio * size(small)) {
      if (attached[small]) continue;
      attached[small] = true;
    }
    join_groups(groups, link);
    tree.push_back(link);
  }
  return tree;
}

/// The distribution of the number of groups. A valley's prior chance is the share of links that are
/// clearly valleys, so a doubtful one counts for more among fifty clear ones than alone.
std::vector<double> group_counts(std::span<const Link> tree, Index pieces) {
  const auto clear =
      std::ranges::count_if(tree, [](const Link& l) { return l.evidence > clear_valley; });
  const double share =
      std::min((prior_valleys + clear) / (prior_links + static_cast<double>(tree.size())),
               most_valley_chance);
  const auto chance = [&](const Link& link) {
    return 1 / (1 + (1 - share) / share * std::exp(-std::max(link.evidence, -50.0)));
  };
  std::vector<double> posterior(pieces);
  posterior[pieces - 1 - tree.size()] = 1;
  for (const Link& link : tree) {
    const double p = chance(link);
    for (Index k = pieces - 1; k > 0; --k) posterior[k] += p * (posterior[k - 1] - posterior[k]);
    posterior[0] *= 1 - p;
  }
  return posterior;
}

/// The groups of some of the sample's rows, as slots with weights on those rows alone.
Division find_groups(const Sample& sample, std::span<const int> rows,
                     std::span<const Moments> pieces, Index needed, int most, Random random) {
  const Sample part = numbers_of(sample, rows);
  Division division{fit_pieces_quickly(part, pieces, needed, random)};
  std::vector<Slot>& slots = division.state.slots;
  const std::vector<Link> tree = spanning_links(weigh_links(part, division.state), division.state);
  std::vector<double>& posterior = division.count_posterior = group_counts(tree, std::ssize(slots));
  for (; std::ssize(posterior) > most; posterior.pop_back()) {
    posterior[most - 1] += posterior.back();
  }
  if (std::ssize(posterior) < most) posterior.push_back(0);  // The last entry means "or more".
  std::vector<int> groups(slots.size());
  std::iota(groups.begin(), groups.end(), 0);
  const Index joins = std::min(std::ssize(slots) - most_probable(posterior), std::ssize(tree));
  for (const Link& link : std::span(tree).first(joins)) join_groups(groups, link);
  for (std::size_t s = 0; s < slots.size(); ++s) slots[s].cluster = groups[s];
  renumber_clusters(division.state);
  return division;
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

double valley_evidence(std::span<const RowOnLine> rows) {
  struct Side {
    double size = 1e-12, mean = 0, sd = 0;
  };
  std::array<Side, 2> sides;
  for (const RowOnLine& row : rows) {
    if (row.side < 0) continue;
    sides[row.side].size += row.weight;
    sides[row.side].mean += row.weight * row.position;
    sides[row.side].sd += row.weight * row.position * row.position;
  }
  for (Side& side : sides) {
    if (side.size < 2) return -HUGE_VAL;
    side.mean /= side.size;
    side.sd =
        std::sqrt(std::max(side.sd - side.size * side.mean * side.mean, 0.0) / (side.size - 1));
  }
  // From the higher peak to a little past the other, beyond which the density only falls.
  if (sides[0].size * sides[1].sd < sides[1].size * sides[0].sd) std::swap(sides[0], sides[1]);
  const double gap = sides[1].mean - sides[0].mean;
  const double width = (gap + std::copysign(2 * sides[1].sd, gap)) / valley_bins;
  if (!(std::abs(width) > 0)) return -HUGE_VAL;
  std::array<double, valley_bins> density{};
  for (const Side& side : sides) {
    const double sd = std::max(side.sd, std::abs(width) / 2);
    for (int bin = 0; bin < valley_bins; ++bin) {
      const double z = (sides[0].mean + (bin + 0.5) * width - side.mean) / sd;
      // The floor is a row or so in the valley, which then is no proof against it.
      density[bin] += side.size / sd * std::exp(-z * z / 2) + 1 / std::abs(gap + 1e-300);
    }
  }
  std::array<double, valley_bins> falling = density;
  const Index peak = std::ranges::is_sorted_until(density) - density.begin() - 1;
  make_falling(std::span(falling).subspan(peak));
  if (falling == density) return -HUGE_VAL;
  std::array<double, valley_bins> counts{};
  for (const RowOnLine& row : rows) {
    const double at = (row.position - sides[0].mean) / width;
    if (at >= 0 && at < valley_bins) counts[static_cast<int>(at)] += row.weight;
  }
  double evidence = 0;
  for (int bin = 0; bin < valley_bins; ++bin) {
    evidence += counts[bin] * std::log(density[bin] / falling[bin]);
  }
  return evidence;
}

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
    if (many || (gaussian && count > 1)) {
      read_rows(sample, division.state);
      if (!many) move_mode(division.count_posterior = found.count_posterior, count);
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
