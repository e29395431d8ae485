// Each method with settings that suit most networks, chosen by name. `posterity wrap` and Python's
// `compare` fit by these.
#pragma once

#include <map>
#include <memory>

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

enum class Method { laplace, ella, valla, fmgp, mfvi, sngp };
constexpr auto words(Method) {
  return std::array{"laplace", "ella", "valla", "fmgp", "mfvi", "sngp"};
}

struct Recipe {
  Method method = Method::laplace;
  /// Departures from the defaults, by the name of their flag. One that the method does not have is
  /// refused.
  std::map<std::string, std::string> settings = {};
  /// Laplace and ELLA choose their prior and noise on it, and VaLLA stops by it.
  std::optional<Batches> validation = std::nullopt;
  std::uint64_t seed = 0;
  OnProgress progress = {};
};

[[nodiscard]] std::unique_ptr<Posterior> fit_by_recipe(const Network& network, const Task& task,
                                                       const Batches& data, const Recipe& recipe);

/// FMGP for a table as Fmgp::for_table takes it.
[[nodiscard]] std::unique_ptr<Posterior> fit_to_table(const Batch& table, Likelihood likelihood,
                                                      const Batches& data, const Recipe& recipe);

/// A saved fit of any method.
[[nodiscard]] std::unique_ptr<Posterior> restore(const Network& network, const Archive& archive);

/// The link that suits the method: draws for MFVI, and otherwise the probit.
[[nodiscard]] Link usual_link(const Posterior& posterior);

/// (y - y_mean) / y_std, for rows by outputs.
[[nodiscard]] at::Tensor in_network_units(const at::Tensor& y, const Task& task);

/// The network's own outputs, for any number of rows.
[[nodiscard]] at::Tensor plain_outputs(const Network& network, const Inputs& inputs);

/// The root mean square of the network's errors, in its own units. `of_y` says that the targets
/// are in the units of y.
[[nodiscard]] double rms_error(const Network& network, const Task& task, const Batches& data,
                               bool of_y);

}  // namespace posterity::posthoc
