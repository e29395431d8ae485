#include "posterity/posthoc/posterior.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <numbers>

#include "base/stored.h"
#include "posterity/random.h"
#include "posthoc/checks.h"
#include "posthoc/observed.h"
#include "posthoc/passes.h"
#include "posthoc/poll.h"
#include "posthoc/running.h"
#include "posthoc/tensor_files.h"

namespace posterity::posthoc {
namespace {

constexpr std::string_view format_name = "posterity-posthoc";

Task checked(Task task) {
  require_finite(at::tensor(task.y_mean, at::kDouble), "y_mean");
  for (const double value : task.y_std) require_positive(value, "y_std");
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
  return {archive.choice<Likelihood>("likelihood"), values("y_mean"), values("y_std")};
}

/// A value for each of the outputs, which lie along the last dimension.
at::Tensor per_output(const std::vector<double>& values, const at::Tensor& outputs,
                      std::string_view name) {
  if (values.size() != 1 && std::ssize(values) != outputs.size(-1)) {
    throw InputError(fmt::format("{} has {} values, and the network has {} outputs.", name,
                                 values.size(), outputs.size(-1)));
  }
  return at::tensor(values, at::kDouble).to(outputs.options()).expand({outputs.size(-1)});
}

at::Tensor in_units_of_y(const at::Tensor& outputs, const Task& task) {
  return outputs * per_output(task.y_std, outputs, "y_std") +
         per_output(task.y_mean, outputs, "y_mean");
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
    : Posterior(stored_task(archive, method)) {}

void Posterior::require_fitted() const {
  if (!fitted()) throw InputError("Nothing is fitted yet. Call fit first.");
}

Gaussian Posterior::latent(const Inputs& inputs, Covariance form) const {
  require_fitted();
  check_inputs(inputs);
  const c10::AutoGradMode mode(differentiable());
  const std::int64_t rows = inputs.rows();
  if (form == Covariance::joint) {
    const at::Tensor one = compute_latent(inputs.slice(0, 1), Covariance::diagonal).mean;
    require_memory(3.0 * rows * rows * one.numel() * one.nbytes(), one.device(),
                   fmt::format("The joint covariance of {} rows", rows), "Take fewer rows.");
  }
  const std::int64_t size = form == Covariance::joint ? rows : rows_at_once(form);
  std::vector<at::Tensor> means;
  std::vector<at::Tensor> covariances;
  for (std::int64_t begin = 0; begin < rows; begin += size) {
    ScopedPoll::poll();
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

Gaussian observed(const Gaussian& latent, Covariance form, const Task& task,
                  double noise_variance) {
  if (task.likelihood == Likelihood::classification) return latent;
  const auto& [mean, covariance] = latent;
  at::Tensor scale = per_output(task.y_std, mean, "y_std");
  if (form == Covariance::diagonal) {
    return {in_units_of_y(mean, task), (covariance + noise_variance) * scale.square()};
  }
  if (form == Covariance::joint) scale = scale.repeat({mean.size(0)});
  return {in_units_of_y(mean, task),
          covariance * scale.outer(scale) + (scale.square() * noise_variance).diag()};
}

Gaussian Posterior::predict(const Inputs& inputs, Covariance form) const {
  return observed(latent(inputs, form), form, task_, noise_variance());
}

at::Tensor Posterior::probabilities(const Inputs& inputs, Link link,
                                    const DrawOptions& draws) const {
  if (task_.likelihood != Likelihood::classification) {
    throw InputError("Probabilities are for classification. For regression, call predict.");
  }
  require_fitted();
  check_inputs(inputs);
  DrawOptions options = draws;
  if (options.covariance == Covariance::joint) options.covariance = Covariance::full;
  if (link == Link::probit) options.covariance = Covariance::diagonal;
  return in_runs(inputs, rows_at_once(options.covariance), options, 0,
                 [&](const Inputs& part, const DrawOptions& own) {
                   return link == Link::mc ? sample_latent(part, own).softmax(2).mean(0)
                                           : apply_link(latent(part, own.covariance), link);
                 });
}

at::Tensor Posterior::draw_latent(const Inputs& inputs, const DrawOptions& options) const {
  return draw(latent(inputs, options.covariance), options);
}

at::Tensor Posterior::sample_latent(const Inputs& inputs, const DrawOptions& options) const {
  require_fitted();
  check_inputs(inputs);
  require_positive(options.count, "n_samples");
  const c10::AutoGradMode mode(differentiable());
  if (options.covariance == Covariance::joint) return draw_latent(inputs, options);
  return in_runs(
      inputs, rows_at_once(options.covariance), options, 1,
      [&](const Inputs& part, const DrawOptions& own) { return draw_latent(part, own); });
}

at::Tensor Posterior::sample(const Inputs& inputs, const DrawOptions& options) const {
  const at::Tensor draws = sample_latent(inputs, options);
  if (task_.likelihood == Likelihood::classification) return draws.softmax(2);
  const at::Tensor noise =
      standard_normal(draws.sizes(), generator_from(~options.seed), draws.options());
  return in_units_of_y(draws + noise * std::sqrt(noise_variance()), task_);
}

Archive Posterior::archive() const {
  require_fitted();
  Archive archive;
  archive.texts = {{"format", std::string(format_name)},
                   {"method", method()},
                   {"likelihood", to_word(task_.likelihood)}};
  archive.set_integer("version", archive_format_version);
  archive.tensors = {{"y_mean", at::tensor(task_.y_mean, at::kDouble)},
                     {"y_std", at::tensor(task_.y_std, at::kDouble)}};
  store(archive);
  for (auto& [name, tensor] : archive.tensors) tensor = tensor.detach();
  return archive;
}

double summed_nll(const at::Tensor& probabilities, const at::Tensor& targets) {
  const at::Tensor labels = checked_targets(targets, probabilities, Likelihood::classification);
  const at::Tensor given = probabilities.gather(1, labels.unsqueeze(1));
  return -given.clamp_min(std::numeric_limits<float>::min()).log().sum().item<double>();
}

double summed_nll(const Gaussian& prediction, const at::Tensor& targets) {
  const at::Tensor& mean = prediction.mean;
  const at::Tensor residuals = checked_targets(targets, mean, Likelihood::regression) - mean;
  const at::Tensor factor = cholesky(prediction.covariance, "the predicted covariance");
  const at::Tensor white = at::linalg_solve_triangular(factor, residuals.unsqueeze(2), false);
  return (white.square().sum() / 2 + factor.diagonal(0, 1, 2).log().sum()).item<double>() +
         mean.numel() * std::log(2 * std::numbers::pi) / 2;
}

double negative_log_likelihood(const Posterior& posterior, const Batches& data, Link link,
                               const DrawOptions& draws) {
  Random seeds(draws.seed);
  double total = 0;
  double rows = 0;
  for_each_batch(data, [&](const Batch& batch) {
    rows += batch.inputs.rows();
    const DrawOptions own{draws.count, draws.covariance, seeds.bits()};
    total += posterior.task().likelihood == Likelihood::regression
                 ? summed_nll(posterior.predict(batch.inputs), batch.targets)
                 : summed_nll(posterior.probabilities(batch.inputs, link, own), batch.targets);
  });
  return total / rows;
}

}  // namespace posterity::posthoc
