// Laplace's distribution over the weights.
#include <ATen/ops/cat.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/laplace/fitting.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

at::Tensor checked_vectors(const at::Tensor& vectors, std::int64_t dimensions, std::int64_t size,
                           std::string_view what) {
  require_finite(vectors, what);
  if (vectors.dim() == dimensions && vectors.size(-1) == size) return vectors;
  throw InputError(fmt::format("Expected {} to have {} dimensions, the last of {} parameters.",
                               what, dimensions, size));
}

}  // namespace

const at::Tensor& Laplace::weight_mean() const { return checked_fit().mean; }
at::Tensor Laplace::weight_precision() const { return conditioned().precision_matrix(); }
at::Tensor Laplace::weight_covariance() const { return conditioned().covariance_matrix(); }
KroneckerMatrix Laplace::kronecker_precision() const { return conditioned().kronecker_precision(); }

at::Tensor Laplace::prior_precision_by_parameter() const {
  return checked_fit().prior(prior_precision_, at::ones({}), *this).by_parameter();
}

at::Tensor Laplace::sample_weights(std::int64_t count, std::uint64_t seed) const {
  require_positive(count, "n_samples");
  const at::Tensor& mean = weight_mean();
  require_memory(4.0 * count * mean.nbytes(), mean.device(),
                 fmt::format("Drawing {} sets of weights", count), "Draw fewer at a time.");
  const at::Tensor noise =
      standard_normal({count, mean.numel()}, generator_from(seed), mean.options());
  return mean + conditioned().colour(noise);
}

at::Tensor Laplace::squared_distance(const at::Tensor& vectors) const {
  const at::Tensor& mean = weight_mean();
  const at::Tensor checked = checked_vectors(vectors, 2, mean.numel(), "the weights");
  return conditioned().squared_norm(checked.to(mean.device(), at::kDouble) - mean);
}

at::Tensor Laplace::log_density(const at::Tensor& vectors) const {
  const at::Tensor distance = squared_distance(vectors);
  const at::Tensor log_det = evidence().log_det_ratio + prior_precision_by_parameter().log().sum();
  return (log_det - distance - vectors.size(1) * std::log(2 * std::numbers::pi)) / 2;
}

at::Tensor Laplace::covariance_for(const at::Tensor& jacobian, Covariance form) const {
  const Fit& fit = checked_fit();
  const at::Tensor dense =
      checked_vectors(jacobian, 3, fit.model.size(), "the Jacobian").to(fit.model.options());
  Jacobian split{dense.new_zeros({dense.size(0), dense.size(1)})};
  std::int64_t offset = 0;
  for (const BlockShape& shape : fit.model.shapes()) {
    split.blocks.push_back({dense.narrow(2, offset, shape.size()).contiguous()});
    offset += shape.size();
  }
  return conditioned().covariance(split, form);
}

at::Tensor Laplace::sample_network(const Inputs& inputs, const DrawOptions& options) const {
  const Linearisation& model = checked_fit().model;
  check_inputs(inputs);
  require_positive(options.count, "n_samples");
  require_memory(2.0 * options.count * inputs.rows() * num_outputs() * model.values().itemsize(),
                 model.options().device(), "Drawing", "Take fewer draws or fewer rows.");
  const c10::AutoGradMode mode(options_.differentiable);
  const std::int64_t group = std::max<std::int64_t>(1, (std::int64_t{1} << 25) / model.size());
  const std::int64_t step =
      model.rows_at_once(inputs, 1, std::min(group, options.count) * num_outputs());
  // A network is linear in the layer that gives its outputs, so one pass serves all draws.
  const bool linear = options_.subset == WeightSubset::last_layer &&
                      !model.jacobian(inputs.slice(0, 1)).blocks[0].slopes.defined();
  const auto outputs_under = [&](const at::Tensor& draws, const Inputs& part) {
    if (linear) {
      const Jacobian jacobian = model.jacobian(part, {.differentiable = options_.differentiable});
      return jacobian.outputs + times(jacobian, draws - model.values()).permute({2, 0, 1});
    }
    std::vector<at::Tensor> outputs;
    for (const at::Tensor& draw : draws.unbind()) {
      outputs.push_back(run(model.network(), part, model.weights_with(draw)));
    }
    return at::stack(outputs);
  };
  Random seeds(options.seed);
  std::vector<at::Tensor> groups;
  for (std::int64_t done = 0; done < options.count; done += group) {
    const at::Tensor draws = sample_weights(std::min(group, options.count - done), seeds.bits());
    std::vector<at::Tensor> parts;
    for (std::int64_t begin = 0; begin < inputs.rows(); begin += step) {
      parts.push_back(outputs_under(draws, inputs.slice(begin, begin + step)));
    }
    groups.push_back(at::cat(parts, 1));
  }
  return by_token(at::cat(groups), inputs, 1);
}

}  // namespace posterity::posthoc
