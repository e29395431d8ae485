// How `KernelFit` learns its covariance.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "predict/learners/kernel_fit.h"
#include "predict/learners/kernel_parts.h"

namespace posterity {

using namespace kernel_parts;

KernelFit::KernelFit(const Panel& terms, const Panel& targets, std::vector<int> groups,
                     std::span<const float> variances, float noise, Random random)
    : groups_(std::move(groups)) {
  const Index rows = terms.cols();
  const std::vector<float> squares = row_products(terms, terms);
  for (Index t = 0; t < terms.rows(); ++t) {
    if (t == 0 || variances[t] * squares[t] > noise) {
      additive_.emplace_back(t, std::sqrt(std::min(variances[t], 1.0F)));
    }
  }
  // Half of the relevance starts out shared equally, and half as the additive model has it.
  const int count = groups_.back() + 1;
  std::vector<float> effects(count);
  for (Index j = 0; j < std::ssize(groups_); ++j) {
    effects[groups_[j]] += variances[j + 1] * squares[j + 1];
  }
  const float total = std::accumulate(effects.begin(), effects.end(), 1e-9F);
  logs_ = {0, std::log(0.3F * noise), -3, std::log(0.5F * noise)};
  for (const float effect : effects) {
    logs_.push_back(std::log(0.35F * (1 / static_cast<float>(count) + effect / total)));
  }
  const std::vector<float> start = logs_;
  climb(terms, targets, random);

  // The climb can mistake fine structure for noise. So try a covariance that reaches only the
  // nearest rows, and climb again from there if it does better.
  if (rows < 32 || targets.rows() > 1) return;
  const std::vector<int> near = neighbourhood(terms, std::min<Index>(rows, 96), random);
  const Panel near_terms = terms.pick_columns(near);
  const Panel near_targets = targets.pick_columns(near);
  const Panel coordinates = place(near_terms).coordinates;
  Panel gaps = squared_distances(coordinates, coordinates);
  for (Index i = 0; i < gaps.rows(); ++i) gaps[i][i] = 1e12F;
  std::vector<float> nearest = to_neighbour_weights(gaps, 1);
  std::ranges::sort(nearest);
  if (nearest[nearest.size() / 2] < 1e-12F) return;
  const float zoom = -std::log(nearest[nearest.size() / 2]);
  const std::vector<float> broad = logs_;
  const float to_beat = evidence(near_terms, near_targets) + 4;
  const float rest = logs_[noise_at];
  logs_ = start;
  logs_[smooth_at] = rest;
  logs_[rough_at] = logs_[noise_at] = rest - 3;
  logs_[additive_at] = 0;
  for (Index k = relevances_at; k < std::ssize(logs_); ++k) logs_[k] = broad[k] + zoom;
  if (evidence(near_terms, near_targets) > to_beat) {
    climb(terms, targets, random);
  } else {
    logs_ = broad;
  }
}

std::vector<int> KernelFit::neighbourhood(const Panel& terms, Index size, Random& random) const {
  std::vector<int> rows = first_rows(std::min(terms.cols(), max_region_rows));
  if (size >= std::ssize(rows)) return rows;
  std::vector<float> squares(rows.size());
  const Index centre = random.below(std::ssize(rows));
  for (Index j = 0; j < std::ssize(groups_); ++j) {
    const float relevance = std::exp(logs_[relevances_at + groups_[j]]);
    const float* x = terms[j + 1];
    for (Index i = 0; i < std::ssize(rows); ++i) {
      squares[i] += relevance * (x[i] - x[centre]) * (x[i] - x[centre]);
    }
  }
  put_lowest_first(rows, squares.data(), size);
  rows.resize(size);
  return rows;
}

// Adam on the evidence of batches of rows, under normal priors on the logarithms. Every other batch
// is a neighbourhood, since scattered rows say little about short distances.
void KernelFit::climb(const Panel& terms, const Panel& targets, Random& random) {
  const Index rows = terms.cols();
  const int count = groups_.back() + 1;

  const std::vector<float> start = logs_;
  // The indicators of classes are far from normal, and a close fit of their evidence predicts
  // worse.
  const bool numeric = targets.rows() == 1;
  // A table of milliseconds stays one, and a longer one repays a more thorough search.
  const bool is_thorough = rows >= 400;
  const Index usual_batch = is_thorough ? 256 : numeric ? 128 : 80;
  const int steps = static_cast<int>(is_thorough ? std::min<Index>(60 + rows / 100, 100)
                                                 : (numeric ? 18 : 12) + rows / 50);
  std::vector<float> momentum(logs_.size());
  std::vector<float> power(logs_.size());
  std::vector<int> order = first_rows(rows);
  Index next = rows;
  for (int step = 0; step < steps; ++step) {
    // The last third of a thorough search sees rows as dense as the fit will, or nearer to that.
    const bool is_closing = is_thorough && numeric && 3 * step >= 2 * steps;
    const Index batch = std::min(rows, is_closing ? 2 * usual_batch : usual_batch);
    const float coverage = static_cast<float>(batch) / static_cast<float>(rows);
    std::vector<int> chosen = first_rows(rows);
    if (batch < rows && step % 2 == 1) {
      chosen = neighbourhood(terms, batch, random);
    } else if (batch < rows) {
      if (next + batch > rows) random.shuffle(std::span(order)), next = 0;
      chosen.assign(order.begin() + next, order.begin() + next + batch);
      next += batch;
    }
    const std::vector<float> gradients =
        gradient(terms.pick_columns(chosen), targets.pick_columns(chosen));
    float shift = 0;
    for (Index k = relevances_at; k < std::ssize(logs_); ++k) {
      shift += (logs_[k] - start[k]) / static_cast<float>(count + 1);
    }
    const float rate =
        (numeric ? 0.8F : 0.4F) * (1 - 0.8F * static_cast<float>(step) / static_cast<float>(steps));
    const float fresh = std::max(1 / static_cast<float>(step + 1), 0.15F);
    for (Index k = 0; k < std::ssize(logs_); ++k) {
      const float pull =
          k < relevances_at ? (start[k] - logs_[k]) * 0.3F : (start[k] + shift - logs_[k]) * 0.5F;
      const float gradient = (std::isfinite(gradients[k]) ? gradients[k] : 0) + coverage * pull;
      momentum[k] += std::max(fresh, 0.4F) * (gradient - momentum[k]);
      power[k] += fresh * (gradient * gradient - power[k]);
      logs_[k] += rate * momentum[k] / (std::sqrt(power[k]) + 0.3F);
      logs_[k] = std::clamp(logs_[k], -12.0F, k < relevances_at ? 3.0F : 16.0F);
    }
  }
}

float KernelFit::evidence(const Panel& terms, const Panel& targets) const {
  const Points points = place(terms);
  Panel root = squared_distances(points.coordinates, points.coordinates);
  to_root(root, points.additive, least_jitter);
  float sum = 0;
  for (Index i = 0; i < root.rows(); ++i) sum += std::log(root[i][i]);
  for (const float square : column_squares(product(root, targets.transposed(), Form::lower))) {
    sum -= square / static_cast<float>(2 * targets.rows());
  }
  return sum;
}

// With a = K^-1 y, the derivative is the sum of (a a' - K^-1) dK / 2 over all entries.
std::vector<float> KernelFit::gradient(const Panel& terms, const Panel& targets) const {
  const Index rows = terms.cols();
  const Points points = place(terms);
  Panel squares = squared_distances(points.coordinates, points.coordinates);
  Panel root = squares;
  to_root(root, points.additive, least_jitter);
  Panel weights = product(root, root, Form::both_lower);
  const Panel solved = product(targets, weights);
  Panel negated = solved;
  const auto outputs = static_cast<float>(targets.rows());
  for (float& x : std::span(negated[0], negated[negated.rows()])) x /= -outputs;
  add_product(negated, solved, Form::transposed, weights);

  // The indicators of c classes count as more than one output, but as fewer than c - 1.
  const float factor = -std::sqrt(std::max(outputs - 1, 1.0F)) / 2;
  std::vector<float> gradients(logs_.size());
  for (Index i = 0; i < rows; ++i) gradients[noise_at] += weights[i][i];
  gradients[noise_at] *= noise();
  for (const float part : row_products(product(points.additive, weights), points.additive)) {
    gradients[additive_at] += part;
  }
  const Matern amplitudes = to_weighted_gradients(squares, weights, matern());
  gradients[smooth_at] = amplitudes.smooth * matern().smooth;
  gradients[rough_at] = amplitudes.rough * matern().rough;
  // The sum of M_ij (x_i - x_j)^2 is -2 x' (M - diag(M 1)) x.
  Panel ones(1, rows);
  std::fill_n(ones[0], rows, 1.0F);
  const Panel sums = product(ones, squares);
  for (Index i = 0; i < rows; ++i) squares[i][i] -= sums[0][i];
  const std::vector<float> forms =
      row_products(product(points.coordinates, squares), points.coordinates);
  for (Index j = 0; j < std::ssize(groups_); ++j)
    gradients[relevances_at + groups_[j]] -= 2 * forms[j];
  for (float& gradient : gradients) gradient *= factor;
  return gradients;
}

}  // namespace posterity
