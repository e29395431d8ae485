#include "predict/networks/pfn/network.h"

#include <algorithm>
#include <cmath>

#include "kernels/masses.h"

namespace posterity {

PfnNetwork::PfnNetwork(PfnSettings settings, PfnScaling scaling, const ParameterSource& source,
                       Arithmetic arithmetic)
    : settings_(std::move(settings)),
      scaling_(std::move(scaling)),
      outputs_(padded_width(settings_.card.regression ? static_cast<int>(scaling_.buckets->size())
                                                      : settings_.card.max_classes)),
      embed_(source, "embed", settings_.features(), settings_.shape.width),
      transformer_(source, "transformer", settings_.shape, arithmetic),
      norm_(source, "norm", settings_.shape.width),
      head_(source, "head", settings_.shape.width, outputs_, arithmetic) {
  if (settings_.basis > 0) {
    basis_.emplace(source, settings_.card.max_columns, settings_.basis, settings_.trend);
    embed_basis_.emplace(source, "embed_basis", basis_outputs, settings_.shape.width);
  }
  if (settings_.card.regression) {
    bell_.emplace(source, "bell_exit", settings_.shape.width, width_block);
    grid_ = bucket_grid(scaling_);
  }
}

Tokens PfnNetwork::embed(EncodedRows rows, const Floats& described) const {
  Tokens tokens{.coordinates = std::move(rows.coordinates)};
  embed_.apply(rows.features, tokens.states);
  if (basis_) embed_basis_->apply(described, tokens.states, Finish::add);
  return tokens;
}

PfnContext PfnNetwork::read(MatrixView inputs, std::span<const double> targets,
                            const ReadContext& options) const {
  PfnContext context{summarise(scaling_, targets)};
  EncodedRows rows;
  encode_rows(settings_, scaling_, context.summary, inputs, targets, rows);
  if (basis_) context.basis = basis_->fit(rows.coordinates, rows.targets);
  Tokens tokens = embed(std::move(rows), context.basis.known);
  context.cache = transformer_.read(tokens, options);
  return context;
}

Floats PfnNetwork::answer(const PfnContext& context, MatrixView queries) const {
  EncodedRows rows;
  encode_rows(settings_, scaling_, context.summary, queries, {}, rows);
  const Floats described = basis_ ? basis_->describe(context.basis, rows.coordinates) : Floats();
  Tokens tokens = embed(std::move(rows), described);
  transformer_.answer(context.cache, tokens);
  Floats normal;
  norm_.apply(tokens.states, normal);
  Floats logits;
  head_.apply(normal, logits);
  if (!bell_) return logits;

  Floats bells;
  bell_->apply(tokens.states, bells);
  const auto limited = [](float x) {
    return std::exp(std::clamp(x, -HeadUnits::limit, HeadUnits::limit));
  };
  for (Index i = 0; i < queries.rows(); ++i) {
    const float mean = basis_ ? described[i * basis_outputs + basis_mean]
                              : static_cast<float>(context.summary.centre);
    const float sd = basis_ ? std::exp(described[i * basis_outputs + basis_log_sd])
                            : static_cast<float>(context.summary.scale);
    const float* o = &bells[i * width_block];
    const float width = sd * limited(HeadUnits::log_width * o[1]);
    const float power = 1 + limited(o[2] + HeadUnits::resting_power);
    bell_masses({mean + sd * o[0], 1 / (width * std::sqrt(2 * power)), power},
                grid_.positions.data(), grid_.log_widths.data(), HeadUnits::correction,
                std::span(logits).subspan(i * outputs_, outputs_));
  }
  return logits;
}

}  // namespace posterity
