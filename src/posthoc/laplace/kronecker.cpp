// A weight's curvature as G x A, where G sums g g' over rows and positions and A averages a a'. In
// the basis of their eigenvectors the posterior precision is diagonal, prior included.
#include <ATen/ops/cat.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "posthoc/checks.h"
#include "posthoc/laplace/curvature.h"

namespace posterity::posthoc {
namespace {

/// The sum of x x' over all dimensions of x but `channel`, which is the last or the one before.
at::Tensor outer_sum(const at::Tensor& x, std::int64_t channel) {
  const std::int64_t width = x.size(channel);
  if (channel + 1 < x.dim() && x.size(-1) >= width) {
    const at::Tensor items = x.flatten(0, channel - 1);
    return items.bmm(items.mT()).sum(0);
  }
  const at::Tensor rows = x.movedim(channel, -1).reshape({-1, width});
  return rows.t().mm(rows);
}

struct Factor {
  at::Tensor sum;      ///< Undefined where a block has no such factor. A vector for a diagonal.
  at::Tensor values;   ///< Clamped at zero.
  at::Tensor vectors;  ///< As columns, in the working type. Undefined for a diagonal.

  void decompose(double divisor, at::ScalarType type) {
    require_finite(sum, "the curvature");
    values = sum;
    if (sum.dim() == 1) return;
    std::tie(values, vectors) = at::linalg_eigh(sum);
    values = values.clamp_min(0) / std::max(divisor, 1.0);
    vectors = vectors.to(type).contiguous();
  }
};

class Kronecker : public Curvature {
 public:
  Kronecker(const Linearisation& model, const LaplaceOptions& options, const Archive* stored)
      : type_(model.values().scalar_type()),
        reduce_(options.weight_sharing == WeightSharing::reduce),
        damping_(options.damping),
        rows_(stored != nullptr ? stored->integer("kron.rows") : 0) {
    const at::TensorOptions exact = model.options().dtype(at::kDouble);
    const auto start = [&](const char* factor, at::IntArrayRef shape) {
      const std::string name = fmt::format("kron.{}.{}", layers_.size() - 1, factor);
      return stored != nullptr ? stored->tensor(name, shape).to(exact) : at::zeros(shape, exact);
    };
    for (const auto& [role, outputs, inputs] : model.shapes()) {
      Layer& layer = layers_.emplace_back();
      layer.g.sum = role == Role::other ? start("G", {outputs}) : start("G", {outputs, outputs});
      layer.transposed = role == Role::transposed_weight;
      if (role == Role::weight || layer.transposed) layer.a.sum = start("A", {inputs, inputs});
    }
  }

  void add(const Jacobian& jacobian) override {
    rows_ += jacobian.rows();
    at::Tensor gram;
    const Block* before = nullptr;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const Block& block = jacobian.blocks[i];
      Layer& layer = layers_[i];
      if (layer.g.sum.dim() == 1) {
        layer.g.sum.add_(column_squares({jacobian.outputs, jacobian.directions, {block}}));
        continue;
      }
      if (before == nullptr || !block.slopes.is_same(before->slopes)) {
        gram = slope_gram(jacobian, block);
      }
      before = &block;
      layer.g.sum.add_(gram);
      if (!layer.a.sum.defined()) continue;
      at::Tensor inputs = reduce_ && block.has_positions() ? block.inputs.mean(2) : block.inputs;
      // A last layer's features are often all but dependent. Eigenvalues that float32 rounds to
      // zero would leave their directions to the prior alone.
      if (!block.slopes.defined()) inputs = inputs.to(at::kDouble);
      layer.a.sum.add_(outer_sum(inputs, 1), inputs.dim() == 3 ? 1.0 / inputs.size(2) : 1.0);
    }
  }

  void finish() override {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      Layer& layer = layers_[i];
      // A bias has the G of its weight, and attention's projections have one A.
      const auto decompose = [&](Factor Layer::* factor, double divisor) {
        constexpr std::size_t neighbours = 6;
        for (std::size_t j = i - std::min(i, neighbours); j < i; ++j) {
          const Factor& other = layers_[j].*factor;
          if (!other.sum.defined() || !other.sum.equal((layer.*factor).sum)) continue;
          layer.*factor = other;
          return;
        }
        (layer.*factor).decompose(divisor, type_);
      };
      if (layer.a.sum.defined()) decompose(&Layer::a, rows_);
      decompose(&Layer::g, 1);
    }
  }

