// Several targets on NumPy arrays and frames. A JointFit answers the calls that a PredictFit does.
#include "several.h"

#include <pybind11/stl/filesystem.h>

#include "frame.h"
#include "options.h"
#include "posterity/several_targets.h"
#include "wording.h"

namespace posterity::python {
namespace {

using namespace py::literals;

/// From the fields of `Known` in _known.py.
JointPredictor fit_several(const py::dict& given, const std::vector<std::string>& names,
                           std::optional<int> threads) {
  const auto settings = given["parameters"].cast<py::dict>();
  const ReadOptions reading = read_options(Parameters(settings), threads);
  JointData known{.inputs = Matrix(view_of(given["inputs"].cast<Array<double>>())),
                  .targets = Matrix(view_of(given["targets"].cast<Array<double>>())),
                  .input_variables = inputs_in(given),
                  .missing = reading.missing,
                  .keep_codes = reading.keep_codes};
  for (const std::string& name : names) known.target_variables.push_back({{name}});
  if (!given["weights"].is_none())
    known.weights = to_vector(given["weights"].cast<Array<double>>());
  const JointOptions options{given["seed"].cast<std::uint64_t>(), threads};
  return without_gil([&] { return JointPredictor(std::move(known), options); });
}

py::dict describe_several(const JointPredictor& fit) {
  return py::dict(**inputs_dict(fit.known().input_variables), "target_name"_a = "",
                  "classes"_a = py::list(), "seed"_a = fit.seed(),
                  "missing"_a = fit.known().missing, "keep_codes"_a = fit.known().keep_codes);
}

py::tuple match_several(const JointPredictor& fit, const Frame& frame, const py::dict& given,
                        std::optional<int> threads) {
  const Table table = to_table(frame, read_options(Parameters(given), threads));
  NewRows rows = without_gil([&] { return read_new(table, fit.known()); });
  return py::make_tuple(to_array(std::move(rows.inputs)), worded(rows.warnings));
}

std::vector<std::string> check_several(const JointPredictor& fit, const Array<double>& queries,
                                       std::optional<int> threads) {
  return worded(without_gil([&] { return fit.check(view_of(queries), {threads}); }));
}

py::dict answer_several(const JointPredictor& fit, const Array<double>& queries,
                        const std::vector<double>& levels, std::optional<int> threads) {
  JointAnswers found = without_gil([&] { return fit.answer(view_of(queries), {levels, threads}); });
  const Index rows = found.means.rows();
  const Index targets = found.means.cols();
  Matrix quantiles(rows, std::ssize(levels) * targets);
  for (Index i = 0; i < rows; ++i) {
    for (Index q = 0; q < std::ssize(levels); ++q)
      std::ranges::copy(found.quantiles[q].row(i), &quantiles(i, q * targets));
  }
  return py::dict(
      "means"_a = to_array(std::move(found.means)), "sds"_a = to_array(std::move(found.sds)),
      "quantiles"_a = to_array(std::move(quantiles)).reshape({rows, std::ssize(levels), targets}),
      "warnings"_a = check_several(fit, queries, threads));
}

py::array sample_several(const JointPredictor& fit, const Array<double>& queries, Index count,
                         std::uint64_t seed, const py::object& /*groups*/,
                         std::optional<int> threads) {
  Matrix draws =
      without_gil([&] { return fit.sample(view_of(queries), count, Random(seed), {threads}); });
  return to_array(std::move(draws))
      .reshape({count, view_of(queries).rows(), fit.known().targets.cols()});
}

py::dict validate_several(const JointPredictor& fit, int folds, const py::object& /*queries*/,
                          std::optional<int> threads) {
  const JointValidation found = without_gil([&] { return cross_validate(fit, folds, {threads}); });
  const auto as_dict = [](const JointValidation::Check& check) {
    return py::dict("coverage"_a = check.coverage, "r2"_a = check.r2,
                    "calibrated"_a = check.is_calibrated, "ranks"_a = to_array(check.ranks));
  };
  py::list targets;
  for (const JointValidation::Check& check : found.targets) targets.append(as_dict(check));
  return py::dict("rows"_a = found.weights.size(), "targets"_a = targets,
                  "together"_a = as_dict(found.together));
}

/// With `folds` at 0 there is no cross-validation.
template <std::string (*Render)(const JointFindings&)>
std::string render_several(const JointPredictor& fit, const std::optional<Array<double>>& queries,
                           const py::object& /*targets*/, int folds, const std::string& title,
                           const std::vector<std::string>& warnings, std::optional<int> threads) {
  return without_gil([&] {
    JointFindings findings{
        .predictor = fit, .title = title, .warnings = warnings, .run = {threads}};
    const auto add = [&](const Diagnostics& more) {
      std::ranges::copy(worded(more), std::back_inserter(findings.warnings));
    };
    if (queries) {
      findings.queries = view_of(*queries);
      add(fit.check(findings.queries, {threads}));
    }
    JointValidation held;
    if (folds != 0 && fit.known().targets.rows() >= 2 * JointPredictor::min_rows) {
      held = cross_validate(fit, folds, {threads});
      findings.validation = &held;
      add(held.warnings(fit.known()));
    }
    return Render(findings);
  });
}

}  // namespace

void define_several_targets(py::module_& module) {
  py::class_<JointPredictor>(module, "JointFit")
      .def(py::init(&fit_several))
      .def_static("is_saved_in", &JointPredictor::is_saved_in)
      .def_static("is_start_of_fit", &JointPredictor::is_start_of_fit)
      .def_static("load", &JointPredictor::load)
      .def_static(
          "from_bytes",
          [](std::string_view bytes) { return JointPredictor::from_bytes(bytes, "the pickle"); })
      .def("to_bytes", [](const JointPredictor& fit) { return py::bytes(fit.to_bytes()); })
      .def("save", &JointPredictor::save)
      .def("description", describe_several)
      .def("warnings", [](const JointPredictor& fit) { return worded(fit.warnings()); })
      .def("diagnostics", [](const JointPredictor&) { return py::none(); })
      .def("takes_missing", [](const JointPredictor&) { return true; })
      .def("match", match_several)
      .def("check", check_several)
      .def("answers", answer_several)
      .def("sample", sample_several)
      .def("validation", validate_several)
      .def("summary_text", render_several<summary_text>)
      .def("summary_html", render_several<summary_html>)
      .def("plot_svg", render_several<plot_svg>)
      .def("report_html", render_several<report_html>);
}

}  // namespace posterity::python
