#include "posthoc/laplace/fitting.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_eigh.h>
#include <ATen/ops/linalg_qr.h>
#include <ATen/ops/tensor.h>
#include <ATen/ops/zeros.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>

#include <cmath>

#include "posterity/random.h"
#include "posthoc/adam.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

/// For each row: how many combinations of the outputs are differentiated.
std::int64_t num_directions(const Linearisation& model, const LaplaceOptions& options) {
  if (options.curvature == CurvatureKind::ggn) return model.num_outputs();
  return options.curvature == CurvatureKind::mc_fisher ? options.mc_samples : 1;
}

/// The numbers that a row's drawn targets take, with their copies.
double drawn_per_row(const Linearisation& model, const LaplaceOptions& options) {
  if (options.curvature != CurvatureKind::mc_fisher) return 0;
  return 4.0 * options.mc_samples * model.num_outputs();
}

/// One pass over the data after another, each of which also sums the loss.
struct Passes {
  const Linearisation& model;
  const LaplaceOptions& options;
  const CurvatureFit& fit;
  Residuals* residuals = fit.residuals;
  double loss = 0;
  std::int64_t rows = 0;

  /// Visits Jacobians whose J'J sum to the curvature. The visitor needs `extra` numbers a row.
  void over_roots(double extra, const std::function<void(const Jacobian&)>& visit) {
    Lots lots(options.seed);
    pass(num_directions(model, options), extra + drawn_per_row(model, options),
         [&](const Batch& batch, const at::Tensor& mask) {
           const auto aim = [&](const at::Tensor& outputs) {
             return root_for(batch, mask, outputs, lots);
           };
           const Jacobian root = model.jacobian(
               batch.inputs,
               {.aim = aim, .keep_positions = options.structure == Structure::kron, .mask = mask});
           visit(root);
           return root.outputs;
         });
  }

  using Product = std::function<at::Tensor(const at::Tensor&)>;

  /// Visits functions whose sum multiplies a vector by the loss's Hessian.
  void over_hessians(const std::function<void(const Product&)>& visit) {
    pass(4, 0, [&](const Batch& batch, const at::Tensor& mask) {
      const c10::AutoGradMode gradients_on(true);
      const UnfusedAttention unfused;
      const at::Tensor values = model.values().clone().requires_grad_();
      const at::Tensor outputs =
          masked_rows(run(model.network(), batch.inputs, model.weights_with(values)), mask);
      const at::Tensor own = fit.loss.summed(outputs, masked_targets(batch.targets, mask));
      const at::Tensor slope = gradients(own, {values}, {.differentiable = true})[0];
      visit([&](const at::Tensor& vector) {
        return gradients(slope, {values}, {vector.to(slope.options()), /*keep_graph=*/true})[0];
      });
      return outputs.detach();
    });
  }

 private:
  /// `outputs_of` gives the outputs of the rows that have a label.
  void pass(std::int64_t directions, double extra,
            const std::function<at::Tensor(const Batch&, const at::Tensor& mask)>& outputs_of) {
    loss = 0;
    rows = 0;
    const auto visit = [&](const Batch& batch) {
      const at::Tensor mask = label_mask(batch.targets, fit.loss.likelihood);
      if (mask.defined() && !mask.any().item<bool>()) return;
      const at::Tensor outputs = outputs_of(batch, mask);
      const at::Tensor targets = masked_targets(batch.targets, mask);
      loss += fit.loss.summed(outputs, targets).item<double>();
      rows += outputs.size(0);
      if (residuals != nullptr) residuals->add(batch.inputs, outputs, targets);
    };
    const auto length = [&](const Inputs& like) {
      return model.rows_at_once(like, directions, extra);
    };
    for_each_run(fit.data, length, visit, "curvature", fit.progress);
    residuals = nullptr;
  }

