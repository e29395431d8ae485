#include <pybind11/functional.h>

#include "bindings.h"
#include "posterity/posthoc/exported.h"
#include "posterity/posthoc/fmgp.h"

namespace posterity::posthoc::python {
namespace {

using MaybeTensor = std::optional<at::Tensor>;

SparseOptions sparse_options(const py::dict& values, const std::optional<Inputs>& locations,
                             const MaybeTensor& classes) {
  const Keywords given(values);
  SparseOptions options{.noise_variance = given.number_or_none("noise_variance"),
                        .alpha = given.number("alpha"),
                        .seed = static_cast<std::uint64_t>(given.integer("seed"))};
  if (locations) {
    options.inducing = {*locations, classes.value_or(at::Tensor())};
  } else {
    options.start = given.choice_or_none<InducingStart>("inducing_locations");
    options.num_inducing = given.integer("num_inducing");
  }
  return options;
}

SparseFitOptions fit_options(const py::dict& values, const std::optional<Batches>& validation,
                             const std::function<void()>& after_validation,
                             const Listener& listener) {
  const Keywords given(values);
  return {.iterations = given.integer("iterations"),
          .rate = given.number("lr"),
          .decay = given.number("scheduler_gamma"),
          .decay_steps = given.get<std::optional<std::int64_t>>("scheduler_steps", "an integer"),
          .validation = validation,
          .validation_steps = given.integer("val_steps"),
          .after_validation = after_validation,
          .resume = !given.flag("override"),
          .progress = listener.call};
}

FmgpOptions fmgp_options(const py::dict& values, const SparseOptions& sparse,
                         const FmgpParts& parts) {
  const Keywords given(values);
  return {.kernel = parts.kernel ? FmgpKernel::rbf : given.choice_or_none<FmgpKernel>("kernel"),
          .sparse = sparse,
          .surrogate = given.flag("subrogate_regularizer"),
          .amplitude = given.number_or_none("amplitude"),
          .length_scale = given.number_or_none("length_scale"),
          .parts = parts};
}

FmgpParts fmgp_parts(const std::optional<Network>& embedding,
                     const decltype(UserKernel::between)& between,
                     const std::vector<at::Tensor>& parameters) {
  return {embedding, between ? std::optional(UserKernel{between, parameters}) : std::nullopt};
}

}  // namespace

void bind_sparse(py::module_& module) {
  module.def("read_exported", [](const std::string& path) { return read_exported(path).network; });

  py::class_<SparseOptions>(module, "SparseOptions").def(py::init(&sparse_options));
  py::class_<SparseFitOptions>(module, "SparseFitOptions").def(py::init(&fit_options));
  py::class_<SparseHistory>(module, "SparseHistory")
      .def_readonly("losses", &SparseHistory::losses)
      .def_readonly("validation_nll", &SparseHistory::validation_nll)
      .def_readonly("stopped_early", &SparseHistory::stopped_early);
  py::class_<SparseGp, Posterior>(module, "SparseGp")
      .def("locations", [](const SparseGp& self) { return self.inducing().locations.x.clone(); })
      .def("classes", [](const SparseGp& self) { return self.inducing().classes.clone(); })
      .def("factor", [](const SparseGp& self) { return self.factor().tril(); })
      .def("set_factor", &SparseGp::set_factor)
      .def(
          "loss",
          [](const SparseGp& self, const Inputs& inputs, const at::Tensor& targets,
             std::int64_t rows) { return self.loss({inputs, targets}, rows).item<double>(); },
          Work());

  py::class_<FmgpParts>(module, "FmgpParts").def(py::init(&fmgp_parts));
  py::class_<FmgpOptions>(module, "FmgpOptions").def(py::init(&fmgp_options));
  py::class_<Fmgp, SparseGp>(module, "FMGP")
      .def(py::init(
          [](const std::optional<Network>& network, const Task& task, const FmgpOptions& options) {
            return Fmgp(network.value_or(Network()), task, options);
          }))
      .def(py::init(
          [](const std::optional<Network>& network, const Archive& archive,
             const FmgpParts& parts) { return Fmgp(network.value_or(Network()), archive, parts); }))
      .def_static("for_table",
                  [](const Inputs& inputs, const at::Tensor& targets, const Task& task,
                     const FmgpOptions& options) {
                    return Fmgp::for_table({inputs, targets}, task.likelihood, options);
                  })
      .def("fit", &Fmgp::fit, Work())
      .def("locations", &Fmgp::locations)
      .def("length_scales", &Fmgp::length_scales)
      .def("amplitude", &Fmgp::amplitude);
}

}  // namespace posterity::posthoc::python
