#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace posterity {

/// A run of steps with its own warm-up and linear decay to zero.
struct Stage {
  std::int64_t steps = 0;
  std::int64_t warmup_steps = 0;
  int batch = 0;  ///< Data sets in a step.
  double learning_rate = 0;
};

struct Recipe {
  /// The [model] table as text, with the whole recipe under "recipe": a model file's metadata.
  std::map<std::string, std::string> metadata;
  std::uint64_t seed = 0;
  double weight_decay = 0;
  std::int64_t checkpoint_every = 0;
  int validation_sets = 0;
  std::vector<Stage> stages;
};

/// Throws InputError with the line and the cause.
[[nodiscard]] Recipe read_recipe(const std::filesystem::path& path);

}  // namespace posterity
