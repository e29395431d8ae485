#include "posterity/posthoc/sparse_gp.h"

#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <c10/util/ScopeExit.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"

namespace posterity::posthoc {
namespace {

using std::numbers::pi;

constexpr std::string_view extra_prefix = "inducing.extra.";

at::Tensor solve_lower(const at::Tensor& lower, const at::Tensor& right) {
  return at::linalg_solve_triangular(lower, right, /*upper=*/false);
}

at::Tensor plus_identity(const at::Tensor& matrices, const at::Tensor& scale) {
  return matrices.add(at::eye(matrices.size(-1), matrices.options()).mul(scale));
}

at::Tensor plus_identity(const at::Tensor& matrix, double scale) {
  return matrix.add(at::eye(matrix.size(-1), matrix.options()), scale);
}

// The covariance is a small difference of large terms, so all of it is done in float64.
struct Conditioned {
  at::Tensor cross, inducing;
  at::Tensor root;      ///< The Cholesky factor of R.
  at::Tensor whitener;  ///< W with W'W = Q.
  at::Tensor covariance;

  Conditioned(const KernelTerms& terms, const at::Tensor& factor, Covariance form)
      : cross(terms.cross.to(at::kDouble)), inducing(terms.inducing.to(at::kDouble)) {
    const at::Tensor lower = factor.tril();
    root = cholesky(plus_identity(lower.t().mm(inducing).mm(lower), 1),
                    "the kernel among the inducing points");
    whitener = solve_lower(root, lower.t());
    const at::Tensor prior = terms.prior.to(at::kDouble);
    at::Tensor explained = cross.matmul(whitener.t());
    if (form == Covariance::joint) explained = explained.flatten(0, 1);
    covariance = form == Covariance::diagonal ? prior.sub(explained.square().sum(2)).clamp_min(0)
                                              : prior.sub(explained.matmul(explained.mT()));
  }

