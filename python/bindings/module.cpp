// posterity._core: core's functions on NumPy arrays, typed in _core.pyi. Results are plain Python
// values, so that they pickle as they are. All that takes time runs without the GIL.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <system_error>
#include <tuple>

#include "arrays.h"
#include "base/file_kinds.h"
#include "cluster/categories.h"
#include "frame.h"
#include "options.h"
#include "posterity/report.h"
#include "predict.h"
#include "scores.h"
#include "several.h"
#include "streams.h"
#include "suggest.h"
#include "wording.h"

namespace posterity::python {
namespace {

using namespace py::literals;

using CategoryTuple = std::tuple<std::string, std::vector<std::string>, Array<int>>;

py::dict to_dict(Assignment assignment) {
  return py::dict("labels"_a = to_array(assignment.labels),
                  "responsibilities"_a = to_array(std::move(assignment.responsibilities)),
                  "outliers"_a = to_array(assignment.outliers).view("bool"));
}

py::dict to_dict(EngineDiagnostics run) {
  py::dict result("converged"_a = run.converged, "iterations"_a = run.iterations,
                  "objective"_a = run.objective, "count_scores"_a = to_array(run.count_scores));
  if (std::optional<ChainDiagnostics>& sampler = run.sampler) {
    result["chains"] = sampler->chains;
    result["r_hat"] = sampler->r_hat;
    result["effective_draws"] = sampler->effective_draws;
    result["split_merge_acceptance"] = sampler->split_merge_acceptance;
    result["count_standard_error"] = to_array(sampler->count_standard_error);
    result["co_clustering_rows"] = to_array(sampler->co_clustering_rows);
    result["co_clustering"] = to_array(std::move(sampler->co_clustering));
  }
  return result;
}

py::dict to_dict(ClusterInputs data) {
  py::list columns;
  for (const Variable& column : data.columns) columns.append(to_tuple(column));
  py::list categories;
  for (const Category& category : data.profiled) {
    categories.append(CategoryTuple(category.name, category.levels, to_array(category.codes)));
  }
  return py::dict("values"_a = to_array(std::move(data.values)), "columns"_a = columns,
                  "categories"_a = categories, "warnings"_a = worded(data.warnings));
}

py::dict to_dict(Profiles profiles) {
  py::dict categories;
  for (CategoryProfile& category : profiles.categories) {
    categories[py::str(category.name)] =
        py::dict("levels"_a = category.levels, "counts"_a = to_array(std::move(category.counts)),
                 "association"_a = category.association);
  }
  return py::dict(
      "sizes"_a = to_array(profiles.sizes), "uncertain"_a = to_array(profiles.uncertain),
      "outliers"_a = to_array(profiles.outliers), "means"_a = to_array(std::move(profiles.means)),
      "sds"_a = to_array(std::move(profiles.sds)),
      "overall_means"_a = to_array(profiles.overall_means),
      "overall_sds"_a = to_array(profiles.overall_sds),
      "separation"_a = to_array(profiles.separation), "ranking"_a = to_array(profiles.ranking),
      "categories"_a = categories, "shares"_a = to_array(profiles.shares),
      "medians"_a = to_array(Matrix(MatrixView(profiles.medians.data(), std::ssize(profiles.sizes),
                                               profiles.medians.cols()))));
}

/// Chooses a frame's inputs or, given the columns of a fit, finds those in it. With a model, they
/// are the inputs that it will fit.
py::dict read_frame(const Frame& frame, const std::optional<std::vector<VariableTuple>>& fitted,
                    const py::dict& given, std::optional<int> threads, const ClusterModel* model) {
  const Table table = to_table(frame, read_options(Parameters(given), threads));
  const std::vector<Variable> variables =
      to_variables(fitted.value_or(std::vector<VariableTuple>()));
  const InputChoice choice = input_choice(Parameters(given));
  const ClusterOptions options =
      model != nullptr ? cluster_options(Parameters(given), 0, threads) : ClusterOptions();
  return to_dict(without_gil([&] {
    if (fitted) return match_cluster_inputs(table, variables);
    ClusterInputs chosen = choose_cluster_inputs(table, choice);
    if (model == nullptr) return chosen;
    return fitted_inputs(std::move(chosen), *model, options);
  }));
}

/// A fitted estimator's rows, as it keeps them in a dict.
struct FittedRows {
  explicit FittedRows(const py::dict& data)
      : values(data["values"].cast<Array<double>>()),
        variables(to_variables(data["columns"].cast<std::vector<VariableTuple>>())),
        weights(to_vector(data["weights"].cast<Array<double>>())),
        known(to_vector(data["known"].cast<Array<int>>())) {
    for (const auto& [name, levels, codes] :
         data["categories"].cast<std::vector<CategoryTuple>>()) {
      categories.push_back({name, levels, to_vector(codes)});
    }
  }

