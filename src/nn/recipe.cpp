#include "nn/recipe.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/stored.h"
#include "base/text.h"
#include "base/toml.h"

namespace posterity {
namespace {

constexpr int format_version = 1;

[[noreturn]] void refuse(std::string_view source, std::int64_t line, std::string_view cause) {
  throw InputError(fmt::format("{}, line {}: {}.", source, line, printable(cause, 400)));
}

[[noreturn]] void refuse(const toml::source_region& where, std::string_view cause) {
  refuse(*where.path, where.begin.line, cause);
}

/// Each dot in a key nests a table, and toml++ recurses into them without a limit.
void check_nesting(std::string_view text, std::string_view source) {
  constexpr int max_dots = 200;
  std::int64_t line = 1;
  int dots = 0;
  for (const char c : text) {
    if (c == '\n') ++line, dots = 0;
    if (c == '.' && ++dots > max_dots) {
      refuse(source, line, fmt::format("a line may have up to {} dots", max_dots));
    }
  }
}

const toml::node& entry(const toml::table& table, std::string_view key) {
  const toml::node* node = table.get(key);
  if (node == nullptr) refuse(table.source(), fmt::format("this table needs \"{}\"", key));
  return *node;
}

const toml::table& as_table(const toml::node& node) {
  if (!node.is_table()) refuse(node.source(), "expected a table");
  return *node.as_table();
}

std::string unknown_key(std::string_view key, const std::vector<std::string_view>& keys) {
  return fmt::format("{} is unknown; expected {}", in_quotes(key), fmt::join(keys, ", "));
}

void allow_only(const toml::table& table, const std::vector<std::string_view>& keys) {
  for (const auto& [key, node] : table) {
    if (std::ranges::find(keys, key.str()) == keys.end()) {
      refuse(node.source(), unknown_key(key.str(), keys));
    }
  }
}

template <class T>
T number(const toml::table& table, std::string_view key, T least, T most) {
  const toml::node& node = entry(table, key);
  // toml++ converts 1e60 to a whole number before it checks that it fits.
  const bool fits = node.is_integer() || std::abs(node.value_or(HUGE_VAL)) < 2e9;
  const std::optional<T> value = fits ? node.value<T>() : std::nullopt;
  if (!value || !(*value >= least && *value <= most)) {
    refuse(node.source(), fmt::format("\"{}\" must be a {}number from {} to {}", key,
                                      std::is_integral_v<T> ? "whole " : "", least, most));
  }
  return *value;
}

/// Whether an entry that may be left out says `other` and not `usual`.
bool chooses(const toml::table& table, std::string_view key, std::string_view usual,
             std::string_view other) {
  const toml::node* node = table.get(key);
  if (node == nullptr) return false;
  const std::string value = node->value_or(std::string());
  if (value != usual && value != other) {
    refuse(node->source(), fmt::format("\"{}\" must be \"{}\" or \"{}\"", key, usual, other));
  }
  return value == other;
}

std::string as_text(const toml::node& node) {
  if (node.is_string()) return node.as_string()->get();
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (!node.is_floating_point()) refuse(node.source(), "expected text or a number");
  return fmt::format("{}", node.as_floating_point()->get());
}

Stage read_stage(const toml::table& table) {
  allow_only(table, {"steps", "warmup_steps", "batch", "learning_rate"});
  const auto steps = number<std::int64_t>(table, "steps", 1, 1'000'000'000);
  return {steps, number<std::int64_t>(table, "warmup_steps", 0, steps - 1),
          number(table, "batch", 1, 4096), number(table, "learning_rate", 0.0, 1.0)};
}

}  // namespace

Recipe parse_recipe(const std::string& text, const std::string& source) {
  check_file_size(source, text.size(), max_recipe_bytes);
  check_nesting(text, source);
  toml::table root;
  try {
    root = toml::parse(text, source);
  } catch (const toml::parse_error& error) {
    refuse(error.source(), error.description());
  }
  if (root.contains("format_version")) {
    const auto version = number<std::int64_t>(root, "format_version", 1, INT32_MAX);
    try {
      check_format_version(version, format_version);
    } catch (const InputError& error) {
      refuse(entry(root, "format_version").source(), error.what());
    }
  }
  allow_only(root, {"format_version", "model", "training", "stage"});
  const toml::table& training = as_table(entry(root, "training"));
  allow_only(training,
             {"seed", "optimiser", "decay", "weight_decay", "checkpoint_every", "validation_sets"});
  Recipe recipe{
      .metadata = {{"recipe", text}},
      .source = source,
      .seed = static_cast<std::uint64_t>(number<std::int64_t>(training, "seed", 0, INT64_MAX)),
      .weight_decay = number(training, "weight_decay", 0.0, 1.0),
      .muon = chooses(training, "optimiser", "adamw", "muon"),
      .cosine = chooses(training, "decay", "linear", "cosine"),
      .checkpoint_every = number<std::int64_t>(training, "checkpoint_every", 1, 1'000'000'000),
      .validation_sets = number(training, "validation_sets", 1, 1'000'000)};
  const toml::table& model = as_table(entry(root, "model"));
  for (const auto& [key, node] : model) {
    recipe.metadata.emplace(key.str(), as_text(node));
    recipe.model_lines.emplace(key.str(), node.source().begin.line);
  }
  const toml::node& stages = entry(root, "stage");
  if (!stages.is_array_of_tables()) refuse(stages.source(), "write each stage under [[stage]]");
  for (const toml::node& stage : *stages.as_array())
    recipe.stages.push_back(read_stage(as_table(stage)));
  return recipe;
}

void check_model_keys(const Recipe& recipe, std::vector<std::string_view> keys) {
  keys.insert(keys.begin(), {"name", "description", "architecture", "prior"});
  for (const auto& [key, line] : recipe.model_lines) {
    if (std::ranges::find(keys, key) == keys.end()) {
      refuse(recipe.source, line, unknown_key(key, keys));
    }
  }
}

}  // namespace posterity
