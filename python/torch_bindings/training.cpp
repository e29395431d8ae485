// Training, with samplers, progress and the sum over processes given as Python functions.
#include <pybind11/stl/filesystem.h>

#include "../bindings/arrays.h"
#include "base/file_kinds.h"
#include "base/files.h"
#include "bindings.h"
#include "evaluate/report/draws.h"
#include "io/files/formats.h"
#include "nn/kept_draws.h"
#include "train/own_prior.h"

namespace posterity::posthoc::python {
namespace {

using posterity::python::Array;

// The functions below borrow Python objects from a call that outlives them, so copying them needs
// no GIL.

/// `draw(seed)` gives the inputs and the targets.
OwnPrior prior_of(const py::dict& values) {
  const Keywords given(values);
  const auto job = given.get<std::string>("task", "a string");
  OwnPrior prior;
  prior.sampler = [draw = py::handle(values["draw"])](Random& random) {
    const py::gil_scoped_acquire gil;
    const auto [inputs, targets] =
        draw(random.bits()).cast<std::pair<Array<double>, Array<double>>>();
    return DataSet{Matrix(posterity::python::view_of(inputs)),
                   posterity::python::to_vector(targets)};
  };
  prior.job = job == "regression"       ? Job::regression
              : job == "classification" ? Job::classification
                                        : Job::clustering;
  prior.name = given.get<std::string>("name", "a string");
  prior.description = given.get<std::string>("description", "a string");
  prior.classes = given.get<std::optional<int>>("classes", "an integer");
  return prior;
}

TrainOptions options_of(const py::dict& values) {
  using Path = std::optional<std::filesystem::path>;
  const Keywords given(values);
  TrainOptions options;
  options.output = given.get<Path>("output", "a path");
  options.checkpoint = given.get<Path>("checkpoint", "a path");
  options.snapshots = given.get<Path>("snapshots", "a path");
  options.start_from = given.get<std::optional<std::string>>("start_from", "a name or a path");
  options.resume = given.flag("resume");
  options.overwrite = given.flag("overwrite");
  options.threads = given.get<std::optional<int>>("threads", "an integer");
  options.device = given.get<std::string>("device", "a string");
  const auto precision = given.get<std::string>("precision", "a string");
  options.precision = precision == "float32"    ? Precision::float32
                      : precision == "bfloat16" ? Precision::bfloat16
                                                : Precision::automatic;
  options.poll = posterity::python::signal_poll();
  options.progress = [show = py::handle(values["progress"])](const TrainProgress& p) {
    const py::gil_scoped_acquire gil;
    show(p.step, p.steps, p.loss, p.validation);
  };
  options.team.rank = static_cast<int>(given.integer("rank"));
  options.team.size = static_cast<int>(given.integer("processes"));
  options.team.sum = [sum = py::handle(values["sum"])](const at::Tensor& tensor) {
    const py::gil_scoped_acquire gil;
    sum(tensor);
  };
  return options;
}

std::filesystem::path train_recipe(const std::filesystem::path& recipe,
                                   const std::optional<py::dict>& prior, const py::dict& values) {
  TrainOptions options = options_of(values);
  options.seed = Keywords(values).get<std::optional<std::uint64_t>>("seed", "an integer from 0");
  if (prior) options.prior = prior_of(*prior);
  const Working working;
  return train(recipe, options);
}

std::filesystem::path train_prior(const py::dict& prior, const py::dict& values) {
  const Keywords given(values);
  const Budget budget{given.number("minutes"),
                      given.get<std::optional<std::int64_t>>("steps", "an integer"),
                      given.get<std::uint64_t>("seed", "an integer from 0")};
  const OwnPrior own = prior_of(prior);
  const TrainOptions options = options_of(values);
  const Working working;
  return train(own, budget, options);
}

void write_draws(const py::dict& prior, Index sets, std::uint64_t seed,
                 const std::optional<std::filesystem::path>& output,
                 const std::optional<std::filesystem::path>& report) {
  if (output) check_table_name(*output);
  if (output) check_replaceable(*output, FileKind::table);
  if (report) check_replaceable(*report, FileKind::page);
  if (output && report) check_writable({*output, *report}, {});
  const OwnPrior own = prior_of(prior);
  Draws draws{own.name, own.job == Job::clustering};
  double cells = 0;
  for (Index s = 0; s < sets; ++s) {
    Random random = Random(seed).split(s);
    const Matrix& inputs = draws.sets.emplace_back(checked_draw(own, random)).inputs;
    cells += inputs.rows() * (inputs.cols() + 1);
    // The first few draws tell the size of all.
    if (s >= 9) check_drawn_cells(cells / (s + 1) * sets);
  }
  keep_commonest_width(draws.sets);
  if (output) {
    AtomicFile file(*output);
    send_csv([&](const TextSink& sink) { write_csv(draws, sink); }, *output,
             [&](std::string_view bytes) { file.write(bytes); });
    file.commit();
  }
  if (report) write_file(*report, report_html(draws));
}

}  // namespace

void bind_training(py::module_& module) {
  module.def("train_recipe", &train_recipe);
  module.def("train_prior", &train_prior);
  module.def("write_draws", &write_draws);
}

}  // namespace posterity::posthoc::python
