#include "posthoc/laplace/left_out.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/logspace.h>
#include <ATen/ops/zeros.h>

#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

/// A block that is written out keeps this many columns, twice the most rows that a kernel has.
constexpr std::int64_t sketch_width = 2048;

/// One output's Jacobian, gathered run by run in bounded memory.
class Gradients {
 public:
  explicit Gradients(const Linearisation& model)
      : model_(model),
        signs_(model.shapes().size()),
        squares_(at::zeros({model.size()}, model.options().dtype(at::kDouble))) {}

  void add(Jacobian part) {
    squares_ += column_squares(part);
    for (std::size_t i = 0; i < part.blocks.size(); ++i) {
      Block& block = part.blocks[i];
      if (!block.inputs.defined() && part.num_columns(block) > sketch_width) {
        block.slopes = sketched(part.slopes(block), i);
      }
    }
    parts_.push_back(std::move(part));
  }

  /// Each block counts by the mean square of those of its weights that move the output.
  [[nodiscard]] at::Tensor kernel() const {
    const Jacobian all = join(parts_);
    at::Tensor total = squares_.new_zeros({all.rows(), all.rows()});
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < all.blocks.size(); ++i) {
      const std::int64_t size = model_.shapes()[i].size();
      const at::Tensor squares = squares_.narrow(0, offset, size);
      const at::Tensor values = model_.values().narrow(0, offset, size).to(at::kDouble);
      offset += size;
      const auto sum = squares.sum().item<double>();
      if (sum == 0) continue;
      const Jacobian one = Jacobian{all.outputs, all.directions, {all.blocks[i]}}.to(at::kDouble);
      total.add_(tangent_kernel(one, one).view_as(total),
                 squares.dot(values.square()).item<double>() / sum);
    }
    return total;
  }

 private:
  /// A count sketch: sums of columns with random signs keep inner products on average.
  at::Tensor sketched(const at::Tensor& slopes, std::size_t block) {
    const std::int64_t columns = slopes.size(2);
    at::Tensor& signs = signs_[block];
    if (!signs.defined()) {
      signs = standard_normal({columns}, generator_from(block), slopes.options()).sign();
    }
    return at::constant_pad_nd(slopes * signs, {0, sketch_width - 1 - (columns - 1) % sketch_width})
        .unflatten(2, {-1, sketch_width})
        .sum(2);
  }

  const Linearisation& model_;
  std::vector<at::Tensor> signs_;
  at::Tensor squares_;
  std::vector<Jacobian> parts_;
};

enum class Intercept { none, free };

class Ridge {
 public:
  Ridge(at::Tensor kernel, Intercept intercept) {
    require_finite(kernel, "the tangent kernel");
    const bool centred = intercept == Intercept::free;
    if (centred) {
      kernel = kernel - kernel.mean(0, true);
      kernel = kernel - kernel.mean(1, true);
    }
    const auto size = kernel.diagonal().mean().item<double>();
    // The added constant makes the intercept's eigenvalue the largest, and so the last.
    const auto [values, vectors] =
        at::linalg_eigh(kernel / (size > 0 ? size : 1) + (centred ? 2 : 0));
    const std::int64_t rank = kernel.size(0) - (centred ? 1 : 0);
    vectors_ = vectors.slice(1, 0, rank);
    // From the rounding of float32, to more than any eigenvalue.
    const at::Tensor ridges = at::logspace(-7, 4, 45, 10, kernel.options());
    inverse_ = (values.slice(0, 0, rank).clamp_min(0).unsqueeze(1) + ridges).reciprocal();
    diagonal_ = vectors_.square().mm(inverse_);
  }

  /// Rows by ridges. With A = (K + ridge)^-1, row i's error is (A y)_i / A_ii. This stays well
  /// defined where the fit is exact, and residual over (1 - leverage) is 0 / 0.
  [[nodiscard]] at::Tensor left_out_errors(const at::Tensor& targets) const {
    return vectors_.mm(inverse_ * vectors_.t().mv(targets).unsqueeze(1)) / diagonal_;
  }

 private:
  at::Tensor vectors_, inverse_, diagonal_;
};

std::int64_t best_ridge(const at::Tensor& errors) {
  return errors.square().mean(0).argmin().item<std::int64_t>();
}

