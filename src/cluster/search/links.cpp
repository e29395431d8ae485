#include "cluster/search/links.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/context.h"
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
/// A link without any valley has this evidence plus its length, so that the shortest comes first.
constexpr double no_valley = -1000;
/// These keep the work linear in the pieces, of which wide tails make hundreds that all overlap.
/// A piece is weighed without the rows that it has next to no share of, a link with the nearest
/// bridges alone, and a group that shows a dip towards so many of its nearest pieces looks no
/// further.
constexpr double least_share = 1e-3;
constexpr Index most_bridges = 8;
constexpr int most_dips = 16;

/// Replaces the values by the nearest falling sequence, pooling adjacent violators.
void make_falling(std::span<double> values) {
  for (std::size_t end = 1; end < values.size(); ++end) {
    std::size_t begin = end;
    double sum = values[end];
    while (begin > 0 && values[begin - 1] * (end + 1 - begin) < sum) sum += values[--begin];
    std::ranges::fill(values.subspan(begin, end + 1 - begin), sum / (end + 1 - begin));
  }
}

/// Weighs a link when it is first asked for. Most links of a lumpy cloud never are.
class Scales {
 public:
  Scales(const Sample& part, const SlotState& state)
      : part_(part),
        slots_(state.slots),
        members_(slots_.size()),
        alone_(std::ssize(slots_), std::ssize(slots_), NAN),
        separations_(alone_) {
    for (int s = 0; s < std::ssize(slots_); ++s) {
      for (int t = 0; t < s; ++t) separations_(s, t) = separations_(t, s) = line(s, t).separation();
      for (int i = 0; i < part.rows.count; ++i) {
        if (slots_[s].weights[i] > least_share) members_[s].push_back(i);
      }
    }
  }

  [[nodiscard]] double separation(int a, int b) const { return separations_(a, b); }

  /// The evidence for a valley in the two pieces' own rows. Threads may ask for different links.
  double alone(int a, int b) {
    const auto [low, high] = std::ranges::minmax({a, b});
    double& evidence = alone_(high, low);
    if (std::isnan(evidence)) evidence = weigh(high, low, {});
    return evidence;
  }

  /// A third piece that adjoins both may hold the very rows that seem to be lacking between them.
  double with_bridges(int a, int b) {
    const double evidence = alone(a, b);
    if (evidence <= 0 || separations_(a, b) > plain_valley) return evidence;
    std::vector<std::pair<double, int>> others;
    for (int c = 0; c < std::ssize(slots_); ++c) {
      if (c != a && c != b)
        others.emplace_back(std::max(separations_(a, c), separations_(b, c)), c);
    }
    const auto end = others.begin() + std::min(std::ssize(others), most_bridges);
    std::ranges::partial_sort(others, end);
    std::vector<int> bridges;
    for (const auto& [separation, c] : std::span(others.begin(), end)) {
      if (separation <= plain_valley && alone(a, c) < clear_valley && alone(b, c) < clear_valley)
        bridges.push_back(c);
    }
    return bridges.empty() ? evidence : weigh(a, b, bridges);
  }

 private:
  [[nodiscard]] Discriminant line(int a, int b) const {
    return {slots_[a].student, slots_[b].student, part_.rows.dims};
  }

  [[nodiscard]] double weigh(int a, int b, std::span<const int> bridges) const {
    if (separation(a, b) > plain_valley) return plain_valley * separation(a, b);
    Context::poll();
    const Discriminant between = line(a, b);
    std::vector<RowOnLine> rows;
    const auto add = [&](int slot, int side) {
      for (const int i : members_[slot]) {
        const double along = between.along(part_.sketch.row(i));
        if (!std::isnan(along)) rows.push_back({along, slots_[slot].weights[i], side});
      }
    };
    add(a, 0);
    add(b, 1);
    for (const int bridge : bridges) add(bridge, -1);
    return std::max(valley_evidence(rows), no_valley + separation(a, b));
  }

