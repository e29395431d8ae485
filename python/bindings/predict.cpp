// Prediction on NumPy arrays and frames.
#include "predict.h"

#include <tuple>

#include "base/context.h"
#include "frame.h"
#include "options.h"
#include "posterity/predict_report.h"
#include "transform/own_classes.h"
#include "wording.h"

namespace posterity::python {
namespace {

using namespace py::literals;

py::dict choose_frame_inputs(const Frame& frame, const PredictModel& model, const py::dict& given,
                             std::optional<int> threads) {
  const Parameters parameters(given);
  const Table table = to_table(frame, read_options(parameters, threads));
  const ColumnChoice columns = column_choice(parameters);
  const InputChoice choice{columns.columns, columns.ignore,
                           parameters.list<std::string>("categories", "a list of names")};
  Inputs inputs = without_gil([&] { return choose_inputs(table, model.card(), choice); });
  py::list variables;
  for (const Variable& v : inputs.columns) {
    variables.append(to_tuple(v));
  }
  return py::dict("values"_a = to_array(std::move(inputs.values)), "columns"_a = variables,
                  "warnings"_a = worded(inputs.warnings));
}

/// Distributions that are kept, so that any number of questions costs one pass of the network.
class Distributions {
 public:
  Distributions(Prediction prediction, std::optional<int> threads)
      : all_(std::move(prediction.distributions)), threads_(threads) {}

  [[nodiscard]] Index size() const { return std::ssize(all_); }

  template <double (Distribution::*Question)() const>
  [[nodiscard]] py::array ask() const {
    return fill(1, [&](Index i, Index /*j*/) { return (*all_[i].*Question)(); }).reshape({size()});
  }

  /// `arguments` has a row for each distribution. NaN gives NaN.
  template <double (Distribution::*Question)(double) const>
  [[nodiscard]] py::array ask_at(const Array<double>& arguments) const {
    const MatrixView at = view_of(arguments);
    if (at.rows() != size()) throw InputError("Expected a value for each row.");
    return fill(at.cols(), [&](Index i, Index j) {
      return std::isnan(at(i, j)) ? at(i, j) : (*all_[i].*Question)(at(i, j));
    });
  }

  [[nodiscard]] py::array sample(Index count, std::uint64_t seed) const {
    return fill(count, [&](Index i, Index j) {
      Random random = Random(seed).split(i).split(j);
      return all_[i]->sample(random);
    });
  }

 private:
  template <class Value>
  [[nodiscard]] py::array fill(Index columns, const Value& value) const {
    constexpr Index cells_per_task = 1024;
    Matrix values(size(), columns);
    const Index cells = size() * columns;
    const auto fill_some = [&](Index task) {
      for (Index c = task * cells_per_task; c < std::min(cells, (task + 1) * cells_per_task); ++c) {
        values.data()[c] = value(c / columns, c % columns);
      }
    };
    without_gil([&] {
      const Context context(threads_, signal_poll());
      parallel_for((cells + cells_per_task - 1) / cells_per_task, fill_some);
    });
    return to_array(std::move(values));
  }

  std::vector<std::shared_ptr<const Distribution>> all_;
  std::optional<int> threads_;
};

PredictOptions predict_options(const Parameters& given, std::uint64_t seed) {
  return {.engine = given.choice<PredictEngine>("engine", {"pfn", "exact", "mle", "nuts", "svi"})
                        .value_or(PredictEngine::pfn),
          .seed = seed,
          .reference = {given.integer("chains"), given.integer("draws"), given.integer("warmup"),
                        given.integer("steps")}};
}

KnownRows known_rows(const Array<double>& inputs, const Array<double>& targets,
                     const std::vector<VariableTuple>& columns, const std::string& target,
                     const std::vector<std::string>& classes) {
  KnownRows known{{Matrix(view_of(inputs)), to_vector(targets), static_cast<int>(classes.size())},
                  {to_variables(columns), {{target}, classes}}};
  for (const Variable& input : known.schema.inputs) {
    known.data.is_category.push_back(input.is_category());
    known.data.names.push_back(input.name);
  }
  return known;
}

/// A predictor with all that it was made from, for the reports and cross-validation.
class Fit {
 public:
  Fit(PredictModel model, const Array<double>& inputs, const Array<double>& targets,
      const std::vector<VariableTuple>& columns, const std::string& target,
      const std::vector<std::string>& classes, const py::dict& given, std::uint64_t seed,
      std::optional<int> threads)
      : model_(std::move(model)),
        known_(known_rows(inputs, targets, columns, target, classes)),
        options_(predict_options(Parameters(given), seed)),
        predictor_(without_gil([&] { return Predictor(model_, known_.data, options(threads)); })) {}

  [[nodiscard]] std::vector<std::string> warnings() const { return worded(predictor_.warnings()); }

  [[nodiscard]] bool takes_missing() const { return model_.card().missing; }

  [[nodiscard]] py::object diagnostics() const {
    const std::optional<SamplerDiagnostics>& found = predictor_.diagnostics();
    if (!found) return py::none();
    return py::dict("converged"_a = found->converged, "iterations"_a = found->iterations,
                    "objective"_a = found->objective, "r_hat"_a = found->r_hat,
                    "effective_draws"_a = found->effective_draws,
                    "divergences"_a = found->divergences);
  }

