#include "cluster/networks/rows/network.h"

#include <algorithm>
#include <cmath>

namespace posterity {

RowSettings read_row_settings(const Metadata& metadata) {
  static_cast<void>(choice_entry(metadata, "prior", {"gaussian"}));
  if (metadata.contains("row_features")) {
    static_cast<void>(choice_entry(metadata, "row_features", {row_network_features}));
  }
  const ModelCard card{
      .name = text_entry(metadata, "name"),
      .description = text_entry(metadata, "description"),
      .max_clusters = whole_entry(metadata, "max_clusters", 1, 100),
      .min_rows = whole_entry(metadata, "min_rows", 2, 10'000),
      .max_rows =
          whole_entry(metadata, "max_rows", whole_entry(metadata, "min_rows", 2, 10'000), 10'000),
      .max_columns = whole_entry(metadata, "max_columns", 1, 100),
      .max_missing = whole_entry(metadata, "max_missing_percent", 0, 99) / 100.0};
  RowSettings settings{
      .card = card,
      .min_columns = whole_entry(metadata, "min_columns", 1, card.max_columns),
      .prior = {.max_clusters = card.max_clusters, .beta = real_entry(metadata, "beta", 1e-6, 1e6)},
      .shape = read_transformer_shape(metadata)};
  settings.shape.style = BlockStyle::classic;
  return settings;
}

UnitBox::UnitBox(MatrixView points)
    : low(points.cols(), INFINITY), range(points.cols(), -INFINITY) {
  for (Index i = 0; i < points.rows(); ++i) {
    for (Index j = 0; j < points.cols(); ++j) {
      low[j] = std::fmin(low[j], points(i, j));
      range[j] = std::fmax(range[j], points(i, j));
    }
  }
  for (Index j = 0; j < points.cols(); ++j) range[j] -= low[j];
}

double UnitBox::operator()(double value, Index column) const {
  if (std::isnan(value)) return value;
  return range[column] > 0 ? (value - low[column]) / range[column] : 0;
}

void encode_table_rows(const RowSettings& settings, const UnitBox& box, MatrixView points,
                       int count, Floats& out) {
  for (Index i = 0; i < points.rows(); ++i) {
    out.resize(out.size() + settings.features());
    const std::span row = std::span(out).last(settings.features());
    for (Index j = 0; j < points.cols(); ++j) {
      // A row from outside the sample that set the box must not pass for a token of another kind.
      row[j] = std::isnan(points(i, j))
                   ? -2
                   : static_cast<float>(std::clamp(box(points(i, j), j), -0.1, 1.1));
    }
    row[settings.card.max_columns + count] = 1;
  }
}

void encode_count_token(const RowSettings& settings, int count, Floats& out) {
  out.insert(out.end(), settings.card.max_columns, -1);
  for (int k = 0; k <= settings.card.max_clusters; ++k) out.push_back(k == count ? 1 : 0);
}

RowNetwork::RowNetwork(const RowSettings& settings, const ParameterSource& source,
                       Arithmetic arithmetic)
    : outputs_(padded_width(settings.card.max_clusters)),
      embed_(source, "embed", settings.features(), settings.shape.width),
      transformer_(source, "transformer", settings.shape, arithmetic),
      head_(source, "head", settings.shape.width, outputs_) {}

ContextCache RowNetwork::read(const Floats& features, const ReadContext& options) const {
  Tokens tokens;
  embed_.apply(features, tokens.states);
  return transformer_.read(tokens, options);
}

Floats RowNetwork::answer(const ContextCache& cache, const Floats& features) const {
  Tokens tokens;
  embed_.apply(features, tokens.states);
  transformer_.answer(cache, tokens);
  Floats logits;
  head_.apply(tokens.states, logits);
  return logits;
}

}  // namespace posterity
