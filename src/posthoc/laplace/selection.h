// Which of a network's parameters are treated as uncertain.
#pragma once

#include "posterity/posthoc/laplace.h"

namespace posterity::posthoc {

struct Selection {
  std::vector<std::int64_t> parameters;  ///< Rising.
  /// If defined, only these entries count. They index all the network's parameters, flattened.
  at::Tensor entries = {};
  FeatureReduction reduction = FeatureReduction::none;
  /// An embedding's block is not written out, which a diagonal over its weights does not need.
  bool sparse_embeddings = false;
};

/// The parameters that are not frozen, or all if every one is.
[[nodiscard]] Selection trainable_parameters(const Network& network);
/// A snapshot in which those are copies that take gradients.
[[nodiscard]] Network trainable_copy(const Network& network);
[[nodiscard]] Selection last_layer_parameters(const Network& network, const Inputs& example,
                                              const std::optional<std::string>& name);
/// Throws InputError unless the entries are distinct and in range.
[[nodiscard]] Selection chosen_entries(const Network& network, const at::Tensor& entries);

[[nodiscard]] std::vector<std::int64_t> integers_in(const at::Tensor& tensor);

}  // namespace posterity::posthoc
