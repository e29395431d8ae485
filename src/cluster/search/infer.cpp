#include "cluster/search/infer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>

#include "base/context.h"
#include "cluster/categories.h"
#include "cluster/labels.h"
#include "cluster/search/families.h"
#include "cluster/search/large_tables.h"
#include "cluster/search/search.h"
#include "cluster/search/segments.h"
#include "cluster/search/valleys.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

/// A given count is taken from the network's own grouping while it gives that many or more this
/// probability.
constexpr double plausible_count = 0.02;
/// A long table's fit is sure to read so many rows of each known label.
constexpr int labelled_rows = 100;

/// One search is enough if it gives its count this probability, and two are if their partitions
/// have this adjusted Rand index. On draws from the prior, further searches then add nothing.
constexpr double sure_alone = 0.7;
constexpr double agreeing = 0.8;

/// The network's last count stands for that many or more, and must not win for that alone. Where it
/// would, its probability is shared among the counts that it stands for, as in the prior.
std::vector<double> spread_last_count(std::vector<double> posterior) {
  constexpr double first_share = 0.25;
  constexpr int further_counts = 10;
  const double tail = posterior.back();
  if (most_probable(posterior) < std::ssize(posterior)) return posterior;
  std::vector<double> spread = posterior;
  spread.back() = first_share * tail;
  if (most_probable(spread) == std::ssize(spread)) return posterior;
  spread.resize(spread.size() + further_counts, (1 - first_share) * tail / further_counts);
  return spread;
}

struct Settled {
  Search search;
  double agreement = 0;  ///< The mean adjusted Rand index with the other searches.
};

/// Settles a copy of each search on `count` clusters. Returns the one that agrees best with the
/// others, among those that reached the count if any did. Its belief in the count breaks ties.
Settled most_central(const std::vector<std::optional<Search>>& unsettled, int count) {
  std::vector<Search> searches;
  searches.reserve(unsettled.size());
  for (const auto& search : unsettled) searches.emplace_back(*search).settle(count);
  std::vector<std::vector<int>> labels;
  std::vector<double> agreements(searches.size());
  for (std::size_t a = 0; searches.size() > 1 && a < searches.size(); ++a) {
    labels.push_back(searches[a].labels());
    for (std::size_t b = 0; b < a; ++b) {
      const double agreement = adjusted_rand_index(labels[a], labels[b]);
      agreements[a] += agreement;
      agreements[b] += agreement;
    }
  }
  const auto merit = [&](Index s) {
    constexpr double tie_break = 0.02;
    return std::pair(cluster_count(searches[s].state()) == count,
                     agreements[s] + tie_break * searches[s].count_posterior()[count - 1]);
  };
  const Index best = std::ranges::max(std::views::iota(Index{0}, std::ssize(searches)), {}, merit);
  return {std::move(searches[best]),
          agreements[best] / std::max<Index>(std::ssize(searches) - 1, 1)};
}

/// Runs one search, then two, then all that the model has, until the answer stands. They are
/// settled on the given count or else the most probable. A given one leaves P(k) as it is.
std::pair<Division, Calibration> run_searches(const SlotModel& model, const Sample& sample,
                                              std::optional<int> given, Random random) {
  const SlotSettings& settings = model.settings;
  std::vector<std::optional<Search>> searches;
  // Among discrete columns one search is more often sure of a poor partition.
  const int least = sample.levels.columns > 0 ? std::min(2, settings.chains) : 1;
  for (int wanted = least;; wanted = wanted == 1 ? 2 : settings.chains) {
    const Index done = std::ssize(searches);
    searches.resize(wanted);
    parallel_for(wanted - done, [&](Index c) {
      searches[done + c].emplace(sample, settings, model.network, random.split(2 + done + c));
    });
    std::vector<double> belief(settings.max_clusters);
    for (const auto& search : searches) {
      for (int k = 0; k < settings.max_clusters; ++k)
        belief[k] += search->count_posterior()[k] / wanted;
    }
    std::vector<double> posterior = settings.table_clusters ? spread_last_count(belief) : belief;
    int count = most_probable(posterior);
    const bool enough =
        wanted == settings.chains || (wanted == 1 && posterior[count - 1] >= sure_alone);
    // At a count of 1 any two partitions agree, whatever the doubt.
    if (!enough && (wanted == 1 || count == 1)) continue;
    std::optional<Settled> best;
    if (!enough) best = most_central(searches, count);
    if (best && best->agreement < agreeing) continue;

    if (given) {
      count = std::min(*given, upper_count(belief, plausible_count));
      for (int k = 1; k <= settings.max_clusters; ++k) belief[k - 1] = k == count ? 1 : 0;
    }
    if (given || !best) best = most_central(searches, count);
    const Calibration calibration = best->search.calibrate(belief);
    return {{best->search.state(), std::move(posterior)}, calibration};
  }
}

/// Keeps the given share of the network's doubt, which was about the few rows that it saw.
void temper(Calibration& calibration, const SlotState& state, double share) {
  const Matrix plain = uncalibrated(state).membership;
  calibration.inverse_temperature = std::pow(calibration.inverse_temperature, share);
  for (Index s = 0; s < plain.rows(); ++s) {
    for (Index c = 0; c < plain.cols(); ++c) {
      calibration.membership(s, c) = std::lerp(plain(s, c), calibration.membership(s, c), share);
    }
  }
}

struct KnownLabels {
  int count = 0;
  std::vector<int> of_rows;  ///< From 0, in the canonical order of their first rows.
  std::vector<Index> rows;   ///< The first few of each label.
};

