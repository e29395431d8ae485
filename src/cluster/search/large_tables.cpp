#include "cluster/search/large_tables.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/context.h"
#include "cluster/search/search.h"

namespace posterity {
namespace {

/// A slot with fewer sampled rows than this is too shaky to count as explaining its rows.
constexpr double trusted_size = 12;
/// How many rows of a rare group the network is shown.
constexpr int rare_rows = 24;
constexpr Index refit_rows = 16'000;

/// The first `count` rows of the survey, or all, with `extra` added where they are not among them.
std::vector<Index> fair_rows_and(const Survey& survey, Index count,
                                 const std::vector<Index>& extra) {
  std::vector<Index> rows = extra;
  const std::unordered_set<Index> taken(extra.begin(), extra.end());
  for (auto row = survey.rows.begin(); row != survey.rows.end() && std::ssize(rows) < count;
       ++row) {
    if (!taken.contains(*row)) rows.push_back(*row);
  }
  return rows;
}

struct QuickFit {
  Sample sample;
  SlotState state;
};

QuickFit quick_fit(const SlotModel& model, MatrixView points, const Space& space,
                   const std::vector<Index>& rows, Random random) {
  QuickFit fit{.sample = take_sample(points, space, rows, random.split(0))};
  find_neighbours(fit.sample);
  Search search(fit.sample, model.settings, model.network, random.split(1));
  search.settle(median_count(search.count_posterior()), false);
  fit.state = search.state();
  return fit;
}

/// Up to `count` rows that are outliers or nearly so, drawn so that the more remote ones are
/// likelier.
std::vector<Index> remote_rows(const Survey& survey, const std::vector<float>& remoteness,
                               Index count, Random random) {
  std::vector<std::pair<double, Index>> ranked;
  for (Index position = 0; position < std::ssize(survey.rows); ++position) {
    const double far = std::min(remoteness[survey.rows[position]], 4.0F);
    if (far > 0.7) ranked.emplace_back(random.split(position).uniform() / (far * far), position);
  }
  const auto end = ranked.begin() + std::min(count, std::ssize(ranked));
  std::ranges::partial_sort(ranked, end);
  std::vector<Index> rows;
  for (auto row = ranked.begin(); row != end; ++row) rows.push_back(survey.rows[row->second]);
  return rows;
}

/// Whether the slots are several of their standard deviations apart, as a group is and a tail is
/// not.
bool stands_apart(const Student& candidate, const Student& main, int dims) {
  Symmetric sum;
  Symmetric root;
  Point gap;
  for (int e = 0; e < packed_size(dims); ++e) sum[e] = candidate.scale[e] + main.scale[e];
  for (int j = 0; j < dims; ++j) gap[j] = candidate.mean[j] - main.mean[j];
  cholesky(sum.data(), dims, root.data());
  return whiten(root.data(), dims, gap.data()) > 18;
}

}  // namespace

RowChoice choose_rows(const SlotModel& model, MatrixView points, const Survey& survey,
                      const Space& space, Random random) {
  const Index limit = model.settings.max_rows;
  RowChoice choice{.space = space, .rows = fair_rows_and(survey, limit, {})};
  const auto fit_main_groups = [&] {
    SlotState state = quick_fit(model, points, choice.space, choice.rows, random.split(0)).state;
    std::erase_if(state.slots, [](const Slot& slot) { return slot.moments.size < trusted_size; });
    return state;
  };
  SlotState main = fit_main_groups();
  if (main.slots.empty()) return choice;

  std::vector<float> remoteness(points.rows());
  score_table(mixture_of(main, space, points.cols()), points, [&](const ScoredBlock& block) {
    for (std::size_t i = 0; i < block.rows.size(); ++i) {
      remoteness[block.rows[i]] = static_cast<float>(block.remoteness[i]);
    }
  });
  const std::vector<Index> candidates = remote_rows(survey, remoteness, limit, random.split(2));
  if (std::ssize(candidates) < 8) return choice;
  std::vector<Index> shown;
  for (const Index row : candidates) {
    if (remoteness[row] > 1 && std::ssize(shown) < limit / 20) shown.push_back(row);
  }
  if (space.projection && std::ssize(shown) >= 8) {
    Matrix values = standardise(space, points, fair_rows_and(survey, limit, shown));
    shape_columns(space, values);
    choice.space.projection = principal_projection(values, max_slot_dims);
    main = fit_main_groups();
  }
  auto [remote, found] = quick_fit(model, points, choice.space, candidates, random.split(3));

  std::ranges::stable_sort(found.slots, std::greater(),
                           [](const Slot& s) { return s.moments.size; });
  for (const Slot& slot : found.slots) {
    const bool is_group =
        slot.moments.size >= 8 && std::ranges::all_of(main.slots, [&](const Slot& other) {
          return stands_apart(slot.student, other.student, choice.space.dims());
        });
    if (!is_group || std::ssize(choice.rare) + rare_rows > limit / 4) continue;
    for (Index i = 0, taken = 0; i < remote.rows.count && taken < rare_rows; ++i) {
      if (slot.weights[i] > 0.5) choice.rare.push_back(remote.source[i]), ++taken;
    }
  }
  choice.rows = fair_rows_and(survey, limit, choice.rare);
  return choice;
}

SlotState refit_on_more_rows(SlotState state, MatrixView points, const Survey& survey,
                             const Space& space, const std::vector<Index>& rare, Random random) {
  const Sample sample = take_sample(points, space, fair_rows_and(survey, refit_rows, rare), random);
  const Rows& rows = sample.rows;
  // Outliers have no slots by now, so they get no weight, lest they stretch the others.
  std::vector<double> distances(rows.stride());
  state.totals.assign(rows.stride(), 0);
  for (Slot& slot : state.slots) {
    slot.weights.resize(rows.stride());
    score_rows(rows, slot.student.view(), nullptr, distances.data(), slot.weights.data());
    std::ranges::fill(slot.weights, 0);
    for (Index i = 0; i < rows.count; ++i) {
      if (distances[i] < 30 + 4 * rows.dims) state.totals[i] = 1;
    }
  }
  for (int step = 0; step < 3; ++step) {
    SlotState next = state;
    sweep(rows, next);
    if (next.slots.size() < state.slots.size()) break;
    state = std::move(next);
  }
  return state;
}

}  // namespace posterity
