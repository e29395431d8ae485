#include "posterity/predict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/context.h"
#include "nn/overflow.h"
#include "predict/networks/pfn/model.h"
#include "predict/networks/tabular/model.h"
#include "predict/reference/engines.h"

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

void check_known(const PredictCard& card, const DataSet& known) {
  check_task(card, known.task());
  check_width(card, known.inputs.cols());
  const std::vector<bool>& kinds = known.is_category;
  if (!kinds.empty() && std::ssize(kinds) != known.inputs.cols()) {
    throw InputError(fmt::format("There are {} input columns, and is_category has {} entries.",
                                 known.inputs.cols(), kinds.size()));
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
}

std::unique_ptr<Posterior> condition(const PredictNetwork& network, const DataSet& known,
                                     const PredictOptions& options) {
  const Context context(options.threads, options.poll);
  check_known(network.card(), known);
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

PredictModel PredictModel::load(const std::string& name_or_path) {
  std::shared_ptr<const PredictNetwork> body;
  open_model(name_or_path, shipped(), [&](TensorFile file) {
    const std::string kind = text_entry(file.metadata, "architecture");
    if (kind == "pfn") {
      body = load_pfn(std::move(file));
    } else if (kind == "tabular") {
      body = load_tabular(std::move(file));
    } else {
      throw InputError(fmt::format("its architecture is \"{}\", which does not predict", kind));
    }
  });
  return PredictModel(std::move(body));
}

std::vector<std::string> PredictModel::shipped() { return {"tabular", "gp", "gp-hyper", "bnn"}; }

const PredictCard& PredictModel::card() const { return body_->card(); }

DataSet PredictModel::draw(Task task, Index rows, Index columns, Random& random) const {
  check_task(card(), task);
  check_width(card(), columns);
  return body_->draw(task, rows, columns, random);
}

Predictor::Predictor(const PredictModel& model, const DataSet& known, const PredictOptions& options)
    : model_(model),
      posterior_(condition(model.body(), known, options)),
      columns_(known.inputs.cols()),
      names_(known.names) {}

Prediction Predictor::predict(MatrixView queries, std::optional<int> threads,
                              const std::function<void()>& poll) const {
  if (queries.cols() != columns_) {
    throw InputError(fmt::format("The known rows have {} input columns, and the new rows have {}.",
                                 columns_, queries.cols()));
  }
  const Context context(threads, poll);
  check_cells(model_.card(), queries, "new", names_);
  Prediction result = posterior_->predict(queries);
  if (!diagnostics()) {  // A reference engine has no range of training.
    const Matrix& chances = result.probabilities;
    refuse_overflow(std::span(chances.data(), chances.rows() * chances.cols()));
    std::ranges::move(model_.body().unfamiliar(queries, {}), std::back_inserter(result.warnings));
  }
  name_inputs(result.warnings, names_);
  std::erase_if(result.warnings, [&](const Diagnostic& warning) {
    return std::ranges::count(warnings(), warning) > 0;
  });
  return result;
}

const Diagnostics& Predictor::warnings() const { return posterior_->warnings; }

const std::optional<SamplerDiagnostics>& Predictor::diagnostics() const {
  return posterior_->diagnostics;
}

}  // namespace posterity
