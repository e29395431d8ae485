#include "predict/networks/pfn/basis.h"

#include <algorithm>
#include <cmath>

#include "base/eigen.h"
#include "kernels/cholesky.h"
#include "kernels/processes.h"
#include "posterity/errors.h"

namespace posterity {
namespace {

Matrix identity_matrix(Index size) {
  Matrix identity(size, size);
  as_eigen(identity).diagonal().setOnes();
  return identity;
}

/// From the system in `fit.factor` and its right side in `fit.whitened`.
void solve_system(BasisFit& fit) {
  if (!factor_upper(fit.factor.data(), fit.factor.rows())) {
    throw InputError(
        "The weights of the model's least-squares layer are too large to compute with.");
  }
  solve_factor(fit.factor.data(), fit.whitened);
}

/// For each column, its product with `weights` and with itself.
struct ColumnSums {
  ColumnSums(const Matrix& matrix, std::span<const double> weights)
      : products(matrix.cols()), squares(matrix.cols()) {
    for (Index k = 0; k < matrix.rows(); ++k) {
      const std::span row = matrix.row(k);
      const double weight = weights.empty() ? 0 : weights[k];
      for (Index i = 0; i < matrix.cols(); ++i) {
        products[i] += weight * row[i];
        squares[i] += row[i] * row[i];
      }
    }
  }

