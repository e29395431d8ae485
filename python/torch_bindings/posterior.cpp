#include "bindings.h"
#include "posthoc/residuals.h"
#include "posthoc/targets.h"

namespace posterity::posthoc::python {
namespace {

using Pair = std::pair<at::Tensor, at::Tensor>;

template <Gaussian (Posterior::*Method)(const Inputs&, Covariance) const>
Pair moments(const Posterior& posterior, const Inputs& inputs, const std::string& form) {
  auto [mean, covariance] = (posterior.*Method)(inputs, from_word<Covariance>("form", form));
  return {mean, covariance};
}

}  // namespace

void bind_posterior(py::module_& module) {
  py::class_<Task>(module, "Task")
      .def(py::init([](const std::string& likelihood, std::vector<double> y_mean,
                       std::vector<double> y_std, bool rewards) {
        return Task{from_word<Likelihood>("likelihood", likelihood), std::move(y_mean),
                    std::move(y_std), rewards};
      }));
  py::class_<DrawOptions>(module, "DrawOptions")
      .def(py::init([](std::int64_t count, const std::string& form, std::uint64_t seed) {
        return DrawOptions{count, from_word<Covariance>("form", form), seed};
      }));
  py::class_<Posterior>(module, "Posterior")
      .def_property_readonly("likelihood",
                             [](const Posterior& self) {
                               return self.task().rewards ? "reward_modeling"
                                                          : to_word(self.task().likelihood);
                             })
      .def_property_readonly("usual_link",
                             [](const Posterior& self) { return to_word(self.usual_link()); })
      .def_property_readonly("fitted", &Posterior::fitted)
      .def_property_readonly("noise_variances", &Posterior::noise_variances)
      .def("latent", moments<&Posterior::latent>, Work())
      .def("predict", moments<&Posterior::predict>, Work())
      .def(
          "probabilities",
          [](const Posterior& self, const Inputs& inputs, const std::string& link,
             const DrawOptions& draws) {
            return self.probabilities(inputs, from_word<Link>("link_approx", link), draws);
          },
          Work())
      .def("sample_latent", &Posterior::sample_latent, Work())
      .def("sample", &Posterior::sample, Work())
      .def("archive", &Posterior::archive, Work());

  module.def("with_two_logits", py::overload_cast<Network, const Task&>(with_two_logits));
  module.def("labelled", [](const at::Tensor& outputs, const at::Tensor& targets,
                            const std::string& likelihood) {
    const Labelled rows =
        labelled(outputs, targets, from_word<Likelihood>("likelihood", likelihood));
    return Pair(rows.outputs, rows.targets);
  });
  module.def(
      "mean_square_errors",
      [](const Network& network, const Task& task, const Batches& data, bool of_y) {
        return residuals_of(network, data, task, of_y).mean_square();
      },
      Work());
}

}  // namespace posterity::posthoc::python
