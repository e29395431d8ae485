// Prediction on NumPy arrays and frames.
#include "predict.h"

#include <pybind11/stl/filesystem.h>

#include "base/context.h"
#include "frame.h"
#include "options.h"
#include "posterity/predict_fit.h"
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
  const InputChoice choice{
      columns.columns, columns.ignore,
      parameters.list<std::string>("categories", "a list of names"),
      given.contains("day_first") ? given["day_first"].cast<std::optional<bool>>() : std::nullopt};
  Inputs inputs = without_gil([&] { return choose_inputs(table, model.card(), choice); });
  return py::dict(**inputs_dict(inputs.columns), "values"_a = to_array(std::move(inputs.values)),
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
      const Context context(threads_);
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

/// From the fields of `Known` in _known.py.
PredictFit fit_known(const PredictModel& model, const py::dict& given, std::optional<int> threads) {
  const auto classes = given["classes"].cast<std::vector<std::string>>();
  const auto numbers = [&](const char* key) {
    return given[key].is_none() ? std::vector<double>()
                                : to_vector(given[key].cast<Array<double>>());
  };
  KnownRows known{{Matrix(view_of(given["inputs"].cast<Array<double>>())), numbers("targets"),
                   static_cast<int>(classes.size())},
                  {inputs_in(given), {{given["target_name"].cast<std::string>()}, classes}}};
  known.data.weights = numbers("weights");
  for (const double group : numbers("groups"))
    known.data.groups.push_back(static_cast<Index>(group));
  for (const Variable& input : known.schema.inputs) {
    known.data.is_category.push_back(input.is_category());
    known.data.is_time.push_back(input.is_time);
    known.data.names.push_back(input.name);
  }
  const auto settings = given["parameters"].cast<py::dict>();
  const Parameters parameters(settings);
  PredictOptions options = predict_options(parameters, given["seed"].cast<std::uint64_t>());
  options.threads = threads;
  const ReadOptions reading = read_options(parameters, threads);
  const Predictor predictor = without_gil([&] { return Predictor(model, known.data, options); });
  return {std::move(known), predictor, reading.missing, reading.keep_codes,
          given["label_type"].cast<std::string>()};
}

py::dict figures_dict(const AnswerScores& scores, const DataSet& known) {
  if (known.num_classes == 0) {
    return py::dict("nll"_a = scores.nll, "rmse"_a = scores.rmse, "r2"_a = scores.r2,
                    "coverage"_a = scores.coverage);
  }
  py::dict figures("nll"_a = scores.nll, "accuracy"_a = scores.accuracy, "ece"_a = scores.ece);
  if (known.num_classes == 2) figures["auc"] = scores.auc;
  return figures;
}

/// A fit with all that it was made from, for the reports and cross-validation.
class Fit {
 public:
  Fit(const PredictModel& model, const py::dict& known, std::optional<int> threads)
      : fit_(fit_known(model, known, threads)) {}
  explicit Fit(PredictFit fit) : fit_(std::move(fit)) {}

  [[nodiscard]] py::bytes to_bytes() const {
    return without_gil([&] { return fit_.to_bytes(); });
  }
  void save(const std::filesystem::path& path) const {
    without_gil([&] { fit_.save(path); });
  }

  /// What an estimator shows of a fit that it did not make.
  [[nodiscard]] py::dict description() const {
    const Schema& schema = fit_.known.schema;
    return py::dict(**inputs_dict(schema.inputs), "target_name"_a = schema.target.name,
                    "classes"_a = schema.target.levels, "seed"_a = fit_.predictor.options().seed,
                    "missing"_a = fit_.missing, "keep_codes"_a = fit_.keep_codes,
                    "label_type"_a = fit_.label_type);
  }

  [[nodiscard]] std::vector<std::string> warnings() const {
    return worded(fit_.predictor.warnings());
  }

  [[nodiscard]] bool takes_missing() const { return fit_.predictor.model().card().missing; }

  [[nodiscard]] py::object diagnostics() const {
    const std::optional<SamplerDiagnostics>& found = fit_.predictor.diagnostics();
    if (!found) return py::none();
    return py::dict("converged"_a = found->converged, "iterations"_a = found->iterations,
                    "objective"_a = found->objective, "r_hat"_a = found->r_hat,
                    "effective_draws"_a = found->effective_draws,
                    "divergences"_a = found->divergences);
  }

  [[nodiscard]] py::tuple match(const Frame& frame, const py::dict& given,
                                std::optional<int> threads) const {
    const Table table = to_table(frame, read_options(Parameters(given), threads));
    NewRows rows = without_gil(
        [&] { return read_new(table, {fit_.known.schema.inputs}, fit_.predictor.model().card()); });
    return py::make_tuple(to_array(std::move(rows.inputs)), worded(rows.warnings));
  }

  [[nodiscard]] py::dict answers(const Array<double>& queries, const std::vector<double>& levels,
                                 std::optional<int> threads) const {
    Answers found = without_gil(
        [&] { return answer(fit_.predictor, view_of(queries), {}, {levels, threads}); });
    return py::dict("means"_a = to_array(found.means), "sds"_a = to_array(found.sds),
                    "quantiles"_a = to_array(std::move(found.quantiles)),
                    "probabilities"_a = to_array(std::move(found.probabilities)),
                    "warnings"_a = worded(found.warnings));
  }

  [[nodiscard]] py::tuple distributions(const Array<double>& queries,
                                        std::optional<int> threads) const {
    Prediction found =
        without_gil([&] { return fit_.predictor.predict(view_of(queries), threads); });
    const std::vector<std::string> said = worded(found.warnings);
    return py::make_tuple(Distributions(std::move(found), threads), said);
  }

  [[nodiscard]] py::dict explanation(const Array<double>& queries,
                                     std::optional<int> threads) const {
    Explanation found =
        without_gil([&] { return explain(fit_.predictor, view_of(queries), {threads}); });
    return py::dict("contributions"_a = to_array(std::move(found.contributions)),
                    "baseline"_a = to_array(found.baselines),
                    "importance"_a = to_array(found.importance), "classes"_a = found.classes);
  }

  [[nodiscard]] py::array sample(const Array<double>& queries, Index count, std::uint64_t seed,
                                 const std::vector<Index>& groups,
                                 std::optional<int> threads) const {
    return to_array(without_gil([&] {
      return sample_jointly(fit_.predictor, view_of(queries), count, Random(seed), {threads},
                            groups);
    }));
  }

  [[nodiscard]] py::dict validation(int folds, const std::optional<Array<double>>& queries,
                                    std::optional<int> threads) const {
    const Validation held = without_gil([&] { return validate(folds, queries, threads); });
    const AnswerScores& scores = held.scores;
    return py::dict(**figures_dict(scores, fit_.known.data), "rows"_a = scores.rows,
                    "by_time"_a = held.by_time,
                    "constant"_a = figures_dict(held.constant, fit_.known.data),
                    "promised"_a = to_array(scores.calibration.promised),
                    "observed"_a = to_array(scores.calibration.observed));
  }

  /// With `folds` at 0 there is no cross-validation.
  template <std::string (*Render)(const PredictFindings&)>
  [[nodiscard]] std::string render(const std::optional<Array<double>>& queries,
                                   const std::vector<double>& targets, int folds,
                                   const std::string& title,
                                   const std::vector<std::string>& warnings,
                                   std::optional<int> threads) const {
    return without_gil([&] {
      PredictFindings findings{fit_.predictor.model(), fit_.known, fit_.predictor,
                               fit_.predictor.options().engine};
      findings.title = title;
      findings.warnings = warnings;
      findings.threads = threads;
      NewRows rows;
      Answers found;
      Validation held;
      if (queries) {
        rows = {Matrix(view_of(*queries)), targets};
        found = answer(fit_.predictor, rows.inputs, targets, {.threads = threads});
        std::ranges::copy(worded(found.warnings), std::back_inserter(findings.warnings));
        findings.rows = &rows;
        findings.answers = &found;
      }
      if (folds != 0 && fit_.known.data.inputs.rows() > 1) {
        held = validate(folds, queries, threads);
        findings.validation = &held;
      }
      return Render(findings);
    });
  }

 private:
  [[nodiscard]] Validation validate(int folds, const std::optional<Array<double>>& queries,
                                    std::optional<int> threads) const {
    PredictOptions options = fit_.predictor.options();
    options.threads = threads;
    return cross_validate(fit_.predictor.model(), fit_.predictor.known(), options, folds,
                          queries ? view_of(*queries) : MatrixView());
  }

  PredictFit fit_;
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
      .def(py::init<const PredictModel&, const py::dict&, std::optional<int>>())
      .def_static("load",
                  [](const std::filesystem::path& path) {
                    return Fit(without_gil([&] { return PredictFit::load(path); }));
                  })
      .def_static(
          "from_bytes",
          [](std::string_view bytes) {
            return Fit(without_gil([&] { return PredictFit::from_bytes(bytes, "the pickle"); }));
          })
      .def("to_bytes", &Fit::to_bytes)
      .def("save", &Fit::save)
      .def("description", &Fit::description)
      .def("explanation", &Fit::explanation)
      .def("sample", &Fit::sample)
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
