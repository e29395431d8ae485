// Rows with targets, and what a prediction model takes of them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

enum class Task : std::uint8_t { regression, classification };

/// Rows with their targets.
struct DataSet {
  Matrix inputs;                ///< NaN marks a missing cell.
  std::vector<double> targets;  ///< Numbers, or classes counted from 0.
  int num_classes = 0;          ///< 0 for regression.
  /// Empty, or for each column whether its values are codes of categories, counted from 0.
  std::vector<bool> is_category = {};
  /// Empty, or for each column what warnings and errors call it.
  std::vector<std::string> names = {};
  /// Empty, or for each column whether its values are times, in seconds since 1970.
  std::vector<bool> is_time = {};
  /// Empty, or each row's relative weight, as in a survey: scaling them all changes nothing.
  std::vector<double> weights = {};
  /// Empty, or each row's subject, by any number. Answers and scores are then for new subjects.
  std::vector<Index> groups = {};

  [[nodiscard]] bool has_category(Index j) const { return !is_category.empty() && is_category[j]; }
  [[nodiscard]] bool has_time(Index j) const { return !is_time.empty() && is_time[j]; }
  [[nodiscard]] double weight(Index row) const { return weights.empty() ? 1 : weights[row]; }
  [[nodiscard]] Task task() const {
    return num_classes == 0 ? Task::regression : Task::classification;
  }
};

/// What a model was trained for.
struct PredictCard {
  std::string name;
  std::string description;
  std::string prior;
  bool regression = false;
  int max_classes = 0;      ///< 0 for a model that does not classify.
  int min_columns = 1;      ///< Narrower tables are refused,
  int max_columns = 0;      ///< and so are wider ones.
  int max_rows = 0;         ///< More known rows are answered with a warning.
  bool missing = false;     ///< Whether it takes missing cells.
  bool categories = false;  ///< Whether it takes category columns.
  bool times = false;       ///< Whether it takes times.
  bool weights = false;     ///< Whether it takes weights and groups.
};

}  // namespace posterity
