#include "posterity/posthoc/posterior.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "base/context.h"
#include "base/stored.h"
#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/observed.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/shrinkage.h"
#include "posthoc/targets.h"
#include "posthoc/tensor_files.h"

namespace posterity::posthoc {
namespace {

constexpr std::string_view format_name = "posterity-posthoc";

Task checked(Task task) {
  require_finite(at::tensor(task.y_mean, at::kDouble), "y_mean");
  for (const double value : task.y_std) require_positive(value, "y_std");
  if (task.rewards && task.likelihood != Likelihood::classification) {
    throw InputError("Reward modelling is fitted as classification.");
  }
  return task;
}

Task stored_task(const Archive& archive, std::string_view method) {
  if (!archive.texts.contains("format") || archive.text("format") != format_name) {
    throw InputError("This is not the saved fit of a post-hoc method.");
  }
  const std::int64_t version = archive.integer("version");
  try {
    check_format_version(version, archive_format_version);
  } catch (const InputError& error) {
    throw InputError(fmt::format("The saved fit cannot be read: {}.", error.what()));
  }
  if (archive.text("method") != method) {
    throw InputError(fmt::format("The saved fit is of the method \"{}\", not \"{}\".",
                                 archive.text("method"), method));
  }
  const auto values = [&](const char* name) {
    const at::Tensor stored = archive.tensor(name, {-1}).to(at::kCPU, at::kDouble);
    const auto* first = stored.const_data_ptr<double>();
    return std::vector(first, first + stored.numel());
  };
  return {archive.choice<Likelihood>("likelihood"), values("y_mean"), values("y_std"),
          archive.flag("rewards")};
}

/// A saved fit may hold any numbers, and ones that are finite may still overflow in use.
at::Tensor checked_noise(const at::Tensor& variances) {
  require_finite(variances, "the variance of the noise");
  if (variances.lt(0).any().item<bool>())
    throw InputError("The variance of the noise is negative.");
  return variances;
}

/// Joins along `dimension` what `compute` gives for runs of `size` rows, each with its own seed.
at::Tensor in_runs(const Inputs& inputs, std::int64_t size, DrawOptions options,
                   std::int64_t dimension,
                   const std::function<at::Tensor(const Inputs&, const DrawOptions&)>& compute) {
  Random seeds(options.seed);
  std::vector<at::Tensor> parts;
  for (std::int64_t begin = 0; begin < inputs.rows(); begin += size) {
    options.seed = seeds.bits();
    parts.push_back(compute(inputs.slice(begin, begin + size), options));
    if (begin > 0 || size >= inputs.rows()) continue;
    require_memory(2.0 * inputs.rows() / size * parts[0].nbytes(), parts[0].device(),
                   fmt::format("The answer for {} rows", inputs.rows()),
                   "Take fewer draws or fewer rows.");
  }
  return at::cat(parts, dimension);
}

}  // namespace

Posterior::Posterior(Task task) : task_(checked(std::move(task))) {}

Posterior::Posterior(const Archive& archive, std::string_view method)
    : task_(checked(stored_task(archive, method))), per_token_(archive.flag("per_token")) {}

double Posterior::noise_variance() const { return noise_variances().mean().item<double>(); }

at::Tensor Posterior::by_token(const at::Tensor& values, const Inputs& inputs,
                               std::int64_t dimension) const {
  if (!per_token_ && values.size(dimension) == inputs.rows()) return values;
  return values.unflatten(dimension, {inputs.rows(), -1});
}

void Posterior::require_fitted() const {
  if (!fitted()) throw InputError("Nothing is fitted yet. Call fit first.");
}

Gaussian Posterior::latent_rows(const Inputs& inputs, Covariance form) const {
  require_fitted();
  check_inputs(inputs);
  const c10::AutoGradMode mode(differentiable());
  const std::int64_t rows = inputs.rows();
  if (form == Covariance::joint) {
    const at::Tensor one = compute_latent(inputs.slice(0, 1), Covariance::diagonal).mean;
    require_memory(3.0 * rows * rows * one.numel() * one.nbytes(), one.device(),
                   fmt::format("The joint covariance of {} rows", rows), "Take fewer rows.");
  }
  const std::int64_t size = form == Covariance::joint ? rows : rows_at_once(inputs, form);
  std::vector<at::Tensor> means;
  std::vector<at::Tensor> covariances;
  for (std::int64_t begin = 0; begin < rows; begin += size) {
    Context::poll();
    const auto [mean, covariance] = compute_latent(inputs.slice(begin, begin + size), form);
    require_finite(covariance, "the predicted covariance");
    if (size >= rows) return {mean, covariance};
    if (begin == 0) {
      require_memory(2.0 * rows / size * covariance.nbytes(), mean.device(),
                     fmt::format("The covariance of {} rows", rows),
                     "Ask for its diagonal, or take fewer rows.");
    }
    means.push_back(mean);
    covariances.push_back(covariance);
  }
  return {at::cat(means), at::cat(covariances)};
}

Gaussian Posterior::latent(const Inputs& inputs, Covariance form) const {
  const auto [mean, covariance] = latent_rows(inputs, form);
  return {by_token(mean, inputs),
          form == Covariance::joint ? covariance : by_token(covariance, inputs)};
}

Gaussian observed(const Gaussian& latent, Covariance form, const Task& task,
                  const at::Tensor& noise_variances) {
  if (task.likelihood == Likelihood::classification) return latent;
  const auto& [mean, covariance] = latent;
  at::Tensor scale = per_output(task.y_std, mean, "y_std");
  at::Tensor noise = per_output(noise_variances, mean, "The noise");
  if (form == Covariance::diagonal) {
    return {in_units_of_y(mean, task), (covariance + noise) * scale.square()};
  }
  if (form == Covariance::joint) {
    scale = scale.expand_as(mean).flatten();
    noise = noise.expand_as(mean).flatten();
  }
  return {in_units_of_y(mean, task),
          covariance * scale.outer(scale) + (scale.square() * noise).diag()};
}

Gaussian Posterior::predict(const Inputs& inputs, Covariance form) const {
  Gaussian found = latent(inputs, form);
  if (task_.likelihood == Likelihood::classification) return found;
  Gaussian prediction = observed(found, form, task_, checked_noise(noise_variances()));
  require_finite(prediction.mean, "the predicted mean");
  require_finite(prediction.covariance, "the predicted covariance");
  return prediction;
}

at::Tensor Posterior::compute_probabilities(const Inputs& inputs, Link link,
                                            const DrawOptions& draws) const {
  if (link == Link::mc) return draw_latent(inputs, draws).softmax(2).mean(0);
  return apply_link(latent_rows(inputs, draws.covariance), link);
}

at::Tensor Posterior::probabilities(const Inputs& inputs, std::optional<Link> link,
                                    const DrawOptions& draws) const {
  if (task_.likelihood != Likelihood::classification) {
    throw InputError("Probabilities are for classification. For regression, call predict.");
  }
  require_fitted();
  check_inputs(inputs);
  const c10::AutoGradMode mode(differentiable());
  const Link chosen = link.value_or(usual_link());
  if (chosen == Link::mc) require_positive(draws.count, "n_samples");
  DrawOptions options = draws;
  if (options.covariance == Covariance::joint || chosen == Link::centred_probit) {
    options.covariance = Covariance::full;
  }
  if (chosen == Link::probit) options.covariance = Covariance::diagonal;
  const Covariance held =
      chosen == Link::centred_probit ? Covariance::diagonal : options.covariance;
  const auto compute = [&](const Inputs& part, DrawOptions own) {
    own.seed = Random(own.seed).bits();
    at::Tensor found = compute_probabilities(part, chosen, own);
    require_finite(found, "the predicted probabilities");
    return found;
  };
  return by_token(in_runs(inputs, rows_at_once(inputs, held), options, 0, compute), inputs);
}

at::Tensor Posterior::draw_latent(const Inputs& inputs, const DrawOptions& options) const {
  return draw(latent_rows(inputs, options.covariance), options);
}

at::Tensor Posterior::sample_latent(const Inputs& inputs, const DrawOptions& options) const {
  require_fitted();
  check_inputs(inputs);
  require_positive(options.count, "n_samples");
  const c10::AutoGradMode mode(differentiable());
  const auto compute = [&](const Inputs& part, const DrawOptions& own) {
    return draw_latent(part, own);
  };
  return by_token(
      options.covariance == Covariance::joint
          ? compute(inputs, options)
          : in_runs(inputs, rows_at_once(inputs, options.covariance), options, 1, compute),
      inputs, 1);
}

at::Tensor Posterior::sample(const Inputs& inputs, const DrawOptions& options) const {
  const at::Tensor draws = sample_latent(inputs, options);
  if (task_.likelihood == Likelihood::classification)
    return task_.rewards ? draws : draws.softmax(-1);
  const at::Tensor noise =
      standard_normal(draws.sizes(), generator_from(~options.seed), draws.options());
  const at::Tensor deviations = checked_noise(noise_variances()).sqrt();
  return in_units_of_y(draws + noise * per_output(deviations, draws, "The noise"), task_);
}

Archive Posterior::archive() const {
  require_fitted();
  Archive archive;
  archive.texts = {{"format", std::string(format_name)},
                   {"method", method()},
                   {"likelihood", to_word(task_.likelihood)}};
  archive.set_integer("version", archive_format_version);
  archive.set_integer("rewards", task_.rewards);
  archive.set_integer("per_token", per_token_);
  archive.tensors = {{"y_mean", at::tensor(task_.y_mean, at::kDouble)},
                     {"y_std", at::tensor(task_.y_std, at::kDouble)}};
  store(archive);
  for (auto& [name, tensor] : archive.tensors) tensor = tensor.detach();
  return archive;
}

double summed_nll(const at::Tensor& probabilities, const at::Tensor& targets) {
  const auto [mask, kept, labels] = labelled(probabilities, targets, Likelihood::classification);
  return row_nll(kept, labels).sum().item<double>();
}

double summed_nll(const Gaussian& prediction, const at::Tensor& targets) {
  const at::Tensor mean = prediction.mean.flatten(0, -2);
  const at::Tensor residuals = checked_targets(targets, mean, Likelihood::regression) - mean;
  const at::Tensor factor =
      cholesky(prediction.covariance.flatten(0, -3), "the predicted covariance");
  const at::Tensor white = at::linalg_solve_triangular(factor, residuals.unsqueeze(2), false);
  return (white.square().sum() / 2 + factor.diagonal(0, 1, 2).log().sum()).item<double>() +
         mean.numel() * std::log(2 * std::numbers::pi) / 2;
}

double negative_log_likelihood(const Posterior& posterior, const Batches& data,
                               std::optional<Link> link, const DrawOptions& draws) {
  Random seeds(draws.seed);
  double total = 0;
  double rows = 0;
  for_each_batch(data, [&](const Batch& batch) {
    const DrawOptions own{draws.count, draws.covariance, seeds.bits()};
    if (posterior.task().likelihood == Likelihood::regression) {
      const Gaussian prediction = posterior.predict(batch.inputs);
      total += summed_nll(prediction, batch.targets);
      rows += prediction.mean.flatten(0, -2).size(0);
    } else {
      const auto [mask, kept, labels] = labelled(posterior.probabilities(batch.inputs, link, own),
                                                 batch.targets, Likelihood::classification);
      total += row_nll(kept, labels).sum().item<double>();
      rows += kept.size(0);
    }
  });
  return total / rows;
}

}  // namespace posterity::posthoc
