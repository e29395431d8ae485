// FMGP's rows, its starting values and its saved state.
#include "posterity/posthoc/fmgp.h"

#include <ATen/ops/full.h>
#include <ATen/ops/tensor.h>
#include <c10/core/GradMode.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>

#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"
#include "posthoc/sparse/inducing.h"
#include "posthoc/tap.h"

namespace posterity::posthoc {
namespace {

at::Tensor as_matrix(const at::Tensor& rows) { return rows.detach().reshape({rows.size(0), -1}); }

at::Tensor per_output(const std::vector<double>& values, const at::Tensor& rows) {
  if (std::ssize(values) != rows.size(1)) {
    throw InputError(fmt::format("The fit is for {} outputs, and these rows have {}.",
                                 values.size(), rows.size(1)));
  }
  return at::tensor(values, at::kDouble).to(rows.device());
}

at::Tensor standardised(const at::Tensor& y, const Task& task) {
  const at::Tensor rows = as_matrix(y).to(at::kDouble);
  return rows.sub(per_output(task.y_mean, rows)).div(per_output(task.y_std, rows));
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

Batches with_targets(const Batches& data,
                     const std::function<at::Tensor(const at::Tensor&)>& change) {
  const auto start = [=]() -> Batches::Cursor {
    return [change, next = data.start()] {
      std::optional<Batch> batch = next();
      if (batch) batch->targets = change(batch->targets);
      return batch;
    };
  };
  return {start, data.count};
}

std::string kernel_entry(std::size_t i) { return fmt::format("kernel.{}", i); }

}  // namespace

Fmgp::Fmgp(Network network, Task task, FmgpOptions options)
    : SparseGp(std::move(task), options.sparse),
      source_(std::move(network)),
      options_(std::move(options)) {
  require_positive(options_.amplitude, "amplitude");
  require_positive(options_.length_scale.value_or(1), "length_scale");
}

Fmgp Fmgp::for_table(const Batch& table, Likelihood likelihood, FmgpOptions options) {
  check_inputs(table.inputs);
  const at::Tensor predictions = as_matrix(entry(table.inputs, "outputs")).to(at::kDouble);
  Task task{likelihood};
  if (likelihood == Likelihood::regression) {
    const at::Tensor y = checked_targets(table.targets, predictions, likelihood);
    task.y_mean = to_vector(y.mean(0));
    task.y_std = to_vector(spread_of(y));
    const at::Tensor residuals = y.sub(predictions).div(spread_of(y));
    options.sparse.noise_variance = std::max(residuals.square().mean().item<double>(), 1e-6);
    if (!options.surrogate) options.amplitude *= options.sparse.noise_variance;
  }
  Fmgp made({}, task, std::move(options));
  made.input_scale_ = spread_of(table.inputs.x.to(at::kDouble));
  if (made.options_.parts.kernel) made.input_scale_.fill_(1);
  return made;
}

bool Fmgp::needs_embedding() const {
  return options_.kernel == FmgpKernel::rbf_ntk && !options_.parts.kernel;
}

Fmgp::Rows Fmgp::read(const Inputs& inputs) const {
  const c10::NoGradGuard guard;
  Rows rows{inputs.x.detach().to(at::kDouble)};
  at::Tensor embedding;
  if (inputs.extra.contains("outputs") || !network_.forward) {
    rows.outputs = as_matrix(entry(inputs, "outputs"));
    if (rows.outputs.scalar_type() != at::kFloat) rows.outputs = rows.outputs.to(at::kDouble);
    if (needs_embedding()) embedding = entry(inputs, "embedding");
  } else if (parts_.embedding) {
    embedding = run(*parts_.embedding, inputs);
    rows.outputs = run(network_, embedding);
  } else if (needs_embedding()) {
    const auto keep = [&](const LayerCall& call) {
      if (call.kind == LayerKind::dense) embedding = call.input.clone();
    };
    rows.outputs = run_tapped(network_, inputs, network_.weights, Mode::evaluation, keep);
    if (!embedding.defined() || embedding.size(0) != inputs.rows()) {
      throw InputError("RBFxNTK needs a last dense layer. Pass embedding and classifier instead.");
    }
  } else {
    rows.outputs = run(network_, inputs);
  }
  if (needs_embedding()) rows.points.extra["embedding"] = as_matrix(embedding).to(at::kDouble);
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
  if (!needs_embedding()) {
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

void Fmgp::initialise(const Batches& data) {
  network_ = snapshot(source_);
  parts_ = options_.parts;
  if (parts_.embedding) parts_.embedding = snapshot(*parts_.embedding);

  SparseOptions placing = sparse_options();
  const Batch candidates = inducing_candidates(data, task().likelihood, placing);
  if (placing.inducing) placing.inducing = given_inducing(candidates.inputs);
  const auto [points, outputs] = read_all(candidates.inputs);
  start(place_inducing({points, candidates.targets}, outputs, task().likelihood, placing),
        options_.surrogate);

  const at::TensorOptions exact = factor().options();
  const double length =
      options_.length_scale ? *options_.length_scale : median_distance(points.x) / std::sqrt(2);
  log_amplitude_ = at::full({}, std::log(options_.amplitude), exact);
  log_length_scales_ = at::full(points.x.sizes().slice(1), std::log(length), exact);
  if (options_.length_scale && input_scale_.defined()) {
    log_length_scales_.sub_(input_scale_.log().to(exact));
  }
  const std::int64_t width = outputs.size(1);
  output_factor_ = at::full({width, width}, std::exp(-1), exact).tril().fill_diagonal_(1);
}

SparseHistory Fmgp::fit(const Batches& data, const SparseFitOptions& options) {
  const bool rescales = input_scale_.defined() && task().likelihood == Likelihood::regression;
  const auto in_fit_units = [&](const at::Tensor& y) { return standardised(y, task()); };
  Fmgp before = *this;
  try {
    if (!options.resume || !fitted()) {
      Fmgp fresh = *this;  // Half a start would be no fit at all, whatever ended it.
      fresh.initialise(data);
      *this = std::move(fresh);
    }
    return train(rescales ? with_targets(data, in_fit_units) : data, options, Validation::recorded);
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
  archive.texts["kernel"] = parts_.kernel ? "user" : to_word(options_.kernel);
  for (std::size_t i = 0; parts_.kernel && i < parts_.kernel->parameters.size(); ++i) {
    archive.tensors[kernel_entry(i)] = parts_.kernel->parameters[i];
  }
  archive.tensors["log_amplitude"] = log_amplitude_;
  archive.tensors["log_length_scales"] = log_length_scales_;
  archive.tensors["output_factor"] = output_factor_;
  if (input_scale_.defined()) archive.tensors["input_scale"] = input_scale_;
}

Fmgp::Fmgp(const Network& network, const Archive& archive, FmgpParts parts)
    : SparseGp(archive, "fmgp", working_options(network).device()),
      source_(network),
      options_{.surrogate = archive.tensors.contains("surrogate_mean"), .parts = parts},
      parts_(std::move(parts)) {
  // Without a network, any fit serves for tables.
  if (network.forward) {
    if (archive.texts.contains("embedding") != parts_.embedding.has_value()) {
      throw InputError("Load a fit with an embedding and a classifier only if it was made so.");
    }
    network_ = matching_snapshot(archive, network);
    if (parts_.embedding) {
      parts_.embedding =
          matching_snapshot({{{"weights", archive.text("embedding")}}}, *parts_.embedding);
    }
  }
  if ((archive.text("kernel") == "user") != parts_.kernel.has_value()) {
    throw InputError("Load a fit with a kernel of your own exactly if it was made with one.");
  }
  if (!parts_.kernel) options_.kernel = archive.choice<FmgpKernel>("kernel");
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
  check_stored_classes(inducing(), outputs);
  if (!parts_.kernel && !inducing().locations.x.is_floating_point()) {
    throw InputError("The saved fit's inducing points are not real numbers.");
  }
  if (archive.tensors.contains("input_scale")) {
    input_scale_ = archive.tensor("input_scale", row_shape).to(exact);
  }
}

}  // namespace posterity::posthoc
