#include "cluster/networks/slots/examples.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "cluster/labels.h"
#include "cluster/search/search.h"
#include "metrics/matching.h"

namespace posterity {
namespace {

void add_slot_targets(const MixtureDraw& draw, const Sample& sample, const SlotState& state,
                      SlotExample& example) {
  const auto count = std::ssize(state.slots);
  Matrix origins(count, draw.num_components);
  std::vector<Index> main(count);
  for (Index s = 0; s < count; ++s) {
    const Slot& slot = state.slots[s];
    const std::span<double> origin = origins.row(s);
    double stray = 0;
    for (Index i = 0; i < sample.rows.count; ++i) {
      const Index row = sample.source[i];
      (draw.strays[row] ? stray : origin[draw.labels[row]]) += slot.weights[i];
    }
    const bool is_stray = stray > slot.moments.size / 2;
    example.strays.push_back(is_stray ? 1 : 0);
    example.weights.push_back(static_cast<float>(std::pow(slot.moments.size, 0.4)));
    main[s] = is_stray ? -1 : std::ranges::max_element(origin) - origin.begin();
    // A high power leaves the majority's cluster, softened where the majority is narrow.
    for (double& share : origin) share = std::pow(share / slot.moments.size, 6);
    const double sum = std::reduce(origin.begin(), origin.end()) + 1e-300;
    for (double& share : origin) share /= sum;
  }
  for (Index a = 0; a < count; ++a) {
    bool leads = main[a] >= 0;
    for (Index b = 0; b < count; ++b) {
      leads = leads && !(main[b] == main[a] && outranks(state, b, a));
      example.together.push_back(static_cast<float>(std::inner_product(
          origins.row(a).begin(), origins.row(a).end(), origins.row(b).begin(), 0.0)));
    }
    example.leaders.push_back(leads ? 1 : 0);
  }
}

void add_row_targets(const MixtureDraw& draw, const Sample& sample, const SlotState& state,
                     Random random, SlotExample& example) {
  const auto count = std::ssize(state.slots);
  Matrix scores(count, sample.rows.stride());
  std::vector<double> distances(sample.rows.stride());
  for (Index s = 0; s < count; ++s) {
    score_slot(sample, state.slots[s], distances.data(), scores.row(s).data());
    example.log_weights.push_back(static_cast<float>(std::log(state.slots[s].student.weight)));
  }
  std::vector<Index> rows;
  std::vector<Index> best(sample.rows.count);
  Matrix cost(draw.num_components, count);
  for (Index i = 0; i < sample.rows.count; ++i) {
    for (Index s = 0; s < count; ++s) best[i] = scores(s, i) > scores(best[i], i) ? s : best[i];
    if (draw.strays[sample.source[i]]) continue;
    rows.push_back(i);
    --cost(draw.labels[sample.source[i]], state.slots[best[i]].cluster);
  }
  const std::vector<int> matching = best_matching(cost);
  for (int taken = 0; taken < example_rows; ++taken) {
    const Index i = rows[random.below(std::ssize(rows))];
    const int truth = draw.labels[sample.source[i]];
    const int match = matching[truth];
    const bool matched = match >= 0 && cost(truth, match) < 0;
    for (Index s = 0; s < count; ++s) {
      const int cluster = state.slots[s].cluster;
      example.scores.push_back(
          static_cast<float>(std::max(scores(s, i) - scores(best[i], i), -80.0)));
      example.right.push_back(
          (matched ? cluster == match : cluster != state.slots[best[i]].cluster) ? 1 : 0);
    }
  }
}

}  // namespace

std::vector<SlotExample> collect_examples(const MixtureDraw& draw, const SlotSettings& settings,
                                          const SlotNetwork& network, Random random) {
  const CanonicalOrder order = canonical_order(draw.points, {settings.discrete, draw.levels});
  if (!order.varies()) return {};
  const FitTable table = prepare_table(draw.points, order, settings, random.split(0));
  Sample sample = take_sample(table, table.fair_rows);
  find_neighbours(sample, random.split(3));
  const std::set<int> occupied(draw.labels.begin(), draw.labels.end());
  const int count = std::min(static_cast<int>(occupied.size()), settings.max_clusters);
  std::vector<SlotExample> examples;
  Search search(sample, settings, network, random.split(1),
                [&](const SlotState& state, const SlotView& view, bool settled) {
                  SlotExample& example = examples.emplace_back(SlotExample{view, count});
                  add_slot_targets(draw, sample, state, example);
                  if (settled) add_row_targets(draw, sample, state, random.split(2), example);
                });
  search.settle(most_probable(search.count_posterior()));
  static_cast<void>(search.calibrate(search.count_posterior()));
  return examples;
}

}  // namespace posterity
