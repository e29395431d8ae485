// A layer that regresses the known targets on learned basis functions. Softmax attention needs
// many blocks to solve the ill-conditioned systems behind nearly noise-free data; this takes one.
#pragma once

#include "base/eigen.h"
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

/// The coefficients' posterior. Its size does not depend on the number of rows.
struct BasisFit {
  Eigen::MatrixXd root;  ///< The lower Cholesky factor of the precision.
  Eigen::VectorXd mean;
};

class BasisLayer {
 public:
  BasisLayer(const ParameterSource& source, int inputs, int functions, bool trend);

  [[nodiscard]] BasisFit fit(const Floats& coordinates, const Floats& targets) const;
  /// Rows by `basis_outputs`. `targets` is given for the rows of the fit, and empty for queries.
  [[nodiscard]] Floats describe(const BasisFit& fit, const Floats& coordinates,
                                std::span<const float> targets) const;

 private:
  [[nodiscard]] double noise() const;
  /// Functions by rows, in units of the noise's standard deviation.
  [[nodiscard]] Eigen::MatrixXd evaluate(const Floats& coordinates) const;

  const float* frequencies_;
  const float* amplitudes_;
  const float* noise_;
  const float* slopes_;  ///< Null without a trend.
  int inputs_;
  int pairs_;
};

}  // namespace posterity
