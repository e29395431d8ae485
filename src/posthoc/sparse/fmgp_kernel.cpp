// FMGP's kernel between rows and inducing points. No term forms a C by C block for each pair.
#include <ATen/ops/eye.h>
#include <ATen/ops/one_hot.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "posterity/posthoc/fmgp.h"
#include "posthoc/checks.h"

namespace posterity::posthoc {
namespace {

// From n by m by C by C, for rows against themselves.
at::Tensor prior_of_blocks(const at::Tensor& blocks, Covariance form) {
  if (form == Covariance::joint) return blocks.transpose(1, 2).flatten(2).flatten(0, 1);
  const at::Tensor own = blocks.diagonal().permute({2, 0, 1});
  return form == Covariance::full ? own : own.diagonal(0, 1, 2);
}

// From n by M by C by C to n by C by M, at each inducing point's own output.
at::Tensor cross_of_blocks(const at::Tensor& blocks, const at::Tensor& classes) {
  const at::Tensor index = classes.view({1, -1, 1, 1}).expand_as(blocks.slice(3, 0, 1));
  return blocks.gather(3, index).squeeze(3).transpose(1, 2);
}

// The kernel k(x, x') (F F')_cd (e . e' + [c = d]), whose last term is optional.
struct Product {
  at::Tensor factor;

  [[nodiscard]] at::Tensor identity() const { return at::eye(factor.size(0), factor.options()); }

  [[nodiscard]] at::Tensor prior(const at::Tensor& among_rows, const at::Tensor& embedding,
                                 Covariance form) const {
    const bool tangent = embedding.defined();
    if (form == Covariance::joint) {
      const auto spread = [](const at::Tensor& pairs) { return pairs.unsqueeze(2).unsqueeze(3); };
      const at::Tensor blocks = spread(among_rows).mul(factor.mm(factor.t()));
      return prior_of_blocks(
          tangent ? blocks.mul(spread(embedding.mm(embedding.t())).add(identity())) : blocks, form);
    }
    if (form == Covariance::diagonal) {
      const at::Tensor variances = among_rows.diagonal().outer(factor.square().sum(1));
      return tangent ? variances.mul(embedding.square().sum(1, true).add(1)) : variances;
    }
    const at::Tensor blocks = among_rows.diagonal().reshape({-1, 1, 1}).mul(factor.mm(factor.t()));
    return tangent ? blocks.mul(embedding.square().sum(1).view({-1, 1, 1}).add(identity()))
                   : blocks;
  }
};

}  // namespace

at::Tensor Fmgp::between(const at::Tensor& a, const at::Tensor& b) const {
  if (!parts_.kernel) {
    // Centred, so that a large offset does not cancel away the distances.
    const at::Tensor centre = b.detach().mean(0);
    const auto scaled = [&, inverse = log_length_scales_.neg().exp()](const at::Tensor& x) {
      return x.sub(centre).mul(inverse).reshape({x.size(0), -1});
    };
    const at::Tensor left = scaled(a);
    const at::Tensor right = a.is_same(b) ? left : scaled(b);
    const at::Tensor squared =
        left.square().sum(1, true).add(right.square().sum(1)).sub(left.mm(right.t()), 2);
    return log_amplitude_.sub(squared.clamp_min(0), 0.5).exp();
  }
  const at::Tensor values = parts_.kernel->between(a, b, parts_.kernel->parameters);
  const std::int64_t outputs = output_factor_.size(0);
  const std::vector<std::int64_t> blocks{a.size(0), b.size(0), outputs, outputs};
  if (values.sizes() != blocks && values.sizes() != at::IntArrayRef(blocks).slice(0, 2)) {
    throw InputError(fmt::format("The kernel gave the shape ({}). Expected ({}, {}) or ({}).",
                                 fmt::join(values.sizes(), ", "), blocks[0], blocks[1],
                                 fmt::join(blocks, ", ")));
  }
  require_finite(values, "the kernel's values");
  return values.to(a.options());
}

KernelTerms Fmgp::kernel(const Inputs& inputs, Covariance form) const {
  const Rows rows = read(inputs);
  const auto& [locations, classes] = inducing();
  const at::Tensor& z = locations.x;
  const at::Tensor x = rows.points.x.to(z.device());
  const std::int64_t outputs = output_factor_.size(0);
  if (x.sizes().slice(1) != z.sizes().slice(1) || rows.outputs.size(1) != outputs) {
    throw InputError(fmt::format(
        "The fit is for rows of shape ({}) with {} outputs, and these are ({}) with {}.",
        fmt::join(z.sizes().slice(1), ", "), outputs, fmt::join(x.sizes().slice(1), ", "),
        rows.outputs.size(1)));
  }
  KernelTerms terms{.mean = rows.outputs.to(z.device())};
  const at::Tensor to_inducing = between(x, z);
  const at::Tensor among_inducing = between(z, z);
  const at::Tensor among_rows =
      parts_.kernel || form == Covariance::joint
          ? between(x, x)
          : log_amplitude_.exp().expand({x.size(0), x.size(0)});  // Only its diagonal is read.
  if (to_inducing.dim() == 4) {
    terms.prior = prior_of_blocks(among_rows, form);
    terms.cross = cross_of_blocks(to_inducing, classes);
    const at::Tensor columns = cross_of_blocks(among_inducing, classes);
    terms.inducing =
        columns.gather(1, classes.view({-1, 1, 1}).expand_as(columns.slice(1, 0, 1))).squeeze(1);
    return terms;
  }

  const Product product{output_factor_.tril().mul(output_scales_.unsqueeze(1))};
  const at::Tensor mixing = product.factor.mm(product.factor.index_select(0, classes).t());
  terms.cross = to_inducing.unsqueeze(1).mul(mixing);
  terms.inducing = among_inducing.mul(mixing.index_select(0, classes));
  at::Tensor embedding;
  if (needs_embedding()) {
    embedding = rows.points.extra.at("embedding").to(z.device());
    const at::Tensor& free = locations.extra.at("embedding");
    if (embedding.size(1) != free.size(1)) {
      throw InputError(fmt::format("The fit is for embeddings of {} values, and these have {}.",
                                   free.size(1), embedding.size(1)));
    }
    const at::Tensor same = at::one_hot(classes, outputs).t().to(at::kDouble);
    terms.cross = terms.cross.mul(embedding.mm(free.t()).unsqueeze(1).add(same));
    terms.inducing = terms.inducing.mul(free.mm(free.t()).add(same.index_select(0, classes)));
  }
  terms.prior = product.prior(among_rows, embedding, form);
  return terms;
}

std::vector<at::Tensor*> Fmgp::kernel_state() {
  std::vector<at::Tensor*> tensors{&log_amplitude_, &log_length_scales_};
  if (output_factor_.size(0) > 1) tensors.push_back(&output_factor_);
  if (parts_.kernel) {
    for (at::Tensor& parameter : parts_.kernel->parameters) tensors.push_back(&parameter);
  }
  return tensors;
}

void Fmgp::scale_kernel(double factor) { log_amplitude_.detach().add_(std::log(factor)); }

std::int64_t Fmgp::rows_at_once(const Inputs&, Covariance form) const {
  constexpr std::int64_t most_values = 4'000'000;
  const std::int64_t outputs = output_factor_.size(0);
  const std::int64_t per_row =
      inducing().locations.x[0].numel() +
      outputs * (inducing().classes.numel() + (form == Covariance::full ? outputs : 0));
  return std::clamp<std::int64_t>(most_values / per_row, 1, 256);
}

}  // namespace posterity::posthoc
