// Turns a panel of squared distances into covariances or weights.
#pragma once

#include <vector>

#include "kernels/panels.h"

namespace posterity {

/// The covariance e^-r (smooth (1 + r + r^2 / 3) + rough): Matern 5/2 plus Matern 1/2.
struct Matern {
  float smooth = 0;
  float rough = 0;
};

/// Replaces each r^2 by its covariance.
void to_covariances(Panel& squares, Matern matern);

/// Replaces each r^2 by its weight times the covariance's derivative in r^2, or by 0 where r is 0.
/// Returns the derivatives of the weighted sum of covariances in the two amplitudes.
Matern to_weighted_gradients(Panel& squares, const Panel& weights, Matern matern);

/// Replaces each r^2 by the covariance's derivative in it, or by 0 where r is 0. Adds to `smooth`
/// and `rough` the lines' two parts of the covariance, each line times its factor.
void to_slopes(Panel& squares, Matern matern, const float* factors, float* smooth, float* rough);

/// Replaces each r^2 by a weight in proportion to (r^2 + softening)^-4, such that each column sums
/// to one. Returns each column's least r^2.
std::vector<float> to_neighbour_weights(Panel& squares, float softening);

}  // namespace posterity
