// Takes rows out of data sets, and puts answers together.
#pragma once

#include <algorithm>
#include <span>

#include "posterity/answers.h"

namespace posterity {

[[nodiscard]] inline DataSet take_rows(const DataSet& data, std::span<const Index> rows) {
  DataSet part{
      Matrix(std::ssize(rows), data.inputs.cols()), {}, data.num_classes, data.is_category};
  for (const Index i : rows) {
    std::ranges::copy(data.inputs.row(i), part.inputs.row(std::ssize(part.targets)).begin());
    part.targets.push_back(data.targets[i]);
  }
  return part;
}

/// Room for `rows` answers of the same kind as `like`.
[[nodiscard]] Answers blank_answers(const Answers& like, Index rows);
void copy_answer(const Answers& from, Index row, Answers& to, Index place);

}  // namespace posterity
