#include "suggest.h"

#include <pybind11/stl.h>

#include <tuple>

#include "arrays.h"
#include "options.h"
#include "posterity/suggest.h"
#include "predict/suggest/space.h"
#include "wording.h"

namespace posterity::python {
namespace {

using namespace py::literals;

/// A name, the two ends, whether it is on a log scale, whether it is whole, and the levels.
using RangeTuple = std::tuple<std::string, double, double, bool, bool, std::vector<std::string>>;

std::vector<Range> to_ranges(const std::vector<RangeTuple>& tuples) {
  std::vector<Range> ranges;
  ranges.reserve(tuples.size());
  for (const auto& [name, low, high, log, whole, levels] : tuples) {
    ranges.push_back({name, low, high, log, whole, levels});
  }
  return ranges;
}

void check_trials(const std::vector<RangeTuple>& tuples, const Array<double>& inputs) {
  const std::vector<Range> ranges = to_ranges(tuples);
  suggestion::check_ranges(ranges);
  suggestion::check_values(ranges, view_of(inputs), "trial");
}

py::dict suggest_trials(const std::vector<RangeTuple>& ranges, const Array<double>& inputs,
                        const Array<double>& results,
                        const std::optional<Array<double>>& candidates, const py::dict& given,
                        std::uint64_t seed, std::optional<int> threads, bool reports) {
  const Parameters parameters(given);
  const Trials trials{to_ranges(ranges), Matrix(view_of(inputs)), to_vector(results)};
  SuggestOptions options{.effects = reports, .seed = seed, .threads = threads};
  options.goal = parameters.choice<Goal>("goal", {"minimize", "maximize"}).value_or(options.goal);
  options.count = parameters.integer("count").value_or(options.count);
  options.engine =
      parameters.choice<SuggestEngine>("engine", {"gp", "pfn"}).value_or(options.engine);
  if (candidates) options.candidates = view_of(*candidates);
  const Suggestions answer = without_gil([&] { return suggest(trials, options); });

  py::list next;
  for (const auto& [values, forecast, candidate] : answer.next) {
    next.append(py::make_tuple(values, forecast.median, forecast.low, forecast.high,
                               forecast.chance, candidate));
  }
  const SuggestFindings findings{trials, options, answer, "", worded(answer.warnings)};
  py::dict found("next"_a = next, "recommended"_a = answer.recommended,
                 "warnings"_a = findings.warnings);
  if (!reports) return found;
  py::list shares;
  for (const Effect& effect : answer.effects) shares.append(effect.share);
  found["shares"] = shares;
  found["summary"] = summary_text(findings);
  found["report"] = report_html(findings);
  return found;
}

}  // namespace

void define_suggest(py::module_& module) {
  module.def("check_trials", check_trials, "ranges"_a, "inputs"_a);
  module.def("suggest", suggest_trials, "ranges"_a, "inputs"_a, "results"_a, "candidates"_a,
             "parameters"_a, "seed"_a, "threads"_a, "reports"_a);
}

}  // namespace posterity::python
