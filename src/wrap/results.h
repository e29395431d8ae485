// What `posterity wrap` found, as a summary, as JSON and as a table.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "posterity/table.h"

namespace posterity::wrap {

using NamedScores = std::vector<std::pair<std::string, double>>;

struct Results {
  std::string method;
  bool is_regression = true;
  std::vector<std::string> inputs;   ///< The columns that were read.
  std::vector<std::string> outputs;  ///< The targets' names, or the classes.
  std::string link;
  Index fitted_rows = 0;  ///< 0 for a fit that was loaded.

  // Rows by outputs, or empty. The last is there if the rows came with targets.
  Matrix probabilities, means, sds, log_densities;
  /// Of the method and of the model alone, if the rows came with targets.
  NamedScores scores, plain_scores;

  std::vector<std::string> warnings;
  double seconds = 0;
};

/// Regression has one score for all outputs: the mean of their marginal scores.
[[nodiscard]] NamedScores regression_scores(MatrixView targets, MatrixView means, MatrixView sds);
[[nodiscard]] NamedScores classification_scores(MatrixView labels, MatrixView probabilities);

[[nodiscard]] std::string summary(const Results& results);
void write_json(const Results& results, int threads, const TextSink& sink);
/// They refer to `results`.
[[nodiscard]] std::vector<AddedColumn> result_columns(const Results& results);

}  // namespace posterity::wrap
