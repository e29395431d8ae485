#include "metrics/convergence.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace posterity {
namespace {

double mean_of(std::span<const double> values) {
  return std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
}

// The mean over the rows of their autocovariance; each row has mean 0.
double autocovariance(const Matrix& centred, Index lag) {
  double sum = 0;
  for (Index c = 0; c < centred.rows(); ++c) {
    const std::span<const double> row = centred.row(c);
    sum += std::transform_reduce(row.begin() + lag, row.end(), row.begin(), 0.0);
  }
  return sum / static_cast<double>(centred.rows() * centred.cols());
}

}  // namespace

TraceSummary summarize(MatrixView draws) {
  const std::span<const double> all(draws.data(), draws.rows() * draws.cols());
  const auto total = static_cast<double>(all.size());
  const auto [low, high] = std::ranges::minmax(all);
  if (high - low <= 1e-9 * std::abs(high)) return {.mean = mean_of(all), .effective_draws = total};

  const Index length = draws.cols() / 2;
  Matrix centred(2 * draws.rows(), length);
  std::vector<double> means;
  for (Index half = 0; half < centred.rows(); ++half) {
    const std::span<const double> chain = draws.row(half / 2);
    const std::span<const double> part = half % 2 == 0 ? chain.first(length) : chain.last(length);
    means.push_back(mean_of(part));
    for (Index i = 0; i < length; ++i) centred(half, i) = part[i] - means.back();
  }
  const double grand_mean = mean_of(means);
  double between = 0;
  for (const double mean : means) between += (mean - grand_mean) * (mean - grand_mean);
  between /= static_cast<double>(means.size() - 1);
  const double variance = autocovariance(centred, 0);
  const double within = variance * static_cast<double>(length) / static_cast<double>(length - 1);
  const double pooled = variance + between;
  if (pooled == 0) return {.mean = mean_of(all), .effective_draws = total};

  // Chains that disagree never decorrelate, and the last lag keeps them from taking quadratic time.
  const Index last_lag = std::min<Index>(length - 1, 2000);
  const auto correlation = [&](Index lag) {
    return lag == 0 ? 1 : 1 - (within - autocovariance(centred, lag)) / pooled;
  };
  double time = -1;
  for (Index lag = 0; lag < last_lag; lag += 2) {
    const double pair = correlation(lag) + correlation(lag + 1);
    if (pair <= 0) break;
    time += 2 * pair;
  }
  const double effective = total / std::max(time, 1.0);
  return {mean_of(all), std::sqrt(pooled / effective), std::sqrt(pooled / within), effective};
}

}  // namespace posterity
