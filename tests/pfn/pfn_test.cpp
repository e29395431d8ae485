#include <gmock/gmock.h>

#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/files.h"
#include "nn/model_file.h"
#include "posterity/predict.h"
#include "predict/networks/pfn/model.h"
#include "support.h"

namespace posterity {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

/// Known rows and queries from one draw of a model's prior.
struct Case {
  DataSet known;
  DataSet asked;
};

DataSet pick(const DataSet& all, const std::vector<Index>& rows) {
  DataSet part{Matrix(std::ssize(rows), all.inputs.cols()), {}, all.num_classes};
  for (const Index row : rows) {
    std::ranges::copy(all.inputs.row(row), part.inputs.row(std::ssize(part.targets)).begin());
    part.targets.push_back(all.targets[row]);
  }
  return part;
}

std::vector<Index> range(Index first, Index end) {
  std::vector<Index> rows(end - first);
  std::iota(rows.begin(), rows.end(), first);
  return rows;
}

Case draw(const PredictModel& model, Index known, Index asked, Index columns, int seed = 1) {
  Random random(seed);
  const DataSet all = model.draw(model.card().regression ? Task::regression : Task::classification,
                                 known + asked, columns, random);
  return {pick(all, range(0, known)), pick(all, range(known, known + asked))};
}

std::vector<double> log_scores(const Predictor& predictor, const DataSet& asked, int threads = 1) {
  const Prediction answer = predictor.predict(asked.inputs, threads);
  std::vector<double> scores;
  for (Index i = 0; i < asked.inputs.rows(); ++i) {
    const double y = asked.targets[i];
    scores.push_back(asked.num_classes > 0
                         ? std::log(answer.probabilities(i, static_cast<Index>(y)))
                         : answer.distributions[i]->log_density(y));
  }
  return scores;
}

class EveryPfn : public testing::TestWithParam<const char*> {
 protected:
  PredictModel model = PredictModel::load(GetParam());
  PredictModel single = PredictNetwork::as_model(
      load_pfn(decode_safetensors(shipped_model(GetParam())), Arithmetic::float32));
};

TEST_P(EveryPfn, ACachedContextAnswersAsAFreshOneDoes) {
  const auto [known, asked] = draw(model, 30, 6, 3);
  const Predictor cached(model, known);
  for (Index i = 0; i < 6; ++i) {
    const DataSet one = pick(asked, {i});
    EXPECT_EQ(log_scores(cached, one), log_scores(Predictor(model, known), one));
  }
}

TEST_P(EveryPfn, NoAnswerDependsOnOtherQueriesOrOnThreads) {
  const auto [known, asked] = draw(model, 300, 250, 4);
  const Predictor predictor(model, known, {.threads = 1});
  const std::vector<double> together = log_scores(predictor, asked);
  EXPECT_EQ(together, log_scores(Predictor(model, known, {.threads = 3}), asked, 3));
  for (const Index i : {0, 17, 112, 249}) {
    EXPECT_EQ(log_scores(predictor, pick(asked, {i}))[0], together[i]);
  }
}

// Sums in single precision are taken in another order.
TEST_P(EveryPfn, TheOrderOfKnownRowsDoesNotMatter) {
  const auto [known, asked] = draw(model, 150, 40, 5);
  std::vector<Index> order = range(0, 150);
  Random(2).shuffle(std::span(order));
  EXPECT_THAT(
      log_scores(Predictor(single, pick(known, order)), asked),
      testing::Pointwise(testing::DoubleNear(1e-3), log_scores(Predictor(single, known), asked)));
}

// One column gives the sharpest answers. There bfloat16 would move gp-hyper's scores by tenths.
TEST_P(EveryPfn, ItsOwnFormatAnswersAsFloat32Does) {
  for (const Index columns : {1, 5}) {
    const auto [known, asked] = draw(model, 100, 50, columns);
    EXPECT_THAT(
        log_scores(Predictor(model, known), asked),
        testing::Pointwise(testing::DoubleNear(0.01), log_scores(Predictor(single, known), asked)));
  }
}

TEST_P(EveryPfn, WarnsOutsideItsTrainingAndStaysFinite) {
  auto [known, asked] = draw(model, 20, 3, 2);
  const Predictor usual(model, known);
  EXPECT_THAT(usual.warnings(), IsEmpty());
  EXPECT_THAT(usual.predict(asked.inputs).warnings, IsEmpty());
  asked.inputs(1, 1) = 1e300;
  EXPECT_THAT(usual.predict(asked.inputs).warnings,
              Contains(HasSubstr("input 2: some values lie outside")));
  EXPECT_THAT(Predictor(model, draw(model, 201, 0, 1).known).warnings(),
              Contains(HasSubstr("trained on up to 200")));

  known.inputs(0, 0) = -1e300;
  if (known.num_classes == 0) known.targets[3] = 1e300;
  const Predictor wild(model, known);
  EXPECT_THAT(wild.warnings(), testing::SizeIs(known.num_classes == 0 ? 2 : 1));
  for (const double score : log_scores(wild, asked)) EXPECT_FALSE(std::isnan(score));
}

TEST_P(EveryPfn, RefusesWhatItCannotTake) {
  const DataSet known = draw(model, 5, 0, 2).known;
  const auto refusal = [&](const std::string& words, auto change) {
    DataSet data = known;
    change(data);
    EXPECT_THAT([&] { Predictor(model, data); }, ThrowsMessage<InputError>(HasSubstr(words)));
  };
  refusal("input 2: known row 4 is missing", [](DataSet& d) { d.inputs(3, 1) = NAN; });
  refusal("is infinite", [](DataSet& d) { d.inputs(0, 0) = INFINITY; });
  refusal("known row 2 is nan", [](DataSet& d) { d.targets[1] = NAN; });
  refusal("5 known rows and 4 targets", [](DataSet& d) { d.targets.pop_back(); });
  refusal("there are 9", [](DataSet& d) { d.inputs = Matrix(5, 9); });
  refusal("model predicts", [](DataSet& d) { d.num_classes = 2 - d.num_classes; });
  refusal("holds categories", [](DataSet& d) { d.is_category = {false, true}; });
  refusal("takes up to 10000",
          [](DataSet& d) { d = {Matrix(10'001, 1), std::vector<double>(10'001), d.num_classes}; });
  EXPECT_THAT([&] { return Predictor(model, known).predict(Matrix(1, 3)); },
              ThrowsMessage<InputError>(HasSubstr("the new rows have 3")));
}

TEST_P(EveryPfn, WasTrainedByTheRecipeBesideIt) {
  const std::string name = GetParam();
  EXPECT_EQ(decode_safetensors(shipped_model(name)).metadata.at("recipe"),
            read_file(POSTERITY_SOURCE_DIR "/models/" + name + ".toml", mebibyte));
}

TEST_P(EveryPfn, AFileWithAnAlteredEntryIsRefused) {
  const TempFolder folder;
  const std::filesystem::path path = folder.path / GetParam();
  for (const auto& [key, value] : Metadata{{"scaling", R"({"inputs": []})"},
                                           {"heads", "5"},
                                           {"max_columns", "9"},
                                           {"format_version", "2"},
                                           {"architecture", "slots"}}) {
    TensorFile file = decode_safetensors(shipped_model(GetParam()));
    file.metadata[key] = value;
    write_file(path, encode_safetensors(file));
    EXPECT_THAT([&] { return PredictModel::load(path); },
                ThrowsMessage<InputError>(HasSubstr("not a usable model")))
        << key;
  }
}

INSTANTIATE_TEST_SUITE_P(Shipped, EveryPfn, testing::Values("gp", "gp-hyper", "bnn"));

// The mean over 1,000 queries has a standard error of about 0.008 nats.
TEST(Pfn, GpIsCloseToTheExactGp) {
  const PredictModel model = PredictModel::load("gp");
  for (const Index rows : {0, 20, 100}) {
    double gap = 0;
    for (int seed = 0; seed < 25; ++seed) {
      const auto [known, asked] = draw(model, rows, 40, 5, seed);
      const auto exact =
          log_scores(Predictor(model, known, {.engine = PredictEngine::exact}), asked);
      const auto ours = log_scores(Predictor(model, known), asked);
      gap += std::reduce(exact.begin(), exact.end()) - std::reduce(ours.begin(), ours.end());
    }
    EXPECT_NEAR(gap / 1000, 0, 0.06) << rows << " rows";
  }
}

}  // namespace
}  // namespace posterity