  const Sample& part_;
  std::span<const Slot> slots_;
  std::vector<std::vector<int>> members_;
  Matrix alone_;
  Matrix separations_;
};

void join_groups(std::vector<int>& groups, const Link& link) {
  const int from = groups[link.a];
  const int to = groups[link.b];
  std::ranges::replace(groups, from, to);
}

/// The trees that Kruskal's method grows.
class Forest {
 public:
  explicit Forest(std::span<const Slot> slots)
      : slots_(slots),
        groups_(joined_groups({}, std::ssize(slots))),
        attached_(slots.size()),
        sizes_(slots.size(), 1),
        dips_(slots.size()) {}

  [[nodiscard]] bool takes(const Link& link) const {
    const int hanger = hanger_of(link);
    return groups_[link.a] != groups_[link.b] && (hanger < 0 || !attached_[hanger]);
  }

  void add(const Link& link) {
    if (const int hanger = hanger_of(link); hanger >= 0) attached_[hanger] = true;
    sizes_[groups_[link.b]] += sizes_[groups_[link.a]];
    dips_[groups_[link.b]] = 0;
    join_groups(groups_, link);
    links.push_back(link);
  }

  /// How many dips the smaller of a link's groups has met since it last grew.
  int& dips(const Link& link) {
    return dips_[std::ranges::min({groups_[link.a], groups_[link.b]}, {},
                                  [&](int group) { return sizes_[group]; })];
  }

  std::vector<Link> links;

 private:
  /// The link's smaller piece if it is far smaller, or else -1.
  [[nodiscard]] int hanger_of(const Link& link) const {
    const auto size = [&](int s) { return slots_[s].moments.size; };
    const auto [small, large] = std::ranges::minmax({link.a, link.b}, {}, size);
    return size(large) > bridge_ratio * size(small) ? small : -1;
  }

  std::span<const Slot> slots_;
  std::vector<int> groups_;
  std::vector<bool> attached_;
  std::vector<int> sizes_;  ///< Of each group, in pieces.
  std::vector<int> dips_;
};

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

std::vector<Link> spanning_links(const Sample& part, const SlotState& state) {
  Scales scales(part, state);
  std::vector<Link> links;  // Each starts with the least evidence that it can have.
  for (int a = 0; a < std::ssize(state.slots); ++a) {
    for (int b = 0; b < a; ++b) links.push_back({no_valley + scales.separation(a, b), a, b});
  }
  std::ranges::stable_sort(links, {}, &Link::evidence);
  constexpr Index rows_worth_threads = 16'000;
  if (part.rows.count > rows_worth_threads) {
    const Index likely = std::min(std::ssize(links), 2 * std::ssize(state.slots));
    parallel_for(likely, [&](Index l) { scales.alone(links[l].a, links[l].b); });
  }

  Forest forest(state.slots);
  std::vector<Link> dipping;
  for (const Link& link : links) {
    if (!forest.takes(link)) continue;
    if (scales.separation(link.a, link.b) <= plain_valley && forest.dips(link) >= most_dips)
      continue;
    const double evidence = scales.with_bridges(link.a, link.b);
    if (evidence < no_valley + 2 * plain_valley) {
      forest.add(link);
    } else {
      ++forest.dips(link);
      dipping.push_back({evidence, link.a, link.b});
    }
  }
  std::ranges::stable_sort(dipping, {}, &Link::evidence);
  for (const Link& link : dipping) {
    if (forest.takes(link)) forest.add(link);
  }
  return std::move(forest.links);
}

// A valley's prior chance is the share of links that are clearly valleys, so a doubtful one counts
// for more among fifty clear ones than alone.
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

std::vector<int> joined_groups(std::span<const Link> links, Index pieces) {
  std::vector<int> groups(pieces);
  std::iota(groups.begin(), groups.end(), 0);
  for (const Link& link : links) join_groups(groups, link);
  return groups;
}

}  // namespace posterity
