#include "predict/networks/tabular/noise.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "predict/archive.h"

namespace posterity {

namespace {

/// The regression is of ln(u + softening), for errors u in units of their usual size. That rises
/// by about `response` for each unit of ln scale.
constexpr float softening = 0.2F;
constexpr float response = 0.85F;

/// The rarer value of a term that has two in these rows, beside the 0 of an unknown cell.
std::optional<float> rarer_value(const float* term, std::span<const int> rows) {
  float low = 0;
  float high = 0;
  for (const int row : rows) low = std::min(low, term[row]), high = std::max(high, term[row]);
  const auto is_level = [&](int row) {
    return term[row] == low || term[row] == high || term[row] == 0;
  };
  if (low == 0 || high == 0 || !std::ranges::all_of(rows, is_level)) return std::nullopt;
  return high > -low ? high : low;  // A term's mean is 0.
}

}  // namespace

NoiseLimits::NoiseLimits(const TabularNetwork& network, const TableEncoder& table,
                         const ContextCache& cache) {
  constexpr Index least_rows = 40;
  constexpr Index least_rows_to_regress = 100;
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
  for (float& size : std::span(sizes[0], count)) size -= mean;
  if (count >= least_rows_to_regress) {
    if (learners.scale().bend() > logarithmic_bend) upper_reach_ = reach;
    regress(learners, rows, sizes);
  }
  std::vector<float> misses(count);
  for (Index k = 0; k < count; ++k) {
    const auto [centre, deviation] = spreads[rows[k]];
    misses[k] = std::abs(learners.targets()[rows[k]] - centre) /
                std::max(deviation, least_deviation(learners.known().terms, rows[k]));
  }
  find_noisy_levels(learners, rows, sizes, std::move(misses));
}

// It widens no answer unless it predicts rows that it has not seen.
void NoiseLimits::regress(const BaseLearners& learners, std::span<const int> rows,
                          const Panel& sizes) {
  constexpr float least_gain = 4;  // In squared standard errors of the left-out rows.
  const Index count = std::ssize(rows);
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

// The clearest level comes first, and leaves to the others only what it does not account for.
void NoiseLimits::find_noisy_levels(const BaseLearners& learners, std::span<const int> rows,
                                    const Panel& sizes, std::vector<float> misses) {
  constexpr float least_members = 5;
  constexpr float excess_over_chance = 1;  // In standard errors, past the largest of all terms'.
  constexpr float doubt = 2;  // A scale from m rows is raised by doubt / m, much as Student's t is.
  // Below this the other rows' answers are too wide, and no measure for a level's.
  constexpr float least_usual_miss = 0.9F;
  const Panel& terms = learners.known().terms;
  const auto count = static_cast<float>(rows.size());
  const float variance = row_products(sizes, sizes)[0] / count;
  std::vector<std::pair<float, NoisyLevel>> found;
  for (Index t = 1; t < learners.coder().coordinates_end(); ++t) {
    const std::optional<float> value = rarer_value(terms[t], rows);
    float members = 0;
    float sum = 0;
    for (Index k = 0; value && k < std::ssize(rows); ++k) {
      if (terms[t][rows[k]] == *value) ++members, sum += sizes[0][k];
    }
    if (members < least_members || count - members < least_members) continue;
    found.push_back({sum / std::sqrt(variance * members * (1 - members / count)), {t, *value}});
  }
  const float to_beat =
      excess_over_chance + std::sqrt(2 * std::log(static_cast<float>(found.size() + 1)));
  std::erase_if(found, [&](const auto& level) { return !(level.first > to_beat); });
  std::ranges::stable_sort(found, std::greater(), [](const auto& level) { return level.first; });
  for (auto [evidence, level] : found) {
    const auto is_member = [&](Index k) { return terms[level.term][rows[k]] == level.value; };
    std::array<float, 2> sums{};
    std::array<float, 2> counts{};
    for (Index k = 0; k < std::ssize(rows); ++k) {
      sums[is_member(k) ? 1 : 0] += misses[k];
      ++counts[is_member(k) ? 1 : 0];
    }
    level.widening = (1 + doubt / counts[1]) * sums[1] / counts[1] /
                     std::max(sums[0] / counts[0], least_usual_miss);
    if (!(level.widening > 1)) continue;
    levels_.push_back(level);
    for (Index k = 0; k < std::ssize(rows); ++k) misses[k] /= is_member(k) ? level.widening : 1;
  }
}

float NoiseLimits::least_deviation(const Panel& terms, Index row) const {
  // Under twice the usual size the limit falls away fast, since the network may know better.
  constexpr float clearly_more = std::numbers::ln2_v<float>;
  constexpr float fading = 3;
  constexpr float most = 4;  // Bounds an extrapolation.
  if (slopes_.empty()) return 0;
  float logarithm = 0;
  for (Index t = 0; t < std::ssize(slopes_); ++t) logarithm += slopes_[t] * terms[t][row];
  logarithm -= fading * std::max(clearly_more - logarithm, 0.0F);
  return usual_deviation_ * std::exp(std::min(logarithm, most));
}

void NoiseLimits::apply(const Opinions& opinions, EncodedQueries& queries) const {
  queries.upper_reach = upper_reach_;
  for (Index i = 0; i < std::ssize(queries.errors); ++i) {
    queries.least_deviations.push_back(least_deviation(opinions.terms, i));
    float& widening = queries.widenings.emplace_back(1);
    for (const NoisyLevel& level : levels_) {
      if (opinions.terms[level.term][i] == level.value) widening *= level.widening;
    }
  }
}

void NoiseLimits::NoisyLevel::store(Archive& archive) { archive(term, value, widening); }

void NoiseLimits::store(Archive& archive, Index terms) {
  archive(slopes_, usual_deviation_, upper_reach_, levels_);
  archive.require(std::ssize(slopes_) <= terms, "noise");
  for (const NoisyLevel& level : levels_) archive.require_index(level.term, terms, "noise");
}

}  // namespace posterity