  /// For the Fishers: the loss's gradients in the outputs, at the true targets or at drawn ones.
  Directions root_for(const Batch& batch, const at::Tensor& mask, const at::Tensor& outputs,
                      Lots& lots) const {
    if (options.curvature == CurvatureKind::ggn) return fit.loss.hessian_root(outputs);
    const Likelihood likelihood = fit.loss.likelihood;
    const bool regression = likelihood == Likelihood::regression;
    const at::Tensor ratios =
        fit.loss.ratios.defined() ? fit.loss.ratios.to(outputs.options()) : outputs.new_ones({1});
    const auto for_labels = [&](const at::Tensor& labels) {
      const at::Tensor p = outputs.softmax(1).unsqueeze(1).repeat({1, labels.size(1), 1});
      return p.scatter(2, labels.unsqueeze(2), -1, "add");
    };
    if (options.curvature == CurvatureKind::empirical_fisher) {
      const at::Tensor targets =
          checked_targets(masked_targets(batch.targets, mask), outputs, likelihood);
      return {regression ? ((outputs - targets) / ratios.square()).unsqueeze(1)
                         : for_labels(targets.unsqueeze(1))};
    }
    const std::int64_t tokens =
        (mask.defined() ? mask.numel() : outputs.size(0)) / batch.inputs.rows();
    const std::int64_t each = regression ? outputs.size(1) : 1;
    std::vector<double> numbers;
    for (const std::uint64_t lot : lots.draw(batch)) {
      Random random(lot);
      for (std::int64_t i = tokens * options.mc_samples * each; i > 0; --i) {
        numbers.push_back(regression ? random.normal() : random.uniform());
      }
    }
    at::Tensor drawn = at::tensor(numbers, at::kDouble).view({-1, options.mc_samples, each});
    drawn = masked_rows(drawn, mask).to(outputs.options());
    if (!regression) {
      const at::Tensor below = outputs.softmax(1).cumsum(1).unsqueeze(1) < drawn;
      drawn = for_labels(below.sum(2).clamp_max(outputs.size(1) - 1));
    }
    return {drawn / (ratios * std::sqrt(options.mc_samples))};
  }
};

double process_bytes(const Linearisation& model, const LaplaceOptions& options) {
  const double rows = 1.0 * options.subset_rows * model.num_tokens();
  const double classes = model.num_outputs();
  const double kernel = rows * rows * classes * (options.independent_outputs ? 1 : classes);
  return 8 * (5 * kernel + 2 * rows * model.held_per_row(model.num_outputs()));
}

/// The leading eigenpairs are sought among a few more, which speeds their convergence.
std::int64_t block_size(const Linearisation& model, const LaplaceOptions& options) {
  const std::int64_t rank = std::min(options.rank, model.size());
  return std::min(model.size(), rank + std::max<std::int64_t>(6, rank / 2));
}

void refuse_if_too_large(const Linearisation& model, const LaplaceOptions& options) {
  const double size = model.size();
  const double row_bytes =
      8 * model.num_tokens() *
      (model.work_per_row(num_directions(model, options)) + drawn_per_row(model, options));
  if (options.curvature == CurvatureKind::mc_fisher && options.mc_samples > 1) {
    require_memory(row_bytes, model.options().device(),
                   fmt::format("A row with {} drawn targets", options.mc_samples),
                   "Lower mc_samples.");
  }
  const auto require = [&](double bytes, std::string_view advice) {
    require_memory(bytes + row_bytes, model.options().device(),
                   fmt::format("Laplace with hessian_structure='{}' on {} parameters",
                               to_word(options.structure), model.size()),
                   advice);
  };
  double factors = 0;
  for (const auto& [role, outputs, inputs] : model.shapes()) {
    if (role != Role::other) factors += std::pow(outputs, 2) + std::pow(inputs, 2);
  }
  switch (options.structure) {
    case Structure::full:
      return require(8 * 4 * size * size, "Use 'kron' or 'diag', or a subnetwork.");
    case Structure::kron:
      return require(8 * 4 * (factors + size), "Use 'diag', or fewer weights.");
    case Structure::diag:
      return require(8 * 4 * size, "Use subset_of_weights='last_layer'.");
    case Structure::lowrank:
      return require(8 * 12 * size * block_size(model, options), "Lower the rank, or use 'kron'.");
    case Structure::gp:
      return require(process_bytes(model, options), "Lower n_subset, or set independent_outputs.");
  }
}

