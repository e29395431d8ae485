#include <algorithm>

#include "base/context.h"
#include "cluster/networks/slots/model.h"
#include "cluster/priors/training_tables.h"
#include "cluster/search/search.h"
#include "nn/features.h"
#include "nn/kept_draws.h"
#include "train/slot_network.h"
#include "train/trainers.h"
#include "train/validation.h"

namespace posterity {
namespace {

/// Trains a slot Cluster-PFN on the views that its own searches reach.
class SlotTrainer final : public Trainer {
 public:
  explicit SlotTrainer(const TrainerSetup& setup)
      : metadata_(setup.recipe.metadata),
        card_(read_card(metadata_)),
        settings_(read_settings(metadata_)),
        parameters_(&setup.parameters),
        network_(settings_, setup.parameters.creator(Random(setup.recipe.seed).split(0))),
        own_(setup.own),
        threads_(setup.threads) {
    if (own_ && own_->prior().job != Job::clustering) {
      throw InputError("it is for clustering, and the sampler is not");
    }
    setup.recipe.metadata.emplace("slot_features",
                                  feature_entry(settings_.slot_features, slot_feature_names()));
    setup.recipe.metadata.emplace("pair_features",
                                  feature_entry(settings_.pair_features, pair_feature_names()));
    if (metadata_.contains("weights")) {
      open_model(metadata_.at("weights"), ClusterModel::shipped(), [&](TensorFile file) {
        const SlotSettings earlier = read_settings(file.metadata);
        match_inputs(file.tensors, "slot_in.weight", earlier.slot_features,
                     settings_.slot_features);
        match_inputs(file.tensors, "pair_in.weight", earlier.pair_features,
                     settings_.pair_features);
        setup.parameters.load(file.tensors);
      });
    }
  }

  [[nodiscard]] Lesson prepare(Share share, Random random) const override {
    std::vector<MixtureDraw> draws(share.count);
    std::vector<Random> streams(share.count, random);
    parallel_for(share.count, own_ ? 1 : threads_, [&](Index i) {
      Random& stream = streams[i] = random.split(share.first + i);
      if (!own_) {
        draws[i] = draw_training_table(settings_, card_, stream);
        return;
      }
      const DataSet drawn = own_->draw(stream.split(100));
      draws[i] =
          as_mixture(first_rows(drawn, std::min<Index>(drawn.inputs.rows(), card_.max_rows)));
      if (stream.chance(0.15)) {
        const double blank = stream.uniform(0, card_.max_missing);
        blank_cells(draws[i].points, blank, stream);
      }
    });
    return [this, draws = std::move(draws), streams = std::move(streams)] {
      return learn(draws, streams);
    };
  }

  [[nodiscard]] std::string validate(int sets, Random random) const override {
    const ClusterModel model = ClusterNetwork::as_model(
        std::make_shared<const SlotModel>(TensorFile{metadata_, parameters_->values()}));
    const Index count = own_ ? std::min<Index>(sets, std::ssize(own_->survey())) : sets;
    return validate_clustering(model, count, [&](Index i) {
      Random stream = random.split(i);
      return own_ ? as_mixture(own_->survey()[i]) : draw_training_table(settings_, card_, stream);
    });
  }

 private:
  double learn(const std::vector<MixtureDraw>& draws, const std::vector<Random>& streams) const {
    const Index sets = std::ssize(draws);
    std::vector<std::vector<SlotExample>> searches(sets);
    parallel_for(sets, threads_, [&](Index i) {
      searches[i] = collect_examples(draws[i], settings_, network_, streams[i]);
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
    std::vector<Batch> batches;
    for (auto begin = examples.begin(), end = begin; begin != examples.end(); begin = end) {
      int pairs = 0;
      for (; end != examples.end() && kind(*end).first == kind(*begin).first; ++end) {
        const int square = (*end)->view.count * (*end)->view.count;
        pairs += square;
        constexpr int call_cost = 1500;  // What one more pass through libtorch costs, in pairs.
        if ((end - begin + 1) * square - pairs > call_cost) break;
      }
      batches.emplace_back(begin, end);
    }
    return parameters_->add_gradient(std::ssize(batches), threads_, [&](Index b) {
      return loss(forward(*parameters_, settings_, batches[b]), batches[b])
          .div(sets * settings_.rounds);
    });
  }

  Metadata metadata_;
  ModelCard card_;
  SlotSettings settings_;
  const Parameters* parameters_;
  SlotNetwork network_;
  const CheckedPrior* own_;
  int threads_;
};

}  // namespace

std::unique_ptr<Trainer> make_slot_trainer(const TrainerSetup& setup) {
  if (!setup.parameters.compute().device.is_cpu()) {
    throw InputError("the slot architecture trains on the CPU only, where its searches run");
  }
  return std::make_unique<SlotTrainer>(setup);
}

}  // namespace posterity
