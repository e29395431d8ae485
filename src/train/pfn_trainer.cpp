// Trains a PFN by the prior-data NLL: the log loss of held-out targets in data sets from the prior.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "base/context.h"
#include "nn/features.h"
#include "nn/kept_draws.h"
#include "predict/networks/pfn/model.h"
#include "train/pfn_network.h"
#include "train/trainers.h"

namespace posterity {
namespace {

/// Draws a PFN's data sets.
class Source {
 public:
  Source(const PfnSettings& settings, const TrainerSetup& setup)
      : card_(settings.card), prior_(settings.prior), own_(setup.own), threads_(setup.threads) {
    const Metadata& metadata = setup.recipe.metadata;
    if (metadata.contains("usual_columns")) {
      usual_columns_ = whole_entry(metadata, "usual_columns", card_.min_columns, card_.max_columns);
    }
    favours_narrow_ = metadata.contains("widths") &&
                      choice_entry(metadata, "widths", {"uniform", "log-uniform"}) == "log-uniform";
    if (own_ && own_->prior().job != (card_.regression ? Job::regression : Job::classification)) {
      throw InputError(fmt::format("it is for {}, and the sampler is not",
                                   card_.regression ? "regression" : "classification"));
    }
  }

  /// A user's sampler chooses the number of rows itself.
  [[nodiscard]] std::vector<DataSet> draw(Share share, Index rows, Random random) const {
    std::vector<DataSet> draws(share.count);
    parallel_for(share.count, own_ ? 1 : threads_, [&](Index i) {
      const Random stream = random.split(share.first + i);
      draws[i] = own_ ? fitted(own_draw(stream)) : built_in(rows, stream);
    });
    return draws;
  }

  /// Draws that no step learns from: all of a user's survey, or its first `sets` if `few`.
  [[nodiscard]] std::vector<DataSet> apart(int sets, Index rows, Random random, bool few) const {
    if (!own_) return draw({0, sets}, rows, random);
    std::vector<DataSet> draws = own_->survey();
    if (few && sets < std::ssize(draws)) draws.resize(sets);
    for (DataSet& draw : draws) draw = fitted(std::move(draw));
    return draws;
  }

 private:
  /// Half of the sets have the recipe's "usual_columns", if it has any.
  [[nodiscard]] DataSet built_in(Index rows, Random random) const {
    const Index columns =
        usual_columns_ && random.chance(0.5) ? *usual_columns_ : any_width(random);
    return std::visit([&](const auto& p) { return sample(p, rows, columns, random); }, *prior_);
  }

  [[nodiscard]] Index any_width(Random& random) const {
    if (!favours_narrow_) {
      return card_.min_columns + random.below(card_.max_columns - card_.min_columns + 1);
    }
    return static_cast<Index>(random.log_uniform(card_.min_columns + 1, card_.max_columns + 2)) - 1;
  }

  /// A width too rare for the survey is one that the model will refuse, so it is drawn again.
  [[nodiscard]] DataSet own_draw(Random random) const {
    DataSet draw = own_->draw(random);
    for (int attempt = 0; attempt < 20 && !has_room(draw); ++attempt) {
      draw = own_->draw(random.split(attempt));
    }
    return draw;
  }

  [[nodiscard]] bool has_room(const DataSet& draw) const {
    return draw.inputs.cols() >= card_.min_columns && draw.inputs.cols() <= card_.max_columns;
  }

  [[nodiscard]] DataSet fitted(DataSet draw) const {
    const std::string& name = own_->prior().name;
    if (!has_room(draw)) {
      throw InputError(fmt::format(
          "The prior \"{}\" returned {} columns, and the model was laid out for {} to {}.", name,
          draw.inputs.cols(), card_.min_columns, card_.max_columns));
    }
    if (draw.num_classes > card_.max_classes) {
      throw InputError(
          fmt::format("The prior \"{}\" returned the class {}, and the model was laid out for 0 "
                      "to {}. Say how many classes there are, and start again.",
                      name, draw.num_classes - 1, card_.max_classes - 1));
    }
    draw.num_classes = card_.max_classes;
    return draw;
  }