/// A block Davidson iteration, with one pass for each product. It stops once the residuals are near
/// rounding, or have stopped falling, as they do if a loader gives other rows each time.
Archive leading_eigenpairs(Passes& passes) {
  const Linearisation& model = passes.model;
  const std::int64_t block = block_size(model, passes.options);
  const std::int64_t rank = std::min(passes.options.rank, model.size());
  const auto multiply = [&](const at::Tensor& vectors) {
    at::Tensor total = vectors.new_zeros(vectors.sizes());
    const at::Tensor working = vectors.to(model.options()).contiguous();
    if (passes.options.curvature == CurvatureKind::hessian) {
      passes.over_hessians([&](const Passes::Product& product) {
        for (std::int64_t i = 0; i < working.size(0); ++i) total[i].add_(product(working[i]));
      });
    } else {
      passes.over_roots(working.size(0) * model.num_outputs(), [&](const Jacobian& root) {
        total.add_(combine_rows(root, times(root, working)));
      });
    }
    require_finite(total, "the curvature");
    return total;
  };
  const auto orthonormal = [](const at::Tensor& rows) {
    return std::get<0>(at::linalg_qr(rows.t())).t();
  };
  const double tolerance = model.values().scalar_type() == at::kDouble ? 1e-10 : 1e-5;
  constexpr int patience = 4;
  constexpr int most_passes = 100;

  at::Tensor basis =
      orthonormal(standard_normal({block, model.size()}, generator_from(passes.options.seed),
                                  model.options().dtype(at::kDouble)));
  at::Tensor images = multiply(basis);
  double best = INFINITY;
  for (int pass = 1, last_gain = 1;; ++pass) {
    const auto [rising, rotation] = at::linalg_eigh(basis.mm(images.t()));
    const at::Tensor values = rising.flip(0);
    const at::Tensor kept = rotation.flip(1).slice(1, 0, 3 * block).t();
    basis = kept.mm(basis);
    images = kept.mm(images);
    const at::Tensor residuals = images.slice(0, 0, block) -
                                 values.slice(0, 0, block).unsqueeze(1) * basis.slice(0, 0, block);
    const auto error = residuals.slice(0, 0, rank).norm(2, 1).max().item<double>();
    if (error < 0.9 * best) best = error, last_gain = pass;
    if (error <= tolerance * values.abs().max().item<double>() || basis.size(0) == model.size() ||
        pass - last_gain >= patience || pass == most_passes) {
      return {.tensors = {{"eigenvalues", values.slice(0, 0, rank).clamp_min(0)},
                          {"eigenvectors", basis.slice(0, 0, rank)}}};
    }
    const at::Tensor fresh = orthonormal(at::cat({basis, residuals})).slice(0, basis.size(0));
    basis = at::cat({basis, fresh});
    images = at::cat({images, multiply(fresh)});
  }
}

/// The Hessian or its diagonal, a column at a time.
Archive hessian_entries(Passes& passes, const Archive* earlier) {
  const std::int64_t size = passes.model.size();
  const bool full = passes.options.structure == Structure::full;
  const at::TensorOptions exact = passes.model.options().dtype(at::kDouble);
  const std::vector<std::int64_t> shape(full ? 2 : 1, size);
  const at::Tensor total =
      earlier != nullptr ? earlier->tensor("curvature", shape).to(exact) : at::zeros(shape, exact);
  passes.over_hessians([&](const Passes::Product& product) {
    for (std::int64_t i = 0; i < size; ++i) {
      const at::Tensor unit = at::zeros({size}, passes.model.options());
      unit[i].fill_(1);
      total[i].add_(full ? product(unit) : product(unit)[i]);
      if (passes.fit.progress) passes.fit.progress({"Hessian columns", i + 1, size});
    }
  });
  require_finite(total, "the curvature");
  return {.tensors = {{"curvature", total}}};
}

/// For the structures that are sums over the rows.
std::unique_ptr<Curvature> summed_curvature(const Linearisation& model,
                                            const LaplaceOptions& options, const Archive* stored) {
  if (options.structure == Structure::kron) return kronecker_curvature(model, options, stored);
  if (options.structure == Structure::full) return full_curvature(model, stored);
  return diagonal_curvature(model, stored);
}

