#include <gtest/gtest.h>

#include <numeric>

#include "predict/priors/table_prior.h"
#include "train/tabular_network.h"

namespace posterity {
namespace {

// Two tables share each batch. A bucket's mass is a difference of single-precision tails, which
// leaves it three or four digits.
TEST(TabularNetwork, CoreEqualsLibtorchOnTheShippedWeights) {
  const TensorFile file = decode_safetensors(shipped_model("tabular"));
  Parameters parameters;
  const TabularNetwork network(read_transformer_shape(file.metadata),
                               stored_parameters(file.tensors));
  const TabularNetwork declared(network.shape(), parameters.creator(Random(0)));
  parameters.load(file.tensors);
  for (int trial = 0; trial < 12; ++trial) {
    Random random(trial);
    const int classes = std::array{0, 0, 2, 5}[trial % 4];
    const Index context = trial < 4 ? 150 : 30;
    const auto draw = [&] {
      return make_example(draw_table(context + 40, 4, classes, random), context, random);
    };
    const std::array examples{draw(), draw()};
    const at::Tensor learned =
        log_chances(parameters, network.shape(), std::array{&examples[0], &examples[1]});
    for (Index b = 0; b < 2; ++b) {
      const auto& [table, queries, answers] = examples[b];
      const ContextCache cache = network.read(table);
      const auto masses =
          classes == 0 ? network.masses(table, cache, queries) : std::vector<Floats>();
      const Matrix chances = classes == 0 ? Matrix() : network.probabilities(table, cache, queries);
      for (Index i = 0; i < 40; ++i) {
        const double chance = classes == 0 ? masses[i][answers[i]] : chances(i, answers[i]);
        ASSERT_NEAR(learned[b][i].item<double>(), std::log(chance), 2e-3) << trial;
        ASSERT_TRUE(classes > 0 ||
                    std::abs(std::reduce(masses[i].begin(), masses[i].end()) - 1) < 1e-4);
      }
    }
  }
}

}  // namespace
}  // namespace posterity
