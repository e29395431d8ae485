#include "posterity/posthoc/sparse_gp.h"

#include <ATen/ops/eye.h>
#include <ATen/ops/full.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "posthoc/checks.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

using std::numbers::pi;

constexpr std::string_view extra_prefix = "inducing.extra.";

/// The entry that names a tensor's type, where a file would widen it to int64.
std::string type_entry(const std::string& name) { return "type." + name; }

at::ScalarType narrow_type(const std::string& name) {
  for (const at::ScalarType type : {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt}) {
    if (name == c10::toString(type)) return type;
  }
  throw InputError("The saved fit names an unknown type for its inducing points.");
}

at::Tensor solve_lower(const at::Tensor& lower, const at::Tensor& right) {
  return at::linalg_solve_triangular(lower, right, /*upper=*/false);
}

/// `scale` has one value, or one for each row.
at::Tensor plus_identity(const at::Tensor& matrices, const at::Tensor& scale) {
  return matrices.add(at::eye(matrices.size(-1), matrices.options()).mul(scale));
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
    root = cholesky(plus_identity(lower.t().mm(inducing).mm(lower), lower.new_ones({})),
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
  return per_value.mean()
      .mul(errors.numel())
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

}  // namespace

SparseGp::SparseGp(Task task, SparseOptions options)
    : Posterior(std::move(task)), options_(std::move(options)) {
  require_positive(options_.num_inducing, "num_inducing");
  require_positive(options_.noise_variance.value_or(1), "noise_variance");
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
    const at::Tensor stored = archive.tensor(name, shape).to(device);
    const bool narrow = archive.texts.contains(type_entry(name));
    return narrow ? stored.to(narrow_type(archive.text(type_entry(name)))) : stored;
  };
  inducing_.locations.x = rows("inducing.x");
  inducing_.locations.key = archive.text("inducing.key");
  for (const auto& [name, tensor] : archive.tensors) {
    if (!name.starts_with(extra_prefix)) continue;
    inducing_.locations.extra[name.substr(extra_prefix.size())] = rows(name);
  }
  factor_ = archive.tensor("factor", {count, count}).to(device, at::kDouble);
  log_noise_variance_ = archive.values("log_noise_variance").to(device, at::kDouble);
  if (archive.tensors.contains("surrogate_mean")) {
    surrogate_mean_ = archive.tensor("surrogate_mean", {count, 1}).to(device, at::kDouble);
  }
  if (archive.tensors.contains("surrogate_offset")) {
    surrogate_offset_ = archive.values("surrogate_offset").to(device, at::kDouble);
    surrogate_log_noise_ = archive.values("surrogate_log_noise").to(device, at::kDouble);
  }
  chooses_scale_ = archive.flag("chose_scale");
  options_ = {.num_inducing = count,
              .noise_variance = archive.number_if_any("initial_noise_variance"),
              .alpha = archive.number("alpha"),
              .seed = static_cast<std::uint64_t>(archive.integer("seed"))};
  if (archive.texts.contains("inducing.start")) {
    options_.start = archive.choice<InducingStart>("inducing.start");
  }
}

void SparseGp::store(Archive& archive) const {
  const auto store_rows = [&](const std::string& name, const at::Tensor& rows) {
    archive.tensors[name] = rows;
    if (rows.is_floating_point() || rows.scalar_type() == at::kLong) return;
    archive.texts[type_entry(name)] = c10::toString(rows.scalar_type());
  };
  archive.tensors["inducing.classes"] = inducing_.classes;
  store_rows("inducing.x", inducing_.locations.x);
  archive.texts["inducing.key"] = inducing_.locations.key;
  for (const auto& [name, tensor] : inducing_.locations.extra) {
    store_rows(std::string(extra_prefix) + name, tensor);
  }
  archive.tensors["factor"] = factor_;
  archive.tensors["log_noise_variance"] = log_noise_variance_;
  if (surrogate_mean_.defined()) archive.tensors["surrogate_mean"] = surrogate_mean_;
  if (surrogate_offset_.defined()) {
    archive.tensors["surrogate_offset"] = surrogate_offset_;
    archive.tensors["surrogate_log_noise"] = surrogate_log_noise_;
  }
  if (options_.start) archive.texts["inducing.start"] = to_word(*options_.start);
  archive.set_number("initial_noise_variance", options_.noise_variance);
  archive.set_integer("chose_scale", chooses_scale_);
  archive.set_number("alpha", options_.alpha);
  archive.set_integer("seed", static_cast<std::int64_t>(options_.seed));
}

at::Tensor SparseGp::noise_variances() const {
  if (!fitted() && options_.noise_variance)
    return at::full({1}, *options_.noise_variance, at::kDouble);
  require_fitted();
  return log_noise_variance_.detach().exp();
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
  const auto [mask, fixed_mean, targets] =
      labelled(terms.mean.detach().to(at::kDouble), batch.targets, likelihood);
  const at::Tensor covariance = masked_rows(process.covariance, mask);
  const at::Tensor divergence = process.divergence();
  const auto loss_with = [&, &targets = targets](const at::Tensor& mean,
                                                 const at::Tensor& log_noise) {
    const at::Tensor fit =
        regression ? regression_fit(targets.sub(mean), covariance,
                                    per_output(log_noise, mean, "The noise"), options_.alpha)
                   : classification_fit(mean, covariance, targets);
    return divergence.sub(
        fit, static_cast<double>(total_rows) / static_cast<double>(batch.inputs.rows()));
  };
  at::Tensor own = loss_with(fixed_mean, log_noise_variance_);
  if (!surrogate_mean_.defined()) return own;

  // With a chosen scale, the values at the points and the jitter are in units of the kernel there.
  constexpr double jitter = 1e-3;
  const at::Tensor variances = chooses_scale_ ? process.inducing.diagonal() : factor_.new_ones({1});
  const at::Tensor values = surrogate_mean_.mul(variances.sqrt().unsqueeze(1));
  const at::Tensor weights =
      values.cholesky_solve(cholesky(plus_identity(process.inducing, variances.mul(jitter)),
                                     "the kernel among the inducing points"));
  const at::Tensor mean = masked_rows(process.cross.matmul(weights).squeeze(2), mask);
  return own
      .add(surrogate_offset_.defined()
               ? loss_with(mean.add(per_output(surrogate_offset_, mean, "The surrogate")),
                           surrogate_log_noise_)
               : loss_with(mean, log_noise_variance_))
      .add(weights.mul(values).sum(), 0.5);
}

}  // namespace posterity::posthoc
