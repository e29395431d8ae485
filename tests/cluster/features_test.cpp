// The networks' inputs against plain formulas, on tables small enough to work by hand.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cluster/networks/rows/network.h"
#include "cluster/networks/slots/model.h"
#include "cluster/tables.h"
#include "nn/features.h"
#include "support.h"

namespace posterity {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Thirty rows about 0 and ten about 9, with a flag that mostly follows the group, in a slot each.
class TwoSlots : public testing::Test {
 protected:
  TwoSlots() {
    Random random(1);
    for (Index i = 0; i < 40; ++i) {
      points(i, 0) = (i < 30 ? 0 : 9) + random.normal();
      points(i, 1) = i < 27 ? 0 : 1;
    }
    std::vector<Index> rows(40);
    std::iota(rows.begin(), rows.end(), 0);
    FitTable table{points, {.columns = {{}}, .discrete = {ordered_levels(1, {{0, 1}, {27, 13}})}},
                   {},     {Matrix(0, 1)},
                   random, std::vector<std::int32_t>(40, -1)};
    sample = take_sample(table, rows);
    find_neighbours(sample, random);
    state = {initial_prior(Family::general, 1, 1), unit_totals(sample.rows), std::vector<Slot>(2)};
    for (int s = 0; s < 2; ++s) {
      state.slots[s].cluster = s;
      state.slots[s].distances.resize(40);
      for (const Index row : sample.source)
        state.slots[s].weights.push_back((row >= 30) == s ? 1 : 0);
    }
    read_rows(sample, state);
  }

  /// Of slot a or of the pair (a, b), by a model that reads only this feature.
  [[nodiscard]] double feature(std::string_view name, int a, std::optional<int> b = {}) const {
    const std::vector<std::string_view> names = b ? pair_feature_names() : slot_feature_names();
    SlotSettings settings{.slot_features = {0}, .pair_features = {0}};
    (b ? settings.pair_features : settings.slot_features).at(0) =
        static_cast<int>(std::ranges::find(names, name) - names.begin());
    const SlotView view = describe(sample, state, settings, 0, false, {0.25, 0.75});
    const double squashed = b ? view.pairs[2 * a + *b] : view.slots[a];
    return std::copysign(std::expm1(std::abs(squashed)), squashed);
  }

  static constexpr double tolerance = 1e-3;  // The features pass through single precision.
  Matrix points{40, 2};
  Sample sample;
  SlotState state;
};

TEST_F(TwoSlots, SlotFeaturesAreCountsAndShares) {
  EXPECT_NEAR(feature("size", 0), 30.0 / 8, tolerance);
  EXPECT_NEAR(feature("share_of_rows", 1), 8 * 0.25, tolerance);
  EXPECT_NEAR(feature("log_rows", 0), std::log(40.0 / 200), tolerance);
  EXPECT_NEAR(feature("dimensions", 0), 1 - 3, tolerance);
  EXPECT_NEAR(feature("count_doubt", 1), 3 * 0.25, tolerance);
  EXPECT_NEAR(feature("uncertainty", 1), 0, tolerance);
  EXPECT_NEAR(feature("discrete_columns", 1), 1.0 / 3, tolerance);
  double urn = 1;  // Ten cells of the level whose share is 13 / 40, with alpha = 1.5.
  for (int n = 0; n < 10; ++n) urn *= (1.5 * 13 / 40 + n) / (1.5 + n) / (13.0 / 40);
  EXPECT_NEAR(feature("level_evidence", 1), std::log((1 + urn) / 2) / 8, tolerance);
}

TEST_F(TwoSlots, PairFeaturesAreGapsInStandardDeviations) {
  const Slot& a = state.slots[0];
  const Slot& b = state.slots[1];
  const double gap = b.student.mean[0] - a.student.mean[0];
  const double sd_a = std::sqrt(a.student.scale[0]);
  const double sd_b = std::sqrt(b.student.scale[0]);
  const double numbers = 2 * gap / (sd_a + sd_b);
  const double levels =
      std::sqrt(-8 * std::log(std::sqrt(a.levels.probabilities[0] * b.levels.probabilities[0]) +
                              std::sqrt(a.levels.probabilities[1] * b.levels.probabilities[1])));
  EXPECT_NEAR(feature("distance", 0, 1), 2 * gap, 20 * tolerance);
  EXPECT_NEAR(feature("number_separation_beside_levels", 0, 1), numbers / 2, tolerance);
  EXPECT_NEAR(feature("level_separation", 1, 0), levels / 2, tolerance);
  EXPECT_NEAR(feature("level_separation_less_one_column", 1, 0), 0, tolerance);
  EXPECT_NEAR(feature("separation", 0, 1), std::hypot(numbers, levels) / 2, tolerance);
  EXPECT_NEAR(feature("shape_gap", 0, 1),
              4 * std::log((sd_a * sd_a + sd_b * sd_b) / (2 * sd_a * sd_b)), tolerance);
  EXPECT_NEAR(feature("spread_ratio", 1, 0), 4 * (sd_b - sd_a) / (sd_a + sd_b), tolerance);
  EXPECT_NEAR(feature("size_ratio", 0, 1), 20.0 / 11, tolerance);
  EXPECT_NEAR(feature("outranked", 1, 0), 1.5, tolerance);
  EXPECT_NEAR(feature("outranked", 0, 1), 0, tolerance);
  EXPECT_NEAR(feature("a_remoteness", 0, 1), (gap * gap / (sd_b * sd_b) + levels * levels) / 4,
              50 * tolerance);
  EXPECT_NEAR(feature("merge_gain", 0, 1), merge_gain(sample, state.prior, a, b) / 4,
              10 * tolerance);
  const double gain = merge_gain(sample, state.prior, a, b);
  EXPECT_EQ(merge_gain(sample, state.prior, a, b, gain - 1), gain);
  EXPECT_GE(merge_gain(sample, state.prior, a, b, HUGE_VAL), gain);
}

TEST(SlotFeatures, AFileThatNamesNoneReadsTheFirstReleasesAndAnUnknownNameIsRefused) {
  Metadata metadata = ClusterNetwork::of(model("gaussian")).file.metadata;
  metadata.erase("slot_features");
  metadata.erase("pair_features");
  const SlotSettings settings = read_settings(metadata);
  EXPECT_THAT(feature_entry(settings.slot_features, slot_feature_names()),
              testing::EndsWith("round prior_mean_count count_doubt"));
  EXPECT_THAT(feature_entry(settings.pair_features, pair_feature_names()),
              testing::EndsWith("linked dip dip_significance"));
  metadata["pair_features"] = "dip merge_gain";
  EXPECT_THAT(read_settings(metadata).pair_features, ElementsAre(46, 0));
  metadata["pair_features"] = "dip hue";
  EXPECT_THAT(refusal_of([&] { return read_settings(metadata); }), HasSubstr("\"hue\""));
}

TEST(RowFeatures, AreCellsInTheUnitBoxAndTheGivenCount) {
  const std::vector<double> cells{10, 1, 20, NAN, 50, 3};
  const MatrixView points(cells.data(), 3, 2);
  const RowSettings settings{.card = {.max_clusters = 2, .max_columns = 3}};
  Floats features;
  encode_table_rows(settings, UnitBox(points), {points.row(1).data(), 2, 2}, 2, features);
  EXPECT_THAT(features, ElementsAre(0.25, -2, 0, 0, 0, 1, 1, 1, 0, 0, 0, 1));
  features.clear();
  encode_count_token(settings, 0, features);
  EXPECT_THAT(features, ElementsAre(-1, -1, -1, 1, 0, 0));
}

}  // namespace
}  // namespace posterity
