#include "posterity/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "nn/overflow.h"
#include "predict/archive.h"
#include "predict/networks/pfn/model.h"
#include "predict/networks/tabular/model.h"
#include "predict/reference/engines.h"
#include "predict/rows.h"

namespace posterity {
namespace {

void check_task(const PredictCard& card, Task task) {
  if (task == Task::regression && !card.regression) {
    throw InputError(fmt::format("The {} model predicts classes, not numbers.", card.name));
  }
  if (task == Task::classification && card.max_classes == 0) {
    throw InputError(fmt::format("The {} model predicts numbers, not classes.", card.name));
  }
}

void check_width(const PredictCard& card, Index columns) {
  if (columns >= card.min_columns && columns <= card.max_columns) return;
  throw InputError(fmt::format("The {} model takes {} input columns, and there are {}.", card.name,
                               card.min_columns == card.max_columns
                                   ? fmt::format("{}", card.max_columns)
                                   : fmt::format("{} to {}", card.min_columns, card.max_columns),
                               columns));
}

Place place_of_input(Index j, std::span<const std::string> names) {
  return {.column = j < std::ssize(names) ? names[j] : "", .input = j};
}

// A network knows its inputs only by position.
void name_inputs(Diagnostics& warnings, std::span<const std::string> names) {
  for (Diagnostic& warning : warnings) {
    if (warning.place.input) warning.place = place_of_input(*warning.place.input, names);
  }
}

void check_cells(const PredictCard& card, MatrixView inputs, std::string_view rows,
                 std::span<const std::string> names) {
  for (Index i = 0; i < inputs.rows(); ++i) {
    for (Index j = 0; j < inputs.cols(); ++j) {
      if (std::isinf(inputs(i, j))) {
        throw InputError(Diagnostic("infinite_cell",
                                    fmt::format("{} row {} is infinite.", rows, i + 1),
                                    place_of_input(j, names)));
      }
      if (std::isnan(inputs(i, j)) && !card.missing) {
        throw InputError(
            Diagnostic("missing_cells",
                       fmt::format("{} row {} is missing (NaN), and the {} model needs every cell.",
                                   rows, i + 1, card.name),
                       place_of_input(j, names)));
      }
    }
  }
}

void check_targets(const PredictCard& card, const DataSet& known) {
  if (std::ssize(known.targets) != known.inputs.rows()) {
    throw InputError(fmt::format("There are {} known rows and {} targets.", known.inputs.rows(),
                                 known.targets.size()));
  }
  if (known.num_classes < 0 || known.num_classes > card.max_classes) {
    throw InputError(fmt::format("The target has {} classes, and the {} model takes up to {}.",
                                 known.num_classes, card.name, card.max_classes));
  }
  for (Index i = 0; i < known.inputs.rows(); ++i) {
    const double y = known.targets[i];
    if (!std::isfinite(y)) {
      throw InputError(fmt::format("The target of known row {} is {}.", i + 1, y));
    }
    if (known.num_classes > 0 && (y < 0 || y >= known.num_classes || y != std::floor(y))) {
      throw InputError(fmt::format("The class of known row {} must be one of 0 to {}, found {}.",
                                   i + 1, known.num_classes - 1, y));
    }
  }
}

void check_weights_and_groups(const PredictCard& card, const DataSet& known) {
  for (const auto& [name, size] :
       {std::pair("weights", known.weights.size()), {"groups", known.groups.size()}}) {
    if (size == 0) continue;
    if (size != known.targets.size()) {
      throw InputError(
          fmt::format("There are {} known rows and {} {}.", known.targets.size(), size, name));
    }
    if (!card.weights) throw InputError(fmt::format("The {} model takes no {}.", card.name, name));
  }
  for (Index i = 0; i < std::ssize(known.weights); ++i) {
    if (known.weights[i] >= 0 && std::isfinite(known.weights[i])) continue;
    throw InputError(fmt::format("The weight of known row {} must be 0 or more, found {}.", i + 1,
                                 known.weights[i]));
  }
  if (!known.weights.empty() && std::ranges::max(known.weights) == 0) {
    throw InputError("The known rows' weights are all zero.");
  }
}

/// Rows without weight are left out, and equal weights are none. The heaviest row gets weight 1.
DataSet rows_that_count(const DataSet& known) {
  if (known.weights.empty()) return known;
  std::vector<Index> rows = all_positions(known.inputs.rows());
  std::erase_if(rows, [&](Index i) { return known.weights[i] == 0; });
  DataSet counted = take_rows(known, rows);
  const auto [least, most] = std::ranges::minmax(counted.weights);
  // Rounding them keeps a common factor from reaching the fits' random choices.
  for (double& weight : counted.weights)
    weight = static_cast<float>(std::max(weight / most, 1e-30));
  if (least == most) counted.weights.clear();
  return counted;
}

std::unique_ptr<Posterior> condition(const PredictNetwork& network, const DataSet& known,
                                     const PredictOptions& options) {
  if (options.engine != PredictEngine::pfn) {
    const std::optional<FunctionPrior> prior = network.function_prior();
    if (!prior) {
      throw InputError(
          fmt::format("The {} model's prior has no reference engine; gp, gp-hyper and bnn have.",
                      network.card().name));
    }
    return run_reference(*prior, known, options);
  }
  check_sampler_options(options);
  std::unique_ptr<Posterior> posterior = network.condition(known, options);
  std::ranges::move(network.unfamiliar(known.inputs, known.targets),
                    std::back_inserter(posterior->warnings));
  name_inputs(posterior->warnings, known.names);
  return posterior;
}

}  // namespace

void check_known_rows(const PredictCard& card, const DataSet& known) {
  check_task(card, known.task());
  check_width(card, known.inputs.cols());
  const std::vector<bool>& kinds = known.is_category;
  for (const auto& [name, size] :
       {std::pair("is_category", std::ssize(kinds)), {"is_time", std::ssize(known.is_time)}}) {
    if (size == 0 || size == known.inputs.cols()) continue;
    throw InputError(fmt::format("There are {} input columns, and {} has {} entries.",
                                 known.inputs.cols(), name, size));
  }
  for (Index j = 0; j < known.inputs.cols(); ++j) {
    if (!known.has_time(j) || (card.times && !known.has_category(j))) continue;
    throw InputError(Diagnostic(
        "takes_no_times",
        card.times ? "it cannot hold both times and categories."
                   : fmt::format("it holds times, and the {} model takes only numbers.", card.name),
        place_of_input(j, known.names)));
  }
  if (const auto found = std::find(kinds.begin(), kinds.end(), true);
      found != kinds.end() && !card.categories) {
    throw InputError(Diagnostic(
        "takes_no_categories",
        fmt::format("it holds categories, and the {} model takes only numbers.", card.name),
        place_of_input(found - kinds.begin(), known.names)));
  }
  check_cells(card, known.inputs, "known", known.names);
  check_targets(card, known);
  check_weights_and_groups(card, known);
}

PredictModel PredictNetwork::as_model(TensorFile file) {
  const std::string kind = text_entry(file.metadata, "architecture");
  if (kind == "pfn") return as_model(load_pfn(std::move(file)));
  if (kind == "tabular") return as_model(load_tabular(std::move(file)));
  throw InputError(fmt::format("its architecture is \"{}\", which does not predict", kind));
}

PredictModel PredictModel::load(const std::string& name_or_path) {
  PredictModel model(nullptr);
  open_model(name_or_path, shipped(),
             [&](TensorFile file) { model = PredictNetwork::as_model(std::move(file)); });
  return model;
}

std::vector<std::string> PredictModel::shipped() {
  return {"tabular", "gp", "gp-hyper", "bnn", "objective"};
}

const PredictCard& PredictModel::card() const { return body_->card(); }

DataSet PredictModel::draw(Task task, Index rows, Index columns, Random& random) const {
  check_task(card(), task);
  check_width(card(), columns);
  return body_->draw(task, rows, columns, random);
}

Predictor::Predictor(const PredictModel& model, const DataSet& known,
                     const PredictOptions& options) {
  const Context context(options.threads, options.poll);
  check_known_rows(model.card(), known);
  PredictorState state{
      model,
      rows_that_count(known),
      {.engine = options.engine, .seed = options.seed, .reference = options.reference}};
  state.posterior = condition(PredictNetwork::of(model), state.known, options);
  state_ = std::make_shared<const PredictorState>(std::move(state));
}

Prediction Predictor::predict(MatrixView queries, std::optional<int> threads,
                              const std::function<void()>& poll) const {
  if (queries.cols() != known().inputs.cols()) {
    throw InputError(fmt::format("The known rows have {} input columns, and the new rows have {}.",
                                 known().inputs.cols(), queries.cols()));
  }
  const Context context(threads, poll);
  check_cells(model().card(), queries, "new", known().names);
  Prediction result = state_->posterior->predict(queries);
  if (!diagnostics()) {  // A reference engine has no range of training.
    const Matrix& chances = result.probabilities;
    refuse_overflow(std::span(chances.data(), chances.rows() * chances.cols()));
    std::ranges::move(PredictNetwork::of(model()).unfamiliar(queries, {}),
                      std::back_inserter(result.warnings));
  }
  name_inputs(result.warnings, known().names);
  std::erase_if(result.warnings, [&](const Diagnostic& warning) {
    return std::ranges::count(warnings(), warning) > 0;
  });
  return result;
}

const PredictModel& Predictor::model() const { return state_->model; }

const DataSet& Predictor::known() const { return state_->known; }

const PredictOptions& Predictor::options() const { return state_->options; }

const Diagnostics& Predictor::warnings() const { return state_->posterior->warnings; }

const std::optional<SamplerDiagnostics>& Predictor::diagnostics() const {
  return state_->posterior->diagnostics;
}

void PredictorState::write(Archive& archive) const {
  if (options.engine != PredictEngine::pfn) {
    throw InputError(
        Diagnostic("engine_not_saved", "The fit of a reference engine cannot be saved.")
            .advise("Leave out {}.", {{"engine"}}));
  }
  DataSet rows = known;
  std::uint64_t seed = options.seed;
  Diagnostics warnings = posterior->warnings;
  archive(rows, seed, warnings);
  posterior->write(archive);
}

Predictor PredictorState::read(const PredictModel& model, Archive& archive) {
  PredictorState state{model};
  Diagnostics warnings;
  archive(state.known, state.options.seed, warnings);
  check_known_rows(model.card(), state.known);
  std::unique_ptr<Posterior> posterior = PredictNetwork::of(model).read(state.known, archive);
  posterior->warnings = std::move(warnings);
  state.posterior = std::move(posterior);
  return Predictor(std::make_shared<const PredictorState>(std::move(state)));
}

}  // namespace posterity