  void store(Archive& archive) const override {
    archive.set_integer("kron.rows", rows_);
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      archive.tensors[fmt::format("kron.{}.G", i)] = layers_[i].g.sum;
      if (layers_[i].a.sum.defined())
        archive.tensors[fmt::format("kron.{}.A", i)] = layers_[i].a.sum;
    }
  }

  [[nodiscard]] at::Tensor log_det_ratio(const Prior& prior) const override {
    at::Tensor total = prior.scale.new_zeros({});
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      total = total + (precisions(prior, i) / prior.of_block(i)).log().sum();
    }
    return total;
  }

  void condition(const Prior& prior) override {
    variances_.clear();
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      variances_.push_back(precisions(prior, i).reciprocal().to(type_));
    }
  }

  [[nodiscard]] Jacobian prepared(const Jacobian& jacobian) const override {
    Jacobian turned{.outputs = jacobian.outputs, .in_eigenbasis = true};
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      turned.blocks.push_back(is_bias_of_last(jacobian, i) && turned.blocks.back().inputs.defined()
                                  ? Block{turned.blocks.back().slopes}
                                  : rotated(jacobian, i));
    }
    return turned;
  }

  [[nodiscard]] at::Tensor covariance(const Jacobian& jacobian, Covariance form) const override {
    at::Tensor total;
    // A layer at a time, so that one convolution's Jacobian is written out at most.
    for (std::size_t i = 0; i < layers_.size();) {
      Jacobian turned{jacobian.outputs, {}, {rotated(jacobian, i)}};
      std::vector variances{variances_[i]};
      const Block first = turned.blocks[0];
      if (!first.inputs.defined()) variances[0] = variances[0].flatten();
      ++i;
      if (i < layers_.size() && first.inputs.defined() && is_bias_of_last(jacobian, i)) {
        turned.blocks.push_back({first.slopes});
        variances.push_back(variances_[i++]);
      }
      const at::Tensor term = covariance_of(turned, form, variances);
      total = total.defined() ? total + term : term;
    }
    return total;
  }

  [[nodiscard]] at::Tensor colour(const at::Tensor& noise) const override {
    std::vector<at::Tensor> parts;
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const at::Tensor own = noise.narrow(1, offset, variances_[i].numel());
      offset += own.size(1);
      parts.push_back(rotate(own * variances_[i].sqrt().flatten(), i, /*back=*/true));
    }
    return at::cat(parts, 1);
  }

  [[nodiscard]] KroneckerMatrix kronecker_precision() const override {
    KroneckerMatrix matrix;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const auto& [g, a, transposed] = layers_[i];
      const at::Tensor values = variances_[i].reciprocal().view({g.values.numel(), -1});
      matrix.blocks.push_back(transposed ? KroneckerBlock{a.vectors, g.vectors, values.t()}
                                         : KroneckerBlock{g.vectors, a.vectors, values});
    }
    return matrix;
  }

  [[nodiscard]] at::Tensor squared_norm(const at::Tensor& vectors) const override {
    at::Tensor total = vectors.new_zeros({vectors.size(0)});
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      const at::Tensor own = vectors.narrow(1, offset, variances_[i].numel()).to(type_);
      offset += own.size(1);
      total = total + (rotate(own, i).square() / variances_[i].flatten()).sum(1);
    }
    return total;
  }

 private:
  struct Layer {
    Factor g, a;
    bool transposed = false;  ///< The weight is I by O. Its eigenvalues are O by I all the same.
  };

  [[nodiscard]] at::Tensor slope_gram(const Jacobian& jacobian, const Block& block) const {
    const at::Tensor& p = jacobian.directions.probabilities;
    if (!block.slopes.defined() && p.defined()) return p.sum(0).diag() - p.t().mm(p);
    const at::Tensor& shared = jacobian.directions.shared;
    if (!block.slopes.defined() && shared.defined()) return shared.t().mm(shared) * jacobian.rows();
    if (!block.slopes.defined() && jacobian.of_each_output()) {
      return jacobian.outputs.new_full({jacobian.outputs.size(1)}, jacobian.rows()).diag();
    }
    return outer_sum(
        reduce_ && block.has_positions() ? block.slopes.sum(3) : jacobian.slopes(block), 2);
  }

  /// Whether a block has the slopes and the eigenvectors of the one before, and no inputs.
  [[nodiscard]] bool is_bias_of_last(const Jacobian& jacobian, std::size_t i) const {
    return i > 0 && !layers_[i].a.sum.defined() &&
           jacobian.blocks[i].slopes.is_same(jacobian.blocks[i - 1].slopes) &&
           layers_[i].g.vectors.is_same(layers_[i - 1].g.vectors);
  }

  /// The eigenvalues of a block's posterior precision: O by I, or O.
  [[nodiscard]] at::Tensor precisions(const Prior& prior, std::size_t i) const {
    const at::Tensor g = layers_[i].g.values * prior.scale;
    const at::Tensor& a = layers_[i].a.values;
    const at::Tensor lambda = prior.of_block(i);
    if (!a.defined()) return g + lambda;
    return damping_ ? (g + lambda.sqrt()).outer(a + lambda.sqrt()) : g.outer(a) + lambda;
  }

  /// Takes vectors over a block's parameters, in the last dimension, into its eigenbasis or back.
  [[nodiscard]] at::Tensor rotate(const at::Tensor& vectors, std::size_t i,
                                  bool back = false) const {
    const auto basis = [&](const Factor& factor) {
      return back ? factor.vectors.t() : factor.vectors;
    };
    const auto& [g, a, transposed] = layers_[i];
    if (!g.vectors.defined()) return vectors;
    if (!a.vectors.defined()) return vectors.matmul(basis(g));
    const std::int64_t outputs = g.values.numel();
    const at::Tensor given = transposed && !back ? vectors.unflatten(-1, {-1, outputs}).mT()
                                                 : vectors.unflatten(-1, {outputs, -1});
    const at::Tensor turned = basis(g).t().matmul(given.matmul(basis(a)));
    return (transposed && back ? turned.mT() : turned).flatten(-2);
  }

  /// The block in its eigenbasis, without positions.
  [[nodiscard]] Block rotated(const Jacobian& jacobian, std::size_t i) const {
    const Block& block = jacobian.blocks[i];
    const auto& [g, a, transposed] = layers_[i];
    if (!g.vectors.defined() || jacobian.in_eigenbasis) return block;
    if (!block.has_positions()) {
      if (block.slopes.defined() && !block.inputs.defined()) return {rotate(block.slopes, i)};
      const at::Tensor& shared = jacobian.directions.shared;
      return {block.slopes.defined()
                  ? block.slopes.matmul(g.vectors)
                  : (shared.defined() ? shared.mm(g.vectors) : g.vectors).unsqueeze(0),
              block.inputs.defined() ? block.inputs.mm(a.vectors) : at::Tensor()};
    }
    if (!block.inputs.defined()) return {rotate(block.slopes.sum(3), i)};
    // The cheaper of rotating the factors at each position, and rotating their product.
    const double directions = block.slopes.size(1);
    const double outputs = block.slopes.size(2);
    const double inputs = block.inputs.size(1);
    if (block.inputs.size(2) * (inputs * inputs + directions * outputs * outputs) >
        directions * outputs * inputs * (outputs + inputs)) {
      return {rotate(without_positions(block).slopes, i)};
    }
    return without_positions(
        {g.vectors.t().matmul(block.slopes), a.vectors.t().matmul(block.inputs)});
  }

  at::ScalarType type_;
  bool reduce_, damping_;
  std::int64_t rows_;
  std::vector<Layer> layers_;
  std::vector<at::Tensor> variances_;
};

}  // namespace

std::unique_ptr<Curvature> kronecker_curvature(const Linearisation& model,
                                               const LaplaceOptions& options,
                                               const Archive* stored) {
  return std::make_unique<Kronecker>(model, options, stored);
}

}  // namespace posterity::posthoc