  [[nodiscard]] ClusterOptions options(const py::dict& given, std::uint64_t seed,
                                       std::optional<int> threads) const {
    ClusterOptions all = cluster_options(Parameters(given), seed, threads);
    all.levels = level_counts(variables);
    all.weights = weights;
    all.known = known;
    return all;
  }

  Array<double> values;
  std::vector<Variable> variables;
  std::vector<double> weights;
  std::vector<int> known;
  std::vector<Category> categories;
};

std::vector<std::string> drift(const Array<double>& fitted, const Array<double>& points,
                               const py::list& columns) {
  if (view_of(points).rows() < least_drift_rows) return {};
  const std::vector<Variable> variables = to_variables(columns.cast<std::vector<VariableTuple>>());
  return worded(without_gil([&] {
    return find_drift(column_baselines(view_of(fitted), variables), view_of(points), variables);
  }));
}

py::dict cluster_rows(const ClusterModel& model, const py::dict& data, const py::dict& given,
                      std::uint64_t seed, std::optional<int> threads) {
  const FittedRows rows(data);
  const ClusterOptions options = rows.options(given, seed, threads);
  Clustering found = without_gil([&] { return cluster(model, view_of(rows.values), options); });
  py::dict result = to_dict(std::move(static_cast<Assignment&>(found)));
  result["count_posterior"] = to_array(found.count_posterior);
  result["fit"] = found.fit;
  result["warnings"] = worded(found.warnings);
  result["diagnostics"] =
      found.diagnostics ? py::object(to_dict(std::move(*found.diagnostics))) : py::none();
  return result;
}

/// A fitted estimator's table and answer, as the analyses and reports take them.
class OwnedFindings {
 public:
  OwnedFindings(const py::dict& data, const Array<int>& labels,
                const Array<double>& responsibilities, const Array<std::uint8_t>& outliers,
                const Array<double>& count_posterior, const std::vector<std::string>& warnings)
      : rows_(data) {
    clustering_.labels = to_vector(labels);
    clustering_.responsibilities = Matrix(view_of(responsibilities));
    clustering_.outliers = to_vector(outliers);
    clustering_.num_clusters = static_cast<int>(clustering_.responsibilities.cols());
    clustering_.count_posterior = to_vector(count_posterior);
    for (const std::string& text : warnings) clustering_.warnings.emplace_back("worded", text);
  }

  template <std::string (*Render)(const Findings&)>
  [[nodiscard]] std::string render(const std::string& title) const {
    return without_gil([&] { return Render(findings(title)); });
  }

  [[nodiscard]] py::dict profiles() const {
    py::dict result = to_dict(without_gil([&] {
      return profile(view_of(rows_.values), clustering_, rows_.categories,
                     {rows_.variables, rows_.weights});
    }));
    result["descriptions"] = without_gil([&] { return describe_clusters(findings("")); });
    return result;
  }

  [[nodiscard]] bool has_cheap_stability(const py::dict& given) const {
    return is_stability_cheap(view_of(rows_.values), clustering_, rows_.options(given, 0, 1));
  }

  /// What is rendered afterwards shows it too.
  Array<double> measure_stability(const ClusterModel& model, const py::dict& given, int resamples,
                                  std::uint64_t seed, std::optional<int> threads) {
    const ClusterOptions options = rows_.options(given, seed, threads);
    stability_ = without_gil([&] {
      return cluster_stability(model, view_of(rows_.values), clustering_, options, {resamples});
    });
    return to_array(stability_);
  }

