// Linearised Laplace as a Gaussian process on M of the N rows. Its kernel is k J J' with
// k = M / (N lambda), and each output is observed with the precision w^2 that the diagonal of the
// likelihood's Hessian gives. With w J J' w = U E U', the covariance at x is
// k K_xx - k^2 K_xM w U diag(scale / (1 + k scale E)) U' w K_Mx. All is in float64.
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/stack.h>
#include <fmt/format.h>

#include <mutex>

#include "posthoc/checks.h"
#include "posthoc/laplace/curvature.h"

namespace posterity::posthoc {
namespace {

/// Of one matrix over all rows and outputs, or of one for each output.
struct Spectrum {
  at::Tensor values, vectors;

  Spectrum() = default;
  explicit Spectrum(const at::Tensor& matrices) {
    require_finite(matrices, "the kernel");
    std::tie(values, vectors) = at::linalg_eigh(matrices);
    values = values.clamp_min(0);
  }
};

class Process : public Curvature {
 public:
  Process(const Jacobian& rows, at::Tensor targets, double share, const at::Tensor& ratios,
          bool independent)
      : rows_(rows.to(at::kDouble)),
        targets_(std::move(targets)),
        share_(share),
        independent_(independent) {
    const at::Tensor p = rows_.outputs.softmax(1);
    weights_ = ratios.defined() ? ratios.reciprocal().to(p.options()) : p.new_ones({1});
    roots_ = grouped(regression() ? weights_.expand_as(p) : (p * (1 - p)).sqrt());
    weighted_ = Spectrum(kernel_with(rows_) * roots_.unsqueeze(2) * roots_.unsqueeze(1));
  }

  void store(Archive& archive) const override {
    archive.set_number("gp.share", share_);
    archive.tensors["gp.outputs"] = rows_.outputs;
    archive.tensors["gp.targets"] = targets_;
    for (std::size_t i = 0; i < rows_.blocks.size(); ++i) {
      const at::Tensor& slopes = rows_.blocks[i].slopes;
      const at::Tensor& inputs = rows_.blocks[i].inputs;
      if (slopes.defined()) archive.tensors[fmt::format("gp.{}.slopes", i)] = slopes;
      if (inputs.defined()) archive.tensors[fmt::format("gp.{}.inputs", i)] = inputs;
    }
  }

  [[nodiscard]] at::Tensor log_det_ratio(const Prior& prior) const override {
    return (weighted_.values * (share_ * prior.scale / prior.precision)).log1p().sum();
  }

  // The squared length, under the prior process, of what it must explain: the function J offset,
  // and for regression the residuals too, whose share the likelihood has already counted.
  [[nodiscard]] at::Tensor scatter(const Prior& prior, const at::Tensor& offset) const override {
    const auto length = [&](const at::Tensor& values, const Spectrum& kernel,
                            const at::Tensor& noise) {
      const at::Tensor along = grouped(values).unsqueeze(1).bmm(kernel.vectors).squeeze(1);
      return (along.square() / (kernel.values * (share_ / prior.precision) + noise)).sum();
    };
    const at::Tensor function = times(rows_, offset.unsqueeze(0)).squeeze(2);
    if (regression()) {
      const at::Tensor residuals = (targets_ - rows_.outputs) * weights_;
      return length(function * weights_ + residuals, weighted_, prior.scale.reciprocal()) -
             prior.scale * residuals.square().sum();
    }
    std::call_once(decomposed_, [&] { plain_ = Spectrum(kernel_with(rows_)); });
    constexpr double jitter = 1e-5;
    return length(function, plain_, offset.new_full({}, jitter));
  }

  void condition(const Prior& prior) override {
    amplitude_ = share_ / prior.precision.item<double>();
    const at::Tensor gain = amplitude_ * prior.scale;
    shrinkage_ = (gain / (gain * weighted_.values + 1)).sqrt().unsqueeze(1);
  }

