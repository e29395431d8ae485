// Linearised Laplace, ELLA and VaLLA.
#include <pybind11/functional.h>

#include "bindings.h"
#include "posterity/posthoc/ella.h"
#include "posterity/posthoc/valla.h"
#include "posthoc/observed.h"
#include "posthoc/passes.h"

namespace posterity::posthoc::python {
namespace {

using MaybeTensor = std::optional<at::Tensor>;
using Candidates = std::vector<std::pair<double, std::optional<double>>>;

LaplaceOptions laplace_options(const py::dict& values) {
  const Keywords given(values);
  return {
      .subset = given.choice<WeightSubset>("subset_of_weights"),
      .structure = given.choice<Structure>("hessian_structure"),
      .curvature = given.choice<CurvatureKind>("curvature"),
      .temperature = given.number("temperature"),
      .last_layer_name = given.get<std::optional<std::string>>("last_layer_name", "a string"),
      .feature_reduction = given.choice<FeatureReduction>("feature_reduction"),
      .subnetwork_indices =
          given.get<MaybeTensor>("subnetwork_indices", "a tensor").value_or(at::Tensor()),
      .weight_sharing = given.choice<WeightSharing>("kfac_approx"),
      .damping = given.flag("damping"),
      .rank = given.integer("low_rank"),
      .subset_rows = given.integer("n_subset"),
      .independent_outputs = given.flag("independent_outputs"),
      .mc_samples = given.integer("mc_samples"),
      .seed = static_cast<std::uint64_t>(given.integer("seed")),
      .differentiable = given.flag("enable_backprop"),
  };
}

GridSearch grid_search(const Candidates& candidates, const std::string& link,
                       const DrawOptions& draws, const Listener& listener) {
  GridSearch search{{}, from_word<Link>("link_approx", link), draws, listener.call};
  for (const auto& [precision, sigma] : candidates) search.grid.push_back({precision, sigma});
  return search;
}

EvidenceTuning evidence_tuning(const py::dict& values, const Listener& listener) {
  const Keywords given(values);
  return {given.choice<PriorStructure>("prior_structure"),
          given.get<MaybeTensor>("init_prior_prec", "a tensor").value_or(at::Tensor()),
          given.integer("n_steps"),
          given.number("lr"),
          given.flag("tune_noise"),
          listener.call};
}

EvidenceTrainingOptions evidence_training(const py::dict& values, const LaplaceOptions& laplace,
                                          const decltype(EvidenceTrainingOptions::step)& step,
                                          const Listener& listener) {
  const Keywords given(values);
  return {.laplace = laplace,
          .epochs = given.integer("n_epochs"),
          .burn_in = given.integer("n_epochs_burnin"),
          .frequency = given.integer("marglik_frequency"),
          .steps = given.integer("n_hypersteps"),
          .rate = given.number("lr_hyp"),
          .prior_structure = given.choice<PriorStructure>("prior_structure"),
          .prior_precision = given.number("prior_prec_init"),
          .sigma_noise = given.number("sigma_noise_init"),
          .tune_noise = !given.flag("fix_sigma_noise"),
          .step = step,
          .progress = listener.call};
}

EllaOptions ella_options(const py::dict& values) {
  const Keywords given(values);
  return {given.integer("subsample_size"), given.integer("n_eigenvalues"),
          given.number_or_none("prior_precision"), given.number_or_none("sigma_noise"),
          static_cast<std::uint64_t>(given.integer("seed"))};
}

EllaFitOptions ella_fit_options(const py::dict& values, const std::optional<Batches>& validation,
                                const std::function<void()>& after_validation,
                                const Listener& listener) {
  const Keywords given(values);
  return {given.flag("balanced"),
          given.number_or_none("weight_decay"),
          validation,
          given.integer("val_steps"),
          after_validation,
          listener.call};
}

/// Of probabilities, or of latent means and variances.
double nll_of_call(const Laplace& laplace, const std::vector<at::Tensor>& outputs,
                   const at::Tensor& targets) {
  if (outputs.size() == 1) return summed_nll(outputs[0], targets);
  return summed_nll(observed({outputs[0], outputs[1].diag_embed()}, Covariance::full,
                             laplace.task(), laplace.noise_variances()),
                    targets);
}

void bind_linearised(py::module_& module) {
  py::class_<LaplaceOptions>(module, "LaplaceOptions").def(py::init(&laplace_options));
  py::class_<EvidenceTuning>(module, "EvidenceTuning").def(py::init(&evidence_tuning));
  py::class_<KroneckerMatrix>(module, "KroneckerMatrix")
      .def("times", &KroneckerMatrix::times, Work())
      .def("diagonal", &KroneckerMatrix::diagonal, Work())
      .def("dense", &KroneckerMatrix::dense, Work())
      .def("log_det", &KroneckerMatrix::log_det, Work());
  py::class_<Laplace, Posterior>(module, "Laplace")
      .def(py::init<Network, Task, LaplaceOptions>())
      .def(py::init<Network, const Archive&>(), Work())
      .def(
          "fit",
          [](Laplace& self, const Batches& data, bool add, const Listener& listener,
             const std::optional<Batches>& validation) {
            self.fit(data, {add, listener.call, validation});
          },
          Work())
      .def_property("prior_precision", &Laplace::prior_precision, &Laplace::set_prior_precision)
      .def_property("prior_mean", &Laplace::prior_mean, &Laplace::set_prior_mean)
      .def("set_sigma_noise", py::overload_cast<const at::Tensor&>(&Laplace::set_sigma_noise))
      .def("without_data", &Laplace::without_data, Work())
      .def("kronecker_precision", &Laplace::kronecker_precision, Work())
      .def_property(
          "temperature", [](const Laplace& self) { return self.options().temperature; },
          &Laplace::set_temperature)
      .def("structure", [](const Laplace& self) { return to_word(self.options().structure); })
      .def(
          "evidence",
          [](const Laplace& self, const MaybeTensor& precision, const MaybeTensor& sigma) {
            const Evidence terms =
                self.evidence(precision.value_or(at::Tensor()), sigma.value_or(at::Tensor()));
            return std::vector{terms.total(), terms.log_likelihood, terms.log_det_ratio,
                               terms.scatter};
          },
          Work())
      .def("tune_by_evidence", &Laplace::tune_by_evidence, Work())
      .def("tune_on", &Laplace::tune_on, Work())
      .def("weight_mean", &Laplace::weight_mean)
      .def("prior_precision_by_parameter", &Laplace::prior_precision_by_parameter)
      .def("sample_weights", &Laplace::sample_weights, Work())
      .def("squared_distance", &Laplace::squared_distance, Work())
      .def("log_density", &Laplace::log_density, Work())
      .def("weight_precision", &Laplace::weight_precision, Work())
      .def("weight_covariance", &Laplace::weight_covariance, Work())
      .def(
          "covariance_for",
          [](const Laplace& self, const at::Tensor& jacobian, const std::string& form) {
            return self.covariance_for(jacobian, from_word<Covariance>("form", form));
          },
          Work())
      .def("sample_network", &Laplace::sample_network, Work())
      .def("summed_nll", nll_of_call)
      .def("num_rows", &Laplace::num_rows)
      .def("num_outputs", &Laplace::num_outputs)
      .def("num_tensors", &Laplace::num_tensors);

  module.def("first_inputs", [](const Batches& data) { return first_batch(data).inputs; });
  module.def(
      "swag_variances",
      [](const Network& network, const Batches& data, const Task& task, std::int64_t snapshots,
         std::int64_t frequency,
         double rate) { return swag_variances(network, data, task, {snapshots, frequency, rate}); },
      Work());
  module.def("highest_scores", highest_scores);
  module.def("indices_of_parameters", indices_of_parameters);
  module.def("indices_of_last_layer", indices_of_last_layer, Work());

  py::class_<EvidenceTrainingOptions>(module, "EvidenceTrainingOptions")
      .def(py::init(&evidence_training));
  module.def(
      "train_by_evidence",
      [](const Network& network, const Batches& data, const Task& task,
         const EvidenceTrainingOptions& options) {
        const EvidenceTraining result = train_by_evidence(network, data, task, options);
        const Weights& weights = result.network.weights;
        return std::tuple(result.laplace.archive(), weights.parameters, weights.buffers,
                          result.negative_log_evidence, result.losses);
      },
      Work());
}

}  // namespace

void bind_laplace(py::module_& module) {
  py::class_<GridSearch>(module, "GridSearch").def(py::init(&grid_search));
  bind_linearised(module);

  py::class_<EllaOptions>(module, "EllaOptions").def(py::init(&ella_options));
  py::class_<EllaFitOptions>(module, "EllaFitOptions").def(py::init(&ella_fit_options));
  py::class_<Ella, Posterior>(module, "ELLA")
      .def(py::init<Network, Task, EllaOptions>())
      .def(py::init<Network, const Archive&>(), Work())
      .def(
          "fit",
          [](Ella& self, const Batches& data, const EllaFitOptions& options) {
            const EllaHistory history = self.fit(data, options);
            return std::tuple(history.rows, history.validation_nll, history.stopped_early);
          },
          Work())
      .def_property("prior_precision", &Ella::prior_precision,
                    [](Ella& self, double precision) { self.set_hyperparameters({precision}); })
      .def("set_sigma_noise", &Ella::set_sigma_noise)
      .def(
          "choose_on",
          [](Ella& self, const Batches& validation, const Listener& listener) {
            self.choose_on(validation, listener.call);
          },
          Work())
      .def("tune_on", &Ella::tune_on, Work())
      .def("directions", &Ella::directions);

  py::class_<Valla, SparseGp>(module, "VaLLA")
      .def(py::init([](const Network& network, const Task& task, const SparseOptions& sparse,
                       std::optional<double> precision) {
        return Valla(network, task, {sparse, precision});
      }))
      .def(py::init<Network, const Archive&>(), Work())
      .def("fit", &Valla::fit, Work())
      .def("prior_precision", &Valla::prior_precision);
}

}  // namespace posterity::posthoc::python
