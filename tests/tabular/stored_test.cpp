#include <gmock/gmock.h>

#include "base/tensor_bytes.h"
#include "formats/fixtures.h"
#include "io/text/times.h"
#include "posterity/predict_fit.h"
#include "predict/archive.h"
#include "predict/learners/fold_fits.h"
#include "tabular/tables.h"

namespace posterity {
namespace {

using testing::HasSubstr;

/// A time, a code of 100 levels, and numbers. The rows have weights.
KnownRows mixed_rows(Index rows, Index columns, int classes) {
  Random random(rows);
  KnownRows known{normal_table(rows, columns, classes, random, [&](std::span<double> x) {
    const auto day = static_cast<double>(random.below(100));
    x[0] = day * seconds_a_day;
    x[1] = static_cast<double>(random.below(100));
    const double y = day / 20 + x[2] + 0.3 * random.normal();
    return classes == 0 ? y : std::clamp(std::floor(y / 2), 0.0, classes - 1.0);
  })};
  known.data.is_category[1] = true;
  known.data.is_time.resize(columns);
  known.data.is_time[0] = true;
  for (Index i = 0; i < rows; ++i) known.data.weights.push_back(random.uniform(1, 2));
  known.schema.inputs.resize(columns);
  known.schema.inputs[0].is_time = true;
  known.schema.inputs[1].levels.resize(100);
  known.schema.target.levels.resize(classes);
  return known;
}

std::vector<double> figures_of(const PredictFit& fit, Matrix queries) {
  queries(0, 2) = NAN;
  queries(1, 0) = 130 * seconds_a_day;
  const Answers answers = answer(fit.predictor, queries);
  const Matrix& all =
      answers.task() == Task::regression ? answers.quantiles : answers.probabilities;
  return {all.data(), all.data() + all.rows() * all.cols()};
}

TEST(PredictFit, AnswersToTheBitAsBeforeItWasStored) {
  for (const auto& [rows, columns, classes] : {std::tuple(510, 3, 0), {510, 3, 3}, {40, 110, 0}}) {
    const KnownRows known = mixed_rows(rows, columns, classes);
    const PredictFit fit{known, Predictor(model(), known.data), {"n.a."}};
    const std::string bytes = fit.to_bytes();
    const PredictFit read = PredictFit::from_bytes(bytes, "fit");
    const Matrix queries = some_rows(known.data, 0, 5).inputs;
    EXPECT_EQ(figures_of(read, queries), figures_of(fit, queries));
    EXPECT_TRUE(read.to_bytes() == bytes);
  }
}

TEST(PredictFit, IsRefusedWhenCutFlippedOrOfALaterVersion) {
  const std::string whole = fixture("predict-1.prediction");
  const auto refusal = [](const std::string& bytes) {
    return refusal_of([&] { return PredictFit::from_bytes(bytes, "old.fit"); });
  };
  EXPECT_THAT(refusal(whole.substr(0, whole.size() - 1)), HasSubstr("old.fit"));
  std::string flipped = whole;
  flipped[whole.size() / 2] ^= 1;
  EXPECT_THAT(refusal(flipped), HasSubstr("checksum"));
  TensorBytesFile later = decode_tensor_bytes(whole);
  later.metadata["format_version"] = "2";
  EXPECT_THAT(refusal(encode_tensor_bytes(later)), HasSubstr("upgrade"));
}

// Under the sanitizers this shows that no size or position is trusted. The fuzzer's seed is too
// short a table to have these fits.
TEST(PredictFit, AChangedByteOfTheTreesOrThePerceptronIsRefusedOrAnswers) {
  Random random(0);
  const DataSet known = normal_table(60, 2, 3, random, [](std::span<double> x) {
    return x[0] > 0 ? 2 : x[1] > 0 ? 1 : 0;
  });
  std::vector<Panel> opinions;
  Archive written;
  FoldFits(known, all_positions(60), deal_folds(known, {}, 2), {}, random, opinions)
      .store(written, 2, 3);
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string changed = written.written();
    changed[random.below(std::ssize(changed))] = static_cast<char>(random.bits());
    try {
      Archive archive(changed);
      FoldFits read;
      read.store(archive, 2, 3);
      opinions.clear();
      read.consult(known.inputs, opinions);
      ASSERT_EQ(std::ssize(opinions), read.size());
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 10);
}

TEST(Times, AreReadInTheirUsualForms) {
  constexpr double day = 1'706'659'200;  // 31 January 2024.
  constexpr double afternoon = day + 14.5 * 3600;
  for (const auto& [text, expected] : std::vector<std::pair<std::string, double>>{
           {"2024-01-31", day},
           {"2024/1/31", day},
           {"31.01.24", day},
           {"31-Jan-2024", day},
           {"31JAN2024", day},
           {"Wednesday, January 31st, 2024", day},
           {"2024-01-31T14:30:00Z", afternoon},
           {"2024-01-31 14:30:00.250+01:00", afternoon + 0.25},
           {"31/1/2024 2:30 PM", afternoon},
           {"2024-01", day - 30 * seconds_a_day},
           {"Wed Jan 31 2024 14:30:00 GMT-0500", afternoon},
           {"2024M01", day - 30 * seconds_a_day},
           {"2024m2", day + seconds_a_day},
           {"Feb-24", day + seconds_a_day},
           {"24-Feb", day + seconds_a_day},
           {"2024H1", day - 30 * seconds_a_day},
           {"1Q2024", day - 30 * seconds_a_day},
           {"Q1 2024", day - 30 * seconds_a_day},
           {"2024-W05", day - 2 * seconds_a_day},
           {"14:30", afternoon - day}}) {
    EXPECT_EQ(read_time(text, true), expected) << text;
  }
  EXPECT_EQ(read_time("1/31/2024", false), day);
  for (const char* text : {"2023-02-29", "1/31/2024", "May", "1.2.3", "25:61", "2024M13", "Jan 5",
                           "2024-01-31 noon"}) {
    EXPECT_TRUE(std::isnan(read_time(text, true))) << text;
  }
  for (const double number : {20'240'131.0, 45'322.0, day, 1000 * day})
    EXPECT_EQ(time_of_number(number), day);
  EXPECT_EQ(time_of_number(20'240'131'143'000), afternoon);
}

TEST(Times, ANameAndTwoDigitsAreMonthsOnlyWhereTheColumnRunsSo) {
  using Cells = std::vector<std::string>;
  EXPECT_FALSE(are_yearless_days(Cells{"Nov-15", "Dec-15", "Jan-16", "Feb-16"}));
  EXPECT_FALSE(are_yearless_days(Cells{"Jan-15", "Apr-15", "Jul-15", "Oct-15"}));
  EXPECT_FALSE(are_yearless_days(Cells{"Jan-98", "Jan-99", "Jan-01"}));
  EXPECT_TRUE(are_yearless_days(Cells{"Jan-15", "Jan-16", "Jan-17"}));
  EXPECT_TRUE(are_yearless_days(Cells{"03-Mar", "07-Jun", "12-Nov"}));
}

}  // namespace
}  // namespace posterity