KnownLabels number_labels(std::span<const int> known, const CanonicalOrder& order) {
  if (known.empty()) return {};
  struct Label {
    int number;
    int rows;
  };
  std::map<int, Label> labels;
  KnownLabels result;
  for (const Index row : order.rows) {
    if (known[row] < 0) continue;
    Label& label = labels.try_emplace(known[row], Label{result.count, 0}).first->second;
    result.count = static_cast<int>(labels.size());
    if (label.rows++ < labelled_rows) result.rows.push_back(row);
  }
  for (const int label : known) {
    result.of_rows.push_back(labels.contains(label) ? labels.at(label).number : -1);
  }
  return result;
}

/// Scales the rows' totals by their weights, to the same sum. Returns whether the weights differ.
bool weigh_rows(const Sample& sample, std::span<const double> weights, SlotState& state) {
  if (weights.empty()) return false;
  const auto weight = [&](Index row) { return weights[row]; };
  const auto [lightest, heaviest] = std::ranges::minmax(sample.source, {}, weight);
  if (weight(lightest) == weight(heaviest)) return false;
  double mean = 0;
  for (const Index row : sample.source) mean += weight(row) / weight(heaviest) / sample.rows.count;
  for (Index i = 0; i < sample.rows.count; ++i) {
    state.totals[i] *= weight(sample.source[i]) / weight(heaviest) / mean;
  }
  em_step(sample, state);
  return true;
}

/// Adds the clusters that the network could not see. Returns whether the slots changed.
bool look_closer(const SlotModel& model, const Sample& sample, MatrixView points,
                 const ClusterOptions& options, Random random, Division& found) {
  const SlotSettings& settings = model.settings;
  const std::vector<ClusterFamily> families = find_families(sample, found.state);
  if (families.empty() || cluster_count(found.state) >= settings.max_clusters) {
    std::optional<Division> finer = divide_further(sample, found, settings, random);
    if (finer) found = std::move(*finer);
    return finer.has_value();
  }
  ClusterOptions alone;
  alone.seed = options.seed;
  const auto cluster_alone = [&](MatrixView rows) -> std::optional<SlotAnswer> {
    const CanonicalOrder order =
        canonical_order(rows, {network_reads_levels(model), options.levels});
    if (!order.varies()) return {};
    return infer_slots(model, rows, order, alone);
  };
  return divide_families(sample, points, families, *settings.table_clusters, cluster_alone, found);
}

}  // namespace

std::vector<double> count_empty_components(const std::vector<double>& occupied, Index rows) {
  const auto most = std::ssize(occupied);
  std::vector<double> all(most);
  std::vector<double> odds(most);
  for (Index m = 1; m <= most; ++m) {
    double sum = odds[m - 1] = 1;
    for (Index k = m + 1; k <= most; ++k) {
      sum += odds[k - 1] = odds[k - 2] * static_cast<double>(k * (k - 1)) /
                           static_cast<double>((k - m) * (rows + k - 1));
    }
    for (Index k = m; k <= most; ++k) all[k - 1] += occupied[m - 1] * odds[k - 1] / sum;
  }
  return all;
}

SlotAnswer infer_slots(const SlotModel& model, MatrixView points, const CanonicalOrder& order,
                       const ClusterOptions& options) {
  const SlotSettings& settings = model.settings;
  const std::optional<int> given = options.num_clusters;
  const Random random(options.seed);
  KnownLabels known = number_labels(options.known, order);
  FitTable table = prepare_table(points, order, settings, random.split(0));

  const bool is_long = std::ssize(order.rows) > settings.max_rows;
  std::vector<Index> extra;
  if (is_long) extra = rows_of_rare_groups(model, table, order, random.split(1));
  Sample sample = take_sample(table, fair_rows_and(table, settings.max_rows, extra));
  find_neighbours(sample, random.split(100));
  auto [found, calibration] = run_searches(model, sample, given, random);
  if (settings.family == Family::gaussian) {
    found.count_posterior = count_empty_components(found.count_posterior, sample.rows.count);
  }
  SlotState& state = found.state;
  if (is_long) {
    extra.insert(extra.end(), known.rows.begin(), known.rows.end());
    sample = take_sample(table, fair_rows_and(table, std::ssize(order.rows), extra));
    carry_over(sample, state);
    temper(calibration, state, static_cast<double>(settings.max_rows) / sample.rows.count);
  }

  // The network's calibration is of its own slots, so it goes with any step that changes them.
  if (settings.table_clusters && (!given || cluster_count(state) < *given)) {
    if (look_closer(model, sample, points, options, random.split(101), found)) {
      calibration = uncalibrated(state);
    }
  }
  if (given) {  // A segment must not be cut out of the spread of a tied value, which no row has.
    state.prior.rounding = gather_ties(table, sample);
    leave_out_outliers(sample, state);
  }
  const bool weighted = weigh_rows(sample, options.weights, state);
  if (known.count > 0) {
    std::vector<int> labels;
    labels.reserve(sample.source.size());
    for (const Index row : sample.source) labels.push_back(known.of_rows[row]);
    follow_known_labels(sample, state, std::move(labels), known.count);
    calibration = uncalibrated(state);
  }
  if (given) {
    if (const auto changed = fit_given_count(sample, state, *given, random.split(102))) {
      calibration = uncalibrated(state);
      calibration.inverse_temperature = *changed;
    }
  } else if (weighted || known.count > 0) {
    converge(sample, state);
  }

  SlotAnswer answer{mixture_of(state, table.space, points.cols()), std::move(found.count_posterior),
                    std::move(known.of_rows)};
  answer.mixture.inverse_temperature = calibration.inverse_temperature;
  answer.mixture.membership = std::move(calibration.membership);
  return answer;
}

}  // namespace posterity
