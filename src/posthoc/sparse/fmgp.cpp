// FMGP's rows, its starting values and its saved state.
#include "posterity/posthoc/fmgp.h"

#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "posthoc/checks.h"
#include "posthoc/optimism.h"
#include "posthoc/passes.h"
#include "posthoc/residuals.h"
#include "posthoc/running.h"
#include "posthoc/sparse/inducing.h"
#include "posthoc/tap.h"
#include "posthoc/targets.h"

namespace posterity::posthoc {
namespace {

at::Tensor as_matrix(const at::Tensor& rows) { return rows.detach().reshape({rows.size(0), -1}); }

at::Tensor standardised(const at::Tensor& y, const Task& task) {
  return in_network_units(as_matrix(y), task);
}

// Centred, since the probit link is not indifferent to a shift. One column is the second class's.
at::Tensor logits_of(at::Tensor probabilities) {
  constexpr double least = 1e-7;
  probabilities = probabilities.to(at::kDouble);
  if (probabilities.size(1) == 1) {
    probabilities = probabilities.repeat({1, 2});
    probabilities.select(1, 0).neg_().add_(1);
  }
  if (probabilities.lt(0).any().item<bool>() ||
      probabilities.sum(1).sub(1).abs().gt(0.02).any().item<bool>()) {
    throw InputError("The predictions must be class probabilities, which sum to one in each row.");
  }
  const at::Tensor logs = probabilities.clamp_min(least).log();
  return logs.sub(logs.mean(1, true));
}

at::Tensor spread_of(const at::Tensor& rows) {
  const at::Tensor sd = rows.sub(rows.mean(0)).square().mean(0).sqrt();
  return sd.where(rows.ne(rows[0]).any(0), 1);
}

std::vector<double> to_vector(const at::Tensor& values) {
  const at::Tensor plain = values.cpu().contiguous();
  return {plain.const_data_ptr<double>(), plain.const_data_ptr<double>() + plain.numel()};
}

const at::Tensor& entry(const Inputs& inputs, const std::string& name) {
  if (!inputs.extra.contains(name)) {
    throw InputError(fmt::format("The rows must come with the model's {}: (x, {}outputs).", name,
                                 name == "outputs" ? "" : "embedding, "));
  }
  require_finite(inputs.extra.at(name), fmt::format("the model's {}", name));
  return inputs.extra.at(name);
}

/// Distances between the inputs mean nothing for tokens, and miss a second input.
FmgpKernel suitable_kernel(const Inputs& example, const Residuals& residuals, bool has_layers) {
  if (example.extra.contains("outputs")) return FmgpKernel::rbf;
  const bool plain = example.x.is_floating_point() && example.extra.empty();
  const bool possible = residuals.one_shape() && !residuals.per_token();
  return possible && (plain || !has_layers) ? FmgpKernel::rbf : FmgpKernel::rbf_features;
}

std::string kernel_entry(std::size_t i) { return fmt::format("kernel.{}", i); }

}  // namespace

Fmgp::Fmgp(Network network, Task task, FmgpOptions options)
    : SparseGp(std::move(task), options.sparse),
      source_(with_two_logits(std::move(network), this->task())),
      options_(std::move(options)) {
  require_positive(options_.amplitude.value_or(1), "amplitude");
  require_positive(options_.length_scale.value_or(1), "length_scale");
}

Fmgp Fmgp::for_table(const Batch& table, Likelihood likelihood, FmgpOptions options) {
  check_inputs(table.inputs);
  const at::Tensor predictions = as_matrix(entry(table.inputs, "outputs")).to(at::kDouble);
  Task task{likelihood};
  double amplitude = options.amplitude.value_or(1);
  if (likelihood == Likelihood::regression) {
    const at::Tensor y = checked_targets(table.targets, predictions, likelihood);
    task.y_mean = to_vector(y.mean(0));
    task.y_std = to_vector(spread_of(y));
    const at::Tensor residuals = y.sub(predictions).div(spread_of(y));
    options.sparse.noise_variance.reset();
    if (!options.surrogate) amplitude *= std::max(residuals.square().mean().item<double>(), 1e-6);
  }
  options.amplitude = amplitude;
  Fmgp made({}, task, std::move(options));
  made.input_scale_ = spread_of(table.inputs.x.to(at::kDouble));
  if (made.options_.parts.kernel) made.input_scale_.fill_(1);
  return made;
}

bool Fmgp::needs_embedding() const { return kernel_ == FmgpKernel::rbf_ntk; }

Fmgp::Rows Fmgp::read(const Inputs& inputs) const {
  const c10::NoGradGuard guard;
  Rows rows{inputs.x.detach().to(at::kDouble)};
  at::Tensor embedding;
  if (inputs.extra.contains("outputs") || !network_.forward) {
    rows.outputs = as_matrix(entry(inputs, "outputs"));
    if (rows.outputs.scalar_type() != at::kFloat) rows.outputs = rows.outputs.to(at::kDouble);
    if (!input_scale_.defined()) rows.outputs = with_two_logits(rows.outputs, task());
    if (kernel_ != FmgpKernel::rbf) embedding = entry(inputs, "embedding");
  } else if (parts_.embedding) {
    embedding = run(*parts_.embedding, inputs);
    const bool by_token = embedding.size(0) != inputs.rows();
    rows.outputs =
        run(network_, by_token ? embedding.unflatten(0, {inputs.rows(), -1}) : embedding);
  } else if (kernel_ != FmgpKernel::rbf) {
    at::Tensor output;
    const auto keep = [&](const LayerCall& call) {
      if (call.kind != LayerKind::dense) return;
      embedding = call.input.clone();
      output = call.output.clone();
    };
    rows.outputs = run_tapped(network_, inputs, network_.weights, Mode::evaluation, keep);
    if (needs_embedding() && (!embedding.defined() || embedding.size(0) != inputs.rows())) {
      throw InputError("RBFxNTK needs a last dense layer. Pass embedding and classifier instead.");
    }
    if (!needs_embedding()) embedding = input_by_row(embedding, output, rows.outputs);
  } else {
    rows.outputs = run(network_, inputs);
  }
  if (needs_embedding()) rows.points.extra["embedding"] = as_matrix(embedding).to(at::kDouble);
  if (kernel_ == FmgpKernel::rbf_features) {
    // Where no last layer accounts for the outputs, they stand in for its input.
    const bool by_row = embedding.defined() && embedding.size(0) == rows.outputs.size(0);
    rows.points.x = as_matrix(by_row ? embedding : rows.outputs).to(at::kDouble);
  } else if (rows.outputs.size(0) != inputs.rows()) {
    throw InputError("Outputs for each token need the kernel RBF-features.");
  }
  if (input_scale_.defined()) {
    // Rows of another shape are refused by the kernel.
    if (inputs.x.sizes().slice(1) == input_scale_.sizes()) {
      rows.points.x = rows.points.x.div(input_scale_.to(inputs.x.device()));
    }
    rows.outputs = task().likelihood == Likelihood::regression ? standardised(rows.outputs, task())
                                                               : logits_of(rows.outputs);
  }
  return rows;
}

Fmgp::Rows Fmgp::read_all(const Inputs& inputs) const {
  constexpr std::int64_t size = 32;
  if (inputs.extra.contains("outputs")) return read(inputs);
  if (kernel_ == FmgpKernel::rbf) {
    return {inputs.x.detach().to(at::kDouble), read(inputs.slice(0, 1)).outputs};
  }
  std::vector<Batch> parts;
  for (std::int64_t begin = 0; begin < inputs.rows(); begin += size) {
    auto [points, outputs] = read(inputs.slice(begin, begin + size));
    parts.push_back({points, outputs});
  }
  const Batch all = join(parts);
  return {all.inputs, all.targets};
}

Inducing Fmgp::given_inducing(const Inputs& example) const {
  Inducing given = *sparse_options().inducing;
  const at::Tensor x = given.locations.x;
  if (!x.defined() || x.dim() == 0 || x.sizes().slice(1) != example.x.sizes().slice(1)) {
    return given;  // For `place_inducing` to refuse.
  }
  at::Tensor embedding;
  if (needs_embedding()) {
    embedding = given.locations.extra.contains("embedding") || !network_.forward
                    ? as_matrix(entry(given.locations, "embedding")).to(at::kDouble)
                    : read_all(x).points.extra.at("embedding");
  }
  given.locations = input_scale_.defined() ? x.div(input_scale_.to(x.device())) : x;
  if (embedding.defined()) given.locations.extra["embedding"] = embedding;
  return given;
}

Batch Fmgp::candidates(const Batches& data) const {
  const Likelihood likelihood = task().likelihood;
  const Inputs example = first_batch(data).inputs.slice(0, 1);
  const std::int64_t row_size = std::max(example.x.numel(), read(example).points.x.numel());
  std::vector<Batch> parts;
  for (const Batch& group : inducing_candidates(data, row_size, likelihood, sparse_options())) {
    const auto [points, outputs] = read_all(group.inputs);
    if (likelihood == Likelihood::regression) {
      parts.push_back({points, outputs.new_zeros({points.rows()})});
      continue;
    }
    const auto [mask, kept, labels] =
        labelled(outputs.slice(0, 0, 1).expand({points.rows(), -1}), group.targets, likelihood);
    parts.push_back(
        {points.map([&mask = mask](const at::Tensor& rows) { return masked_rows(rows, mask); }),
         labels});
  }
  Batch all = join(parts);
  if (likelihood == Likelihood::regression) all.targets.reset();
  return all;
}

void Fmgp::start_kernel(const at::Tensor& points, const Inputs& example,
                        const Residuals& residuals) {
  const at::TensorOptions exact = factor().options();
  const bool regression = task().likelihood == Likelihood::regression;
  const at::Tensor units =
      chooses_scale() && !options_.length_scale ? input_units(points) : points.new_ones({});
  const double length = options_.length_scale
                            ? *options_.length_scale
                            : median_distance(points.slice(0, 0, 316).div(units)) / std::sqrt(2);
  log_amplitude_ = at::full({}, std::log(options_.amplitude.value_or(1)), exact);
  log_length_scales_ =
      at::full(points.sizes().slice(1), std::log(length), exact).add(units.log().to(exact));
  if (options_.length_scale && input_scale_.defined()) {
    log_length_scales_.sub_(input_scale_.log().to(exact));
  }
  const std::int64_t width = read(example.slice(0, 1)).outputs.size(1);
  output_factor_ = at::full({width, width}, std::exp(-1), exact).tril().fill_diagonal_(1);
  output_scales_ = at::full({width}, 1, exact);
  if (!regression || !chooses_scale()) return;
  // Without the surrogate, the kernel has only the errors to explain.
  const at::Tensor wanted =
      options_.surrogate ? signal_variance(residuals) : residuals.mean_square();
  output_scales_ = wanted.div(wanted.mean()).sqrt().to(exact);
  set_prior_variance(example, wanted);
}

Batches Fmgp::rows_to_train_on(const Batches& data) const {
  const Unset unset{.noise = !sparse_options().noise_variance,
                    .prior = !options_.amplitude && !options_.parts.kernel};
  if (!unset.matters(task()) || source_.weights.parameters.empty() ||
      first_batch(data).inputs.extra.contains("outputs")) {
    return data;
  }
  const std::optional<Network>& embedding = options_.parts.embedding;
  const Network whole = snapshot(embedding ? in_sequence(*embedding, source_) : source_);
  return checked_as_if_unseen(whole, data, task(), unset, sparse_options().seed).data;
}

void Fmgp::initialise(const Batches& data) {
  network_ = snapshot(source_);
  parts_ = options_.parts;
  if (parts_.embedding) parts_.embedding = snapshot(*parts_.embedding);
  const Inputs example = first_batch(data).inputs;

  kernel_ = network_.forward ? FmgpKernel::rbf_features : FmgpKernel::rbf;  // It takes any rows.
  if (example.extra.contains("outputs")) kernel_ = FmgpKernel::rbf;
  const Residuals residuals =
      residuals_of([&](const Inputs& inputs) { return read(inputs).outputs; }, data, task());
  // A table's units are its own, and its probabilities have become logits.
  if (!input_scale_.defined()) residuals.refuse_slips(!sparse_options().noise_variance);
  SparseOptions placing = sparse_options();
  const bool has_layers = parts_.embedding || !network_.weights.parameters.empty();
  kernel_ = parts_.kernel
                ? FmgpKernel::rbf
                : options_.kernel.value_or(placing.inducing
                                               ? FmgpKernel::rbf
                                               : suitable_kernel(example, residuals, has_layers));

  const Batch rows = candidates(data);
  if (placing.inducing) placing.inducing = given_inducing(rows.inputs);
  start(place_inducing(rows, read(example.slice(0, 1)).outputs, placing), residuals,
        {options_.surrogate, !options_.amplitude && !parts_.kernel});
  start_kernel(rows.inputs.x, example, residuals);
}

SparseHistory Fmgp::fit(const Batches& data, const SparseFitOptions& options) {
  const bool rescales = input_scale_.defined() && task().likelihood == Likelihood::regression;
  const auto in_fit_units = [&](const at::Tensor& y) { return standardised(y, task()); };
  const Batches own = rescales ? with_targets(data, in_fit_units) : rows_to_train_on(data);
  Fmgp before = *this;
  try {
    if (!options.resume || !fitted()) {
      Fmgp fresh = *this;  // Half a start would be no fit at all, whatever ended it.
      fresh.initialise(own);
      *this = std::move(fresh);
    }
    return train(own, options, Validation::recorded);
  } catch (const InputError&) {
    *this = std::move(before);
    throw;
  }
}

at::Tensor Fmgp::locations() const {
  const at::Tensor x = inducing().locations.x.detach();
  return input_scale_.defined() ? x.mul(input_scale_.to(x.device())) : x.clone();
}

at::Tensor Fmgp::length_scales() const {
  require_fitted();
  const at::Tensor lengths = log_length_scales_.detach().exp();
  return input_scale_.defined() ? lengths.mul(input_scale_.to(lengths.device())) : lengths;
}

double Fmgp::amplitude() const {
  require_fitted();
  return std::exp(log_amplitude_.item<double>());
}

void Fmgp::store(Archive& archive) const {
  SparseGp::store(archive);
  if (parts_.embedding) {
    Archive own;
    store_fingerprint(own, *parts_.embedding);
    archive.texts["embedding"] = own.text("weights");
  }
  store_fingerprint(archive, network_);
  archive.texts["kernel"] = parts_.kernel ? "user" : to_word(kernel_);
  for (std::size_t i = 0; parts_.kernel && i < parts_.kernel->parameters.size(); ++i) {
    archive.tensors[kernel_entry(i)] = parts_.kernel->parameters[i];
  }
  archive.tensors["log_amplitude"] = log_amplitude_;
  archive.tensors["log_length_scales"] = log_length_scales_;
  archive.tensors["output_factor"] = output_factor_;
  archive.tensors["output_scales"] = output_scales_;
  if (input_scale_.defined()) archive.tensors["input_scale"] = input_scale_;
}

Fmgp::Fmgp(const Network& network, const Archive& archive, FmgpParts parts)
    : SparseGp(archive, "fmgp", working_options(network).device()),
      source_(with_two_logits(network, task())),
      options_{.surrogate = archive.tensors.contains("surrogate_mean"), .parts = parts},
      parts_(std::move(parts)) {
  // Without a network, any fit serves for tables.
  if (network.forward) {
    if (archive.texts.contains("embedding") != parts_.embedding.has_value()) {
      throw InputError("Load a fit with an embedding and a classifier only if it was made so.");
    }
    network_ = matching_snapshot(archive, source_);
    if (parts_.embedding) {
      parts_.embedding =
          matching_snapshot({{{"weights", archive.text("embedding")}}}, *parts_.embedding);
    }
  }
  if ((archive.text("kernel") == "user") != parts_.kernel.has_value()) {
    throw InputError("Load a fit with a kernel of your own exactly if it was made with one.");
  }
  if (!parts_.kernel) options_.kernel = kernel_ = archive.choice<FmgpKernel>("kernel");
  if (!chooses_scale()) options_.amplitude = 1;
  for (std::size_t i = 0; parts_.kernel && i < parts_.kernel->parameters.size(); ++i) {
    at::Tensor& parameter = parts_.kernel->parameters[i];
    parameter = archive.tensor(kernel_entry(i), parameter.sizes()).to(parameter.options());
  }
  const at::TensorOptions exact = factor().options();
  const at::IntArrayRef row_shape = inducing().locations.x.sizes().slice(1);
  log_amplitude_ = archive.tensor("log_amplitude", {}).to(exact);
  log_length_scales_ = archive.tensor("log_length_scales", row_shape).to(exact);
  const std::int64_t outputs = archive.tensor("output_factor", {-1, -1}).size(0);
  output_factor_ = archive.tensor("output_factor", {outputs, outputs}).to(exact);
  output_scales_ = archive.tensors.contains("output_scales")
                       ? archive.tensor("output_scales", {outputs}).to(exact)
                       : at::full({outputs}, 1, exact);
  check_stored_classes(inducing(), outputs);
  if (!parts_.kernel && !inducing().locations.x.is_floating_point()) {
    throw InputError("The saved fit's inducing points are not real numbers.");
  }
  if (archive.tensors.contains("input_scale")) {
    input_scale_ = archive.tensor("input_scale", row_shape).to(exact);
  }
}

}  // namespace posterity::posthoc
