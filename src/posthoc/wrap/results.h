// What `posterity wrap` found, as a summary, as JSON, as a table and as a page.
#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "plot/wording.h"
#include "posterity/scores.h"
#include "posterity/table.h"

namespace posterity::wrap {

using NamedScores = std::vector<std::pair<std::string, double>>;

struct Scores {
  NamedScores named;
  Reliability calibration;
};

struct Results {
  std::string title;  ///< The name of the file whose rows were predicted.
  std::string method;
  bool is_regression = true;
  std::vector<std::string> inputs;   ///< The columns that were read.
  std::vector<std::string> outputs;  ///< The targets' names, or the classes.
  std::string link;
  Index fitted_rows = 0;  ///< 0 for a fit that was loaded.

  // Rows by outputs, or empty. The last is there if the rows came with targets.
  Matrix probabilities, means, sds, log_densities;
  /// Of the method and of the model alone, if the rows came with targets.
  Scores scores, plain_scores;

  std::vector<std::string> warnings;
  double seconds = 0;

  [[nodiscard]] Index rows() const { return std::max(means.rows(), probabilities.rows()); }
};

/// Regression has one score for all outputs: the mean of their marginal scores.
[[nodiscard]] Scores regression_scores(MatrixView targets, MatrixView means, MatrixView sds);
[[nodiscard]] Scores classification_scores(MatrixView labels, MatrixView probabilities);

// What the summary and the page share.
inline constexpr Index rows_shown = 10;
[[nodiscard]] std::string what_was_done(const Results& results);
[[nodiscard]] Grid first_rows(const Results& results);
[[nodiscard]] Grid score_grid(const Results& results);

[[nodiscard]] std::string summary(const Results& results);
/// A whole page with no script and no outside resource.
[[nodiscard]] std::string report_html(const Results& results);
void write_json(const Results& results, const TextSink& sink);
/// They refer to `results`.
[[nodiscard]] std::vector<AddedColumn> result_columns(const Results& results);

}  // namespace posterity::wrap
