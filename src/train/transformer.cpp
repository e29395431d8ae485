#include "train/transformer.h"

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/silu.h>

#include <cmath>

namespace posterity {
namespace {

at::Tensor affine(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  std::vector<std::int64_t> shape = x.sizes().vec();
  shape.back() = weight.size(1);
  return bias.addmm(x.flatten(0, -2), weight).view(shape);
}

/// From sets by rows by channels to sets by heads by rows by a head's channels.
at::Tensor by_head(const at::Tensor& x, std::int64_t heads) {
  return x.unflatten(-1, {heads, x.size(-1) / heads}).transpose(1, 2);
}

/// The attention of `input`'s rows from `first` on. Scores are in single precision, since the
/// distance term is a small difference of large numbers.
at::Tensor attention(const Parameters& parameters, const std::string& block,
                     const TransformerShape& shape, const at::Tensor& input,
                     const TokenBatch& tokens, std::int64_t first) {
  const at::Tensor rounded = input.to(parameters.compute().products);
  at::Tensor queries =
      by_head(apply_product(parameters, block + "query", rounded.slice(1, first)), shape.heads);
  const auto keys_values =
      apply_product(parameters, block + "key_value", rounded.slice(1, 0, tokens.context))
          .chunk(2, -1);
  at::Tensor keys = by_head(keys_values[0], shape.heads);
  at::Tensor values = by_head(keys_values[1], shape.heads);
  const bool sink = shape.style == BlockStyle::gated;
  const auto with_sink = [&](const at::Tensor& x) {
    return sink ? at::constant_pad_nd(x, {0, 0, 0, 1}) : x;
  };
  if (shape.coordinates == 0) {
    return at::scaled_dot_product_attention(queries, with_sink(keys), with_sink(values))
        .transpose(1, 2)
        .flatten(2);
  }

  Floats resting(shape.heads);
  for (int h = 0; h < shape.heads; ++h) resting[h] = resting_reach(h, shape.heads);
  const at::Tensor reach = apply_linear(parameters, block + "reach", input.slice(1, first))
                               .slice(2, 0, shape.heads * shape.coordinates);
  const at::Tensor g =
      (by_head(reach, shape.heads) + parameters.upload(resting, {shape.heads, 1, 1}))
          .clamp_max(max_log_reach)
          .exp();
  const at::Tensor x = tokens.coordinates.slice(1, first).unsqueeze(1);
  const at::Tensor known = tokens.coordinates.slice(1, 0, tokens.context).unsqueeze(1);
  const at::Tensor gx = g * x;
  queries = at::cat(
      {queries.to(at::kFloat) / std::sqrt(shape.head_width()), gx, g, (gx * x).sum(-1, true)}, -1);
  const at::Tensor geometry =
      at::cat({2 * known, -known.square(), -at::ones_like(known.slice(-1, 0, 1))}, -1);
  keys = at::cat({keys.to(at::kFloat), geometry.expand({-1, shape.heads, -1, -1})}, -1);
  return queries.matmul(with_sink(keys).mT())
      .softmax(-1)
      .matmul(with_sink(values.to(at::kFloat)))
      .transpose(1, 2)
      .flatten(2);
}

}  // namespace

at::Tensor apply_linear(const Parameters& parameters, const std::string& name,
                        const at::Tensor& x) {
  return affine(x, parameters[name + ".weight"], parameters[name + ".bias"]);
}

at::Tensor apply_product(const Parameters& parameters, const std::string& name,
                         const at::Tensor& x) {
  const at::ScalarType format = parameters.compute().products;
  return affine(x.to(format), parameters[name + ".weight"].to(format),
                parameters[name + ".bias"].to(format));
}

at::Tensor apply_norm(const Parameters& parameters, const std::string& name, const at::Tensor& x) {
  return at::layer_norm(x, {x.size(-1)}, parameters[name + ".gain"], parameters[name + ".bias"]);
}

at::Tensor apply_transformer(const Parameters& parameters, const std::string& name,
                             const TransformerShape& shape, const TokenBatch& tokens,
                             bool finish_context) {
  const bool gated = shape.style == BlockStyle::gated;
  at::Tensor states = tokens.states;
  for (int b = 0; b < shape.blocks; ++b) {
    const std::string block = name + ".block" + std::to_string(b) + ".";
    const auto product = [&](const char* part, const at::Tensor& x) {
      return apply_product(parameters, block + part, x);
    };
    const auto norm = [&](const char* part, const at::Tensor& x) {
      return apply_norm(parameters, block + part, x);
    };
    const std::int64_t first = b + 1 == shape.blocks && !finish_context ? tokens.context : 0;
    const at::Tensor mixed = attention(
        parameters, block, shape, gated ? norm("attention_norm", states) : states, tokens, first);
    if (first > 0) states = states.slice(1, first);
    states = states + product("attention_exit", mixed).to(at::kFloat);
    if (gated) {
      const auto halves = product("feed", norm("feed_norm", states)).chunk(2, -1);
      states = states + product("feed_exit", at::silu(halves[0]) * halves[1]).to(at::kFloat);
    } else {
      states = norm("attention_norm", states);
      states = norm("feed_norm",
                    states + product("feed_exit", product("feed", states).relu()).to(at::kFloat));
    }
  }
  return states;
}

}  // namespace posterity