/// The terms' sum in standard errors, were their signs random.
double significance(const at::Tensor& terms) {
  const auto length = terms.norm().item<double>();
  return length > 0 ? terms.sum().item<double>() / length : 0;
}

/// J w, in float64.
at::Tensor linear_part(const Linearisation& model, const Jacobian& jacobian) {
  return times(jacobian, model.values().unsqueeze(0)).flatten().to(at::kDouble);
}

}  // namespace

LeftOut leave_one_out(const Linearisation& model, const std::vector<Batch>& groups,
                      std::int64_t output, Refit refit) {
  const auto aim = [&](const at::Tensor& outputs) {
    const at::Tensor chosen = outputs.new_zeros({outputs.size(0), 1, outputs.size(1)});
    chosen.select(2, output).fill_(1);
    return Directions{chosen};
  };
  Gradients gradients(model);
  std::vector<at::Tensor> errors;
  std::vector<at::Tensor> aims;
  std::int64_t done = 0;
  for (const Batch& group : groups) {
    for (const Batch& batch : split(group, model.rows_at_once(group.inputs, 1))) {
      Jacobian part = model.jacobian(batch.inputs, {.aim = aim, .first_token = done});
      const at::Tensor by_token = batch.targets.to(part.outputs.device(), at::kDouble)
                                      .reshape({part.rows(), -1, model.num_outputs()})
                                      .select(2, output);
      const at::Tensor tokens =
          at::arange(done, done + part.rows(), by_token.options().dtype(at::kLong));
      const at::Tensor y =
          by_token.gather(1, tokens.remainder(by_token.size(1)).unsqueeze(1)).flatten();
      errors.push_back(y - part.outputs.select(1, output));
      aims.push_back(refit == Refit::targets ? y : errors.back() + linear_part(model, part));
      done += part.rows();
      gradients.add(std::move(part));
    }
  }
  const Ridge ridge(gradients.kernel(), Intercept::free);
  const at::Tensor own = at::cat(errors);
  const at::Tensor targets = at::cat(aims);
  const at::Tensor left_out = ridge.left_out_errors(targets - targets.mean());
  const std::int64_t best = best_ridge(left_out);
  const at::Tensor bends = (left_out - ridge.left_out_errors(own)).select(1, best);
  return {own.square().mean().item<double>(),
          left_out.select(1, best).square().mean().item<double>(),
          refit == Refit::weights ? significance(own * bends) : 0};
}

LeftOutLabels leave_labels_out(const Linearisation& model, const std::vector<Batch>& groups) {
  Gradients gradients(model);
  std::vector<at::Tensor> pairs;  // A row's label, and the runner-up.
  std::vector<at::Tensor> margins;
  std::vector<at::Tensor> aims;
  for (const Batch& group : groups) {
    for (const Batch& batch : split(group, model.rows_at_once(group.inputs, 1))) {
      const auto aim = [&](const at::Tensor& logits) {
        const at::Tensor own =
            checked_targets(batch.targets, logits, Likelihood::classification).unsqueeze(1);
        const at::Tensor other = logits.scatter(1, own, -INFINITY).argmax(1, true);
        pairs.push_back(at::cat({own, other}, 1));
        margins.push_back((logits.gather(1, own) - logits.gather(1, other)).flatten());
        return Directions{
            logits.new_zeros(logits.sizes()).scatter(1, own, 1).scatter(1, other, -1).unsqueeze(1)};
      };
      Jacobian part = model.jacobian(batch.inputs, {.aim = aim});
      aims.push_back(linear_part(model, part));
      gradients.add(std::move(part));
    }
  }
  const at::Tensor all = Ridge(gradients.kernel(), Intercept::none).left_out_errors(at::cat(aims));
  const at::Tensor lost = all.select(1, best_ridge(all));
  const at::Tensor margin = at::cat(margins);
  const at::Tensor flips = (margin > 0) & (margin < lost);
  const at::Tensor nearest = margin.argsort().slice(0, 0, margin.size(0) / 4);
  return {at::cat(pairs).gather(1, flips.to(at::kLong).unsqueeze(1)).flatten(),
          significance(lost.index_select(0, nearest))};
}

}  // namespace posterity::posthoc