  PredictCard card_;
  std::optional<FunctionPrior> prior_;
  const CheckedPrior* own_;
  std::optional<int> usual_columns_;
  bool favours_narrow_ = false;
  int threads_;
};

/// Data sets of one length that pass through libtorch together.
struct Part {
  Index context = 0;
  std::vector<DataSet> sets = {};
};

class PfnTrainer final : public Trainer {
 public:
  PfnTrainer(const TrainerSetup& setup, const PfnSettings& settings)
      : metadata_(&setup.recipe.metadata),
        parameters_(&setup.parameters),
        queries_(whole_entry(*metadata_, "queries", 1, 10'000)),
        threads_(setup.threads),
        source_(settings, setup),
        network_(
            settings,
            measure_scaling(settings,
                            source_.apart(20'000, 10, Random(setup.recipe.seed).split(3), false)),
            setup.parameters.creator(Random(setup.recipe.seed).split(0))) {
    write_scaling(network_.scaling(), setup.recipe.metadata);
    setup.recipe.metadata["features"] = feature_entry(pfn_feature_names(settings));
  }

  [[nodiscard]] Lesson prepare(Share share, Random random) const override {
    // Small contexts are cheap and differ more from each other, so they come up more often.
    const double size = random.uniform();
    const auto context = static_cast<Index>(size * size * (network_.settings().card.max_rows + 1));
    // Few distinct lengths keep the library of products from compiling a kernel at each step.
    const Index rows = padded_width(static_cast<int>(context) + queries_);
    return [this, count = share.count,
            parts = arrange(source_.draw(share, rows, random), context, rows)] {
      return parameters_->add_gradient(std::ssize(parts), threads_,
                                       [&](Index p) { return loss(parts[p]).div(count); });
    };
  }

  /// Through core, as users will run it.
  [[nodiscard]] std::string validate(int sets, Random random) const override {
    const PredictModel model =
        PredictNetwork::as_model(load_pfn({*metadata_, parameters_->values()}));
    const Index most = model.card().max_rows;
    const std::vector<DataSet> draws = source_.apart(sets, most + queries_, random, true);
    std::string line = "NLL";
    for (const Index context : {most / 10, most / 4, most / 2, most}) {
      std::vector<double> losses(draws.size());
      parallel_for(std::ssize(draws), threads_,
                   [&](Index i) { losses[i] = held_out_loss(model, draws[i], context); });
      line += fmt::format("{} {:.3f} at {}", line == "NLL" ? "" : ",",
                          std::reduce(losses.begin(), losses.end()) / std::ssize(draws), context);
    }
    return line + " rows";
  }

 private:
  /// Cuts each set to `rows`. A shorter one, unless it is of the sampler's longest, is cut to the
  /// three leading binary digits of its length, so that many share one.
  [[nodiscard]] std::vector<Part> arrange(const std::vector<DataSet>& draws, Index context,
                                          Index rows) const {
    std::map<Index, std::vector<DataSet>> by_length;
    for (const DataSet& draw : draws) {
      Index length = std::min(draw.inputs.rows(), rows);
      if (length < rows && most_known(length) < network_.settings().card.max_rows) {
        length -= length % std::max<Index>(std::bit_floor(static_cast<std::size_t>(length)) / 4, 1);
      }
      by_length[length].push_back(first_rows(draw, length));
    }
    std::vector<Part> parts;
    for (auto& [length, sets] : by_length) {
      const Index known = length == rows ? context : std::min(context, most_known(length));
      const Index each = parameters_->part_size(std::ssize(sets), threads_);
      for (Index i = 0; i < std::ssize(sets); ++i) {
        if (i % each == 0) parts.push_back({known});
        parts.back().sets.push_back(std::move(sets[i]));
      }
    }
    return parts;
  }

  /// The sum over the part's sets of their mean NLL.
  [[nodiscard]] at::Tensor loss(const Part& part) const {
    const Buckets* buckets = network_.scaling().buckets.get();
    Floats answers;
    double shapes = 0;
    for (const DataSet& set : part.sets) {
      for (const double y : std::span(set.targets).subspan(part.context)) {
        answers.push_back(buckets ? static_cast<float>(buckets->find(y)) : static_cast<float>(y));
        if (buckets) shapes += buckets->log_shape(y);
      }
    }
    const Index queries = part.sets[0].inputs.rows() - part.context;
    const at::Tensor picks =
        parameters_->upload(answers, {std::ssize(part.sets), queries, 1}).to(at::kLong);
    const at::Tensor log_masses = forward(*parameters_, network_, part.sets, part.context);
    return log_masses.gather(-1, picks).sum().add(shapes).div(-queries);
  }

  [[nodiscard]] double held_out_loss(const PredictModel& model, const DataSet& draw,
                                     Index context) const {
    const Index rows = draw.inputs.rows();
    context = std::min(context, rows - 1);
    const Index first = std::max(context, rows - queries_);
    const Prediction answer =
        Predictor(model, first_rows(draw, context), {.threads = 1})
            .predict({draw.inputs.row(first).data(), rows - first, draw.inputs.cols()}, 1);
    double loss = 0;
    for (Index i = 0; i < rows - first; ++i) {
      const double y = draw.targets[first + i];
      loss -= draw.num_classes > 0 ? std::log(answer.probabilities(i, static_cast<Index>(y)))
                                   : answer.distributions[i]->log_density(y);
    }
    return loss / static_cast<double>(rows - first);
  }

  const Metadata* metadata_;
  const Parameters* parameters_;
  int queries_;
  int threads_;
  Source source_;
  PfnNetwork network_;
};

}  // namespace

std::unique_ptr<Trainer> make_pfn_trainer(const TrainerSetup& setup) {
  return std::make_unique<PfnTrainer>(setup, read_pfn_settings(setup.recipe.metadata));
}

}  // namespace posterity
