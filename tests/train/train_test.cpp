#include "posterity/train.h"

#include <gmock/gmock.h>

#include "base/files.h"
#include "cluster/networks/slots/model.h"
#include "cluster/priors/training_tables.h"
#include "support.h"
#include "train/slot_network.h"

namespace posterity {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

// One padded batch holds every view of several searches, so padding is tested too. Logits reach 20,
// and pass through some twenty single-precision layers.
TEST(SlotNetwork, CoreEqualsLibtorchOnTheShippedWeights) {
  for (const std::string& name : ClusterModel::shipped()) {
    const ClusterModel model = ClusterModel::load(name);
    const auto& body = dynamic_cast<const SlotModel&>(ClusterNetwork::of(model));
    Parameters parameters;
    const SlotNetwork declared(body.settings, parameters.creator(Random(0)));
    parameters.load(body.file.tensors);
    std::vector<SlotExample> examples;
    for (int trial = 0; trial < 6; ++trial) {
      Random random(trial);
      const MixtureDraw draw = draw_training_table(body.settings, body.card, random);
      std::ranges::move(collect_examples(draw, body.settings, body.network, random),
                        back_inserter(examples));
    }
    std::vector<const SlotExample*> batch;
    batch.reserve(examples.size());
    for (const SlotExample& example : examples) batch.push_back(&example);
    const BatchHeads learned = forward(parameters, body.settings, batch);

    const auto gap = [](const at::Tensor& tensor, const Floats& values) {
      return tensor.sub(borrow(values.data(), tensor.sizes())).abs().max().item<double>();
    };
    for (Index b = 0; b < std::ssize(batch); ++b) {
      const SlotHeads heads = body.network(batch[b]->view);
      const int count = batch[b]->view.count;
      EXPECT_LT(gap(learned.slots[b].slice(0, 0, count), heads.slots), 5e-4);
      EXPECT_LT(gap(learned.pairs[b].slice(0, 0, count).slice(1, 0, count), heads.pairs), 5e-4);
      EXPECT_LT(gap(learned.count_logits[b], heads.count_logits), 5e-4);
    }
  }
}

constexpr std::string_view tiny_recipe = R"([model]
name = "tiny"
description = "A test"
architecture = "slots"
prior = "gaussian"
max_clusters = 4
min_rows = 10
max_rows = 100
max_columns = 2
max_missing_percent = 20
width = 16
pair_width = 16
blocks = 1
seeds = 6
max_slots = 8
rounds = 2
chains = 1

[training]
seed = 3
weight_decay = 0.01
checkpoint_every = 25
validation_sets = 5

[[stage]]
steps = 60
warmup_steps = 5
batch = 8
learning_rate = 0.01

[[stage]]
steps = 20
warmup_steps = 0
batch = 16
learning_rate = 0.003
)";

class Training : public testing::Test {
 protected:
  void SetUp() override { write_file(recipe, tiny_recipe); }

  void edit(std::string_view from, std::string_view to) const {
    std::string text(tiny_recipe);
    write_file(recipe, text.replace(text.find(from), from.size(), to));
  }

  [[nodiscard]] std::string refusal(const TrainOptions& options = {}) const {
    return refusal_of([&] { return train(recipe, options); });
  }

  void run_until(std::int64_t step, bool resume) const {
    const auto stop = [step](const TrainProgress& progress) {
      if (progress.step == step) throw std::runtime_error("stopped");
    };
    EXPECT_THROW(train(recipe, {.resume = resume, .threads = 2, .progress = stop}),
                 std::runtime_error);
  }

  TempFolder temporary;
  fs::path folder = temporary.path;
  fs::path recipe = folder / "tiny.toml";
};

TEST_F(Training, LowersTheLossAndWritesAModelThatCoreRuns) {
  std::vector<TrainProgress> steps;
  const fs::path output =
      train(recipe, {.progress = [&](const TrainProgress& p) { steps.push_back(p); }});
  ASSERT_EQ(steps.size(), 80);
  EXPECT_LT(steps.back().loss, 0.7 * steps[4].loss);
  EXPECT_THAT(steps[24].validation, HasSubstr("ARI"));
  EXPECT_EQ(ClusterModel::load(output).card().name, "tiny");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder), {}), 2);
}

TEST_F(Training, ResumesToTheSameBytesAtAnotherThreadCount) {
  const std::string unbroken =
      read_file(train(recipe, {.output = folder / "unbroken", .threads = 1}), gibibyte);
  run_until(31, false);
  EXPECT_THAT(refusal(), HasSubstr("--resume"));
  run_until(77, true);
  EXPECT_TRUE(read_file(train(recipe, {.resume = true}), gibibyte) == unbroken);
}

TEST_F(Training, RefusesTheCheckpointOfAnotherRecipe) {
  run_until(26, false);
  edit("seed = 3", "seed = 4");
  EXPECT_THAT(refusal({.resume = true}), HasSubstr("another recipe"));
}

TEST_F(Training, RefusesToWriteOverItsOwnFiles) {
  EXPECT_THAT(refusal({.output = recipe}), HasSubstr("already read or written"));
  EXPECT_THAT(refusal({.output = folder / "m", .checkpoint = folder / "." / "m"}),
              HasSubstr("already read or written"));
  EXPECT_THAT(refusal({.output = folder / "m", .start_from = folder / "m"}),
              HasSubstr("already read"));
  EXPECT_THAT(refusal({.snapshots = recipe / "stages"}), HasSubstr("cannot create"));
}

TEST_F(Training, NamesWhatIsWrongWithARecipe) {
  edit("batch = 8", "batch = 0");
  EXPECT_THAT(refusal(), HasSubstr("line 28: \"batch\" must be"));
  edit("batch = 8", "bacth = 8");
  EXPECT_THAT(refusal(), HasSubstr("line 28: \"bacth\" is unknown"));
  edit("batch = 8", "batch = = 8");
  EXPECT_THAT(refusal(), HasSubstr("line 28"));
  edit("width = 16", "width = 20");
  EXPECT_THAT(refusal(), HasSubstr("\"width\" must be a multiple of 16"));
}

}  // namespace
}  // namespace posterity
