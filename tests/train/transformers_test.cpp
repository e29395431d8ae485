#include <gmock/gmock.h>

#include <cmath>

#include "base/files.h"
#include "cluster/networks/rows/examples.h"
#include "cluster/networks/rows/model.h"
#include "nn/recipe.h"
#include "posterity/train.h"
#include "support.h"
#include "train/pfn_network.h"
#include "train/row_network.h"

namespace posterity {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::ThrowsMessage;

// libtorch runs the context and the queries in one pass, with the least-squares layer in its dual
// form and its kernel in single precision. Core uses its cache, and the primal form in double.
TEST(PfnNetwork, CoreEqualsLibtorchOnTheShippedWeights) {
  for (const std::string name : {"gp", "gp-hyper", "bnn"}) {
    for (const bool trend : {false, true}) {
      TensorFile file = decode_safetensors(shipped_model(name));
      if (trend) {  // No shipped model has one.
        if (!file.metadata.contains("basis")) continue;
        file.metadata["trend"] = "linear";
        file.tensors["basis.slopes"] = {{6}, {0.1F, -0.2F, 0, 0.2F, -0.1F, -0.3F}};
      }
      const PfnSettings settings = read_pfn_settings(file.metadata);
      Parameters parameters;
      const PfnNetwork declared(settings, read_scaling(settings, file.metadata),
                                parameters.creator(Random(0)));
      parameters.load(file.tensors);
      const PfnNetwork network(settings, declared.scaling(), stored_parameters(file.tensors));
      for (const auto& [context, columns] : {std::pair<Index, Index>{0, 2}, {7, 2}, {90, 5}}) {
        Random random(context);
        const DataSet set = PredictModel::load(name).draw(
            settings.card.regression ? Task::regression : Task::classification, context + 9,
            columns, random);
        const at::Tensor learned = forward(parameters, network, {&set, 1}, context)[0].exp();
        const Floats outputs = network.answer(network.read({set.inputs.data(), context, columns},
                                                           std::span(set.targets).first(context)),
                                              {set.inputs.row(context).data(), 9, columns});
        at::Tensor core = borrow(outputs.data(), {9, network.outputs()});
        core =
            settings.card.regression ? core.div(core.sum(1, true)) : core.slice(1, 0, 2).softmax(1);
        EXPECT_LT(core.sub(learned).abs().sum(1).max().item<double>(), settings.basis ? 5e-3 : 2e-4)
            << name << " with " << context << " rows";
      }
    }
  }
}

constexpr std::string_view training = R"(
width = 32
heads = 2
hidden = 32
blocks = 2

[training]
seed = 3
optimiser = "muon"
decay = "cosine"
weight_decay = 0.01
checkpoint_every = 20
validation_sets = 4

[[stage]]
steps = 30
warmup_steps = 5
batch = 8
learning_rate = 0.02
)";

constexpr std::string_view second_stage = R"(
[[stage]]
steps = 30
warmup_steps = 0
batch = 8
learning_rate = 0.01
)";

constexpr std::string_view tiny_pfn = R"([model]
name = "tiny"
description = "A test"
architecture = "pfn"
prior = "gp"
length = 2.5
max_rows = 20
max_columns = 1
queries = 8
buckets = 40)";

constexpr std::string_view tiny_rows = R"([model]
name = "tiny"
description = "A test"
architecture = "rows"
prior = "gaussian"
beta = 0.001
max_clusters = 3
min_rows = 20
max_rows = 30
min_columns = 2
max_columns = 3
max_missing_percent = 20
growing_steps = 20)";

class Transformers : public testing::Test {
 protected:
  [[nodiscard]] fs::path recipe(std::string_view model,
                                std::string_view more = second_stage) const {
    const fs::path path = folder / "tiny.toml";
    write_file(path, std::string(model).append(training).append(more));
    return path;
  }

  TempFolder temporary;
  fs::path folder = temporary.path;
};

