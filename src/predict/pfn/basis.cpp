#include "predict/pfn/basis.h"

#include <Eigen/Cholesky>
#include <cmath>

namespace posterity {

BasisLayer::BasisLayer(const ParameterSource& source, int inputs, int functions, bool trend)
    : frequencies_(source("basis.frequencies", {inputs, functions / 2})),
      amplitudes_(source("basis.amplitudes", {functions / 2})),
      noise_(source("basis.noise", {1})),
      slopes_(trend ? source("basis.slopes", {inputs + 1}) : nullptr),
      inputs_(inputs),
      pairs_(functions / 2) {}

double BasisLayer::noise() const {
  return BasisUnits::least_noise +
         std::exp(BasisUnits::noise * *noise_ + BasisUnits::resting_noise);
}

Eigen::MatrixXd BasisLayer::evaluate(const Floats& coordinates) const {
  const Index rows = std::ssize(coordinates) / inputs_;
  Eigen::MatrixXd values(2 * pairs_ + (slopes_ ? inputs_ + 1 : 0), rows);
  for (Index j = 0; j < pairs_; ++j) {
    const double amplitude =
        std::exp(BasisUnits::amplitude * amplitudes_[j]) / std::sqrt(pairs_ * noise());
    for (Index i = 0; i < rows; ++i) {
      double phase = 0;
      for (Index d = 0; d < inputs_; ++d) {
        phase +=
            BasisUnits::frequency * frequencies_[d * pairs_ + j] * coordinates[i * inputs_ + d];
      }
      values(j, i) = amplitude * std::cos(phase);
      values(pairs_ + j, i) = amplitude * std::sin(phase);
    }
  }
  for (Index d = 0; slopes_ && d <= inputs_; ++d) {
    const double slope = std::exp(BasisUnits::amplitude * slopes_[d] + BasisUnits::resting_slope) /
                         std::sqrt(noise());
    for (Index i = 0; i < rows; ++i) {
      values(2 * Index{pairs_} + d, i) = slope * (d == 0 ? 1 : coordinates[i * inputs_ + d - 1]);
    }
  }
  return values;
}

BasisFit BasisLayer::fit(const Floats& coordinates, const Floats& targets) const {
  const Eigen::MatrixXd values = evaluate(coordinates);
  Eigen::MatrixXd precision = Eigen::MatrixXd::Identity(values.rows(), values.rows());
  if (values.cols() > 0) precision.selfadjointView<Eigen::Lower>().rankUpdate(values);
  const Eigen::LLT<Eigen::MatrixXd> factor(precision);
  const Eigen::Map<const Eigen::VectorXf> y(targets.data(), std::ssize(targets));
  return {factor.matrixL(), factor.solve(values * y.cast<double>() / std::sqrt(noise()))};
}

// With the leverage h, a query's variance is v (1 + h). Leaving a known row out divides its
// residual by 1 - h, and gives the variance v / (1 - h).
Floats BasisLayer::describe(const BasisFit& fit, const Floats& coordinates,
                            std::span<const float> targets) const {
  Eigen::MatrixXd values = evaluate(coordinates);
  if (values.cols() == 0) return {};
  const Eigen::VectorXd fitted = values.transpose() * fit.mean * std::sqrt(noise());
  fit.root.triangularView<Eigen::Lower>().solveInPlace(values);
  Floats outputs(values.cols() * basis_outputs);
  for (Index i = 0; i < values.cols(); ++i) {
    const double leverage = values.col(i).squaredNorm();
    double mean = fitted[i];
    double variance = noise() * (1 + leverage);
    double surprise = 0;
    if (!targets.empty()) {
      const double kept = std::max(1 - leverage, 1e-12);
      const double residual = (targets[i] - mean) / kept;
      mean = targets[i] - residual;
      variance = noise() / kept;
      surprise = std::asinh(residual / std::sqrt(variance));
    }
    float* out = &outputs[i * basis_outputs];
    out[basis_mean] = static_cast<float>(mean);
    out[basis_log_sd] = static_cast<float>(std::log(variance) / 2);
    out[basis_surprise] = static_cast<float>(surprise);
    out[basis_square] = static_cast<float>(surprise * surprise);
  }
  return outputs;
}

}  // namespace posterity
