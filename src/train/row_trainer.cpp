// Trains the paper's Cluster-PFN by the cross-entropy of the labels plus that of the count.
#include <ATen/TensorOperators.h>

#include <climits>
#include <cmath>

#include "base/context.h"
#include "cluster/networks/rows/examples.h"
#include "cluster/networks/rows/model.h"
#include "train/row_network.h"
#include "train/trainers.h"
#include "train/transformer.h"
#include "train/validation.h"

namespace posterity {
namespace {

/// Rows come in steps of this, so that few kernels of products are compiled.
constexpr Index rows_step = 8;

}  // namespace

Index grown_rows(Index usual, std::int64_t step, std::int64_t growing_steps) {
  constexpr Index first_rows = 24;
  if (step >= growing_steps || usual <= first_rows) return usual;
  const double done = static_cast<double>(step) / static_cast<double>(growing_steps);
  const double factor = std::pow(static_cast<double>(usual) / first_rows, done * done);
  return static_cast<Index>(first_rows * factor) / rows_step * rows_step;
}

at::Tensor forward(const Parameters& parameters, const RowSettings& settings,
                   const Floats& features, Index sets) {
  const Index tokens = std::ssize(features) / sets / settings.features();
  const at::Tensor embedded = apply_linear(
      parameters, "embed", parameters.upload(features, {sets, tokens, settings.features()}));
  const at::Tensor states = apply_transformer(parameters, "transformer", settings.shape,
                                              {.states = embedded, .context = tokens - 1}, true);
  return apply_linear(parameters, "head", states).slice(-1, 0, settings.card.max_clusters);
}

namespace {

class RowTrainer final : public Trainer {
 public:
  explicit RowTrainer(const TrainerSetup& setup)
      : metadata_(setup.recipe.metadata),
        settings_(read_row_settings(metadata_)),
        growing_steps_(metadata_.contains("growing_steps")
                           ? whole_entry(metadata_, "growing_steps", 0, INT_MAX)
                           : 0),
        parameters_(&setup.parameters),
        threads_(setup.threads) {
    setup.recipe.metadata["row_features"] = row_network_features;
    const RowNetwork declared(settings_,
                              setup.parameters.creator(Random(setup.recipe.seed).split(0)));
  }

  [[nodiscard]] Lesson prepare(Share share, Random random) const override {
    const Index sets = share.count;
    const ModelCard& card = settings_.card;
    const Index usual =
        card.min_rows + rows_step * random.below((card.max_rows - card.min_rows) / rows_step + 1);
    const Index rows = grown_rows(usual, share.step, growing_steps_);
    Floats features(sets * (rows + 1) * settings_.features());
    Floats answers(sets * (rows + 1));
    parallel_for(sets, threads_, [&](Index i) {
      Random stream = random.split(share.first + i);
      const MixtureDraw draw = draw_row_table(settings_, rows, stream);
      const int given = stream.chance(0.5) ? draw.num_components : 0;
      const UnitBox box(draw.points);
      Floats own;
      encode_table_rows(settings_, box, draw.points, given, own);
      encode_count_token(settings_, given, own);
      std::ranges::copy(own, &features[i * own.size()]);
      *std::ranges::copy(labels_from_origin(box, draw), &answers[i * (rows + 1)]).out =
          static_cast<float>(draw.num_components - 1);
    });
    return [this, sets, rows, features = std::move(features), answers = std::move(answers)] {
      const Index each = parameters_->part_size(sets, threads_);
      return parameters_->add_gradient((sets + each - 1) / each, threads_, [&](Index part) {
        const Index count = std::min(each, sets - part * each);
        const auto share_of = [&](const Floats& all) {
          const Index size = std::ssize(all) / sets;
          const auto first = all.begin() + part * each * size;
          return Floats(first, first + count * size);
        };
        const at::Tensor picks = parameters_->upload(share_of(answers), {count, rows + 1, 1});
        const at::Tensor right = forward(*parameters_, settings_, share_of(features), count)
                                     .log_softmax(-1)
                                     .gather(-1, picks.to(at::kLong));
        return (right.slice(1, 0, rows).sum() / rows + right.slice(1, rows).sum()) / -sets;
      });
    };
  }

  [[nodiscard]] std::string validate(int sets, Random random) const override {
    const ClusterModel model = ClusterNetwork::as_model(
        std::make_shared<const RowModel>(TensorFile{metadata_, parameters_->values()}));
    return validate_clustering(model, sets, [&](Index i) {
      Random stream = random.split(i);
      const ModelCard& card = settings_.card;
      const Index rows = card.min_rows + stream.below(card.max_rows - card.min_rows + 1);
      return draw_row_table(settings_, rows, stream);
    });
  }

 private:
  Metadata metadata_;
  RowSettings settings_;
  int growing_steps_;
  const Parameters* parameters_;
  int threads_;
};

}  // namespace

std::unique_ptr<Trainer> make_row_trainer(const TrainerSetup& setup) {
  return std::make_unique<RowTrainer>(setup);
}

}  // namespace posterity
