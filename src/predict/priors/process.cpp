#include "predict/priors/process.h"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/cholesky.h"

namespace posterity {
namespace {

// The covariance takes 8 rows^2 bytes.
constexpr Index max_process_rows = 10'000;

}  // namespace

Process process_of(const GpPrior& prior, Index columns) {
  return {Correlation::squared_exponential, std::vector<double>(columns, prior.length),
          prior.variance, prior.noise_variance};
}

Process draw_process(const GpHyperPrior& prior, Index columns, Random& random) {
  Process process{Correlation::matern, std::vector<double>(columns),
                  random.gamma(prior.variance_shape) / prior.variance_rate, prior.noise_variance};
  for (double& length : process.lengths) {
    length = random.gamma(prior.length_shape) / prior.length_rate;
  }
  return process;
}

Matrix as_points(MatrixView rows) {
  Matrix points(rows.cols(), padded_points(rows.rows()));
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index c = 0; c < rows.cols(); ++c) points(c, i) = rows(i, c);
  }
  return points;
}

bool factor_targets(const Process& process, MatrixView points, Index count, Matrix& factor,
                    Matrix* gradients) {
  own_covariance(process.covariance(), points, factor.data(),
                 gradients == nullptr ? nullptr : gradients->data());
  for (Index i = 0; i < points.cols(); ++i) {
    std::ranges::fill(factor.row(i).subspan(count), 0.0);
    if (gradients != nullptr) std::ranges::fill(gradients->row(i).subspan(count), 0.0);
    factor(i, i) += i < count ? process.noise_variance : 1;
  }
  return factor_upper(factor.data(), points.cols());
}

void refuse_singular(const Process& process) {
  throw InputError(fmt::format(
      "the covariance of the rows is singular to working precision: a noise variance of {:g} is "
      "too small beside a signal variance of {:g}.",
      process.noise_variance, process.variance));
}

DataSet sample(const Process& process, Index rows, Random& random) {
  if (rows > max_process_rows) {
    throw InputError(fmt::format("a Gaussian process is drawn at up to {} rows, found {}.",
                                 max_process_rows, rows));
  }
  DataSet data{Matrix(rows, std::ssize(process.lengths)), std::vector<double>(rows)};
  for (Index i = 0; i < rows; ++i) {
    for (double& cell : data.inputs.row(i)) cell = random.uniform();
  }
  const Matrix points = as_points(data.inputs);
  Matrix factor(points.cols(), points.cols());
  if (!factor_targets(process, points, rows, factor)) refuse_singular(process);
  for (Index i = 0; i < rows; ++i) {
    const double noise = random.normal();
    for (Index j = i; j < rows; ++j) data.targets[j] += noise * factor(i, j);
  }
  return data;
}

}  // namespace posterity
