#include <ATen/Parallel.h>

#include <algorithm>

#include "base/parallel.h"
#include "cluster/priors/training_tables.h"
#include "cluster/slots/model.h"
#include "cluster/slots/search.h"
#include "train/slot_network.h"
#include "train/trainers.h"
#include "train/validation.h"

namespace posterity {
namespace {

/// Trains a slot Cluster-PFN on the views that its own searches reach.
class SlotTrainer final : public Trainer {
 public:
  SlotTrainer(const Recipe& recipe, Parameters& parameters, int threads)
      : metadata_(recipe.metadata),
        card_(read_card(metadata_)),
        settings_(read_settings(metadata_)),
        parameters_(&parameters),
        network_(settings_, parameters.creator(Random(recipe.seed).split(0))),
        threads_(threads) {}

  double add_gradient(int sets, Random random) override {
    std::vector<std::vector<SlotExample>> searches(sets);
    parallel_for(sets, threads_, [&](Index i) {
      Random stream = random.split(i);
      const MixtureDraw draw = draw_training_table(settings_.family, card_, stream);
      searches[i] = collect_examples(draw, settings_, network_, stream);
    });
    std::vector<const SlotExample*> examples;
    for (const auto& search : searches) {
      for (const SlotExample& example : search) examples.push_back(&example);
    }
    // Examples of like size go together, so that little of the work is on padding.
    const auto kind = [](const SlotExample* e) {
      return std::pair(e->scores.empty(), e->view.count);
    };
    std::ranges::stable_sort(examples, {}, kind);
    double total = 0;
    for (auto begin = examples.begin(), end = begin; begin != examples.end(); begin = end) {
      int pairs = 0;
      for (; end != examples.end() && kind(*end).first == kind(*begin).first; ++end) {
        const int square = (*end)->view.count * (*end)->view.count;
        pairs += square;
        constexpr int call_cost = 1500;  // What one more pass through libtorch costs, in pairs.
        if ((end - begin + 1) * square - pairs > call_cost) break;
      }
      const Batch batch(begin, end);
      const at::Tensor value =
          loss(forward(*parameters_, settings_, batch), batch).div(sets * settings_.rounds);
      value.backward();
      total += value.item<double>();
    }
    return total;
  }

  [[nodiscard]] std::string validate(int sets, Random random) const override {
    return validate_clustering(ClusterModel(std::make_shared<const SlotModel>(
                                   TensorFile{metadata_, parameters_->values()})),
                               sets, random, threads_);
  }

 private:
  Metadata metadata_;
  ModelCard card_;
  SlotSettings settings_;
  const Parameters* parameters_;
  SlotNetwork network_;
  int threads_;
};

}  // namespace

std::unique_ptr<Trainer> make_slot_trainer(const TrainerSetup& setup) {
  if (!setup.parameters.compute().device.is_cpu()) {
    throw InputError("the slot architecture trains on the CPU only, where its searches run");
  }
  at::set_num_threads(1);  // These tensors are too small to share; the searches run in parallel.
  return std::make_unique<SlotTrainer>(setup.recipe, setup.parameters, setup.threads);
}

}  // namespace posterity
