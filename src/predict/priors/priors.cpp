#include "predict/priors/priors.h"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <string_view>

#include "predict/priors/process.h"

namespace posterity {
namespace {

void check_positive(std::string_view name, double value) {
  if (value > 0 && std::isfinite(value)) return;
  throw InputError(fmt::format("the prior's {} must be positive, found {}.", name, value));
}

}  // namespace

void check_draw_shape(Index rows, Index columns) {
  if (rows >= 0 && columns >= 1) return;
  throw InputError(fmt::format(
      "a data set needs 0 or more rows and 1 or more columns, found {} and {}.", rows, columns));
}

void check(const GpPrior& prior) {
  check_positive("length", prior.length);
  check_positive("variance", prior.variance);
  check_positive("noise_variance", prior.noise_variance);
}

void check(const GpHyperPrior& prior) {
  check_positive("length_shape", prior.length_shape);
  check_positive("length_rate", prior.length_rate);
  check_positive("variance_shape", prior.variance_shape);
  check_positive("variance_rate", prior.variance_rate);
  check_positive("noise_variance", prior.noise_variance);
}

void check(const BnnPrior& prior) { check_positive("hidden", prior.hidden); }

DataSet sample(const GpPrior& prior, Index rows, Index columns, Random& random) {
  check(prior);
  check_draw_shape(rows, columns);
  return sample(process_of(prior, columns), rows, random);
}

DataSet sample(const GpHyperPrior& prior, Index rows, Index columns, Random& random) {
  check(prior);
  check_draw_shape(rows, columns);
  return sample(draw_process(prior, columns, random), rows, random);
}

// The softmax depends on the difference of the two logits alone, whose weights have variance 2.
DataSet sample(const BnnPrior& prior, Index rows, Index columns, Random& random) {
  check(prior);
  check_draw_shape(rows, columns);
  Matrix units(prior.hidden, columns + 2);  // Each unit's weights, its bias, and its weight out.
  for (Index h = 0; h < prior.hidden; ++h) {
    for (double& weight : units.row(h)) weight = random.normal();
  }
  const double bias = random.normal();
  DataSet data{Matrix(rows, columns), std::vector<double>(rows), 2};
  for (Index i = 0; i < rows; ++i) {
    const std::span<double> x = data.inputs.row(i);
    for (double& cell : x) cell = random.normal();
    double output = bias;
    for (Index h = 0; h < prior.hidden; ++h) {
      const double sum = std::inner_product(x.begin(), x.end(), &units(h, 0), units(h, columns));
      const double unit =
          prior.activation == Activation::tanh ? 1 - 2 / (1 + std::exp(2 * sum)) : sum;
      output += units(h, columns + 1) * unit;
    }
    data.targets[i] = random.chance(1 / (1 + std::exp(-std::numbers::sqrt2 * output))) ? 1 : 0;
  }
  return data;
}

}  // namespace posterity
