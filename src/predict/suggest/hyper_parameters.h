// Choosing and drawing the hyper-parameters of the Gaussian process.
#pragma once

#include "predict/suggest/evidence.h"

namespace posterity::suggestion {

/// The models in each list count equally.
struct ProcessModels {
  /// The most probable under the Matern and the squared-exponential correlation, or under one of
  /// them if the trials clearly favour it. They guide the search, as well as draws do and faster.
  std::vector<WarpedProcess> modes;
  /// Draws from the posterior under the Matern correlation, for forecasts. The modes would be too
  /// sure of the points that they chose.
  std::vector<WarpedProcess> draws;
};

[[nodiscard]] ProcessModels fit_models(const Space& space, const Observations& observations,
                                       Random random);

}  // namespace posterity::suggestion
