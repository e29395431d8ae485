#include "train/pfn_network.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/eye.h>
#include <ATen/ops/linalg_inv_ex.h>
#include <ATen/ops/stack.h>

#include <cmath>

#include "train/transformer.h"

namespace posterity {
namespace {

/// The least-squares layer in its dual form, which is the cheaper at the sizes of training.
at::Tensor describe(const Parameters& parameters, const at::Tensor& coordinates,
                    const at::Tensor& targets, Index context, bool trend) {
  const at::Tensor phases =
      coordinates.matmul(parameters["basis.frequencies"] * BasisUnits::frequency);
  const at::Tensor amplitudes =
      (parameters["basis.amplitudes"] * BasisUnits::amplitude).exp() / std::sqrt(phases.size(-1));
  at::Tensor values = at::cat({phases.cos(), phases.sin()}, -1) * amplitudes.repeat({2});
  at::Tensor prior_variance = amplitudes.to(at::kDouble).square().sum();
  if (trend) {
    const at::Tensor lines =
        at::constant_pad_nd(coordinates, {1, 0}, 1) *
        (parameters["basis.slopes"] * BasisUnits::amplitude + BasisUnits::resting_slope).exp();
    values = at::cat({values, lines}, -1);
    prior_variance = prior_variance + lines.slice(1, context).to(at::kDouble).square().sum(-1);
  }
  const at::Tensor noise =
      (parameters["basis.noise"].to(at::kDouble) * BasisUnits::noise + BasisUnits::resting_noise)
          .exp() +
      BasisUnits::least_noise;

  const at::Tensor kernel = values.matmul(values.slice(1, 0, context).mT()).to(at::kDouble);
  const at::Tensor across = kernel.slice(1, context);
  const at::Tensor inverse = std::get<0>(
      at::linalg_inv_ex(kernel.slice(1, 0, context) + noise * at::eye(context, kernel.options())));
  const at::Tensor y = targets.slice(1, 0, context).to(at::kDouble);
  const at::Tensor weights = inverse.matmul(y.unsqueeze(-1));
  const at::Tensor precision = inverse.diagonal(0, 1, 2);
  const at::Tensor residuals = weights.squeeze(-1) / precision;
  const at::Tensor unexplained = prior_variance - (across.matmul(inverse) * across).sum(-1);

  const at::Tensor mean = at::cat({y - residuals, across.matmul(weights).squeeze(-1)}, 1);
  const at::Tensor variance = at::cat({precision.reciprocal(), unexplained.relu() + noise}, 1);
  const at::Tensor surprise =
      at::constant_pad_nd((residuals * precision.sqrt()).asinh(), {0, across.size(1)});
  return at::stack({mean, variance.log() / 2, surprise, surprise.square()}, -1).to(at::kFloat);
}

}  // namespace

at::Tensor forward(const Parameters& parameters, const PfnNetwork& network,
                   std::span<const DataSet> sets, Index context) {
  const PfnSettings& settings = network.settings();
  const Index count = std::ssize(sets);
  const Index rows = sets[0].inputs.rows();
  EncodedRows encoded;
  Floats guesses;
  for (const DataSet& set : sets) {
    const auto known = std::span(set.targets).first(context);
    const ContextSummary summary = summarise(network.scaling(), known);
    const Index columns = set.inputs.cols();
    encode_rows(settings, network.scaling(), summary, {set.inputs.data(), context, columns}, known,
                encoded);
    encode_rows(settings, network.scaling(), summary,
                {set.inputs.row(context).data(), rows - context, columns}, {}, encoded);
    guesses.push_back(static_cast<float>(summary.centre));
    guesses.push_back(static_cast<float>(std::log(summary.scale)));
  }

  TokenBatch tokens{
      apply_linear(parameters, "embed",
                   parameters.upload(encoded.features, {count, rows, settings.features()})),
      parameters.upload(encoded.coordinates, {count, rows, settings.card.max_columns}), context};
  at::Tensor guess = parameters.upload(guesses, {count, 1, 2});
  if (settings.basis > 0) {
    const at::Tensor described =
        describe(parameters, tokens.coordinates, parameters.upload(encoded.targets, {count, rows}),
                 context, settings.trend);
    tokens.states = tokens.states + apply_linear(parameters, "embed_basis", described);
    guess = described.slice(1, context);
  }
  const at::Tensor states = apply_transformer(parameters, "transformer", settings.shape, tokens);
  const at::Tensor normal = apply_norm(parameters, "norm", states);
  if (!settings.card.regression) {
    return apply_linear(parameters, "head", normal)
        .slice(-1, 0, settings.card.max_classes)
        .log_softmax(-1);
  }

  const auto column = [](const at::Tensor& x, int index) { return x.slice(-1, index, index + 1); };
  const auto limited = [](const at::Tensor& x) {
    return x.clamp(-HeadUnits::limit, HeadUnits::limit).exp();
  };
  const at::Tensor bell = apply_linear(parameters, "bell_exit", states);
  const at::Tensor sd = column(guess, basis_log_sd).exp();
  const at::Tensor centre = column(guess, basis_mean) + sd * column(bell, 0);
  const at::Tensor width = sd * limited(column(bell, 1) * HeadUnits::log_width);
  const at::Tensor power = limited(column(bell, 2) + HeadUnits::resting_power) + 1;
  const at::Tensor inverse_width = (width * (power * 2).sqrt()).reciprocal();

  const BucketGrid grid = bucket_grid(network.scaling());
  const at::Tensor positions = parameters.upload(grid.positions, {network.outputs()});
  const at::Tensor t = (positions - centre) * inverse_width;
  const at::Tensor logits =
      parameters.upload(grid.log_widths, {network.outputs()})
          .add(apply_product(parameters, "head", normal).to(at::kFloat), HeadUnits::correction);
  return (logits + t.square().log1p() * -power).log_softmax(-1);
}

}  // namespace posterity
