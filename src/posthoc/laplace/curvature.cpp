// The full, diagonal and low-rank structures.
#include "posthoc/laplace/curvature.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_eigvalsh.h>
#include <ATen/ops/linalg_solve_triangular.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>

#include <mutex>

#include "posthoc/adam.h"
#include "posthoc/checks.h"

namespace posterity::posthoc {
namespace {

[[noreturn]] void refuse_without_weights() {
  throw InputError("hessian_structure='gp' has no distribution over the weights.");
}

[[noreturn]] void refuse_matrix() {
  throw InputError("Only the structures 'full' and 'diag' hold this as one tensor.");
}

void require_definite(const at::Tensor& holds) {
  if (holds.all().item<bool>()) return;
  throw InputError(
      "The posterior precision is not positive definite. Raise prior_precision or, for the "
      "Hessian, use the Gauss-Newton matrix.");
}

at::Tensor stored_or_zero(const Linearisation& model, const Archive* stored,
                          at::IntArrayRef shape) {
  const at::TensorOptions exact = model.options().dtype(at::kDouble);
  return stored != nullptr ? stored->tensor("curvature", shape).to(exact) : at::zeros(shape, exact);
}

class Full : public Curvature {
 public:
  Full(const Linearisation& model, const Archive* stored)
      : type_(model.values().scalar_type()),
        matrix_(stored_or_zero(model, stored, {model.size(), model.size()})) {}

  // In float32, rounding alone would leave eigenvalues below zero.
  void add(const Jacobian& jacobian) override { add_gram(jacobian.to(at::kDouble), matrix_); }
  void finish() override { matrix_.tril_().add_(matrix_.tril(-1).t()); }
  void store(Archive& archive) const override { archive.tensors["curvature"] = matrix_; }

  [[nodiscard]] at::Tensor log_det_ratio(const Prior& prior) const override {
    if (!prior.is_scalar() || !(prior.precision.requires_grad() || prior.scale.requires_grad())) {
      return 2 * factor(prior).diagonal().log().sum() - prior.by_parameter().log().sum();
    }
    // Tuning asks many times, and the eigenvalues answer for any scalar prior.
    std::call_once(decomposed_, [&] { eigenvalues_ = at::linalg_eigvalsh(matrix_); });
    const at::Tensor ratios = eigenvalues_ * prior.scale / prior.precision;
    require_definite(ratios > -1);
    return ratios.log1p().sum();
  }

  // 1 - lambda Sigma on the diagonal, at a fifth of the cost of differentiating the factor.
  [[nodiscard]] at::Tensor effective_parameters(const Prior& prior) const override {
    if (prior.is_scalar()) return Curvature::effective_parameters(prior);
    at::Tensor each = 1 - prior.by_parameter() * factor(prior).cholesky_inverse().diagonal();
    if (prior.precision.numel() == each.numel()) return each;
    std::vector<at::Tensor> sums;
    sums.reserve(prior.shapes.size());
    std::int64_t end = 0;
    for (const BlockShape& shape : prior.shapes) {
      sums.push_back(each.narrow(0, std::exchange(end, end + shape.size()), shape.size()).sum());
    }
    return at::stack(sums);
  }

  void condition(const Prior& prior) override {
    prior_ = prior;
    whitener_.reset();
    const at::Tensor lower = factor(prior);
    whitener_ = at::linalg_solve_triangular(lower, at::eye(lower.size(0), lower.options()), false)
                    .to(type_)
                    .contiguous();
  }
  [[nodiscard]] at::Tensor covariance(const Jacobian& jacobian, Covariance form) const override {
    return covariance_of(times(jacobian, whitener_), form);
  }
  [[nodiscard]] at::Tensor colour(const at::Tensor& noise) const override {
    return noise.mm(whitener_);
  }
  [[nodiscard]] at::Tensor squared_norm(const at::Tensor& vectors) const override {
    return ((vectors.mm(matrix_) * prior_.scale + vectors * prior_.by_parameter()) * vectors)
        .sum(1);
  }
  [[nodiscard]] at::Tensor precision_matrix() const override { return precision(prior_); }
  [[nodiscard]] at::Tensor covariance_matrix() const override {
    return whitener_.t().mm(whitener_);
  }

