// What the text, the plots and the page of a prediction share: checked findings, and wording.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plot/html.h"
#include "posterity/predict_report.h"

namespace posterity {

struct PredictStory : PredictFindings {
  /// Throws InputError if the parts do not fit together.
  explicit PredictStory(const PredictFindings& findings);

  /// Of the new rows that have a target; its `rows` is 0 if none has.
  AnswerScores new_scores;
  AnswerScores new_constant;  ///< Those of the constant guess on the same rows.
  /// The known rows of each class.
  std::vector<Index> class_sizes;

  [[nodiscard]] bool is_regression() const { return known.data.task() == Task::regression; }
  [[nodiscard]] const Variable& target() const { return known.schema.target; }
  [[nodiscard]] const std::vector<Variable>& inputs() const { return known.schema.inputs; }

  /// "accel predicted for 20 new rows"
  [[nodiscard]] std::string headline() const;
  /// The task, and the reason for it.
  [[nodiscard]] std::string task() const;
  /// What the model read.
  [[nodiscard]] std::string method() const;
  /// How a reference engine's run went; empty for the network.
  [[nodiscard]] std::string engine_run() const;
  /// Which known rows were held out.
  [[nodiscard]] std::string folds() const;
  [[nodiscard]] std::vector<KeyFigure> figures(const AnswerScores& scores,
                                               const AnswerScores& constant) const;
  /// A header, and then the inputs with the largest mean contributions, at most `count`.
  [[nodiscard]] Grid importance(Index count) const;
  /// What the contributions are parts of.
  [[nodiscard]] std::string explained() const;
  /// What the joint draws say of the new rows' total, or of each class's number of rows.
  [[nodiscard]] Grid totals() const;
  /// A header, and then the answers for at most `count` new rows.
  [[nodiscard]] Grid first_answers(Index count) const;
  /// At most `count` classes: the commonest, in their own order.
  [[nodiscard]] std::vector<Index> main_classes(Index count) const;
};

[[nodiscard]] std::string_view flag_value(PredictEngine engine);
[[nodiscard]] std::string_view flag_value(Task task);

}  // namespace posterity
