// The rows of a data file, as a post-hoc method takes them.
#pragma once

#include "posterity/posthoc/exported.h"
#include "posthoc/wrap/wrap.h"

namespace posterity::wrap {

/// Reads a file once, for any number of questions about it.
class DataFile {
 public:
  /// A name that ends in .safetensors has the tensors "x" and perhaps "y". Any other is a table,
  /// whose layout is judged by what is `known` from an earlier one.
  DataFile(const std::string& path, ReadOptions options, const Columns& known = {});

  /// `asked` with its lists split and its names as this file spells them. Unless it names the
  /// inputs, they are all other columns but those in `ignore`. Identifiers, dates and text are left
  /// out if there is no network, or if that gives it as many inputs as it takes.
  [[nodiscard]] Columns resolve(const Columns& asked, const std::vector<std::string>& ignore,
                                const std::optional<posthoc::ExportedNetwork>& network);

  /// In the network's shape and type, or else with the predictions as the tensor "outputs".
  /// Throws InputError for a missing value. Adds to the columns' formats, as does `targets`.
  [[nodiscard]] posthoc::Inputs inputs(Columns& columns,
                                       const std::optional<posthoc::ExportedNetwork>& network);

  /// Whether every row has its targets. Warns if only some have.
  [[nodiscard]] bool has_targets(const Columns& columns);
  /// Rows by targets in float64. A class is given by its position.
  [[nodiscard]] at::Tensor targets(Columns& columns);

  /// What --output repeats: for tensors, a column of row numbers.
  [[nodiscard]] Table table() const;
  [[nodiscard]] char decimal() const { return decimal_; }
  [[nodiscard]] const Diagnostics& warnings() const { return warnings_; }

 private:
  void leave_out_strays(Columns& columns, const std::optional<posthoc::ExportedNetwork>& network);
  [[nodiscard]] at::Tensor numbers(const std::vector<std::string>& names, Columns& columns);
  [[nodiscard]] at::Tensor labels(const Columns& columns) const;

  std::string path_;
  std::optional<Table> table_;
  std::map<std::string, at::Tensor> tensors_;
  Diagnostics warnings_;
  char decimal_ = '.';
};

}  // namespace posterity::wrap