 private:
  [[nodiscard]] at::Tensor precision(const Prior& prior) const {
    at::Tensor result = matrix_ * prior.scale;
    result.diagonal().add_(prior.by_parameter());
    return result;
  }

  [[nodiscard]] at::Tensor factor(const Prior& prior) const {
    auto [lower, failure] = at::linalg_cholesky_ex(precision(prior));
    require_definite(failure == 0);
    return lower;
  }

  at::ScalarType type_;
  at::Tensor matrix_;
  mutable std::once_flag decomposed_;
  mutable at::Tensor eigenvalues_;
  Prior prior_;
  at::Tensor whitener_;  ///< W with W'W the posterior covariance.
};

class Diagonal : public Curvature {
 public:
  Diagonal(const Linearisation& model, const Archive* stored)
      : type_(model.values().scalar_type()),
        diagonal_(stored_or_zero(model, stored, {model.size()})) {}

  void add(const Jacobian& jacobian) override { diagonal_.add_(column_squares(jacobian)); }
  void store(Archive& archive) const override { archive.tensors["curvature"] = diagonal_; }

  [[nodiscard]] at::Tensor log_det_ratio(const Prior& prior) const override {
    const at::Tensor ratios = diagonal_ * prior.scale / prior.by_parameter();
    require_definite(ratios > -1);
    return ratios.log1p().sum();
  }

  void condition(const Prior& prior) override {
    precisions_ = diagonal_ * prior.scale + prior.by_parameter();
    require_definite(precisions_ > 0);
    variances_ = precisions_.reciprocal().to(type_);
  }
  [[nodiscard]] at::Tensor covariance(const Jacobian& jacobian, Covariance form) const override {
    return covariance_of(jacobian, form, variances_by_block(variances_, jacobian));
  }
  [[nodiscard]] at::Tensor colour(const at::Tensor& noise) const override {
    return noise * variances_.sqrt();
  }
  [[nodiscard]] at::Tensor squared_norm(const at::Tensor& vectors) const override {
    return vectors.square().mv(precisions_);
  }
  [[nodiscard]] at::Tensor precision_matrix() const override { return precisions_.clone(); }
  [[nodiscard]] at::Tensor covariance_matrix() const override { return variances_.clone(); }

 private:
  at::ScalarType type_;
  at::Tensor diagonal_, precisions_, variances_;
};

/// In units of the prior's deviations the precision is I + U'U, with U of R rows. By Woodbury its
/// inverse is I - U' (I + U U')^-1 U, a small difference of large terms, so all is in float64.
class LowRank : public Curvature {
 public:
  LowRank(const Linearisation& model, const Archive& stored)
      : values_(stored.tensor("eigenvalues", {-1}).to(model.options().dtype(at::kDouble))),
        vectors_(
            stored.tensor("eigenvectors", {values_.numel(), model.size()}).to(values_.options())) {}

  void store(Archive& archive) const override {
    archive.tensors["eigenvalues"] = values_;
    archive.tensors["eigenvectors"] = vectors_;
  }

  [[nodiscard]] at::Tensor log_det_ratio(const Prior& prior) const override {
    const at::Tensor rows = whitened(prior);
    const at::Tensor inner = rows.mm(rows.t()) + at::eye(rows.size(0), rows.options());
    return 2 * cholesky(inner, "the low-rank precision").diagonal().log().sum();
  }