Fitted fit_process(const Linearisation& model, const LaplaceOptions& options,
                   const CurvatureFit& fit) {
  const Likelihood likelihood = fit.loss.likelihood;
  const auto [groups, total] = draw_rows(fit.data, options.subset_rows, options.seed);
  if (total < options.subset_rows) {
    throw InputError(
        fmt::format("n_subset is {}, and the data have only {} rows.", options.subset_rows, total));
  }
  if (fit.residuals != nullptr) {
    for_each_batch(fit.data, [&](const Batch& batch) {
      fit.residuals->add(batch.inputs, run(model.network(), batch.inputs), batch.targets);
    });
  }
  std::vector<Jacobian> parts;
  std::vector<at::Tensor> targets;
  for (const Batch& group : groups) {
    for (const Batch& batch : split(group, model.rows_at_once(group.inputs, model.num_outputs()))) {
      const at::Tensor mask = label_mask(batch.targets, likelihood);
      if (mask.defined() && !mask.any().item<bool>()) continue;
      parts.push_back(model.jacobian(batch.inputs, {.mask = mask}));
      targets.push_back(
          checked_targets(masked_targets(batch.targets, mask), parts.back().outputs, likelihood));
    }
  }
  if (parts.empty()) throw InputError("None of the n_subset rows has a label.");
  const Jacobian rows = join(parts);
  const at::Tensor y = at::cat(targets);
  if (fit.progress) fit.progress({"kernel", 1, 1});
  return {process_curvature(rows, y, 1.0 * options.subset_rows / total, fit.loss.ratios,
                            options.independent_outputs),
          fit.loss.summed(rows.outputs, y).item<double>(), rows.rows()};
}

}  // namespace

at::Tensor Loss::summed(const at::Tensor& outputs, const at::Tensor& targets) const {
  if (!ratios.defined()) return summed_loss(outputs, targets, likelihood);
  const at::Tensor errors = outputs - checked_targets(targets, outputs, likelihood);
  return (errors / ratios.to(outputs.device())).square().sum() / 2;
}

Directions Loss::hessian_root(const at::Tensor& outputs) const {
  if (likelihood == Likelihood::regression) {
    return {.shared = ratios.defined() ? ratios.reciprocal().to(outputs.options()).diag() : ratios};
  }
  const at::Tensor p = outputs.softmax(1, at::kDouble);
  if (p.size(1) != 2) return {.probabilities = p};
  // For two classes the Hessian has rank one, which saves a backward pass.
  const at::Tensor root = p.prod(1, true).sqrt();
  return {at::cat({root, -root}, 1).unsqueeze(1).to(outputs.scalar_type())};
}

void Fitted::store(Archive& archive) const {
  curvature->store(archive);
  archive.set_number("loss", loss);
  archive.set_integer("rows", rows);
}

Archive Fitted::archive() const {
  Archive own;
  store(own);
  return own;
}

Fitted fit_curvature(const Linearisation& model, const LaplaceOptions& options,
                     const CurvatureFit& fit) {
  refuse_if_too_large(model, options);
  if (options.structure == Structure::gp) return fit_process(model, options, fit);
  const Archive* earlier = fit.earlier;
  Passes passes{model, options, fit};
  std::unique_ptr<Curvature> curvature;
  if (options.structure == Structure::lowrank) {
    curvature = low_rank_curvature(model, leading_eigenpairs(passes));
  } else if (options.curvature == CurvatureKind::hessian) {
    const Archive entries = hessian_entries(passes, earlier);
    curvature = summed_curvature(model, options, &entries);
  } else {
    curvature = summed_curvature(model, options, earlier);
    // For `full`, each row takes the outer products of two layers' slopes and of their inputs.
    double extra = 0;
    for (const BlockShape& shape : model.shapes()) {
      if (options.structure != Structure::full || shape.role != Role::weight) continue;
      extra = std::max(extra, (std::pow(shape.outputs, 2) + std::pow(shape.inputs, 2)) / 4);
    }
    passes.over_roots(extra, [&](const Jacobian& root) { curvature->add(root); });
  }
  curvature->finish();
  if (earlier == nullptr) return {std::move(curvature), passes.loss, passes.rows};
  return {std::move(curvature), passes.loss + earlier->number("loss"),
          passes.rows + earlier->integer("rows")};
}

Fitted empty_curvature(const Linearisation& model, const LaplaceOptions& options) {
  refuse_if_too_large(model, options);
  Fitted fitted{summed_curvature(model, options, nullptr)};
  fitted.curvature->finish();
  return fitted;
}

Fitted stored_curvature(const Linearisation& model, const LaplaceOptions& options,
                        const Archive& archive, const at::Tensor& ratios) {
  std::unique_ptr<Curvature> curvature =
      options.structure == Structure::gp        ? process_curvature(model, archive, ratios)
      : options.structure == Structure::lowrank ? low_rank_curvature(model, archive)
                                                : summed_curvature(model, options, &archive);
  curvature->finish();
  return {std::move(curvature), archive.number("loss"), archive.integer("rows")};
}

}  // namespace posterity::posthoc
