// The data that post-hoc methods read. Link posterity::torch for the headers in this folder.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "posterity/errors.h"

namespace posterity::posthoc {

/// What a network is called with. Every tensor has one row for each example.
struct Inputs {
  Inputs() = default;
  Inputs(at::Tensor rows) : x(std::move(rows)) {}

  at::Tensor x;
  std::map<std::string, at::Tensor> extra;  ///< An attention mask, for example.
  std::string key;                          ///< The name of `x`, if it came in a dictionary.

  [[nodiscard]] std::int64_t rows() const { return x.size(0); }
  /// Applies `change` to every tensor.
  [[nodiscard]] Inputs map(const std::function<at::Tensor(const at::Tensor&)>& change) const;
  [[nodiscard]] Inputs slice(std::int64_t begin, std::int64_t end) const;
};

/// A row or token with this label counts for nothing, as in torch's cross-entropy.
inline constexpr std::int64_t ignored_label = -100;

struct Batch {
  Inputs inputs;
  /// Shaped like the outputs for regression. For classification, labels from 0: one for each row,
  /// or rows by tokens.
  at::Tensor targets;
};

/// A data set that can be read any number of times.
struct Batches {
  /// Gives the next batch, and nothing at the end.
  using Cursor = std::function<std::optional<Batch>()>;

  std::function<Cursor()> start;
  std::int64_t count = 0;  ///< Batches in a pass, or 0 if unknown. Only progress depends on it.
};

/// Rows in order or, given a seed, in a new order on each pass.
[[nodiscard]] Batches batches_of(const Inputs& inputs, const at::Tensor& targets,
                                 std::int64_t batch_size = 256,
                                 std::optional<std::uint64_t> shuffle = std::nullopt);

struct Progress {
  std::string_view stage;
  std::int64_t step = 0;
  std::int64_t steps = 0;  ///< 0 if unknown.
  std::optional<double> loss = std::nullopt;
};

/// Called after each batch or step, unless empty. What it throws ends the work.
using OnProgress = std::function<void(const Progress&)>;

}  // namespace posterity::posthoc