  /// (log det R - tr(K_ZZ Q)) / 2.
  [[nodiscard]] at::Tensor divergence() const {
    return root.diagonal().log().sum().sub(whitener.mm(inducing).mul(whitener).sum(), 0.5);
  }
};

// Summed over rows: log E[N(y; f, noise)^alpha] / alpha for f ~ N(mean, covariance).
at::Tensor regression_fit(const at::Tensor& errors, const at::Tensor& covariance,
                          const at::Tensor& log_noise, double alpha) {
  const at::Tensor root = cholesky(plus_identity(covariance, log_noise.exp().div(alpha)),
                                   "the covariance of the targets");
  const at::Tensor per_value =
      log_noise.mul(1 - alpha).sub(std::log(alpha) + alpha * std::log(2 * pi)).div(2);
  return per_value.mul(errors.numel())
      .sub(root.diagonal(0, 1, 2).log().sum())
      .sub(solve_lower(root, errors.unsqueeze(2)).square().sum(), 0.5)
      .div(alpha);
}

// Summed over rows: the log probability of the label under the probit link.
at::Tensor classification_fit(const at::Tensor& logits, const at::Tensor& variances,
                              const at::Tensor& labels) {
  const at::Tensor softened = logits.mul(variances.mul(pi / 8).add(1).rsqrt());
  return softened.log_softmax(1).gather(1, labels.unsqueeze(1)).sum();
}

void check(const SparseFitOptions& options) {
  if (options.iterations < 0) {
    throw InputError(fmt::format("iterations: expected 0 or more, found {}.", options.iterations));
  }
  require_positive(options.rate, "lr");
  require_positive(options.decay, "scheduler_gamma");
  require_positive(options.decay_steps.value_or(1), "scheduler_steps");
  require_positive(options.validation_steps, "val_steps");
}

}  // namespace

SparseGp::SparseGp(Task task, SparseOptions options)
    : Posterior(std::move(task)), options_(std::move(options)) {
  require_positive(options_.num_inducing, "num_inducing");
  require_positive(options_.noise_variance, "noise_variance");
  require_positive(options_.alpha, "alpha");
}

SparseGp::SparseGp(const Archive& archive, std::string_view method, at::Device device)
    : Posterior(archive, method) {
  inducing_.classes = archive.tensor("inducing.classes", {-1}).to(device, at::kLong);
  const std::int64_t count = inducing_.classes.numel();
  const auto rows = [&](const std::string& name) {
    const auto found = archive.tensors.find(name);
    std::vector<std::int64_t> shape{count};
    if (found != archive.tensors.end() && found->second.dim() > 1) {
      shape.resize(found->second.dim(), -1);
    }
    return archive.tensor(name, shape).to(device);
  };
  inducing_.locations.x = rows("inducing.x");
  inducing_.locations.key = archive.text("inducing.key");
  for (const auto& [name, tensor] : archive.tensors) {
    if (!name.starts_with(extra_prefix)) continue;
    inducing_.locations.extra[name.substr(extra_prefix.size())] = rows(name);
  }
  factor_ = archive.tensor("factor", {count, count}).to(device, at::kDouble);
  log_noise_variance_ = archive.tensor("log_noise_variance", {}).to(device, at::kDouble);
  if (archive.tensors.contains("surrogate_mean")) {
    surrogate_mean_ = archive.tensor("surrogate_mean", {count, 1}).to(device, at::kDouble);
  }
  options_ = {.start = archive.choice<InducingStart>("inducing.start"),
              .num_inducing = count,
              .noise_variance = archive.number("initial_noise_variance"),
              .alpha = archive.number("alpha"),
              .seed = static_cast<std::uint64_t>(archive.integer("seed"))};
}

void SparseGp::store(Archive& archive) const {
  archive.tensors["inducing.classes"] = inducing_.classes;
  archive.tensors["inducing.x"] = inducing_.locations.x;
  archive.texts["inducing.key"] = inducing_.locations.key;
  for (const auto& [name, tensor] : inducing_.locations.extra) {
    archive.tensors[std::string(extra_prefix) + name] = tensor;
  }
  archive.tensors["factor"] = factor_;
  archive.tensors["log_noise_variance"] = log_noise_variance_;
  if (surrogate_mean_.defined()) archive.tensors["surrogate_mean"] = surrogate_mean_;
  archive.texts["inducing.start"] = to_word(options_.start);
  archive.set_number("initial_noise_variance", options_.noise_variance);
  archive.set_number("alpha", options_.alpha);
  archive.set_integer("seed", static_cast<std::int64_t>(options_.seed));
}

double SparseGp::noise_variance() const {
  return fitted() ? std::exp(log_noise_variance_.item<double>()) : options_.noise_variance;
}

const Inducing& SparseGp::inducing() const {
  require_fitted();
  return inducing_;
}

const at::Tensor& SparseGp::factor() const {
  require_fitted();
  return factor_;
}

void SparseGp::set_factor(const at::Tensor& factor) {
  require_fitted();
  if (factor.sizes() != factor_.sizes()) {
    throw InputError(fmt::format("Expected a factor of {0} by {0}.", factor_.size(0)));
  }
  require_finite(factor, "the factor");
  factor_ = factor.detach().to(factor_.options()).tril();
}

void SparseGp::start(Inducing inducing, bool surrogate) {
  const std::int64_t count = inducing.classes.numel();
  const at::TensorOptions exact = inducing.classes.options().dtype(at::kDouble);
  inducing_ = std::move(inducing);
  factor_ = at::eye(count, exact);
  log_noise_variance_ = at::scalar_tensor(std::log(options_.noise_variance), exact);
  surrogate_mean_ = surrogate ? at::zeros({count, 1}, exact) : at::Tensor();
}

Gaussian SparseGp::compute_latent(const Inputs& inputs, Covariance form) const {
  const KernelTerms terms = kernel(inputs, form);
  return {terms.mean, Conditioned(terms, factor_, form).covariance.to(terms.mean.scalar_type())};
}

at::Tensor SparseGp::loss(const Batch& batch, std::int64_t total_rows) const {
  require_fitted();
  const Likelihood likelihood = task().likelihood;
  const bool regression = likelihood == Likelihood::regression;
  const Covariance form = regression ? Covariance::full : Covariance::diagonal;
  const KernelTerms terms = kernel(batch.inputs, form);
  const Conditioned process(terms, factor_, form);
  const at::Tensor fixed_mean = terms.mean.detach().to(at::kDouble);
  const at::Tensor targets = checked_targets(batch.targets, fixed_mean, likelihood);
  const at::Tensor divergence = process.divergence();
  const auto loss_with = [&](const at::Tensor& mean) {
    const at::Tensor fit = regression ? regression_fit(targets.sub(mean), process.covariance,
                                                       log_noise_variance_, options_.alpha)
                                      : classification_fit(mean, process.covariance, targets);
    return divergence.sub(fit, static_cast<double>(total_rows) / static_cast<double>(mean.size(0)));
  };
  if (!surrogate_mean_.defined()) return loss_with(fixed_mean);

  constexpr double jitter = 1e-3;
  const at::Tensor root =
      cholesky(plus_identity(process.inducing, jitter), "the kernel among the inducing points");
  const at::Tensor weights = surrogate_mean_.cholesky_solve(root);
  return loss_with(fixed_mean)
      .add(loss_with(process.cross.matmul(weights).squeeze(2)))
      .add(weights.mul(surrogate_mean_).sum(), 0.5);
}

std::vector<at::Tensor*> SparseGp::state() {
  std::vector<at::Tensor*> tensors = kernel_state();
  tensors.insert(tensors.end(),
                 {&factor_, &log_noise_variance_, &surrogate_mean_, &inducing_.locations.x});
  for (auto& [name, tensor] : inducing_.locations.extra) tensors.push_back(&tensor);
  std::erase_if(tensors, [](auto* t) { return !t->defined() || !t->is_floating_point(); });
  return tensors;
}

SparseHistory SparseGp::train(const Batches& data, const SparseFitOptions& options,
                              Validation validation) {
  check(options);
  std::int64_t rows = 0;
  std::int64_t steps_in_pass = 0;
  for_each_batch(data, [&](const Batch& batch) {
    rows += batch.inputs.rows();
    ++steps_in_pass;
  });

  const c10::AutoGradMode gradients_on(true);
  const std::vector<at::Tensor*> places = state();
  const auto values = [&] {
    std::vector<at::Tensor> copies;
    copies.reserve(places.size());
    for (const at::Tensor* place : places) copies.push_back(place->detach().clone());
    return copies;
  };
  const auto put = [&](const std::vector<at::Tensor>& tensors) {
    for (std::size_t i = 0; i < places.size(); ++i) *places[i] = tensors[i];
  };
  const std::vector<at::Tensor> leaves = values();
  for (const at::Tensor& leaf : leaves) leaf.requires_grad_(true);
  put(leaves);
  const auto keep_values = c10::make_scope_exit([&] {
    for (at::Tensor* place : places) *place = place->detach();
  });

  SparseHistory history;
  std::vector<at::Tensor> best;
  const auto improves = [&] {
    const bool stops = validation == Validation::stopping;
    std::vector<double>& scores = history.validation_nll;
    scores.push_back(negative_log_likelihood(*this, *options.validation,
                                             stops ? Link::mc : Link::probit,
                                             {.count = 2048, .seed = options_.seed}));
    if (options.after_validation) options.after_validation();
    if (!stops) return true;
    if (scores.size() > 1 && !(scores.back() < scores[scores.size() - 2])) return false;
    best = values();
    return true;
  };
  if (options.validation) improves();

  Adam adam(leaves);
  Cycle cycle(data);
  for (std::int64_t step = 1; step <= options.iterations && !history.stopped_early; ++step) {
    const std::int64_t decays = (step - 1) / options.decay_steps.value_or(steps_in_pass);
    const double rate = options.rate * std::pow(options.decay, decays);
    history.losses.push_back(adam.minimise(loss(cycle.next(), rows), rate));
    if (options.progress) {
      options.progress({"training", step, options.iterations, history.losses.back()});
    }
    if (options.validation &&
        (step % options.validation_steps == 0 || step == options.iterations)) {
      history.stopped_early = !improves();
    }
  }
  if (history.stopped_early) put(best);
  return history;
}

}  // namespace posterity::posthoc
