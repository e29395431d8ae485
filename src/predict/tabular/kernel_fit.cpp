#include "predict/tabular/kernel_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/parallel.h"

namespace posterity {
namespace {

/// Positions among the parameters.
enum : std::uint8_t { smooth_at, rough_at, additive_at, noise_at, relevances_at };

/// Single precision needs at least this share of a row's prior variance to be noise.
constexpr float least_jitter = 2e-5F;

std::vector<int> first_rows(Index count) {
  std::vector<int> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  return rows;
}

/// Puts the `count` rows of lowest key first, in a way that no standard library can vary.
void put_lowest_first(std::vector<int>& rows, const float* keys, Index count) {
  std::vector<std::pair<float, int>> keyed(rows.size());
  for (Index i = 0; i < std::ssize(rows); ++i) keyed[i] = {keys[i], rows[i]};
  std::ranges::nth_element(keyed, keyed.begin() + count);
  for (Index i = 0; i < std::ssize(rows); ++i) rows[i] = keyed[i].second;
  std::sort(rows.begin(), rows.begin() + count);
}

void scatter(const Panel& by_row, std::span<const int> rows, Panel& out) {
  for (Index i = 0; i < std::ssize(rows); ++i) {
    for (Index k = 0; k < out.rows(); ++k) out[k][rows[i]] = by_row[i][k];
  }
}

KernelEstimates blank_estimates(Index outputs, Index rows) {
  return {{Panel(outputs, rows), std::vector<float>(rows)},
          Panel(outputs, rows),
          std::vector<float>(rows)};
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
  const int count = groups_.back() + 1;

  const std::vector<float> start = logs_;
  // The indicators of classes are far from normal, and a close fit of their evidence predicts
  // worse.
  const bool numeric = targets.rows() == 1;
  const Index batch = std::min<Index>(rows, rows > max_region_rows ? 256 : numeric ? 128 : 80);
  const int steps = static_cast<int>(std::min<Index>((numeric ? 18 : 12) + rows / 50, 80));
  const float coverage = static_cast<float>(batch) / static_cast<float>(rows);
  std::vector<float> momentum(logs_.size());
  std::vector<float> power(logs_.size());
  std::vector<int> order = first_rows(rows);
  Index next = rows;
  for (int step = 0; step < steps; ++step) {
    std::vector<int> chosen = first_rows(rows);
    if (batch < rows && step % 2 == 1) {
      chosen = neighbourhood(terms, batch, random);
    } else if (batch < rows) {
      if (next + batch > rows) random.shuffle(std::span(order)), next = 0;
      chosen.assign(order.begin() + next, order.begin() + next + batch);
      next += batch;
    }
    const std::vector<float> slopes =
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
      const float slope = (std::isfinite(slopes[k]) ? slopes[k] : 0) + coverage * pull;
      momentum[k] += std::max(fresh, 0.4F) * (slope - momentum[k]);
      power[k] += fresh * (slope * slope - power[k]);
      logs_[k] += rate * momentum[k] / (std::sqrt(power[k]) + 0.3F);
      logs_[k] = std::clamp(logs_[k], -12.0F, k < relevances_at ? 3.0F : 16.0F);
    }
  }
}

float KernelFit::noise() const { return std::exp(logs_[noise_at]); }

Matern KernelFit::matern() const { return {std::exp(logs_[smooth_at]), std::exp(logs_[rough_at])}; }

KernelFit::Points KernelFit::place(const Panel& terms) const {
  const auto scale = [&](Index term, float factor, float* out) {
    std::transform(terms[term], terms[term + 1], out, [factor](float x) { return factor * x; });
  };
  const Index count = std::ssize(additive_);
  Points points{Panel(std::ssize(groups_), terms.cols()), Panel(count, terms.cols())};
  for (Index j = 0; j < std::ssize(groups_); ++j) {
    scale(j + 1, std::exp(logs_[relevances_at + groups_[j]] / 2), points.coordinates[j]);
  }
  const float amplitude = std::exp(logs_[additive_at] / 2);
  for (Index j = 0; j < count; ++j) {
    scale(additive_[j].first, amplitude * additive_[j].second, points.additive[j]);
  }
  return points;
}

void KernelFit::to_root(Panel& squares, const Panel& additive, float jitter) const {
  to_covariances(squares, matern());
  add_product(additive, additive, Form::symmetric, squares);
  const float variance = noise();
  for (Index i = 0; i < squares.rows(); ++i) squares[i][i] += variance + jitter * squares[i][i];
  invert_root(squares, variance + jitter * matern().smooth);
}

// Hundreds of equal rows can make the rounded covariance indefinite. That shows as a row that is
// known better than its noise allows, and more jitter is then tried.
std::vector<float> KernelFit::find_root(Region& region) const {
  for (region.jitter = least_jitter;; region.jitter *= 10) {
    to_root(region.root, region.points.additive, region.jitter);
    std::vector<float> precisions = column_squares(region.root);
    const float least = noise() + region.jitter * (matern().smooth + matern().rough);
    const auto is_sound = [least](float precision) { return precision * least < 2; };
    if (region.jitter > 0.01F || std::ranges::all_of(precisions, is_sound)) return precisions;
    region.root = squared_distances(region.points.coordinates, region.points.coordinates);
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
  std::vector<float> slopes(logs_.size());
  for (Index i = 0; i < rows; ++i) slopes[noise_at] += weights[i][i];
  slopes[noise_at] *= noise();
  for (const float part : row_products(product(points.additive, weights), points.additive)) {
    slopes[additive_at] += part;
  }
  const Matern amplitudes = to_weighted_slopes(squares, weights, matern());
  slopes[smooth_at] = amplitudes.smooth * matern().smooth;
  slopes[rough_at] = amplitudes.rough * matern().rough;
  // The sum of M_ij (x_i - x_j)^2 is -2 x' (M - diag(M 1)) x.
  Panel ones(1, rows);
  std::fill_n(ones[0], rows, 1.0F);
  const Panel sums = product(ones, squares);
  for (Index i = 0; i < rows; ++i) squares[i][i] -= sums[0][i];
  const std::vector<float> forms =
      row_products(product(points.coordinates, squares), points.coordinates);
  for (Index j = 0; j < std::ssize(groups_); ++j)
    slopes[relevances_at + groups_[j]] -= 2 * forms[j];
  for (float& slope : slopes) slope *= factor;
  return slopes;
}

// Halves the rows across their longest axis, which a few power iterations find.
void KernelFit::divide(const Panel& coordinates, std::vector<int> rows, Index fork) {
  const Index count = std::ssize(rows);
  if (count <= max_region_rows) {
    std::ranges::sort(rows);
    forks_[fork].region = std::ssize(regions_);
    regions_.push_back({.rows = std::move(rows)});
    return;
  }
  const Panel own = coordinates.pick_columns(rows);
  const Panel by_row = own.transposed();
  Panel direction(1, own.rows());
  for (Index j = 0; j < own.rows(); ++j) direction[0][j] = std::cos(static_cast<float>(j));
  for (int step = 0; step < 4; ++step) {
    Panel along = product(direction, own);
    const float mean =
        std::accumulate(along[0], along[0] + count, 0.0F) / static_cast<float>(count);
    for (float& x : std::span(along[0], count)) x -= mean;
    direction = product(along, by_row);
    const float length = std::sqrt(row_products(direction, direction)[0]) + 1e-20F;
    for (float& x : std::span(direction[0], own.rows())) x /= length;
  }
  put_lowest_first(rows, product(direction, own)[0], count / 2);
  const std::array middle{rows[count / 2]};
  const Index below = std::ssize(forks_);
  forks_[fork] = {direction, product(direction, coordinates.pick_columns(middle))[0][0], below};
  forks_.resize(below + 2);
  divide(coordinates, {rows.begin(), rows.begin() + count / 2}, below);
  divide(coordinates, {rows.begin() + count / 2, rows.end()}, below + 1);
}

void KernelFit::add_neighbours(const Region& region, Panel squares, std::span<const int> rows,
                               KernelEstimates& estimates) const {
  const std::vector<float> nearest = to_neighbour_weights(squares, 0.008F * typical_square_);
  scatter(product(region.targets, squares, Form::transposed).transposed(), rows,
          estimates.neighbours);
  for (Index i = 0; i < std::ssize(rows); ++i)
    estimates.nearest[rows[i]] = nearest[i] / typical_square_;
}

KernelEstimates KernelFit::fit(const Panel& terms, const Panel& targets, int threads,
                               const std::function<void()>& poll) {
  const Points all = place(terms);
  const std::vector<float> spreads = row_products(all.coordinates, all.coordinates);
  typical_square_ =
      2 * std::accumulate(spreads.begin(), spreads.end(), 1e-9F) / static_cast<float>(terms.cols());
  forks_.resize(1);
  divide(all.coordinates, first_rows(terms.cols()), 0);

  KernelEstimates left_out = blank_estimates(targets.rows(), terms.cols());
  const auto fit_region = [&](Index r) {
    Region& region = regions_[r];
    const Index count = std::ssize(region.rows);
    region.points = {all.coordinates.pick_columns(region.rows),
                     all.additive.pick_columns(region.rows)};
    region.targets = targets.pick_columns(region.rows).transposed();
    region.root = squared_distances(region.points.coordinates, region.points.coordinates);
    constexpr Index strip = 32;
    for (Index begin = 0; begin < count; begin += strip) {
      const Index width = std::min(strip, count - begin);
      Panel squares(count, width);
      for (Index i = 0; i < count; ++i) std::copy_n(region.root[i] + begin, width, squares[i]);
      for (Index j = 0; j < width; ++j) squares[begin + j][j] = 1e12F;
      add_neighbours(region, std::move(squares), std::span(region.rows).subspan(begin, width),
                     left_out);
    }
    const std::vector<float> precisions = find_root(region);
    region.weights = product(region.root, product(region.root, region.targets, Form::lower),
                             Form::lower_transposed);
    const float variance = noise();
    for (Index i = 0; i < count; ++i) {
      const int row = region.rows[i];
      left_out.process.variance[row] = std::max(1 / (precisions[i] * variance) - 1, 0.0F);
      for (Index k = 0; k < targets.rows(); ++k) {
        left_out.process.means[k][row] =
            region.targets[i][k] - region.weights[i][k] / precisions[i];
      }
    }
  };
  parallel_for(std::ssize(regions_), threads, fit_region, poll);
  return left_out;
}

KernelEstimates KernelFit::predict(const Panel& terms) const {
  const Points all = place(terms);
  std::vector<Panel> along;
  along.reserve(forks_.size());
  for (const Fork& fork : forks_) {
    along.push_back(fork.below == 0 ? Panel() : product(fork.direction, all.coordinates));
  }
  std::vector<std::vector<int>> members(regions_.size());
  for (int i = 0; i < terms.cols(); ++i) {
    Index at = 0;
    while (forks_[at].below != 0) {
      at = forks_[at].below + (along[at][0][i] >= forks_[at].threshold ? 1 : 0);
    }
    members[forks_[at].region].push_back(i);
  }

  KernelEstimates estimates = blank_estimates(regions_[0].targets.cols(), terms.cols());
  const Matern amplitudes = matern();
  const float variance = noise();
  for (Index r = 0; r < std::ssize(regions_); ++r) {
    const Region& region = regions_[r];
    const std::vector<int>& rows = members[r];
    if (rows.empty()) continue;
    const Panel additive = all.additive.pick_columns(rows);
    Panel cross = squared_distances(region.points.coordinates, all.coordinates.pick_columns(rows));
    add_neighbours(region, cross, rows, estimates);
    to_covariances(cross, amplitudes);
    add_product(region.points.additive, additive, Form::transposed, cross);
    scatter(product(region.weights, cross, Form::transposed).transposed(), rows,
            estimates.process.means);
    const std::vector<float> own = column_squares(additive);
    const std::vector<float> explained = column_squares(product(region.root, cross, Form::lower));
    for (Index i = 0; i < std::ssize(rows); ++i) {
      const float prior = (amplitudes.smooth + amplitudes.rough + own[i]) * (1 + region.jitter);
      estimates.process.variance[rows[i]] = std::max(prior - explained[i], 0.0F) / variance;
    }
  }
  return estimates;
}

}  // namespace posterity
