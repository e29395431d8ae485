#include "posthoc/wrap/results.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "plot/json.h"

namespace posterity::wrap {
namespace {

/// The levels that `predict` gives too, with their quantiles of the standard normal.
constexpr std::array<std::pair<const char*, double>, 7> quantiles{{{"0.05", -1.6448536269514726},
                                                                   {"0.1", -1.2815515655446004},
                                                                   {"0.25", -0.6744897501960817},
                                                                   {"0.5", 0},
                                                                   {"0.75", 0.6744897501960817},
                                                                   {"0.9", 1.2815515655446004},
                                                                   {"0.95", 1.6448536269514726}}};

std::span<const double> cells(MatrixView values) {
  return {values.data(), static_cast<std::size_t>(values.rows() * values.cols())};
}

Index best_class(const Results& results, Index row) {
  const std::span<const double> probabilities = results.probabilities.row(row);
  return std::ranges::max_element(probabilities) - probabilities.begin();
}

nlohmann::json as_json(const NamedScores& scores) {
  return std::map<std::string, double>(scores.begin(), scores.end());
}

}  // namespace

Scores regression_scores(MatrixView targets, MatrixView means, MatrixView sds) {
  const RegressionScores s = score_regression(cells(targets), cells(means), cells(sds));
  return {{{"nll", s.nll}, {"rmse", s.rmse}, {"crps", s.crps}, {"cqm", s.cqm}}, s.coverage};
}

Scores classification_scores(MatrixView labels, MatrixView probabilities) {
  const std::vector<int> whole(cells(labels).begin(), cells(labels).end());
  const ClassificationScores s = score_classification(whole, probabilities);
  return {{{"nll", s.nll}, {"accuracy", s.accuracy}, {"brier", s.brier}, {"ece", s.ece}}, s.bins};
}

Grid first_rows(const Results& results) {
  Grid grid{{"row"}};
  if (!results.is_regression) grid[0] = {"row", "predicted", "probability"};
  for (Index c = 0; c < results.means.cols(); ++c) {
    grid[0].insert(grid[0].end(), {printable(results.outputs[c], 30), "sd"});
  }
  for (Index i = 0; i < std::min(results.rows(), rows_shown); ++i) {
    std::vector<std::string>& line = grid.emplace_back(1, std::to_string(i + 1));
    for (Index c = 0; c < results.means.cols(); ++c) {
      const double sd = results.sds(i, c);
      line.insert(line.end(), {rounded(results.means(i, c), sd / 100), rounded(sd, sd / 100)});
    }
    if (results.is_regression) continue;
    const Index best = best_class(results, i);
    line.insert(line.end(),
                {printable(results.outputs[best], 30), chance(results.probabilities(i, best))});
  }
  return grid;
}

Grid score_grid(const Results& results) {
  const NamedScores& plain_scores = results.plain_scores.named;
  Grid grid{{""}, {results.method}, {"model alone"}};
  for (const auto& [name, value] : results.scores.named) {
    grid[0].push_back(name);
    grid[1].push_back(fmt::format("{:.4g}", value));
    const auto plain = std::ranges::find(plain_scores, name, &NamedScores::value_type::first);
    grid[2].push_back(plain == plain_scores.end() ? "-" : fmt::format("{:.4g}", plain->second));
  }
  return grid;
}

std::string what_was_done(const Results& results) {
  const char* task = results.is_regression ? "regression" : "classification";
  std::string fit = results.fitted_rows > 0
                        ? fmt::format("Fitted {} for {} to {}.\n", results.method, task,
                                      counted(results.fitted_rows, "row"))
                        : fmt::format("Loaded a fit by {} for {}.\n", results.method, task);
  if (results.rows() == 0) return fit;
  return fmt::format("{}Predicted {}{}.\n", fit, counted(results.rows(), "row"),
                     results.is_regression ? "" : fmt::format(" by the {} link", results.link));
}

std::string summary(const Results& results) {
  std::string text = what_was_done(results);
  if (results.rows() > 0) text += lay_out(first_rows(results));
  if (results.rows() > rows_shown) text += "For all rows, pass --output or --json.\n";
  return results.scores.named.empty() ? text : text + lay_out(score_grid(results));
}

void write_json(const Results& results, const TextSink& sink) {
  nlohmann::json head{{"method", results.method},
                      {"task", results.is_regression ? "regression" : "classification"},
                      {results.is_regression ? "targets" : "classes", results.outputs},
                      {"columns", results.inputs},
                      {"warnings", results.warnings},
                      {"seconds", results.seconds}};
  if (!results.scores.named.empty()) {
    head["scores"] = as_json(results.scores.named);
    head["plain_scores"] = as_json(results.plain_scores.named);
  }
  if (results.probabilities.rows() > 0) head["link"] = results.link;
  JsonWriter writer(head, sink);
  const auto write = [&](std::string_view key, const Matrix& values) {
    if (values.cols() == 1) writer.column(key, values, 0);
    if (values.cols() > 1) writer.matrix(key, values);
  };
  write("probabilities", results.probabilities);
  write("mean", results.means);
  write("sd", results.sds);
  write("log_density", results.log_densities);
  const auto write_quantiles = [&] {
    for (const auto& [level, z] : quantiles) {
      Matrix values = results.means;
      for (std::size_t i = 0; i < cells(values).size(); ++i) {
        values.data()[i] += z * results.sds.data()[i];
      }
      write(level, values);
    }
  };
  if (results.means.rows() > 0) writer.object("quantiles", write_quantiles);
  writer.finish();
}

std::vector<AddedColumn> result_columns(const Results& results) {
  std::vector<AddedColumn> columns;
  if (!results.is_regression) {
    columns.push_back({.name = "predicted",
                       .value = [&](Index i) { return best_class(results, i); },
                       .levels = results.outputs});
  }
  for (Index c = 0; c < results.probabilities.cols(); ++c) {
    columns.push_back({"probability_" + results.outputs[c],
                       [&, c](Index i) { return results.probabilities(i, c); }, true});
  }
  for (Index c = 0; c < results.means.cols(); ++c) {
    const std::string of = results.means.cols() == 1 ? "" : "_" + results.outputs[c];
    columns.push_back({"mean" + of, [&, c](Index i) { return results.means(i, c); }});
    columns.push_back({"sd" + of, [&, c](Index i) { return results.sds(i, c); }});
    for (const auto& quantile : quantiles) {
      columns.push_back({fmt::format("quantile_{}{}", quantile.first, of), [&, c](Index i) {
                           return results.means(i, c) + quantile.second * results.sds(i, c);
                         }});
    }
    if (results.log_densities.rows() == 0) continue;
    columns.push_back(
        {"log_density" + of, [&, c](Index i) { return results.log_densities(i, c); }});
  }
  return columns;
}

}  // namespace posterity::wrap
