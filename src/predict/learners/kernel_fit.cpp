// The process at given settings. kernel_tuning.cpp finds them.
#include "predict/learners/kernel_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "predict/learners/kernel_parts.h"

namespace posterity {

using namespace kernel_parts;

namespace {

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

KernelEstimates KernelFit::fit(const Panel& terms, const Panel& targets) {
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
  parallel_for(std::ssize(regions_), fit_region);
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