// With that length the function is nearly flat, so known rows say much; without them the NLL
// is 1.42.
TEST_F(Transformers, APfnLearnsFromItsContextInEitherPrecision) {
  for (const Precision precision : {Precision::float32, Precision::bfloat16}) {
    const PredictModel model = PredictModel::load(
        train(recipe(tiny_pfn), {.threads = 1, .precision = precision, .overwrite = true})
            .string());
    double loss = 0;
    for (int seed = 0; seed < 50; ++seed) {
      Random random(seed);
      DataSet known = model.draw(Task::regression, 16, 1, random);
      const Matrix query({known.inputs.row(15).data(), 1, 1});
      const double y = known.targets.back();
      known = {Matrix({known.inputs.data(), 15, 1}),
               {known.targets.begin(), known.targets.end() - 1}};
      loss -= Predictor(model, known).predict(query).distributions[0]->log_density(y) / 50;
    }
    EXPECT_LT(loss, -0.3);
  }
}

TEST_F(Transformers, ResumingOrStartingFromAStageGivesTheSameBytes) {
  const auto options = [&](const char* name) {
    return TrainOptions{.output = folder / name, .threads = 1};
  };
  const fs::path first_stage = train(recipe(tiny_pfn, ""), options("first"));
  const fs::path path = recipe(tiny_pfn);
  TrainOptions whole = options("whole");
  whole.snapshots = folder / "stages";
  const std::string unbroken = read_file(train(path, whole), gibibyte);

  TrainOptions broken = options("broken");
  broken.progress = [](const TrainProgress& p) {
    if (p.step == 47) throw std::runtime_error("stopped");
  };
  EXPECT_THROW(train(path, broken), std::runtime_error);
  broken = options("broken");
  broken.resume = true;
  EXPECT_TRUE(read_file(train(path, broken), gibibyte) == unbroken);

  TrainOptions later = options("later");
  later.overwrite = true;
  for (const fs::path& start : {first_stage, folder / "stages" / "step000000030.safetensors"}) {
    later.start_from = start;
    EXPECT_TRUE(read_file(train(path, later), gibibyte) == unbroken);
  }
  later.start_from = "gp";
  EXPECT_THAT([&] { train(path, later); }, ThrowsMessage<InputError>(HasSubstr("differs")));
}

TEST_F(Transformers, ACallableIsAPrior) {
  OwnPrior prior{.job = Job::classification, .name = "coin \"1\""};
  prior.sampler = [](Random& random) {
    DataSet draw{Matrix(16, 1)};
    const double bias = random.chance(0.5) ? 0.05 : 0.95;
    for (int i = 0; i < 16; ++i) draw.targets.push_back(random.chance(bias) ? 1 : 0);
    return draw;
  };
  const PredictModel model =
      PredictModel::load(train(prior, {.steps = 80}, {.output = folder / "m"}));
  EXPECT_EQ(model.card().name, prior.name);
  for (const double side : {0, 1}) {
    const Predictor predictor(model, {Matrix(8, 1), std::vector(8, side), 2});
    EXPECT_NEAR(predictor.predict(Matrix(1, 1)).probabilities(0, side), 0.95, 0.04);
  }
  EXPECT_THAT([&] { train(recipe(tiny_pfn), {.prior = prior}); },
              ThrowsMessage<InputError>(HasSubstr("a sampler goes with the prior \"own\"")));
}

TEST_F(Transformers, ADeviceThatIsNotThereIsNamed) {
  EXPECT_THAT([&] { train(recipe(tiny_pfn), {.device = "tpu"}); },
              ThrowsMessage<InputError>(HasSubstr("cpu, cuda or cuda:N")));
  EXPECT_THAT([&] { train(recipe(tiny_pfn), {.device = "cuda:9"}); },
              ThrowsMessage<InputError>(HasSubstr("no device cuda:9")));
}

TEST(RowTraining, TablesGrowFromFewRowsToTheUsual) {
  EXPECT_EQ(grown_rows(384, 0, 100), 24);
  EXPECT_EQ(grown_rows(400, 50, 100), 48);  // 24 (400 / 24)^(1/4) is 48.5.
  EXPECT_EQ(grown_rows(100, 100, 100), 100);
  EXPECT_EQ(grown_rows(100, 0, 0), 100);
  EXPECT_EQ(grown_rows(10, 0, 100), 10);
}

