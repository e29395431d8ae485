// How `KernelFit` learns its covariance.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/descent.h"
#include "predict/learners/kernel_fit.h"
#include "predict/learners/kernel_parts.h"

namespace posterity {

using namespace kernel_parts;

namespace {

/// A table of milliseconds stays one, and a longer one repays a more thorough search.
constexpr Index thorough_rows = 400;

float prior_precision(Index setting) { return setting < relevances_at ? 0.3F : 0.5F; }

float limited(Index setting, float logarithm) {
  return std::clamp(logarithm, -12.0F, setting < relevances_at ? 3.0F : 16.0F);
}

}  // namespace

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
  const std::vector<float> start = logs_;
  // The indicators of classes are far from normal, and a close fit of their evidence predicts
  // worse.
  const bool numeric = targets.rows() == 1;
  const bool is_thorough = rows >= thorough_rows;
  const Index batch = std::min<Index>(rows, numeric || is_thorough ? 128 : 80);
  const int steps = (numeric       ? 18
                     : is_thorough ? 32
                                   : 12) +
                    static_cast<int>(std::min<Index>(rows / 50, 16));
  std::vector<float> momentum(logs_.size());
  std::vector<float> power(logs_.size());
  std::vector<int> order = first_rows(rows);
  Index next = rows;
  for (int step = 0; step < steps; ++step) {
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
    const std::vector<float> pulls = prior_pull(start);
    const float rate =
        (numeric ? 0.8F : 0.4F) * (1 - 0.8F * static_cast<float>(step) / static_cast<float>(steps));
    const float fresh = std::max(1 / static_cast<float>(step + 1), 0.15F);
    for (Index k = 0; k < std::ssize(logs_); ++k) {
      const float gradient = (std::isfinite(gradients[k]) ? gradients[k] : 0) + coverage * pulls[k];
      momentum[k] += std::max(fresh, 0.4F) * (gradient - momentum[k]);
      power[k] += fresh * (gradient * gradient - power[k]);
      logs_[k] += rate * momentum[k] / (std::sqrt(power[k]) + 0.3F);
      logs_[k] = limited(k, logs_[k]);
    }
  }
  if (numeric && is_thorough) polish(terms, targets, start, random);
}

// Relevances are drawn towards their common shift, more than towards where they started.
std::vector<float> KernelFit::prior_pull(std::span<const float> start) const {
  const Index size = std::ssize(logs_);
  float shift = 0;
  for (Index k = relevances_at; k < size; ++k) {
    shift += (logs_[k] - start[k]) / static_cast<float>(size - relevances_at + 1);
  }
  std::vector<float> pulls(size);
  for (Index k = 0; k < size; ++k) {
    pulls[k] = prior_precision(k) * (start[k] + (k < relevances_at ? 0 : shift) - logs_[k]);
  }
  return pulls;
}

// Damped Newton steps on batches that are as dense as the fit will be, or nearer to that.
void KernelFit::polish(const Panel& terms, const Panel& targets, std::span<const float> start,
                       Random& random) {
  constexpr Index max_batch = 512;
  constexpr float memory = 0.8F;
  constexpr float damping = 0.3F;
  constexpr float longest_step = 2;  // In any one logarithm.
  constexpr float least_gain =
      1;  // The log evidence that a step must expect for another to follow.
  const Index rows = terms.cols();
  const Index size = std::ssize(logs_);
  const Index batch = std::min<Index>(rows, max_batch);
  const float coverage = static_cast<float>(batch) / static_cast<float>(rows);
  const int steps = rows > max_region_rows ? 8 : 6;
  Panel information(size, size);
  for (int step = 0; step < steps; ++step) {
    std::vector<int> chosen = first_rows(rows);
    if (step % 2 == 1) {
      chosen = neighbourhood(terms, batch, random);
    } else {
      random.shuffle(std::span(chosen));
      chosen.resize(batch);
    }
    // Earlier batches hold the settings back as far as their rows were other ones.
    mix_in(information, 0, memory * (1 - coverage), information);
    const std::vector<float> gradients =
        gradient(terms.pick_columns(chosen), targets.pick_columns(chosen), &information);
    const std::vector<float> pulls = prior_pull(start);
    Panel root = information;
    Panel slope(size, 1);
    for (Index k = 0; k < size; ++k) {
      root[k][k] += coverage * prior_precision(k) + damping;
      slope[k][0] = gradients[k] + coverage * pulls[k];
    }
    invert_root(root, damping);
    const Panel change = product(root, product(root, slope, Form::lower), Form::lower_transposed);
    if (!std::isfinite(column_squares(change)[0])) return;
    float longest = 1;
    for (Index k = 0; k < size; ++k)
      longest = std::max(longest, std::abs(change[k][0]) / longest_step);
    for (Index k = 0; k < size; ++k) logs_[k] = limited(k, logs_[k] + change[k][0] / longest);
    if (step > 0 && product(change, slope, Form::transposed)[0][0] / 2 < least_gain) return;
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

// With M the covariance's derivative in r^2, the entry i for a coordinate x is the sum over j of
// M_ij (x_i - x_j)^2 a_j, which takes the products of M with a, x a and x^2 a.
Panel KernelFit::changes(const Points& points, Panel squares, const Panel& solved) const {
  const Index rows = squares.rows();
  const Index count = points.coordinates.rows();
  const float* a = solved[0];
  Panel out(std::ssize(logs_), rows);
  to_slopes(squares, matern(), a, out[smooth_at], out[rough_at]);
  std::copy_n(product(product(solved, points.additive.transposed()), points.additive)[0], rows,
              out[additive_at]);
  Panel powers(2 * count + 1, rows);
  for (Index i = 0; i < rows; ++i) out[noise_at][i] = noise() * (powers[2 * count][i] = a[i]);
  for (Index j = 0; j < count; ++j) {
    const float* x = points.coordinates[j];
    for (Index i = 0; i < rows; ++i) powers[2 * j + 1][i] = x[i] * (powers[2 * j][i] = x[i] * a[i]);
  }
  const Panel sums = product(powers, squares);
  for (Index j = 0; j < count; ++j) {
    const float* x = points.coordinates[j];
    for (Index i = 0; i < rows; ++i) {
      out[relevances_at + groups_[j]][i] +=
          x[i] * (x[i] * sums[2 * count][i] - 2 * sums[2 * j][i]) + sums[2 * j + 1][i];
    }
  }
  return out;
}

// With a = K^-1 y, the derivative is the sum of (a a' - K^-1) dK / 2 over all entries. The mean of
// the observed and the expected information is (dK a)' K^-1 (dK a) / 2, and needs no trace.
std::vector<float> KernelFit::gradient(const Panel& terms, const Panel& targets,
                                       Panel* information) const {
  const Index rows = terms.cols();
  const Points points = place(terms);
  Panel squares = squared_distances(points.coordinates, points.coordinates);
  Panel root = squares;
  to_root(root, points.additive, least_jitter);
  Panel weights = product(root, root, Form::both_lower);
  const Panel solved = product(targets, weights);
  if (information != nullptr) {
    const Panel whitened =
        product(root, changes(points, squares, solved).transposed(), Form::lower);
    mix_in(product(whitened, whitened, Form::transposed), 0.5F, 1, *information);
  }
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