  [[nodiscard]] py::tuple match(const Frame& frame, const py::dict& given,
                                std::optional<int> threads) const {
    const Table table = to_table(frame, read_options(Parameters(given), threads));
    NewRows rows =
        without_gil([&] { return read_new(table, {known_.schema.inputs}, model_.card()); });
    return py::make_tuple(to_array(std::move(rows.inputs)), worded(rows.warnings));
  }

  [[nodiscard]] py::dict answers(const Array<double>& queries, const std::vector<double>& levels,
                                 std::optional<int> threads) const {
    Answers found = without_gil(
        [&] { return answer(predictor_, view_of(queries), {}, {levels, threads, signal_poll()}); });
    return py::dict("means"_a = to_array(found.means), "sds"_a = to_array(found.sds),
                    "quantiles"_a = to_array(std::move(found.quantiles)),
                    "probabilities"_a = to_array(std::move(found.probabilities)),
                    "warnings"_a = worded(found.warnings));
  }

  [[nodiscard]] py::tuple distributions(const Array<double>& queries,
                                        std::optional<int> threads) const {
    Prediction found =
        without_gil([&] { return predictor_.predict(view_of(queries), threads, signal_poll()); });
    const std::vector<std::string> said = worded(found.warnings);
    return py::make_tuple(Distributions(std::move(found), threads), said);
  }

  [[nodiscard]] py::dict validation(int folds, std::optional<int> threads) const {
    const AnswerScores scores = without_gil(
        [&] { return cross_validate(model_, known_.data, options(threads), folds).scores; });
    py::dict result("rows"_a = scores.rows, "nll"_a = scores.nll,
                    "promised"_a = to_array(scores.calibration.promised),
                    "observed"_a = to_array(scores.calibration.observed));
    const py::dict own =
        known_.data.task() == Task::regression
            ? py::dict("rmse"_a = scores.rmse, "r2"_a = scores.r2, "coverage"_a = scores.coverage)
            : py::dict("accuracy"_a = scores.accuracy, "ece"_a = scores.ece);
    return py::dict(**result, **own);
  }

  /// With `folds` at 0 there is no cross-validation.
  template <std::string (*Render)(const PredictFindings&)>
  [[nodiscard]] std::string render(const std::optional<Array<double>>& queries,
                                   const std::vector<double>& targets, int folds,
                                   const std::string& title,
                                   const std::vector<std::string>& warnings,
                                   std::optional<int> threads) const {
    return without_gil([&] {
      PredictFindings findings{model_, known_, predictor_, options_.engine};
      findings.title = title;
      findings.warnings = warnings;
      findings.threads = threads;
      findings.poll = signal_poll();
      NewRows rows;
      Answers found;
      Validation held;
      if (queries) {
        rows = {Matrix(view_of(*queries)), targets};
        found =
            answer(predictor_, rows.inputs, targets, {.threads = threads, .poll = signal_poll()});
        std::ranges::copy(worded(found.warnings), std::back_inserter(findings.warnings));
        findings.rows = &rows;
        findings.answers = &found;
      }
      if (folds != 0 && known_.data.inputs.rows() > 1) {
        held = cross_validate(model_, known_.data, options(threads), folds);
        findings.validation = &held;
      }
      return Render(findings);
    });
  }

 private:
  [[nodiscard]] PredictOptions options(std::optional<int> threads) const {
    return {options_.engine, options_.seed, threads, signal_poll(), options_.reference};
  }

  PredictModel model_;
  KnownRows known_;
  PredictOptions options_;
  Predictor predictor_;
};

}  // namespace

void define_prediction(py::module_& module) {
  py::class_<PredictModel>(module, "PredictModel")
      .def(py::init(&PredictModel::load))
      .def_static("shipped", &PredictModel::shipped)
      .def_property_readonly("missing", [](const PredictModel& m) { return m.card().missing; })
      .def("own_classes", [](const PredictModel& m, const std::vector<std::string>& labels) {
        return own_classes(m.card(), labels);
      });

  py::class_<Distributions>(module, "Distributions")
      .def("__len__", &Distributions::size)
      .def("mean", &Distributions::ask<&Distribution::mean>)
      .def("variance", &Distributions::ask<&Distribution::variance>)
      .def("mode", &Distributions::ask<&Distribution::mode>)
      .def("log_density", &Distributions::ask_at<&Distribution::log_density>)
      .def("cdf", &Distributions::ask_at<&Distribution::cdf>)
      .def("quantile", &Distributions::ask_at<&Distribution::quantile>)
      .def("expected_improvement", &Distributions::ask_at<&Distribution::expected_improvement>)
      .def("sample", &Distributions::sample);

  py::class_<Fit>(module, "PredictFit")
      .def(py::init<PredictModel, const Array<double>&, const Array<double>&,
                    const std::vector<VariableTuple>&, const std::string&,
                    const std::vector<std::string>&, const py::dict&, std::uint64_t,
                    std::optional<int>>())
      .def("warnings", &Fit::warnings)
      .def("diagnostics", &Fit::diagnostics)
      .def("takes_missing", &Fit::takes_missing)
      .def("match", &Fit::match)
      .def("answers", &Fit::answers)
      .def("distributions", &Fit::distributions)
      .def("validation", &Fit::validation)
      .def("summary_text", &Fit::render<summary_text>)
      .def("summary_html", &Fit::render<summary_html>)
      .def("plot_svg", &Fit::render<plot_svg>)
      .def("report_html", &Fit::render<report_html>);

  module.def("choose_inputs", choose_frame_inputs);
}

}  // namespace posterity::python
