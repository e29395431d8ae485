// A user's sampler, behind the checks that name what is wrong with a draw.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "posterity/priors.h"
#include "posterity/train.h"

namespace posterity {

class CheckedPrior {
 public:
  /// Draws the survey.
  CheckedPrior(OwnPrior prior, std::uint64_t seed);

  /// With its rows shuffled, so that a sampler may return them sorted. Clusters are renumbered from
  /// 0 and counted in `num_classes`. Throws InputError for a draw that cannot be learned from.
  /// Call it from one thread at a time.
  [[nodiscard]] DataSet draw(Random random) const;

  [[nodiscard]] const OwnPrior& prior() const { return prior_; }
  /// Draws that show the prior's sizes and units. No step learns from them.
  [[nodiscard]] const std::vector<DataSet>& survey() const { return survey_; }
  /// The first of the survey: as many as a model's file keeps.
  [[nodiscard]] std::span<const DataSet> kept() const;

 private:
  OwnPrior prior_;
  std::vector<DataSet> survey_;
};

/// How many of a draw's rows may be known; an eighth are kept as queries.
[[nodiscard]] constexpr Index most_known(Index rows) { return rows - std::max<Index>(rows / 8, 1); }

/// One draw as `CheckedPrior` makes it, but in the sampler's order of rows.
[[nodiscard]] DataSet checked_draw(const OwnPrior& prior, Random& random);

}  // namespace posterity