  std::vector<double> products;
  std::vector<double> squares;
};

/// From columns of the right side to their fitted values and the squares of their whitened lengths.
ColumnSums whiten_columns(const BasisFit& fit, Matrix columns) {
  solve_factor(fit.factor.data(), columns.rows(), columns.data(), columns.cols());
  return {columns, fit.whitened};
}

/// The mean and the variance are in units of the noise, whose standard deviation is `unit`.
void append_outputs(double mean, double variance, double surprise, double unit, Floats& out) {
  for (const double value :
       {unit * mean, std::log(unit * unit * variance) / 2, surprise, surprise * surprise}) {
    out.push_back(static_cast<float>(value));
  }
}

/// Leaving out a known row of leverage h divides its residual by 1 - h, which is `kept`, and gives
/// it the variance 1 / (1 - h).
void append_left_out(double target, double residual, double kept, double unit, Floats& out) {
  kept = std::max(kept, 1e-12);
  append_outputs(target - residual / kept, 1 / kept, std::asinh(residual / std::sqrt(kept)), unit,
                 out);
}

}  // namespace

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

Index BasisLayer::functions() const { return 2 * pairs_ + (slopes_ ? inputs_ + 1 : 0); }

Matrix BasisLayer::evaluate(std::span<const float> coordinates) const {
  const Index rows = std::ssize(coordinates) / inputs_;
  Matrix points(inputs_, padded_points(rows));
  for (Index i = 0; i < rows; ++i) {
    for (Index d = 0; d < inputs_; ++d) points(d, i) = coordinates[i * inputs_ + d];
  }
  const double variance = noise();
  Matrix frequencies(pairs_, inputs_);
  std::vector<double> amplitudes(pairs_);
  for (Index j = 0; j < pairs_; ++j) {
    amplitudes[j] = std::exp(BasisUnits::amplitude * amplitudes_[j]) / std::sqrt(pairs_ * variance);
    for (Index d = 0; d < inputs_; ++d) {
      frequencies(j, d) = BasisUnits::frequency * frequencies_[d * pairs_ + j];
    }
  }
  Matrix values(padded_points(functions()), points.cols());
  fill_waves(frequencies, amplitudes.data(), points, values.data());
  as_eigen(values).rightCols(points.cols() - rows).setZero();
  for (Index d = 0; slopes_ && d <= inputs_; ++d) {
    const double slope = std::exp(BasisUnits::amplitude * slopes_[d] + BasisUnits::resting_slope) /
                         std::sqrt(variance);
    for (Index i = 0; i < rows; ++i) {
      values(2 * Index{pairs_} + d, i) = slope * (d == 0 ? 1 : points(d - 1, i));
    }
  }
  return values;
}

BasisFit BasisLayer::fit(std::span<const float> coordinates, std::span<const float> targets) const {
  const double unit = std::sqrt(noise());
  std::vector<double> scaled(targets.begin(), targets.end());
  for (double& y : scaled) y /= unit;
  // A query costs more in the dual form, so it is left somewhat before the systems are equal.
  return 3 * std::ssize(targets) < 2 * functions() ? fit_dual(coordinates, scaled)
                                                   : fit_primal(coordinates, scaled);
}

// The system's solution holds the residuals, and the diagonal of its inverse each 1 - h.
BasisFit BasisLayer::fit_dual(std::span<const float> coordinates,
                              std::span<const double> targets) const {
  const Index size = padded_points(std::ssize(targets));
  BasisFit fit{
      true, evaluate(coordinates), identity_matrix(size), {targets.begin(), targets.end()}};
  fit.whitened.resize(size);
  add_crossed(fit.values, fit.values, fit.factor.data());
  solve_system(fit);
  Matrix root(size, size);
  invert_factor(fit.factor.data(), size, root.data());
  const auto [residuals, kept] = ColumnSums(root, fit.whitened);
  const double unit = std::sqrt(noise());
  for (Index i = 0; i < std::ssize(targets); ++i) {
    append_left_out(targets[i], residuals[i], kept[i], unit, fit.known);
  }
  return fit;
}

BasisFit BasisLayer::fit_primal(std::span<const float> coordinates,
                                std::span<const double> targets) const {
  constexpr Index strip = 64;  // Rows at a time, whose values stay in the cache.
  const Index rows = std::ssize(targets);
  const auto values_from = [&](Index first) {
    return evaluate(coordinates.subspan(first * inputs_, std::min(strip, rows - first) * inputs_));
  };
  const Index size = padded_points(functions());
  BasisFit fit{.factor = identity_matrix(size), .whitened = std::vector<double>(size)};
  for (Index first = 0; first < rows; first += strip) {
    Matrix values = values_from(first);
    Matrix by_row(std::min(strip, rows - first), size);
    as_eigen(by_row) = as_eigen(values).leftCols(by_row.rows()).transpose();
    add_crossed(by_row, by_row, fit.factor.data());
    const ColumnSums sums(by_row, targets.subspan(first));
    for (Index j = 0; j < size; ++j) fit.whitened[j] += sums.products[j];
  }
  solve_system(fit);
  const double unit = std::sqrt(noise());
  for (Index first = 0; first < rows; first += strip) {
    const auto [fitted, leverages] = whiten_columns(fit, values_from(first));
    for (Index i = 0; i < std::min(strip, rows - first); ++i) {
      const double y = targets[first + i];
      append_left_out(y, y - fitted[i], 1 - leverages[i], unit, fit.known);
    }
  }
  return fit;
}

// A query of leverage h has the variance 1 + h. In the dual form, h is its prior variance less what
// the known rows explain.
Floats BasisLayer::describe(const BasisFit& fit, std::span<const float> coordinates) const {
  Matrix columns = evaluate(coordinates);
  std::vector<double> prior;
  if (fit.dual) {
    prior = ColumnSums(columns, {}).squares;
    Matrix across(fit.values.cols(), columns.cols());
    add_crossed(fit.values, columns, across.data());
    columns = std::move(across);
  }
  const auto [means, squares] = whiten_columns(fit, std::move(columns));
  const double unit = std::sqrt(noise());
  Floats outputs;
  for (Index i = 0; i < std::ssize(coordinates) / inputs_; ++i) {
    const double leverage = fit.dual ? std::max(prior[i] - squares[i], 0.0) : squares[i];
    append_outputs(means[i], 1 + leverage, 0, unit, outputs);
  }
  return outputs;
}

}  // namespace posterity
