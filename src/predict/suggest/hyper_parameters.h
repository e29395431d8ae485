// Choosing and drawing the hyper-parameters of the Gaussian process.
#pragma once

#include "predict/suggest/evidence.h"

namespace posterity::suggestion {

struct WeightedProcess {
  WarpedProcess model;
  double weight = 1;
};

struct ProcessModels {
  /// The most probable under the Matern and the squared-exponential correlation, or under one of
  /// them if the trials clearly favour it. They guide the search equally, as well as draws do and
  /// faster.
  std::vector<WarpedProcess> modes;
  /// Draws from the posterior under the Matern correlation, for forecasts. The modes would be too
  /// sure of the points that they chose. The weights sum to 1.
  std::vector<WeightedProcess> draws;
};

[[nodiscard]] ProcessModels fit_models(const Space& space, const Observations& observations,
                                       Random random);

}  // namespace posterity::suggestion
