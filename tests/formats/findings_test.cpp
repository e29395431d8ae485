// What the fuzzers have found, each as the smallest file that shows it.
#include <gmock/gmock.h>

#include "base/safetensors.h"
#include "formats/fixtures.h"
#include "nn/recipe.h"
#include "posterity/cluster.h"
#include "posterity/predict.h"

namespace posterity {
namespace {

using testing::HasSubstr;

template <class Model>
Model edited_model(const std::string& name, const std::function<void(TensorFile&)>& edit) {
  TensorFile file = decode_safetensors(fixture(name));
  edit(file);
  const TempFolder folder;
  write_file(folder.path / name, encode_safetensors(file));
  return Model::load(folder.path / name);
}

Matrix normal_rows(Index columns) {
  Random random(1);
  Matrix rows(10, columns);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (double& cell : rows.row(i)) cell = random.normal();
  }
  return rows;
}

TEST(Findings, WeightsThatOverflowGiveNoAnswer) {
  const auto enlarge = [](TensorFile& file) {
    for (auto& [name, tensor] : file.tensors) {
      if (name.starts_with("draw.")) continue;
      for (float& value : tensor.values) value *= 1e30F;
    }
  };
  for (const char* name : {"slots-1.safetensors", "rows-1.safetensors"}) {
    const auto model = edited_model<ClusterModel>(name, enlarge);
    EXPECT_THAT(refusal_of([&] { return cluster(model, normal_rows(2)); }), HasSubstr("overflow"));
  }
  const DataSet known{normal_rows(1), {0, 1, 0, 1, 0, 1, 0, 1, 0, 1}, 2};
  const auto model = edited_model<PredictModel>("own-1.safetensors", enlarge);
  EXPECT_THAT(refusal_of([&] { return Predictor(model, known).predict(known.inputs); }),
              HasSubstr("overflow"));
}

TEST(Findings, AHugeFloatIsNoWholeNumberOfSteps) {
  const auto with_steps = [](const std::string& steps) {
    std::string text = fixture("recipe-1.toml");
    return parse_recipe(text.replace(text.find("12"), 2, steps), "r").stages.at(0).steps;
  };
  EXPECT_EQ(with_steps("1e6"), 1'000'000);
  EXPECT_THAT(refusal_of([&] { return with_steps("3e63"); }), HasSubstr("must be a whole number"));
}

}  // namespace
}  // namespace posterity
