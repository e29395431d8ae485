#include "bindings.h"
#include "posterity/posthoc/mfvi.h"
#include "posterity/posthoc/sngp.h"
#include "posthoc/recipes.h"

namespace posterity::posthoc::python {
namespace {

Mfvi make_mfvi(const Network& network, const Task& task, const py::dict& values) {
  const Keywords given(values);
  return {network,
          task,
          {.prior_precision = given.number_or_none("prior_precision"),
           .num_samples = given.integer("n_samples"),
           .noise_std = given.number_or_none("noise_std"),
           .fixed_means = given.flag("fixed_means"),
           .seed = static_cast<std::uint64_t>(given.integer("seed"))}};
}

std::vector<double> fit_mfvi(Mfvi& self, const Batches& data, const py::dict& values,
                             const Listener& listener) {
  const Keywords given(values);
  const MfviFitOptions options{.iterations = given.integer("iterations"),
                               .optimiser = given.choice<MfviOptimiser>("optimizer"),
                               .mean_rate = given.number_or_none("lr"),
                               .scale_rate = given.number("scale_lr"),
                               .noise_rate = given.number("noise_lr"),
                               .progress = listener.call};
  const Working working;
  return self.fit(data, options);
}

Sngp make_sngp(const Network& network, const Task& task, const py::dict& values) {
  const Keywords given(values);
  return {network,
          task,
          {.num_features = given.integer("n_random_features"),
           .length_scale = given.number_or_none("length_scale"),
           .kernel_scale = given.number("gp_kernel_scale"),
           .amplitude = given.number_or_none("amplitude"),
           .scale_features = given.flag("scale_random_features"),
           .output_bias = given.number_or_none("gp_output_bias"),
           .normalise_input = given.flag("normalize_input"),
           .layer_norm_epsilon = given.number("layer_norm_eps"),
           .spectral_bound = given.number_or_none("spectral_bound"),
           .power_iterations = given.integer("n_power_iterations"),
           .weights = given.choice<SngpWeights>("gp_cov_weights"),
           .ridge_penalty = given.number("gp_cov_ridge_penalty"),
           .noise_std = given.number_or_none("noise_std"),
           .last_layer_name = given.get<std::optional<std::string>>("last_layer_name", "a string"),
           .seed = static_cast<std::uint64_t>(given.integer("seed"))}};
}

std::vector<double> fit_sngp(Sngp& self, const Batches& data, const py::dict& values,
                             const Listener& listener) {
  const Keywords given(values);
  const SngpFitOptions options{
      .iterations = given.get<std::optional<std::int64_t>>("iterations", "an integer"),
      .rate = given.number("lr"),
      .weight_decay = given.number("weight_decay"),
      .progress = listener.call};
  const Working working;
  return self.fit(data, options);
}

Recipe make_recipe(const std::string& method, const std::map<std::string, std::string>& settings,
                   const std::optional<Batches>& validation, std::uint64_t seed,
                   const Listener& listener) {
  return {from_word<Method>("methods", method), settings, validation, seed, listener.call};
}

Archive archived_fit(const Network& network, const Task& task, const Batches& data,
                     const Recipe& recipe) {
  return fit_by_recipe(network, task, data, recipe)->archive();
}

}  // namespace

void bind_tuned(py::module_& module) {
  py::class_<Mfvi, Posterior>(module, "MFVI")
      .def(py::init(&make_mfvi))
      .def(py::init<Network, const Archive&>())
      .def("fit", fit_mfvi)
      .def("n_samples", [](const Mfvi& self) { return self.options().num_samples; })
      .def("distributions", &Mfvi::distributions);
  py::class_<Sngp, Posterior>(module, "SNGP")
      .def(py::init(&make_sngp))
      .def(py::init<Network, const Archive&>())
      .def("fit", fit_sngp)
      .def("features", &Sngp::features, Work())
      .def("parameters", &Sngp::parameters);

  py::class_<Recipe>(module, "Recipe").def(py::init(&make_recipe));
  module.def("fit_by_recipe", archived_fit, Work());
  module.def("outputs", plain_outputs, Work());
}

}  // namespace posterity::posthoc::python
