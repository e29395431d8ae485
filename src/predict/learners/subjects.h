// How far the rows of one subject go together, beyond what their inputs say.
#pragma once

#include <span>

#include "kernels/panels.h"
#include "predict/learners/coded_targets.h"

namespace posterity {

struct SubjectEffects {
  /// For numbers, the correlation of two of a subject's errors. For classes, the chance that two
  /// of its rows owe their classes to one draw.
  double within = 0;
  /// The share of an error's variance that all new rows have in common, because the known subjects'
  /// effects do not average 0.
  double common = 0;

  /// `blend` is outputs by rows, from fits that left each row's subject out. The subjects are
  /// numbered from 0.
  [[nodiscard]] static SubjectEffects of(const CodedTargets& targets, const Panel& blend,
                                         std::span<const Index> subjects);
  void store(Archive& archive);
};

}  // namespace posterity
