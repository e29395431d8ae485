#include "cluster/search/large_tables.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "cluster/labels.h"
#include "cluster/search/relations.h"
#include "cluster/search/search.h"

namespace posterity {
namespace {

/// A slot with fewer sampled rows than this is too shaky to count as explaining its rows.
constexpr double trusted_size = 12;
/// A rare group needs so many remote rows, and the network is shown up to `rare_rows` of them.
constexpr Index least_rare_rows = 8;
constexpr int rare_rows = 24;
/// Slots this many standard deviations apart are two groups, and not a group and its tail.
constexpr double rare_separation = 6;
/// Rows are candidates from a little short of the outliers' limit of 1.
constexpr double nearly_remote = 0.7;

/// The share of rows that more rows may move to another cluster, which is about the error of a
/// border drawn from a thousand. Beyond it EM is no longer sharpening groups, but modelling their
/// tails.
constexpr double most_moved = 0.03;

/// In the log determinant of a covariance: a fifth more spread in one direction.
constexpr double like_volumes = 0.4;

struct QuickFit {
  Sample sample;
  SlotState state;
};

QuickFit quick_fit(const SlotModel& model, const FitTable& table, std::span<const Index> rows,
                   Random random) {
  QuickFit fit{.sample = take_sample(table, rows)};
  find_neighbours(fit.sample, random.split(0));
  Search search(fit.sample, model.settings, model.network, random.split(1));
  search.settle(most_probable(search.count_posterior()));
  fit.state = search.state();
  return fit;
}

/// Up to `count` rows that are outliers or nearly so, drawn so that the more remote ones are
/// likelier.
std::vector<Index> remote_rows(const CanonicalOrder& order, const std::vector<float>& remoteness,
                               Index count, Random random) {
  std::vector<std::pair<double, Index>> ranked;
  const auto consider = [&](Index row, std::uint64_t key) {
    const double far = std::min(remoteness[row], 4.0F);
    if (far > nearly_remote) ranked.emplace_back(random.split(key).uniform() / (far * far), row);
  };
  for (Index row = 0; row < std::ssize(order.keys); ++row) consider(row, order.keys[row]);
  for (Index position = 0; order.keys.empty() && position < std::ssize(order.rows); ++position) {
    consider(order.rows[position], position);
  }
  const auto end = ranked.begin() + std::min(count, std::ssize(ranked));
  std::ranges::partial_sort(ranked, end);
  std::vector<Index> rows;
  for (auto row = ranked.begin(); row != end; ++row) rows.push_back(row->second);
  return rows;
}

}  // namespace

std::vector<Index> fair_rows_and(const FitTable& table, Index count, std::span<const Index> extra) {
  std::vector<Index> rows;
  std::unordered_set<Index> taken;
  std::ranges::copy_if(extra, std::back_inserter(rows),
                       [&](Index row) { return taken.insert(row).second; });
  for (const Index row : table.fair_rows) {
    if (std::ssize(rows) >= count) break;
    if (!taken.contains(row)) rows.push_back(row);
  }
  return rows;
}

std::vector<Index> rows_of_rare_groups(const SlotModel& model, FitTable& table,
                                       const CanonicalOrder& order, Random random) {
  const Index limit = model.settings.max_rows;
  const auto fit_main_groups = [&] {
    SlotState state =
        quick_fit(model, table, fair_rows_and(table, limit, {}), random.split(0)).state;
    std::erase_if(state.slots, [](const Slot& slot) { return slot.moments.size < trusted_size; });
    return state;
  };
  if (table.space.dims() == 0) return {};
  SlotState main = fit_main_groups();
  if (main.slots.empty()) return {};

  std::vector<float> remoteness(table.points.rows());
  score_table(mixture_of(main, table.space, table.points.cols()), table.points,
              Scoring::remoteness_only, [&](const ScoredBlock& block) {
                for (std::size_t i = 0; i < block.rows.size(); ++i) {
                  remoteness[block.rows[i]] = static_cast<float>(block.remoteness[i]);
                }
              });
  const std::vector<Index> candidates = remote_rows(order, remoteness, limit, random.split(2));
  if (std::ssize(candidates) < least_rare_rows) return {};
  std::vector<Index> shown;
  for (const Index row : candidates) {
    if (remoteness[row] > 1 && std::ssize(shown) < limit / 20) shown.push_back(row);
  }
  if (table.space.projection && std::ssize(shown) >= least_rare_rows) {
    table.space.projection =
        principal_projection(table.rows(fair_rows_and(table, limit, shown)).values, max_slot_dims);
    main = fit_main_groups();
  }
  auto [remote, found] = quick_fit(model, table, candidates, random.split(3));

  std::ranges::stable_sort(found.slots, std::greater(),
                           [](const Slot& s) { return s.moments.size; });
  std::vector<Index> rare;
  for (const Slot& slot : found.slots) {
    const auto stands_apart = [&](const Slot& other) {
      return Discriminant(slot.student, other.student, table.space.dims()).length >
             rare_separation * rare_separation;
    };
    if (slot.moments.size < least_rare_rows || !std::ranges::all_of(main.slots, stands_apart) ||
        std::ssize(rare) + rare_rows > limit / 4) {
      continue;
    }
    for (Index i = 0, taken = 0; i < remote.rows.count && taken < rare_rows; ++i) {
      if (slot.weights[i] > 0.5) rare.push_back(remote.source[i]), ++taken;
    }
  }
  return rare;
}

void carry_over(const Sample& sample, SlotState& state) {
  leave_out_outliers(sample, state);
  const std::vector<int> first = preferred_slots(state, sample.rows.count);
  // Clusters of one slot each and of like volumes have no tails to model, and only vague borders.
  const auto [least, most] =
      std::ranges::minmax_element(state.slots, {}, [](const Slot& s) { return s.student.log_det; });
  const bool alike = std::ssize(state.slots) == cluster_count(state) &&
                     most->student.log_det - least->student.log_det < like_volumes;
  if (alike) return converge(sample, state);
  converge(sample, state, 1, [&](const SlotState& next) {
    const std::vector<int> slots = preferred_slots(next, sample.rows.count);
    Index moved = 0;
    for (Index i = 0; i < sample.rows.count; ++i) {
      moved += next.slots[slots[i]].cluster != next.slots[first[i]].cluster ? 1 : 0;
    }
    return moved <= most_moved * sample.rows.count;
  });
}

}  // namespace posterity