  void condition(const Prior& prior) override {
    deviations_ = prior.by_parameter().rsqrt();
    const at::Tensor rows = whitened(prior);
    const auto [squares, rotation] = at::linalg_eigh(rows.mm(rows.t()));
    orthogonal_ = rotation.t().mm(rows);
    roots_ = (squares.clamp_min(0) + 1).sqrt();
  }
  [[nodiscard]] at::Tensor covariance(const Jacobian& jacobian, Covariance form) const override {
    const Jacobian exact = jacobian.to(at::kDouble);
    const at::Tensor explained = times(exact, orthogonal_ * deviations_) / roots_;
    return (covariance_of(exact, form, variances_by_block(deviations_.square(), exact)) -
            covariance_of(explained, form))
        .to(jacobian.outputs.scalar_type());
  }
  [[nodiscard]] at::Tensor colour(const at::Tensor& noise) const override {
    const at::Tensor along = noise.to(at::kDouble).mm(orthogonal_.t()) / (roots_ * (roots_ + 1));
    return ((noise - along.mm(orthogonal_)) * deviations_).to(noise.scalar_type());
  }
  [[nodiscard]] at::Tensor squared_norm(const at::Tensor& vectors) const override {
    const at::Tensor white = vectors / deviations_;
    return white.square().sum(1) + white.mm(orthogonal_.t()).square().sum(1);
  }

 private:
  [[nodiscard]] at::Tensor whitened(const Prior& prior) const {
    return vectors_ * values_.sqrt().unsqueeze(1) * (prior.scale / prior.by_parameter()).sqrt();
  }

  at::Tensor values_, vectors_;
  at::Tensor deviations_;
  at::Tensor orthogonal_;  ///< U, rotated so that its rows are orthogonal.
  at::Tensor roots_;       ///< sqrt(1 + their squared lengths).
};

}  // namespace

at::Tensor Prior::of_block(std::size_t index) const {
  if (is_scalar()) return precision;
  if (precision.numel() == std::ssize(shapes)) return precision.narrow(0, index, 1);
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < index; ++i) offset += shapes[i].size();
  return precision.narrow(0, offset, shapes[index].size());
}

at::Tensor Prior::by_parameter() const {
  std::vector<at::Tensor> parts;
  parts.reserve(shapes.size());
  for (std::size_t i = 0; i < shapes.size(); ++i)
    parts.push_back(of_block(i).expand({shapes[i].size()}));
  return at::cat(parts);
}

void Curvature::add(const Jacobian&) { throw InputError("This structure cannot take more data."); }

at::Tensor Curvature::effective_parameters(const Prior& prior) const {
  const c10::AutoGradMode gradients_on(true);
  Prior moving = prior;
  moving.precision = prior.precision.detach().requires_grad_();
  return -gradients(log_det_ratio(moving), {moving.precision})[0] * prior.precision;
}

at::Tensor Curvature::scatter(const Prior& prior, const at::Tensor& offset) const {
  return prior.by_parameter().dot(offset.square());
}

at::Tensor Curvature::colour(const at::Tensor&) const { refuse_without_weights(); }
at::Tensor Curvature::squared_norm(const at::Tensor&) const { refuse_without_weights(); }
at::Tensor Curvature::precision_matrix() const { refuse_matrix(); }
at::Tensor Curvature::covariance_matrix() const { refuse_matrix(); }
KroneckerMatrix Curvature::kronecker_precision() const {
  throw InputError("Only the structure 'kron' has Kronecker factors.");
}

std::unique_ptr<Curvature> full_curvature(const Linearisation& model, const Archive* stored) {
  return std::make_unique<Full>(model, stored);
}

std::unique_ptr<Curvature> diagonal_curvature(const Linearisation& model, const Archive* stored) {
  return std::make_unique<Diagonal>(model, stored);
}

std::unique_ptr<Curvature> low_rank_curvature(const Linearisation& model, const Archive& stored) {
  return std::make_unique<LowRank>(model, stored);
}

std::vector<at::Tensor> variances_by_block(const at::Tensor& values, const Jacobian& jacobian) {
  std::vector<at::Tensor> parts;
  std::int64_t offset = 0;
  for (const Block& block : jacobian.blocks) {
    const at::Tensor own = values.narrow(0, offset, jacobian.num_columns(block));
    offset += own.numel();
    parts.push_back(block.inputs.defined() ? own.view({-1, block.inputs.size(1)}) : own);
  }
  return parts;
}

}  // namespace posterity::posthoc
