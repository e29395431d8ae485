// The networks' inputs, found by their names and held to plain formulas.
#include "predict/networks/tabular/features.h"

#include <gmock/gmock.h>

#include <set>

#include "nn/features.h"
#include "predict/networks/pfn/encoding.h"
#include "predict/networks/tabular/encoding.h"
#include "predict/posterior.h"
#include "tabular/tables.h"

namespace posterity {
namespace {

/// Expects the named feature of a row to be `value` as the network gets it, drawn in at the ends.
void expect_feature(const Floats& rows, Index row, std::span<const std::string> names,
                    const std::string& name, double value) {
  const Index at = std::ranges::find(names, name) - names.begin();
  ASSERT_LT(at, std::ssize(names)) << name;
  Floats expected(width_block, static_cast<float>(value));
  squash(expected);
  EXPECT_NEAR(rows[row * std::ssize(names) + at], expected[0], 1e-3) << name;
}

TEST(Features, EachHasANameOfItsOwn) {
  for (const auto& [names, size] : {std::pair(row_feature_names(Task::regression), row_features),
                                    {row_feature_names(Task::classification), row_features},
                                    {class_feature_names(), class_features}}) {
    EXPECT_EQ(std::ssize(names), size);
    EXPECT_EQ(std::ssize(std::set(names.begin(), names.end())), size);
  }
}

TEST(Features, OfANumberFollowTheirFormulas) {
  Random random(1);
  const DataSet table =
      normal_table(50, 3, 0, random, [&](std::span<double> x) { return x[0] + random.normal(); });
  const TableEncoder encoder(table, random);
  const BaseLearners& learners = encoder.learners();
  double error = 0;
  for (Index i = 0; i < 50; ++i)
    error += 1.25 * std::abs(learners.targets()[i] - learners.known().blend[0][i]) / 50;
  const std::array query{0.5, double(NAN), 0.0};
  const Opinions opinions = learners.consult({query.data(), 1, 3});
  const Floats rows = encoder.encode(opinions).rows;
  const std::vector<std::string> names = row_feature_names(Task::regression);
  const auto expect = [&](const std::string& name, double value) {
    expect_feature(rows, 0, names, name, value);
  };
  expect("table_log_rows", std::log(50.0 / 100));
  expect("table_log_columns", std::log(4.0 / 8));
  expect("table_inverse_rows", 10.0 / 50);
  expect("table_log_error", std::log(error) + 1);
  expect("missing", 6.0 / 3);
  expect("leverage", 4 * std::log1p(opinions.leverage[0]));
  expect("blend", opinions.blend[0][0]);
  expect("warp_bend", learners.scale().bend());
  expect("is_known", 0);
  for (int k = 0; k < num_quick_fits; ++k) {
    const std::string fit(fit_names[k]);
    expect("table_" + fit + "_weight", 5 * learners.weights()[k] - 0.7);
    expect(fit + "_gap", 2 * (opinions.fits[k][0][0] - opinions.blend[0][0]) / error);
  }
  const double own = (learners.targets()[7] - learners.known().blend[0][7]) / error;
  expect_feature(encoder.context(), 7, names, "is_known", 2);
  expect_feature(encoder.context(), 7, names, "own_error", 2 * own);
  expect_feature(encoder.context(), 7, names, "own_root_error", 2 * std::sqrt(std::abs(own)));
}

TEST(Features, OfClassesFollowTheirFormulas) {
  Random random(2);
  const DataSet table = normal_table(60, 2, 3, random, [&](std::span<double> x) {
    return x[0] < 0 ? 0 : x[1] < 0 ? 1 : 2;
  });
  const TableEncoder encoder(table, random);
  const Opinions opinions = encoder.learners().consult(Matrix(1, 2, 0.1));
  const EncodedQueries encoded = encoder.encode(opinions);
  double entropy = 0;
  for (Index c = 0; c < 3; ++c) {
    const double chance = std::exp(opinions.blend[c][0]);
    const double share = (static_cast<double>(std::ranges::count(table.targets, c)) + 1.0 / 3) / 61;
    entropy -= chance * std::log(chance);
    const auto expect = [&](const std::string& name, double value) {
      expect_feature(encoded.classes, c, class_feature_names(), name, value);
    };
    expect("odds", std::log(chance / (1 - chance)));
    expect("lift", std::log(chance / share));
    expect("log_share", std::log(share) + 1);
    expect("process_gap", 8 * (std::exp(opinions.fits[process_fit][c][0]) - chance));
    expect("guided_log_chance", opinions.fits[guided_fit][c][0] + 1);
  }
  const std::vector<std::string> names = row_feature_names(Task::classification);
  expect_feature(encoded.rows, 0, names, "table_log_classes", std::log(1.5));
  expect_feature(encoded.rows, 0, names, "entropy", 2 * entropy);
  const auto label = static_cast<Index>(table.targets[4]);
  expect_feature(encoder.context(), 4, names, "own_log_loss",
                 -2 * encoder.learners().known().blend[label][4]);
}

TEST(Features, OfAPfnFollowTheirFormulas) {
  const Metadata metadata = PredictNetwork::of(PredictModel::load("gp")).file().metadata;
  const PfnSettings settings = read_pfn_settings(metadata);
  const PfnScaling scaling = read_scaling(settings, metadata);
  const std::array targets{0.7};
  EncodedRows rows;
  encode_rows(settings, scaling, summarise(scaling, targets), Matrix(1, 1, 0.25), targets, rows);
  const std::vector<std::string> names = pfn_feature_names(settings);
  ASSERT_EQ(names.size(), rows.features.size());
  const auto feature = [&](const char* name) {
    return rows.features.at(std::ranges::find(names, name) - names.begin());
  };
  // One row of the prior, at 0 with variance 1, stands beside the known one.
  const double y = (0.7 - scaling.target.centre) / scaling.target.scale;
  const double scale = std::sqrt((1 + y * y / 4) / 2);
  EXPECT_NEAR(feature("input_0"), (0.25 - scaling.inputs[0].centre) / scaling.inputs[0].scale,
              1e-6);
  EXPECT_EQ(feature("lacks_input_0"), 0);
  EXPECT_EQ(feature("lacks_input_1"), 1);
  EXPECT_EQ(feature("is_known"), 1);
  EXPECT_NEAR(feature("log_rows"), std::log(2) - 3, 1e-6);
  EXPECT_NEAR(feature("targets_centre"), std::asinh(y / 2), 1e-6);
  EXPECT_NEAR(feature("targets_log_scale"), std::log(scale), 1e-6);
  EXPECT_NEAR(feature("target"), y / 2 / scale, 1e-6);
}

TEST(Features, AFileIsReadByItsNamesAndRefusedForAStrangeOne) {
  Random random(3);
  const DataSet table =
      normal_table(40, 2, 2, random, [&](std::span<double> x) { return x[0] > 0 ? 1 : 0; });
  const auto chance = [&](TensorFile file) {
    return Predictor(PredictNetwork::as_model(std::move(file)), table)
        .predict(Matrix(1, 2, 0.1))
        .probabilities(0, 1);
  };
  TensorFile file = PredictNetwork::of(model()).file();
  const double expected = chance(file);
  std::vector<std::string> names = class_feature_names();
  std::swap(names[0], names[1]);
  file.metadata["class_features"] = feature_entry(names);
  EXPECT_NE(chance(file), expected);
  Tensor& weights = file.tensors.at("classes.own.weight");
  std::swap_ranges(weights.values.begin(), weights.values.begin() + weights.shape[1],
                   weights.values.begin() + weights.shape[1]);
  EXPECT_EQ(chance(file), expected);
  names[0] = "phase_of_the_moon";
  file.metadata["class_features"] = feature_entry(names);
  EXPECT_THAT([&] { chance(file); },
              testing::ThrowsMessage<InputError>(testing::HasSubstr("phase_of_the_moon")));
}

}  // namespace
}  // namespace posterity
