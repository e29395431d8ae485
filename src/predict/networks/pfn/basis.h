// A layer that regresses the known targets on learned basis functions. Softmax attention needs
// many blocks to solve the ill-conditioned systems behind nearly noise-free data; this takes one.
#pragma once

#include <span>
#include <vector>

#include "nn/layers.h"

namespace posterity {

/// Function pair j is a_j (cos w_j.x, sin w_j.x), with standard normal coefficients and noise of
/// variance v. The parameters are stored so that Adam's equal steps suit them all:
/// w = 2 frequencies, a = exp(4 amplitudes) sqrt(2 / functions), v = least_noise + exp(8 noise -
/// 6). A trend adds the functions b_0 and b_d x_d, with b = exp(4 slopes - 1).
struct BasisUnits {
  static constexpr double frequency = 2;
  static constexpr double amplitude = 4;
  static constexpr double resting_slope = -1;
  static constexpr double noise = 8;
  static constexpr double resting_noise = -6;
  static constexpr double least_noise = 2e-5;
};

/// What the layer tells the transformer about a row: a normal distribution for its target from the
/// other known rows, and for a known row the inverse hyperbolic sine of its z-score and that
/// squared.
enum BasisOutput : std::uint8_t { basis_mean, basis_log_sd, basis_surprise, basis_square };
inline constexpr int basis_outputs = 4;

/// With F the functions by the known rows and y their targets, both in units of the noise's
/// standard deviation, the fit solves the smaller of two equivalent systems: I + F^T F with the
/// right side y (the dual form), or I + F F^T with F y.
struct BasisFit {
  bool dual = false;
  Matrix values;                 ///< F, in the dual form.
  Matrix factor;                 ///< The upper triangular U, where the system is U^T U.
  std::vector<double> whitened;  ///< U^-T times the right side.
  Floats known;                  ///< The known rows by `basis_outputs`.
};

class BasisLayer {
 public:
  BasisLayer(const ParameterSource& source, int inputs, int functions, bool trend);

  /// Throws InputError if the weights are so large that the system cannot be solved.
  [[nodiscard]] BasisFit fit(std::span<const float> coordinates,
                             std::span<const float> targets) const;
  /// Queries by `basis_outputs`.
  [[nodiscard]] Floats describe(const BasisFit& fit, std::span<const float> coordinates) const;

 private:
  [[nodiscard]] double noise() const;
  [[nodiscard]] Index functions() const;
  /// F for some rows, with both sides padded by zeros to a multiple of `point_block`.
  [[nodiscard]] Matrix evaluate(std::span<const float> coordinates) const;
  [[nodiscard]] BasisFit fit_dual(std::span<const float> coordinates,
                                  std::span<const double> targets) const;
  [[nodiscard]] BasisFit fit_primal(std::span<const float> coordinates,
                                    std::span<const double> targets) const;

  const float* frequencies_;
  const float* amplitudes_;
  const float* noise_;
  const float* slopes_;  ///< Null without a trend.
  int inputs_;
  int pairs_;
};

}  // namespace posterity
