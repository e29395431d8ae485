#include "cluster/search/infer.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/context.h"
#include "cluster/search/large_tables.h"
#include "cluster/search/search.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

/// The search whose partition agrees best with the others'. Its belief in the count breaks ties.
Search& most_central(std::vector<std::optional<Search>>& searches, int count) {
  std::vector<std::vector<int>> labels;
  std::vector<double> merit;
  for (const auto& search : searches) {
    labels.push_back(search->labels());
    merit.push_back(0.02 * search->count_posterior()[count - 1]);
  }
  for (std::size_t a = 0; searches.size() > 2 && a < searches.size(); ++a) {
    for (std::size_t b = 0; b < a; ++b) {
      const double agreement = adjusted_rand_index(labels[a], labels[b]);
      merit[a] += agreement;
      merit[b] += agreement;
    }
  }
  return *searches[std::ranges::max_element(merit) - merit.begin()];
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

SlotAnswer infer_slots(const SlotModel& model, MatrixView points, const Survey& survey,
                       const ClusterOptions& options) {
  const SlotSettings& settings = model.settings;
  const Random random(options.seed);
  const Space first_space = choose_space(points, survey, settings, random.split(0));
  const bool large = std::ssize(survey.rows) > settings.max_rows;
  const RowChoice choice = large ? choose_rows(model, points, survey, first_space, random.split(1))
                                 : RowChoice{first_space, survey.rows};
  const Space& space = choice.space;
  Sample sample = take_sample(points, space, choice.rows, random.split(0));
  find_neighbours(sample);

  std::vector<std::optional<Search>> searches(settings.chains);
  parallel_for(settings.chains, [&](Index c) {
    searches[c].emplace(sample, settings, model.network, random.split(2 + c));
  });
  std::vector<double> posterior(settings.max_clusters);
  for (const auto& search : searches) {
    for (int k = 0; k < settings.max_clusters; ++k) {
      posterior[k] += search->count_posterior()[k] / settings.chains;
    }
  }

  const int count = options.num_clusters.value_or(median_count(posterior));
  for (auto& search : searches) search->settle(count, options.num_clusters.has_value());
  Search& best = most_central(searches, count);
  std::vector<double> belief = posterior;
  if (options.num_clusters) {
    for (int k = 1; k <= settings.max_clusters; ++k) belief[k - 1] = k == count ? 1 : 0;
  }
  Search::Calibration calibration = best.calibrate(belief);

  SlotAnswer answer{mixture_of(large ? refit_on_more_rows(best.state(), points, survey, space,
                                                          choice.rare, random.split(0))
                                     : best.state(),
                               space, points.cols()),
                    std::move(posterior)};
  answer.mixture.sharpness = calibration.sharpness;
  answer.mixture.membership = std::move(calibration.membership);
  if (settings.family == Family::gaussian) {
    answer.count_posterior = count_empty_components(answer.count_posterior, sample.rows.count);
  }
  return answer;
}

}  // namespace posterity