  [[nodiscard]] at::Tensor covariance(const Jacobian& jacobian, Covariance form) const override {
    const Jacobian exact = jacobian.to(at::kDouble);
    const std::int64_t classes = exact.outputs.size(1);
    const at::Tensor explained =
        (kernel_with(exact) * roots_.unsqueeze(1)).bmm(weighted_.vectors) * shrinkage_;
    const at::Tensor features =
        independent_ ? explained.transpose(0, 1) : explained.view({exact.rows(), classes, -1});
    const Covariance own = independent_ && form == Covariance::full ? Covariance::diagonal : form;
    at::Tensor result = amplitude_ * (covariance_of(exact, own) - covariance_of(features, own));
    if (own != form) result = result.diag_embed();
    if (independent_ && form == Covariance::joint) {
      result = result * at::eye(classes, result.options()).repeat({exact.rows(), exact.rows()});
    }
    return result.to(jacobian.outputs.scalar_type());
  }

 private:
  [[nodiscard]] bool regression() const { return targets_.is_floating_point(); }

  /// M by C values, as a row for each of the Spectrum's matrices.
  [[nodiscard]] at::Tensor grouped(const at::Tensor& values) const {
    return independent_ ? values.t() : values.reshape({1, -1});
  }

  /// J(other) J', as 1 by BC by MC, or C by B by M.
  [[nodiscard]] at::Tensor kernel_with(const Jacobian& other) const {
    if (!independent_) return tangent_kernel(other, rows_).flatten(2).flatten(0, 1).unsqueeze(0);
    std::vector<at::Tensor> kernels;
    kernels.reserve(rows_.outputs.size(1));
    for (std::int64_t c = 0; c < rows_.outputs.size(1); ++c) {
      kernels.push_back(
          tangent_kernel(of_output(other, c), of_output(rows_, c)).squeeze(3).squeeze(1));
    }
    return at::stack(kernels);
  }

  static Jacobian of_output(Jacobian jacobian, std::int64_t output) {
    jacobian.directions.given = jacobian.direction_matrix().narrow(1, output, 1);
    for (Block& block : jacobian.blocks) {
      if (block.slopes.defined()) block.slopes = block.slopes.narrow(1, output, 1);
    }
    return jacobian;
  }

  Jacobian rows_;
  at::Tensor targets_;
  double share_;  ///< M / N.
  bool independent_;
  at::Tensor weights_;  ///< For regression: w of each output.
  at::Tensor roots_;    ///< w.
  Spectrum weighted_;
  mutable std::once_flag decomposed_;
  mutable Spectrum plain_;
  double amplitude_ = 0;  ///< k.
  at::Tensor shrinkage_;
};

}  // namespace

std::unique_ptr<Curvature> process_curvature(const Jacobian& rows, const at::Tensor& targets,
                                             double share, const at::Tensor& ratios,
                                             bool independent_outputs) {
  return std::make_unique<Process>(rows, targets, share, ratios, independent_outputs);
}

std::unique_ptr<Curvature> process_curvature(const Linearisation& model, const Archive& stored,
                                             const at::Tensor& ratios) {
  const at::Device device = model.options().device();
  const std::int64_t classes = model.num_outputs();
  Jacobian rows{stored.tensor("gp.outputs", {-1, classes}).to(device)};
  const std::int64_t count = rows.rows();
  for (const BlockShape& shape : model.shapes()) {
    const std::string name = fmt::format("gp.{}.", rows.blocks.size());
    const bool factored = stored.tensors.contains(name + "inputs");
    const std::int64_t width = factored ? shape.outputs : shape.size();
    Block& block = rows.blocks.emplace_back();
    if (factored) block.inputs = stored.tensor(name + "inputs", {count, shape.inputs}).to(device);
    if (stored.tensors.contains(name + "slopes") || width != classes) {
      block.slopes = stored.tensor(name + "slopes", {count, classes, width}).to(device);
    }
  }
  const at::Tensor targets = stored.choice<Likelihood>("likelihood") == Likelihood::regression
                                 ? stored.tensor("gp.targets", {count, classes})
                                 : stored.tensor("gp.targets", {count});
  return std::make_unique<Process>(rows, targets.to(device), stored.number("gp.share"), ratios,
                                   stored.integer("independent_outputs") != 0);
}

}  // namespace posterity::posthoc
