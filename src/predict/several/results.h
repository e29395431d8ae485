// Several targets for programs to read: JSON, and the columns that are added to a table.
#pragma once

#include "posterity/several_targets.h"

namespace posterity {

/// `answers` and `draws` are of the new rows. Either may be empty.
void write_json(const JointFindings& findings, const JointAnswers& answers, MatrixView draws,
                double seconds, const TextSink& sink);

/// They borrow from the arguments.
[[nodiscard]] std::vector<AddedColumn> result_columns(const JointData& known,
                                                      const JointAnswers& answers,
                                                      MatrixView draws);

}  // namespace posterity