TEST_F(Transformers, TheRowNetworkLearnsAndCoreEqualsLibtorch) {
  std::vector<double> losses;
  const ClusterModel model = ClusterModel::load(
      train(recipe(tiny_rows),
            {.threads = 1, .progress = [&](const TrainProgress& p) { losses.push_back(p.loss); }}));
  EXPECT_LT(losses.back(), 0.75 * losses.front());

  const auto& body = dynamic_cast<const RowModel&>(ClusterNetwork::of(model));
  Parameters parameters;
  const RowNetwork declared(body.settings, parameters.creator(Random(0)));
  parameters.load(body.file.tensors);
  Random random(5);
  const MixtureDraw draw = draw_row_table(body.settings, 25, random);
  Floats features;
  encode_table_rows(body.settings, UnitBox(draw.points), draw.points, 2, features);
  const Floats rows = features;
  encode_count_token(body.settings, 2, features);
  const at::Tensor expected = forward(parameters, body.settings, features, 1)[0];
  const auto largest_error = [&](const RowNetwork& network) {
    const Floats logits = network.answer(network.read(rows, {}), features);
    const at::Tensor core = borrow(logits.data(), {draw.points.rows() + 1, network.outputs()});
    return expected.sub(core.slice(1, 0, 3)).abs().max().item<double>();
  };
  EXPECT_LT(largest_error(RowNetwork(body.settings, stored_parameters(body.file.tensors))), 1e-4);
  // The loaded model's products may be in bfloat16, with 8 bits, and its logits are a few units.
  EXPECT_LT(largest_error(body.network), 0.05);

  // More rows than the network reads, with a constant column and one that is all missing.
  Matrix points(500, 3, NAN);
  for (Index i = 0; i < 500; ++i)
    points(i, 0) = random.normal() + (i % 2 ? 30 : 0), points(i, 1) = 4;
  const Clustering result = cluster(model, points, {.num_clusters = 2});
  EXPECT_EQ(result.num_clusters, 2);
  EXPECT_EQ(result.count_posterior.size(), 3);
  EXPECT_FALSE(result.diagnostics);
  // The columns that say nothing must not decide the fit's answers.
  Matrix other = points;
  for (Index i = 0; i < 500; ++i) other(i, 1) = other(i, 2) = 70;
  const ClusterFit fit = ClusterFit::from_json(result.fit.to_json());
  EXPECT_EQ(fit.assign(other).labels, fit.assign(points).labels);
  EXPECT_LT(std::ranges::count(fit.assign(other).outliers, 1), 10);

  points(499, 0) = 1e200;
  EXPECT_THAT(refusal_of([&] { return cluster(model, points); }), HasSubstr("column 1 runs from"));
}

TEST(RowNetwork, LabelsCountOutwardFromTheOrigin) {
  const std::vector<double> cells{10, 10, 4, 4, 0, 1, 9, NAN, 6, 0};
  const MixtureDraw draw{
      .points = Matrix({cells.data(), 5, 2}), .labels = {0, 3, 2, 0, 2}, .num_components = 4};
  EXPECT_THAT(labels_from_origin(UnitBox(draw.points), draw), testing::ElementsAre(2, 1, 0, 2, 0));
}

TEST(RowNetwork, ThePapersRecipesDescribeItsNetwork) {
  int recipes = 0;
  for (const auto& entry : fs::directory_iterator(POSTERITY_SOURCE_DIR "/models/paper")) {
    if (entry.path().extension() != ".toml" || entry.path().stem() == "small") continue;
    const Recipe recipe = parse_recipe(read_file(entry.path(), mebibyte), entry.path());
    Parameters parameters;
    const RowNetwork network(read_row_settings(recipe.metadata), parameters.creator(Random(0)));
    std::int64_t weights = 0;
    for (const auto& [name, leaf] : parameters.leaves()) weights += leaf.numel();
    EXPECT_NEAR(weights, 2.1e6, 5e4) << entry.path();
    ++recipes;
  }
  EXPECT_EQ(recipes, 6);
}

}  // namespace
}  // namespace posterity
