#include "predict/learners/blend.h"

#include <algorithm>
#include <cmath>

namespace posterity {

// Newton's method on the log loss, with a normal prior around 1.
float best_inverse_temperature(const Panel& scores, std::span<const float> labels,
                               std::span<const float> row_weights) {
  const Index rows = std::min(scores.cols(), std::max<Index>(100'000 / scores.rows(), 200));
  constexpr double precision = 6;
  double inverse_temperature = 1;
  for (int step = 0; step < 3; ++step) {
    double gradient = precision * (1 - inverse_temperature);
    double curvature = precision;
    for (Index i = 0; i < rows; ++i) {
      float top = scores[0][i];
      for (Index c = 1; c < scores.rows(); ++c) top = std::max(top, scores[c][i]);
      float total = 0;
      float first = 0;
      float second = 0;
      for (Index c = 0; c < scores.rows(); ++c) {
        const float gap = std::max(scores[c][i] - top, -12.0F);
        const float odds = gap == 0 ? 1 : std::exp(static_cast<float>(inverse_temperature) * gap);
        total += odds, first += odds * gap, second += odds * gap * gap;
      }
      gradient +=
          row_weights[i] *
          (std::max(scores[static_cast<Index>(labels[i])][i] - top, -12.0F) - first / total);
      curvature += row_weights[i] * (second / total - first * first / (total * total));
    }
    inverse_temperature = std::clamp(inverse_temperature + gradient / curvature,
                                     std::max(inverse_temperature / 2, 0.4), 4.0);
  }
  return static_cast<float>(inverse_temperature);
}

void to_log_probabilities(Panel& scores, float inverse_temperature) {
  for (Index i = 0; i < scores.cols(); ++i) {
    float top = scores[0][i];
    for (Index c = 1; c < scores.rows(); ++c) top = std::max(top, scores[c][i]);
    float total = 0;
    for (Index c = 0; c < scores.rows(); ++c) {
      scores[c][i] = std::max(inverse_temperature * (scores[c][i] - top), -12.0F);
      total += std::exp(scores[c][i]);
    }
    const float shift = std::log(total);
    for (Index c = 0; c < scores.rows(); ++c) scores[c][i] -= shift;
  }
}

// Minimises w' G w plus a ridge, by exact moves of weight between pairs of fits. G holds the
// products of the fits' errors, in which a wild row counts only as much as a large one.
std::vector<float> weigh_means(std::span<const Panel> fits, std::span<const float> targets,
                               std::span<const float> row_weights) {
  const Index count = std::ssize(fits);
  const Index rows = std::ssize(targets);
  Panel errors(count, rows);
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < rows; ++i) errors[k][i] = fits[k][0][i] - targets[i];
  }
  const std::vector<float> sizes = column_squares(errors);
  float typical = 1e-12F;
  for (const float size : sizes) typical += size / static_cast<float>(rows);
  for (Index i = 0; i < rows; ++i) {
    const float factor = std::sqrt(row_weights[i]) / std::sqrt(1 + sizes[i] / (6 * typical));
    for (Index k = 0; k < count; ++k) errors[k][i] *= factor;
  }
  Panel gram = product(errors, errors.transposed());
  float least = gram[0][0];
  for (Index k = 1; k < count; ++k) least = std::min(least, gram[k][k]);
  for (Index k = 0; k < count; ++k) gram[k][k] += 6 * least / static_cast<float>(rows) + 1e-9F;

  std::vector<float> weights(count, 1 / static_cast<float>(count));
  for (int sweep = 0; sweep < 20; ++sweep) {
    for (Index a = 1; a < count; ++a) {
      for (Index b = 0; b < a; ++b) {
        float gradient = 0;
        for (Index k = 0; k < count; ++k) gradient += (gram[a][k] - gram[b][k]) * weights[k];
        const float curvature = std::max(gram[a][a] + gram[b][b] - 2 * gram[a][b], 1e-9F);
        const float moved = std::clamp(gradient / curvature, -weights[b], weights[a]);
        weights[a] -= moved;
        weights[b] += moved;
      }
    }
  }
  return weights;
}

// Expectation-maximisation, with half a row's worth of credit for each fit.
std::vector<float> weigh_probabilities(std::span<const Panel> fits, std::span<const float> labels,
                                       std::span<const float> row_weights) {
  const Index count = std::ssize(fits);
  const Index rows = std::ssize(labels);
  Panel chances(count, rows);
  for (Index k = 0; k < count; ++k) {
    for (Index i = 0; i < rows; ++i)
      chances[k][i] = std::exp(fits[k][static_cast<Index>(labels[i])][i]);
  }
  const Panel by_row = chances.transposed();
  Panel weights(1, count);
  std::fill_n(weights[0], count, 1 / static_cast<float>(count));
  const float credit = 0.5F;
  for (int step = 0; step < 60; ++step) {
    Panel mixed = product(weights, chances);
    for (Index i = 0; i < rows; ++i) mixed[0][i] = row_weights[i] / mixed[0][i];
    const Panel gains = product(mixed, by_row);
    for (Index k = 0; k < count; ++k) {
      weights[0][k] = (weights[0][k] * gains[0][k] + credit) /
                      (static_cast<float>(rows) + credit * static_cast<float>(count));
    }
  }
  return {weights[0], weights[0] + count};
}

Panel mix(std::span<const Panel> fits, std::span<const float> weights, bool logarithms) {
  Panel mixed(fits[0].rows(), fits[0].cols());
  for (Index c = 0; c < mixed.rows(); ++c) {
    for (Index i = 0; i < mixed.cols(); ++i) {
      float sum = 0;
      for (Index k = 0; k < std::ssize(fits); ++k) {
        sum += weights[k] * (logarithms ? std::exp(fits[k][c][i]) : fits[k][c][i]);
      }
      mixed[c][i] = logarithms ? std::log(sum) : sum;
    }
  }
  return mixed;
}

}  // namespace posterity
