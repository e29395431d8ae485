#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "nn/model_file.h"

namespace posterity {

/// A run of steps with its own warm-up and decay to zero. The optimiser starts each afresh, so
/// the weights after one stage are all that the next needs.
struct Stage {
  std::int64_t steps = 0;
  std::int64_t warmup_steps = 0;
  int batch = 0;  ///< Data sets in a step.
  double learning_rate = 0;

  bool operator==(const Stage&) const = default;
};

struct Recipe {
  /// The [model] table as text, with the whole recipe under "recipe": a model file's metadata.
  Metadata metadata;
  std::string source;                      ///< What messages call it.
  std::map<std::string, int> model_lines;  ///< Where each entry of [model] stands.
  std::uint64_t seed = 0;
  double weight_decay = 0;
  bool muon = false;    ///< Muon moves the transformer's matrices, and AdamW the rest.
  bool cosine = false;  ///< The learning rate decays along a cosine, not a line.
  std::int64_t checkpoint_every = 0;
  int validation_sets = 0;
  std::vector<Stage> stages;
};

/// Throws InputError with the line and the cause.
[[nodiscard]] Recipe parse_recipe(const std::string& text, const std::string& source);

/// Throws InputError for an entry of [model] that is not among `keys` or those all models have.
void check_model_keys(const Recipe& recipe, std::vector<std::string_view> keys);

}  // namespace posterity