  [[nodiscard]] py::dict imputed(double level, std::uint64_t seed,
                                 std::optional<int> threads) const {
    const MatrixView points = view_of(rows_.values);
    Matrix values(points);
    Matrix low(points);
    Matrix high(points);
    without_gil([&] {
      const ImputeOptions options{level, seed, threads, signal_poll(),
                                  level_counts(rows_.variables)};
      for (const ImputedCell& cell : impute(points, clustering_, options)) {
        values(cell.row, cell.column) = cell.value;
        low(cell.row, cell.column) = cell.low;
        high(cell.row, cell.column) = cell.high;
      }
    });
    return py::dict("values"_a = to_array(std::move(values)), "low"_a = to_array(std::move(low)),
                    "high"_a = to_array(std::move(high)));
  }

 private:
  [[nodiscard]] Findings findings(const std::string& title) const {
    return {.points = view_of(rows_.values),
            .clustering = clustering_,
            .categories = rows_.categories,
            .title = title,
            .variables = rows_.variables,
            .weights = rows_.weights,
            .stability = stability_};
  }

  FittedRows rows_;
  Clustering clustering_;
  std::vector<double> stability_;
};

void translate(std::exception_ptr thrown) {
  try {
    std::rethrow_exception(std::move(thrown));
  } catch (const InputError& error) {
    const std::string text = error.diagnostic().text(as_parameter);
    py::set_error(py::module_::import("posterity._core").attr("InputError"), text.c_str());
  } catch (const std::system_error& error) {
    py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), error.what()));
  }
}

void define(py::module_& module) {
  module.attr("__version__") = POSTERITY_VERSION;
  py::register_exception<InputError>(module, "InputError", PyExc_ValueError).doc() =
      "The data, a file or a parameter cannot be used.";
  py::register_local_exception_translator(translate);

  py::class_<ClusterModel>(module, "ClusterModel")
      .def(py::init(&ClusterModel::load), "name_or_path"_a)
      .def_static("shipped", &ClusterModel::shipped);

  py::class_<ClusterFit>(module, "ClusterFit")
      .def(py::init(&ClusterFit::from_json), "text"_a)
      .def("to_json", &ClusterFit::to_json)
      .def(
          "assign",
          [](const ClusterFit& fit, const Array<double>& points, std::optional<int> threads) {
            return to_dict(
                without_gil([&] { return fit.assign(view_of(points), threads, signal_poll()); }));
          },
          "points"_a, "threads"_a);

  py::class_<OwnedFindings>(module, "Findings")
      .def(py::init<const py::dict&, const Array<int>&, const Array<double>&,
                    const Array<std::uint8_t>&, const Array<double>&, std::vector<std::string>>(),
           "data"_a, "labels"_a, "responsibilities"_a, "outliers"_a, "count_posterior"_a,
           "warnings"_a)
      .def("summary_text", &OwnedFindings::render<summary_text>, "title"_a = "")
      .def("summary_html", &OwnedFindings::render<summary_html>, "title"_a = "")
      .def("plot_svg", &OwnedFindings::render<plot_svg>, "title"_a = "")
      .def("report_html", &OwnedFindings::render<report_html>, "title"_a = "")
      .def("profiles", &OwnedFindings::profiles)
      .def("has_cheap_stability", &OwnedFindings::has_cheap_stability, "parameters"_a)
      .def("measure_stability", &OwnedFindings::measure_stability, "model"_a, "parameters"_a,
           "resamples"_a, "seed"_a, "threads"_a)
      .def("impute", &OwnedFindings::imputed, "level"_a, "seed"_a, "threads"_a);

  define_prediction(module);
  define_several_targets(module);
  module.def("read_frame", read_frame, "frame"_a, "fitted"_a, "parameters"_a, "threads"_a,
             "model"_a);
  module.def("drift", drift, "fitted"_a, "points"_a, "columns"_a);
  module.def("cluster", cluster_rows, "model"_a, "data"_a, "parameters"_a, "seed"_a, "threads"_a);
  bind_streams(module);
  module.def("write_file", save_file, "path"_a, "text"_a);
  define_scores(module);
  define_suggest(module);
}

}  // namespace
}  // namespace posterity::python

PYBIND11_MODULE(_core, module) { posterity::python::define(module); }
