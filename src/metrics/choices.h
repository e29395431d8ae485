// How often the most probable answer is right, whatever it was chosen among.
#pragma once

#include <span>

#include "posterity/scores.h"

namespace posterity {

struct Choice {
  double probability = 1;  ///< Above 0.
  bool is_right = false;
};

/// As in `ClassificationScores`.
struct ChoiceScores {
  double accuracy = 0;
  double ece = 0;
  Reliability bins;
};

[[nodiscard]] ChoiceScores score_choices(std::span<const Choice> choices, int num_bins);

}  // namespace posterity
