#pragma once

#include <cmath>

#include "posterity/answers.h"
#include "predict/rows.h"

namespace posterity {

/// Normal inputs, and the target that `target(row)` gives.
DataSet normal_table(Index rows, Index columns, int num_classes, Random& random, auto target) {
  DataSet table{Matrix(rows, columns), {}, num_classes, std::vector<bool>(columns)};
  for (Index i = 0; i < rows; ++i) {
    for (double& x : table.inputs.row(i)) x = random.normal();
    table.targets.push_back(target(table.inputs.row(i)));
  }
  return table;
}

inline DataSet some_rows(const DataSet& table, Index begin, Index end) {
  std::vector<Index> rows = all_positions(end);
  return take_rows(table, std::span(rows).subspan(begin));
}

inline const PredictModel& model() {
  static const PredictModel loaded = PredictModel::load("tabular");
  return loaded;
}

/// The answers for the rows from `known` on, given those before.
inline Answers answer_rest(const DataSet& table, Index known) {
  const DataSet rest = some_rows(table, known, table.inputs.rows());
  return answer(Predictor(model(), some_rows(table, 0, known)), rest.inputs, rest.targets);
}

inline AnswerScores score_rest(const DataSet& table, Index known) {
  return score(answer_rest(table, known), std::span(table.targets).subspan(known));
}

inline constexpr double seconds_a_day = 86'400;

/// One input, the time: a row for each day from Monday 1 March 2021, with `target(day)`.
DataSet daily_table(Index days, auto target) {
  DataSet table{.inputs = Matrix(days, 1), .is_time = {true}};
  for (Index i = 0; i < days; ++i) {
    table.inputs(i, 0) = static_cast<double>(18'687 + i) * seconds_a_day;
    table.targets.push_back(target(static_cast<double>(i)));
  }
  return table;
}

}  // namespace posterity
