// The process at given settings. kernel_tuning.cpp finds them.
#include "predict/learners/kernel_fit.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "predict/archive.h"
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

void KernelFit::to_root(Panel& squares, const Panel& additive, float jitter,
                        std::span<const float> row_weights) const {
  to_covariances(squares, matern());
  add_product(additive, additive, Form::symmetric, squares);
  const float variance = noise();
  float heaviest = 1;
  for (Index i = 0; i < squares.rows(); ++i) {
    const float weight = row_weights.empty() ? 1 : row_weights[i];
    squares[i][i] += variance / weight + jitter * squares[i][i];
    heaviest = std::max(heaviest, weight);
  }
  invert_root(squares, variance / heaviest + jitter * matern().smooth);
}

// Hundreds of equal rows can make the rounded covariance indefinite. That shows as a row that is
// known better than its noise allows, and more jitter is then tried.
std::vector<float> KernelFit::find_root(Region& region) const {
  for (region.jitter = least_jitter;; region.jitter *= 10) {
    to_root(region.root, region.points.additive, region.jitter, region.row_weights);
    std::vector<float> precisions = column_squares(region.root);
    const float least = noise() / std::ranges::max(region.row_weights) +
                        region.jitter * (matern().smooth + matern().rough);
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
  if (std::ranges::any_of(region.row_weights, [](float weight) { return weight != 1; })) {
    std::vector<float> totals(squares.cols());
    for (Index i = 0; i < squares.rows(); ++i) {
      for (Index j = 0; j < squares.cols(); ++j)
        totals[j] += squares[i][j] *= region.row_weights[i];
    }
    for (Index i = 0; i < squares.rows(); ++i) {
      for (Index j = 0; j < squares.cols(); ++j) squares[i][j] /= totals[j];
    }
  }
  scatter(product(region.targets, squares, Form::transposed).transposed(), rows,
          estimates.neighbours);
  for (Index i = 0; i < std::ssize(rows); ++i)
    estimates.nearest[rows[i]] = nearest[i] / typical_square_;
}

KernelEstimates KernelFit::fit(const Panel& terms, const Panel& targets,
                               std::span<const float> row_weights) {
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
    for (const int row : region.rows) {
      region.row_weights.push_back(row_weights.empty() ? 1 : row_weights[row]);
    }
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
      left_out.process.variance[row] =
          std::max(1 / (precisions[i] * variance) - 1 / region.row_weights[i], 0.0F);
      for (Index k = 0; k < targets.rows(); ++k) {
        left_out.process.means[k][row] =
            region.targets[i][k] - region.weights[i][k] / precisions[i];
      }
    }
  };
  parallel_for(std::ssize(regions_), fit_region);
  return left_out;
}

std::vector<std::vector<int>> KernelFit::sort_into_regions(const Points& all) const {
  std::vector<Panel> along;
  along.reserve(forks_.size());
  for (const Fork& fork : forks_) {
    along.push_back(fork.below == 0 ? Panel() : product(fork.direction, all.coordinates));
  }
  std::vector<std::vector<int>> members(regions_.size());
  for (int i = 0; i < all.coordinates.cols(); ++i) {
    Index at = 0;
    while (forks_[at].below != 0) {
      at = forks_[at].below + (along[at][0][i] >= forks_[at].threshold ? 1 : 0);
    }
    members[forks_[at].region].push_back(i);
  }
  return members;
}

KernelEstimates KernelFit::predict(const Panel& terms) const {
  const Points all = place(terms);
  const std::vector<std::vector<int>> members = sort_into_regions(all);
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

Panel KernelFit::between(const Points& first, const Points& second) const {
  Panel prior = squared_distances(first.coordinates, second.coordinates);
  to_covariances(prior, matern());
  add_product(first.additive, second.additive, Form::transposed, prior);
  return prior;
}

// The regions' processes are independent, so rows in different regions have no covariance.
Panel KernelFit::covariance(const Panel& first, const Panel& second) const {
  const std::array members{sort_into_regions(place(first)), sort_into_regions(place(second))};
  Panel all(first.cols(), second.cols());
  for (Index r = 0; r < std::ssize(regions_); ++r) {
    const std::vector<int>& rows = members[0][r];
    const std::vector<int>& columns = members[1][r];
    if (rows.empty() || columns.empty()) continue;
    const Points left = place(first.pick_columns(rows));
    const Points right = place(second.pick_columns(columns));
    const auto whitened = [&](const Points& points) {
      return product(regions_[r].root, between(regions_[r].points, points), Form::lower);
    };
    const Panel prior = between(left, right);
    const Panel explained = product(whitened(left), whitened(right), Form::transposed);
    const float variance = noise();
    for (Index i = 0; i < prior.rows(); ++i) {
      for (Index j = 0; j < prior.cols(); ++j) {
        all[rows[i]][columns[j]] = (prior[i][j] - explained[i][j]) / variance;
      }
    }
  }
  return all;
}

void KernelFit::Region::store(Archive& archive) {
  archive(points.coordinates, points.additive, targets, weights, row_weights, jitter);
}

void KernelFit::Fork::store(Archive& archive) { archive(direction, threshold, below, region); }

void KernelFit::store(Archive& archive, Index terms, Index outputs) {
  archive(groups_, additive_, logs_, typical_square_, forks_, regions_);
  if (!archive.reading()) return;
  const auto require = [&](bool holds) { archive.require(holds, "Gaussian process"); };
  const auto has_shape = [](const Panel& panel, Index rows, Index cols) {
    return panel.rows() == rows && panel.cols() == cols;
  };
  const Index coordinates = std::ssize(groups_);
  require(coordinates > 0 && coordinates < terms && !forks_.empty());
  for (const int group : groups_) require(group >= 0 && group < std::ssize(logs_) - relevances_at);
  for (const auto& [term, sd] : additive_) require(term >= 0 && term < terms);
  for (Index at = 0; at < std::ssize(forks_); ++at) {
    const Fork& fork = forks_[at];
    require(fork.below == 0 ? fork.region >= 0 && fork.region < std::ssize(regions_)
                            : fork.below > at && fork.below < std::ssize(forks_) - 1 &&
                                  has_shape(fork.direction, 1, coordinates));
  }
  for (const Region& region : regions_) {
    const Index rows = std::ssize(region.row_weights);
    require(rows > 0 && rows <= max_region_rows && has_shape(region.targets, rows, outputs) &&
            has_shape(region.weights, rows, outputs) &&
            has_shape(region.points.coordinates, coordinates, rows) &&
            has_shape(region.points.additive, std::ssize(additive_), rows));
  }
  parallel_for(std::ssize(regions_), [&](Index r) {
    Region& region = regions_[r];
    region.root = squared_distances(region.points.coordinates, region.points.coordinates);
    to_root(region.root, region.points.additive, region.jitter, region.row_weights);
  });
}

}  // namespace posterity
