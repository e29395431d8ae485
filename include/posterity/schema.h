// From tables to the rows that a model takes. docs/tables.md says which columns are used.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/data_set.h"
#include "posterity/table.h"

namespace posterity {

/// An input or a target, with what it takes to read the same column from another table.
struct Variable : NumberColumn {
  /// Empty for numbers. For a category or classes: sorted, and each value is a position here.
  std::vector<std::string> levels = {};
  bool is_time = false;  ///< Its values are then seconds since 1970, on their own clock.
  /// For times: whether 01/02/2024 is in February. Empty if no known cell needed it.
  std::optional<bool> day_first = std::nullopt;
  /// For times: the offsets from UTC that known cells state, in rising seconds.
  std::vector<double> offsets = {};
  std::string zone = {};  ///< For times whose source names a place, such as "Europe/Berlin".

  [[nodiscard]] bool is_category() const { return !levels.empty(); }
};

struct Schema {
  std::vector<Variable> inputs;
  Variable target;
  std::string group = {};  ///< The name of the column of subjects, if there is one.
};

/// Names match exactly, or else regardless of case and of what stands between words.
struct InputChoice {
  std::vector<std::string> columns = {};  ///< Leave empty for every number and category column.
  std::vector<std::string> ignore = {};
  std::vector<std::string> categories = {};  ///< Categories, even if written as numbers.
  /// Whether 01/02/2024 is in February. Leave empty for the cells to settle it.
  std::optional<bool> day_first = std::nullopt;
  /// For `read_known`: the column of the rows' relative weights, and that of their subjects.
  /// Neither is an input.
  std::optional<std::string> weights = std::nullopt;
  std::optional<std::string> group = std::nullopt;
};

/// The inputs of a table.
struct Inputs {
  Matrix values;  ///< Rows by `columns`, with NaN for a missing cell.
  std::vector<Variable> columns;
  Diagnostics warnings;  ///< Every guess that was made, and every column left out.
  char decimal = '.';    ///< The decimal mark for results that are added to the table.
};

/// Reads the numbers, categories and times that `model` can take, in the table's order, leaving
/// out identifiers and free text. Throws InputError for a cell that cannot be read, a missing
/// cell that the model cannot take, or a table with no input.
[[nodiscard]] Inputs choose_inputs(const Table& table, const PredictCard& model,
                                   const InputChoice& choice = {});

/// The inputs of a clustering. A category's cells are positions in its levels.
struct ClusterInputs : Inputs {
  std::vector<Category> profiled = {};  ///< The table's other categories, for the profiles.
};

/// For the `levels` of `ClusterOptions` and `ImputeOptions`.
[[nodiscard]] std::vector<int> level_counts(std::span<const Variable> columns);

/// Reads every number and category, in the table's order, leaving out identifiers, dates, free
/// text, and constant and empty columns. Throws InputError for a cell that cannot be read, or a
/// table with no input.
[[nodiscard]] ClusterInputs choose_cluster_inputs(const Table& table,
                                                  const InputChoice& choice = {});

/// Reads the columns that were chosen from an earlier table, by name and in that order. A level
/// that they lack is coded as their number of levels.
[[nodiscard]] ClusterInputs match_cluster_inputs(const Table& table,
                                                 std::span<const Variable> columns);

/// A column as relative weights. Throws InputError at a cell that is missing or negative, or if all
/// are 0.
[[nodiscard]] std::vector<double> read_row_weights(const Table& table, std::string_view name);

struct KnownRows {
  DataSet data;
  Schema schema;
  /// Why the task is what it is, such as "the target holds words"; empty if the caller chose it.
  std::string reason = {};
  Diagnostics warnings = {};
};

/// Reads the rows that have a value in the column `target`, with inputs as from `choose_inputs`.
/// Leave `task` empty to infer it from the model and the target.
[[nodiscard]] KnownRows read_known(const Table& table, std::string_view target,
                                   const PredictCard& model, const InputChoice& choice = {},
                                   std::optional<Task> task = std::nullopt);

struct NewRows {
  /// A level that the known rows lack is coded as the number of known levels.
  Matrix inputs;
  /// Empty if the table has no target. NaN for a row without one, or with a class never seen.
  std::vector<double> targets = {};
  Diagnostics warnings = {};
  char decimal = '.';  ///< The decimal mark for results that are added to the table.
  /// Each row's subject, if the schema and the table have that column.
  std::vector<Index> groups = {};
};

/// Reads the schema's columns by name, in any order and among any others. The target may be absent.
[[nodiscard]] NewRows read_new(const Table& table, const Schema& schema, const PredictCard& model);

}  // namespace posterity
