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

/// The network's own outputs, for any number of rows, with a row for each token.
[[nodiscard]] at::Tensor plain_outputs(const Network& network, const Inputs& inputs);

}  // namespace posterity::posthoc
