#include "predict/networks/tabular/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "predict/archive.h"

namespace posterity {

// The regression is of ln(u + softening), for errors u in units of their usual size. That rises
// by about `response` for each unit of ln scale.
NoiseLimits::NoiseLimits(const TabularNetwork& network, const TableEncoder& table,
                         const ContextCache& cache) {
  constexpr Index least_rows = 100;
  constexpr float softening = 0.2F;
  constexpr float response = 0.85F;
  constexpr float least_gain = 4;  // In squared standard errors of the left-out rows.
  const BaseLearners& learners = table.learners();
  std::vector<int> rows;
  for (int i = 0; learners.num_classes() == 0 && i < std::ssize(learners.targets()); ++i) {
    if (!table.is_on_point_mass(i)) rows.push_back(i);
  }
  const Index count = std::ssize(rows);
  if (count < least_rows) return;
  const std::vector<LatentSpread> spreads =
      network.spreads(table, cache, table.encode(learners.known()));
  float log_usual = 0;
  for (const int row : rows)
    log_usual += std::log(spreads[row].deviation) / static_cast<float>(count);
  usual_deviation_ = std::exp(log_usual);
  Panel sizes(1, count);
  float mean = 0;
  float reach = 3;  // Never within the bulk of an answer.
  for (Index k = 0; k < count; ++k) {
    const auto [centre, deviation] = spreads[rows[k]];
    sizes[0][k] =
        std::log(std::abs(learners.targets()[rows[k]] - centre) / usual_deviation_ + softening);
    mean += sizes[0][k] / static_cast<float>(count);
    reach = std::max(reach, (learners.targets()[rows[k]] - centre) / deviation);
  }
  constexpr double logarithmic_bend =
      3;  // The warp is 20 times as steep at one end as at the other.
  if (learners.scale().bend() > logarithmic_bend) upper_reach_ = reach;
  for (float& size : std::span(sizes[0], count)) size -= mean;

  // Each level has a prior of its own here, so that one odd level is not drawn to the many plain.
  const Index terms = learners.coder().coordinates_end();
  std::vector<int> groups(terms);
  std::iota(groups.begin(), groups.end(), 0);
  LinearFit fit(learners.known().terms.slice(0, terms).pick_columns(rows), std::move(groups),
                terms);
  fit.tune(sizes, 5);
  const Panel left_out = fit.fit(sizes).means;
  float before = 0;
  float after = 0;
  for (Index k = 0; k < count; ++k) {
    before += sizes[0][k] * sizes[0][k];
    after += std::pow(sizes[0][k] - left_out[0][k], 2.0F);
  }
  if (!(static_cast<float>(count) * (before - after) > least_gain * before)) return;
  Panel identity(terms, terms);
  for (Index t = 0; t < terms; ++t) identity[t][t] = 1 / response;
  const Panel slopes = fit.means(identity);
  slopes_.assign(slopes[0], slopes[0] + terms);
}

void NoiseLimits::apply(const Opinions& opinions, EncodedQueries& queries) const {
  // Under twice the usual size the limit falls away fast, since the network may know better.
  constexpr float clearly_more = std::numbers::ln2_v<float>;
  constexpr float fading = 3;
  constexpr float most = 4;  // Bounds an extrapolation.
  queries.upper_reach = upper_reach_;
  for (Index i = 0; !slopes_.empty() && i < std::ssize(queries.errors); ++i) {
    float logarithm = 0;
    for (Index t = 0; t < std::ssize(slopes_); ++t) logarithm += slopes_[t] * opinions.terms[t][i];
    logarithm -= fading * std::max(clearly_more - logarithm, 0.0F);
    queries.least_deviations.push_back(usual_deviation_ * std::exp(std::min(logarithm, most)));
  }
}

void NoiseLimits::store(Archive& archive, Index terms) {
  archive(slopes_, usual_deviation_, upper_reach_);
  archive.require(std::ssize(slopes_) <= terms, "noise");
}

}  // namespace posterity
