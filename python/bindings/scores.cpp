#include "scores.h"

#include <pybind11/stl.h>

#include <tuple>

#include "arrays.h"
#include "posterity/scores.h"

namespace posterity::python {
namespace {

using namespace py::literals;

py::dict regression(const Array<double>& targets, const Array<double>& mean,
                    const Array<double>& sd) {
  const RegressionScores s = score_regression(to_vector(targets), to_vector(mean), to_vector(sd));
  return py::dict("nll"_a = s.nll, "rmse"_a = s.rmse, "crps"_a = s.crps, "cqm"_a = s.cqm,
                  "promised"_a = to_array(s.coverage.promised),
                  "observed"_a = to_array(s.coverage.observed));
}

py::dict classification(const Array<int>& labels, const Array<double>& probabilities, int bins) {
  const auto s = score_classification(to_vector(labels), view_of(probabilities), bins);
  return py::dict("nll"_a = s.nll, "accuracy"_a = s.accuracy, "brier"_a = s.brier, "ece"_a = s.ece,
                  "promised"_a = to_array(s.bins.promised),
                  "observed"_a = to_array(s.bins.observed));
}

double area(const Array<double>& familiar, const Array<double>& unfamiliar) {
  return ood_auc(view_of(familiar), view_of(unfamiliar));
}

std::string plot(const std::vector<std::tuple<std::string, Array<double>, Array<double>>>& given,
                 const std::string& promised_title, const std::string& observed_title) {
  std::vector<ReliabilityCurve> curves;
  curves.reserve(given.size());
  for (const auto& [name, promised, observed] : given) {
    curves.push_back({name, {to_vector(promised), to_vector(observed)}});
  }
  return reliability_svg(curves, promised_title, observed_title);
}

}  // namespace

void define_scores(py::module_& module) {
  module.def("score_regression", regression, "targets"_a, "mean"_a, "sd"_a);
  module.def("score_classification", classification, "labels"_a, "probabilities"_a, "bins"_a);
  module.def("ood_auc", area, "familiar"_a, "unfamiliar"_a);
  module.def("reliability_svg", plot, "curves"_a, "promised_title"_a, "observed_title"_a);
}

}  // namespace posterity::python
