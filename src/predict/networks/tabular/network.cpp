#include "predict/networks/tabular/network.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "kernels/masses.h"
#include "nn/softmax.h"

namespace posterity {
namespace {

constexpr int class_head_size = padded_width(corrections);

float limited_exp(float x) {
  return std::exp(std::clamp(x, -NumberHead::limit, NumberHead::limit));
}

float corrected(const EncodedQueries& queries, Index output, const float* gates) {
  return queries.blend[output] +
         gate_unit * std::inner_product(gates, gates + corrections,
                                        &queries.corrections[output * corrections], 0.0F);
}

/// One of the logistic distributions of an answer.
struct Component {
  float centre;
  float scale;
  float weight;

  Component(const EncodedQueries& queries, Index row, const float* head, int j) {
    const float* own = head + j * NumberHead::per_component;
    centre = corrected(queries, row, own);
    scale = queries.errors[row] *
            limited_exp(own[NumberHead::log_scale] + NumberHead::resting_log_scales[j]);
    weight = limited_exp(own[NumberHead::log_weight] + NumberHead::resting_log_weights[j]);
  }
};

LatentSpread spread_of(const EncodedQueries& queries, Index row, const float* head) {
  float total = 0;
  float mean = 0;
  float log_scale = 0;
  for (int j = 0; j < NumberHead::components; ++j) {
    const auto [centre, scale, weight] = Component(queries, row, head, j);
    total += weight;
    mean += weight * centre;
    log_scale += weight * std::log(scale);
  }
  return {mean / total, 2 * std::numbers::ln2_v<float> * std::exp(log_scale / total)};
}

// A logistic tail of a logarithm is a power law of the target, whose variance it would swamp. So it
// thins out like a normal one beyond the furthest that a known row reached.
void thin_upper_tail(std::span<const float> borders, LatentSpread spread, float reach,
                     Floats& masses) {
  constexpr float least_factor = 1e-3F;
  for (Index k = 0; k < std::ssize(masses); ++k) {
    const float beyond = 4 * ((borders[k] - spread.centre) / (reach * spread.deviation) - 1);
    if (beyond > 0)
      masses[k] *= beyond < 3 ? std::max(std::exp(-beyond * beyond), least_factor) : least_factor;
  }
}

// The floor falls with the fourth power of the distance in the target's units. Were it level, the
// far buckets of a heavy-tailed target would make up all the variance of its small values.
void add_floor(const BaseLearners& learners, float blend, float error, Floats& masses) {
  constexpr double reach = 30;
  const TargetScale& scale = learners.scale();
  const double centre = scale.inverse(blend);
  const double inverse_width =
      1 / (reach * (scale.inverse(blend + error / 2) - scale.inverse(blend - error / 2)) + 1e-30);
  const std::vector<double>& borders = learners.buckets().buckets->borders();
  for (Index k = 0; k < std::ssize(masses); ++k) {
    const auto distance =
        static_cast<float>(std::min(std::abs(borders[k] - centre) * inverse_width, 1e4));
    masses[k] += NumberHead::floor / (1 + distance * distance * distance * distance);
  }
}

Floats row_masses(const TableEncoder& table, const EncodedQueries& queries, Index row,
                  const float* head) {
  const TargetBuckets& buckets = table.learners().buckets();
  const Index count = buckets.buckets->size();
  Floats masses(count + width_block);
  LatentSpread spread = spread_of(queries, row, head);
  float widening = queries.widenings.empty() ? 1 : queries.widenings[row];
  if (!queries.least_deviations.empty())
    widening *= std::max(queries.least_deviations[row] / spread.deviation, 1.0F);
  spread.deviation *= widening;
  for (int j = 0; j < NumberHead::components; ++j) {
    const auto [centre, scale, weight] = Component(queries, row, head, j);
    add_logistic_masses(buckets.latent.data(), count, centre, widening * scale, weight,
                        masses.data());
  }
  masses.resize(count);
  if (queries.upper_reach) thin_upper_tail(buckets.latent, spread, *queries.upper_reach, masses);
  const float below = limited_exp(head[NumberHead::tilt_below]);
  const float above = limited_exp(head[NumberHead::tilt_above]);
  for (Index k = 0; k < buckets.lowest; ++k) masses[k] *= below;
  for (Index k = buckets.highest + 1; k < count; ++k) masses[k] *= above;

  const float odds = limited_exp(head[NumberHead::pile_odds] + NumberHead::resting_pile_odds);
  const float on_masses = total_share(queries.point_masses[row]);
  const float unpiled = 1 - on_masses + NumberHead::least_unpiled;
  const float total = unpiled + odds * on_masses;
  const float factor = unpiled / total / std::accumulate(masses.begin(), masses.end(), 1e-30F);
  for (float& mass : masses) mass *= factor;
  add_floor(table.learners(), queries.blend[row], queries.errors[row], masses);
  for (const auto [bucket, share] : queries.point_masses[row])
    masses[bucket] += odds * share / total;
  return masses;
}

}  // namespace

TabularNetwork::Embedding::Embedding(const ParameterSource& source, const std::string& name,
                                     int width)
    : straight(source, name + ".straight", row_features, width),
      hidden(source, name + ".block.hidden", row_features, 2 * width),
      exit(source, name + ".block.exit", 2 * width, width) {}

TabularNetwork::TabularNetwork(const TransformerShape& shape, const ParameterSource& source,
                               Arithmetic arithmetic)
    : shape_(shape),
      numbers_(source, "embed_numbers", shape.width),
      classes_(source, "embed_classes", shape.width),
      transformer_(source, "transformer", shape, arithmetic),
      norm_(source, "norm", shape.width),
      number_head_(source, "numbers.exit", shape.width, NumberHead::size),
      number_shortcut_(source, "numbers.shortcut_exit", row_features, NumberHead::size),
      class_row_(source, "classes.block.row", shape.width, shape.width),
      class_own_(source, "classes.own", class_features, shape.width),
      class_hidden_(source, "classes.block.hidden", shape.width, shape.width),
      class_head_(source, "classes.exit", shape.width, class_head_size) {}

Tokens TabularNetwork::embed(const TableEncoder& table, const Floats& rows) const {
  const Embedding& embedding = table.learners().num_classes() == 0 ? numbers_ : classes_;
  Tokens tokens;
  Floats hidden;
  embedding.straight.apply(rows, tokens.states);
  embedding.hidden.apply(rows, hidden, Finish::relu);
  embedding.exit.apply(hidden, tokens.states, Finish::add);
  return tokens;
}

ContextCache TabularNetwork::read(const TableEncoder& table) const {
  Tokens tokens = embed(table, table.context());
  return transformer_.read(tokens);
}

Floats TabularNetwork::states(const TableEncoder& table, const ContextCache& cache,
                              const Floats& rows) const {
  Tokens tokens = embed(table, rows);
  transformer_.answer(cache, tokens);
  Floats normal;
  norm_.apply(tokens.states, normal);
  return normal;
}

Floats TabularNetwork::number_heads(const TableEncoder& table, const ContextCache& cache,
                                    const Floats& rows) const {
  Floats heads;
  number_head_.apply(states(table, cache, rows), heads);
  number_shortcut_.apply(rows, heads, Finish::add);
  return heads;
}

std::vector<LatentSpread> TabularNetwork::spreads(const TableEncoder& table,
                                                  const ContextCache& cache,
                                                  const EncodedQueries& queries) const {
  const Floats heads = number_heads(table, cache, queries.rows);
  std::vector<LatentSpread> all(queries.blend.size());
  for (Index i = 0; i < std::ssize(all); ++i)
    all[i] = spread_of(queries, i, &heads[i * NumberHead::size]);
  return all;
}

std::vector<Floats> TabularNetwork::masses(const TableEncoder& table, const ContextCache& cache,
                                           const EncodedQueries& queries) const {
  const Floats heads = number_heads(table, cache, queries.rows);
  std::vector<Floats> all(queries.blend.size());
  for (Index i = 0; i < std::ssize(all); ++i) {
    all[i] = row_masses(table, queries, i, &heads[i * NumberHead::size]);
  }
  return all;
}

// Every class passes through the same small network, beside its row's state.
Matrix TabularNetwork::probabilities(const TableEncoder& table, const ContextCache& cache,
                                     const EncodedQueries& queries) const {
  const int classes = table.learners().num_classes();
  const int width = shape_.width;
  Floats rows;
  Floats joined;
  class_row_.apply(states(table, cache, queries.rows), rows);
  class_own_.apply(queries.classes, joined);
  for (Index output = 0; output < std::ssize(queries.blend); ++output) {
    const float* row = &rows[output / classes * width];
    float* own = &joined[output * width];
    for (int k = 0; k < width; ++k) own[k] = std::max(own[k] + row[k], 0.0F);
  }
  Floats hidden;
  Floats gates;
  class_hidden_.apply(joined, hidden, Finish::relu);
  class_head_.apply(hidden, gates);

  Matrix chances(std::ssize(queries.blend) / classes, classes);
  Floats logits(classes);
  for (Index i = 0, output = 0; i < chances.rows(); ++i) {
    for (float& logit : logits) {
      logit = corrected(queries, output, &gates[output * class_head_size]);
      ++output;
    }
    softmax_of(logits.data(), chances.row(i));
  }
  return chances;
}

}  // namespace posterity
