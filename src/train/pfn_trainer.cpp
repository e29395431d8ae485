// Trains a PFN by the prior-data NLL: the log loss of held-out targets in data sets from the prior.
#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/parallel.h"
#include "predict/pfn/model.h"
#include "train/pfn_network.h"
#include "train/trainers.h"

namespace posterity {
namespace {

/// Draws a PFN's training data. Half of the sets have the recipe's "usual_columns", if it has any.
class Sampler {
 public:
  Sampler(const PfnSettings& settings, const Metadata& metadata, int threads)
      : card_(settings.card), threads_(threads) {
    if (!settings.prior) throw InputError("a prior of your own needs its sampler");
    prior_ = *settings.prior;
    if (metadata.contains("usual_columns")) {
      usual_columns_ = whole_entry(metadata, "usual_columns", card_.min_columns, card_.max_columns);
    }
  }

  [[nodiscard]] std::vector<DataSet> draw(int sets, Index rows, Random random) const {
    std::vector<DataSet> draws(sets);
    parallel_for(sets, threads_, [&](Index i) {
      Random stream = random.split(i);
      const Index columns =
          usual_columns_ && stream.chance(0.5)
              ? *usual_columns_
              : card_.min_columns + stream.below(card_.max_columns - card_.min_columns + 1);
      draws[i] =
          std::visit([&](const auto& p) { return sample(p, rows, columns, stream); }, prior_);
    });
    return draws;
  }

 private:
  PredictCard card_;
  FunctionPrior prior_;
  std::optional<int> usual_columns_;
  int threads_;
};

class PfnTrainer final : public Trainer {
 public:
  PfnTrainer(const TrainerSetup& setup, const PfnSettings& settings)
      : metadata_(&setup.recipe.metadata),
        parameters_(&setup.parameters),
        queries_(whole_entry(*metadata_, "queries", 1, 10'000)),
        threads_(setup.threads),
        sampler_(settings, *metadata_, threads_),
        network_(settings,
                 measure_scaling(settings,
                                 sampler_.draw(20'000, 10, Random(setup.recipe.seed).split(3))),
                 setup.parameters.creator(Random(setup.recipe.seed).split(0))) {
    write_scaling(network_.scaling(), setup.recipe.metadata);
  }

  double add_gradient(int sets, Random random) override {
    // Small contexts are cheap and differ more from each other, so they come up more often.
    const double share = random.uniform();
    const auto context =
        static_cast<Index>(share * share * (network_.settings().card.max_rows + 1));
    // Few distinct lengths keep the library of products from compiling a kernel at each step.
    const Index rows = padded_width(static_cast<int>(context) + queries_);
    const std::vector<DataSet> draws = sampler_.draw(sets, rows, random);

    const Buckets* buckets = network_.scaling().buckets.get();
    Floats answers;
    double shapes = 0;
    for (const DataSet& draw : draws) {
      for (const double y : std::span(draw.targets).subspan(context)) {
        answers.push_back(buckets ? static_cast<float>(buckets->find(y)) : static_cast<float>(y));
        if (buckets) shapes += buckets->log_shape(y);
      }
    }
    const at::Tensor picks = parameters_->upload(answers, {sets, rows - context, 1}).to(at::kLong);
    const at::Tensor loss =
        forward(*parameters_, network_, draws, context).gather(-1, picks).mean().neg();
    loss.backward();
    return loss.item<double>() - shapes / static_cast<double>(answers.size());
  }

  /// Through core, as users will run it.
  [[nodiscard]] std::string validate(int sets, Random random) const override {
    const PredictModel model(load_pfn({*metadata_, parameters_->values()}));
    const Index most = model.card().max_rows;
    const std::vector<DataSet> draws = sampler_.draw(sets, most + queries_, random);
    std::string line = "NLL";
    for (const Index context : {most / 10, most / 4, most / 2, most}) {
      std::vector<double> losses(sets);
      parallel_for(sets, threads_, [&](Index i) { losses[i] = loss_of(model, draws[i], context); });
      line +=
          fmt::format(" {:.3f} at {}", std::reduce(losses.begin(), losses.end()) / sets, context);
      line += context == most ? " rows" : ",";
    }
    return line;
  }

 private:
  [[nodiscard]] double loss_of(const PredictModel& model, const DataSet& draw,
                               Index context) const {
    const Index columns = draw.inputs.cols();
    const Index first = draw.inputs.rows() - queries_;
    const DataSet known{Matrix({draw.inputs.data(), context, columns}),
                        {draw.targets.begin(), draw.targets.begin() + context},
                        draw.num_classes};
    const Prediction answer = Predictor(model, known, {.threads = 1})
                                  .predict({draw.inputs.row(first).data(), queries_, columns}, 1);
    double loss = 0;
    for (Index i = 0; i < queries_; ++i) {
      const double y = draw.targets[first + i];
      loss -= draw.num_classes > 0 ? std::log(answer.probabilities(i, static_cast<Index>(y)))
                                   : answer.distributions[i]->log_density(y);
    }
    return loss / queries_;
  }

  const Metadata* metadata_;
  const Parameters* parameters_;
  int queries_;
  int threads_;
  Sampler sampler_;
  PfnNetwork network_;
};

}  // namespace

std::unique_ptr<Trainer> make_pfn_trainer(const TrainerSetup& setup) {
  return std::make_unique<PfnTrainer>(setup, read_pfn_settings(setup.recipe.metadata));
}

}  // namespace posterity
