// The tabular model's network, for answering. src/train/tabular_network.h is its twin for learning.
#pragma once

#include "nn/transformer.h"
#include "predict/networks/tabular/encoding.h"

namespace posterity {

/// The layout of a numeric answer. Its buckets get the masses of a mixture of logistic
/// distributions of the latent value, tilted where they lie beyond the known targets. Point masses,
/// such as the zeros among amounts, then get their shares of the rows around, at odds that the
/// network sets.
struct NumberHead {
  static constexpr int components = 4;
  /// Each component has its gates on the corrections, then these two.
  static constexpr int log_scale = corrections;
  static constexpr int log_weight = corrections + 1;
  static constexpr int per_component = corrections + 2;
  static constexpr int tilt_below = components * per_component;
  static constexpr int tilt_above = tilt_below + 1;
  static constexpr int pile_odds = tilt_below + 2;
  static constexpr int size = padded_width(tilt_below + 3);

  /// What the components and the point masses are when the network says 0.
  static constexpr std::array<float, components> resting_log_scales{-1.2F, -0.7F, -0.4F, 0.2F};
  static constexpr std::array<float, components> resting_log_weights{-0.5F, 0.5F, 0, -1.5F};
  static constexpr float resting_pile_odds = -2;
  /// Added to the share of the rows around that lie in no point mass.
  static constexpr float least_unpiled = 0.03F;
  /// Logarithms from the network are limited to this, either way.
  static constexpr float limit = 8;
  /// The least mass of a bucket near the answer.
  static constexpr float floor = 1e-9F;
};

/// The network's outputs times this are the multiples of the corrections.
inline constexpr float gate_unit = 0.25F;

/// Of a latent value under the network's answer, point masses aside.
struct LatentSpread {
  float centre = 0;
  float deviation = 0;  ///< The geometric mean of its components' mean absolute deviations.
};

class TabularNetwork {
 public:
  TabularNetwork(const TransformerShape& shape, const ParameterSource& source,
                 Arithmetic arithmetic = Arithmetic::float32);

  [[nodiscard]] const TransformerShape& shape() const { return shape_; }
  [[nodiscard]] ContextCache read(const TableEncoder& table) const;

  /// For each query, the mass of each of the table's buckets.
  [[nodiscard]] std::vector<Floats> masses(const TableEncoder& table, const ContextCache& cache,
                                           const EncodedQueries& queries) const;
  [[nodiscard]] std::vector<LatentSpread> spreads(const TableEncoder& table,
                                                  const ContextCache& cache,
                                                  const EncodedQueries& queries) const;
  /// Queries by classes.
  [[nodiscard]] Matrix probabilities(const TableEncoder& table, const ContextCache& cache,
                                     const EncodedQueries& queries) const;

 private:
  /// One for each task.
  struct Embedding {
    Embedding(const ParameterSource& source, const std::string& name, int width);
    Linear straight;
    Linear hidden;
    Linear exit;
  };

  [[nodiscard]] Tokens embed(const TableEncoder& table, const Floats& rows) const;
  [[nodiscard]] Floats states(const TableEncoder& table, const ContextCache& cache,
                              const Floats& rows) const;

  [[nodiscard]] Floats number_heads(const TableEncoder& table, const ContextCache& cache,
                                    const Floats& rows) const;

  TransformerShape shape_;
  Embedding numbers_;
  Embedding classes_;
  Transformer transformer_;
  Norm norm_;
  Linear number_head_;
  Linear number_shortcut_;
  Linear class_row_;
  Linear class_own_;
  Linear class_hidden_;
  Linear class_head_;
};

}  // namespace posterity
