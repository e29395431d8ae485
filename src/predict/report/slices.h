// The prediction along one input at a time.
#pragma once

#include <vector>

#include "predict/report/story.h"

namespace posterity {

/// Answers for a typical known row, with one input set to each of `values` in turn.
struct Slice {
  Index column = 0;
  std::vector<double> values;  ///< Rising: even steps over the range, or the commonest levels.
  Answers answers = {};
  /// The range of the median, or the widest range of a class's probability.
  double effect = 0;
};

/// One for each input, the largest effect first. The typical row has each number's median and each
/// category's commonest level. A lone input's slice spans the new rows too.
[[nodiscard]] std::vector<Slice> slices_of(const PredictStory& story);

/// At most `most` of the positions 0 to count - 1, evenly spread and with both ends.
[[nodiscard]] std::vector<Index> spread_over(Index count, Index most);

}  // namespace posterity
