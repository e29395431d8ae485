// The second half of the general prior: how latent groups are measured and written down.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "base/packed.h"
#include "cluster/priors/item_groups.h"
#include "cluster/priors/latent_groups.h"
#include "cluster/priors/training_tables.h"
#include "posterity/priors.h"

namespace posterity {
namespace {

constexpr Index most_latent_dims = 14;

/// Tables of items more often have two groups, such as the ill and the well, and surveys none.
std::vector<Index> draw_sizes(int max_clusters, Index rows, std::optional<ColumnKinds> items,
                              Random& random) {
  std::vector<double> odds{0.8, 4.5, 3.4, 2.3,  1.6,  1.2,  1,   0.7,
                           0.5, 0.4, 0.2, 0.17, 0.14, 0.12, 0.12};
  if (items) odds[0] = items == ColumnKinds::numbers ? 0.5 : 2.5, odds[1] = 7;
  odds.resize(20, 0.06);
  odds.resize(std::clamp<Index>(rows / 5, 1, max_clusters), 0.02);
  const Index count = 1 + random.categorical(odds);
  const double evenness = random.log_uniform(1.2, 30);
  std::vector<double> weights(count);
  for (double& weight : weights) weight = random.gamma(evenness);
  if (random.chance(0.12)) weights.back() *= random.log_uniform(0.02, 0.2);
  const Index least = std::min<Index>(rows / count, rows < 60 ? 3 : 5);
  std::vector<Index> sizes(count, least);
  for (Index i = count * least; i < rows; ++i) ++sizes[random.categorical(weights)];
  return sizes;
}

void standardise_column(Matrix& x, Index j) {
  double mean = 0;
  double variance = 1e-12;
  for (Index i = 0; i < x.rows(); ++i) mean += x(i, j) / x.rows();
  for (Index i = 0; i < x.rows(); ++i) variance += std::pow(x(i, j) - mean, 2) / x.rows();
  for (Index i = 0; i < x.rows(); ++i) x(i, j) = (x(i, j) - mean) / std::sqrt(variance);
}

/// Columns as mixtures of the latent dimensions. Common factors, such as overall size, stretch
/// groups and gaps alike. Columns beyond the latent dimensions bring noise of their own.
Matrix mix_columns(const Matrix& latent, Index columns, Random& random) {
  const Index dims = latent.cols();

  Matrix x = latent;
  if (columns > dims) {
    Matrix loadings = normal_matrix(dims, columns, 1, random);
    const double decay = random.uniform(0, 1);
    const double density = random.chance(0.3) ? random.uniform(0.15, 0.6) : 1;
    for (Index k = 0; k < dims; ++k) {
      const double scale = std::pow(k + 1, -decay * random.uniform());
      for (double& value : loadings.row(k)) value *= random.chance(density) ? scale : 0;
    }
    x = product(latent, loadings);
    const double noise = random.log_uniform(0.05, 0.4) * std::sqrt(columns * density);
    for (Index i = 0; i < x.rows(); ++i) {
      for (double& value : x.row(i)) value += noise * random.normal();
    }
    return x;
  }
  if (random.chance(0.7)) x = product(x, rotation(dims, random));
  for (int factor = 0; factor < 3; ++factor) {
    if (!random.chance(0.45)) continue;
    const Matrix axis = factor == 0 ? Matrix(1, dims, 1) : normal_matrix(1, dims, 1, random);
    const double square = std::inner_product(axis.data(), axis.data() + dims, axis.data(), 0.0);
    const double stretch = random.log_uniform(0.3, factor == 0 ? 20 : 5);
    for (Index i = 0; i < x.rows(); ++i) {
      const double along =
          std::inner_product(axis.data(), axis.data() + dims, x.row(i).begin(), 0.0);
      for (Index j = 0; j < dims; ++j) x(i, j) += stretch * along * axis(0, j) / square;
    }
  }
  return x;
}

/// Takes the columns as proportions of a body, and multiplies them by its size. Groups then differ
/// mostly in shape, and fan out as size grows.
void scale_by_body_size(Matrix& x, const std::vector<int>& labels, Random& random) {
  const double shape_spread = random.log_uniform(0.02, 0.15);
  const double size_spread = random.uniform(0.1, 0.35);
  const Matrix group_sizes =
      normal_matrix(1, labels.back() + 1, random.log_uniform(0.03, 0.4), random);
  const bool even = random.chance(0.5);
  for (Index j = 0; j < x.cols(); ++j) standardise_column(x, j);
  for (Index i = 0; i < x.rows(); ++i) {
    const double own = even ? random.uniform(-1.7, 1.7) : random.normal();
    const double size = std::exp(group_sizes(0, labels[i])) * std::max(1 + size_spread * own, 0.2);
    for (double& value : x.row(i)) value = size * std::exp(shape_spread * value);
  }
}

void fill_irrelevant(Matrix& x, Index j, Random& random) {
  const Index kind = random.categorical(std::array{5.0, 2.0, 1.5, 1.5});
  const double rate = random.uniform(0.03, 0.5);
  const auto levels = static_cast<double>(1 + random.below(4));
  for (Index i = 0; i < x.rows(); ++i) {
    x(i, j) = kind == 0   ? random.normal()
              : kind == 1 ? random.uniform()
              : kind == 2 ? std::exp(2 * rate * random.normal())
                          : (random.chance(rate) ? std::ceil(levels * random.uniform()) : 0);
  }
}

/// A total, or a copy in other units, perhaps measured anew.
void fill_derived(Matrix& x, Index j, Index sources, Random& random) {
  const Index first = random.below(sources);
  const Index second = random.below(sources);
  const double noise = random.chance(0.5) ? 0 : random.log_uniform(0.01, 0.3);
  for (Index i = 0; i < x.rows(); ++i)
    x(i, j) = x(i, first) + x(i, second) + noise * random.normal();
}

/// Warps, censors and rounds standardised columns.
void record_columns(Matrix& x, Random& random) {
  const bool warped = random.chance(0.4);
  const bool censored = random.chance(0.12);
  const bool rounded = random.chance(0.35);
  const double scale_step = random.chance(0.05) ? random.uniform(0.5, 1) : 0;
  for (Index j = 0; j < x.cols(); ++j) {
    const double rate = warped && random.chance(0.7) ? random.log_uniform(0.1, 1.1) : 0;
    const double floor = censored && random.chance(0.5) ? random.uniform(-1.5, 0.4) : -HUGE_VAL;
    const double step = scale_step > 0 ? scale_step : rounded ? random.log_uniform(0.02, 0.6) : 0;
    const double sign = random.chance(0.8) ? 1 : -1;
    const double phase = random.uniform();
    for (Index i = 0; i < x.rows(); ++i) {
      double value = std::max(sign * x(i, j), floor);
      if (rate > 0) value = std::expm1(rate * std::min(value, 6.0)) / rate;
      if (scale_step > 0) value = std::clamp(value, -2 * step, 2 * step);
      x(i, j) = step > 0 ? step * std::round(value / step + phase) : value;
    }
  }
}

/// Joins groups that the recorded columns no longer tell apart: those under two standard deviations
/// from each other on the best line. Wide tables are left alone, as some line always parts them.
void join_blurred_groups(MixtureDraw& draw) {
  const auto dims = static_cast<int>(draw.points.cols());
  const int count = draw.num_components;
  if (dims > most_latent_dims) return;
  std::vector<double> sizes(count);
  for (const int label : draw.labels) ++sizes[label];
  Matrix means(count, dims);
  Matrix covariances(count, packed_size(dims));
  std::vector<double> gap(dims);
  for (Index i = 0; i < draw.points.rows(); ++i) {
    const int c = draw.labels[i];
    for (int j = 0; j < dims; ++j) means(c, j) += draw.points(i, j) / sizes[c];
    add_outer(covariances.row(c).data(), dims, draw.points.row(i).data(), 1 / sizes[c]);
  }
  std::vector<int> joined(count);
  std::vector<double> average(packed_size(dims));
  std::vector<double> root(average.size());
  draw.num_components = 0;
  for (int a = 0; a < count; ++a) {
    add_outer(covariances.row(a).data(), dims, means.row(a).data(), -1);
    joined[a] = draw.num_components;
    for (int b = 0; b < a; ++b) {
      for (Index e = 0; e < std::ssize(average); ++e)
        average[e] = (covariances(a, e) + covariances(b, e)) / 2;
      for (int j = 0; j < dims; ++j) {
        gap[j] = means(a, j) - means(b, j);
        average[packed(j, j)] += 1e-3;
      }
      cholesky(average.data(), dims, root.data());
      if (whiten(root.data(), dims, gap.data()) < 4) joined[a] = joined[b];
    }
    if (joined[a] == draw.num_components) ++draw.num_components;
  }
  for (int& label : draw.labels) label = joined[label];
}

/// Throws a few rows far off, in one column or in all. The first three rows of a group stay.
void add_strays(MixtureDraw& draw, Random& random) {
  const double share = random.log_uniform(0.003, 0.05);
  const double reach = random.chance(0.3) ? random.log_uniform(6, 300) : random.uniform(2, 6);
  const bool whole_row = random.chance(0.6);
  for (Index i = 3; i < draw.points.rows(); ++i) {
    if (draw.labels[i] != draw.labels[i - 3] || !random.chance(share)) continue;
    draw.strays[i] = true;
    if (whole_row) {
      for (double& value : draw.points.row(i)) value += reach * random.normal();
    } else {
      const double sign = random.chance(0.7) ? 1 : -1;
      const Index column = random.below(draw.points.cols());
      draw.points(i, column) += sign * reach * random.log_uniform(1, 4);
    }
  }
}

/// One cloud of a plain shape: a box, a corner or a bell, perhaps bent or turned.
MixtureDraw single_cloud(Index rows, Index columns, Random& random) {
  MixtureDraw draw{Matrix(rows, columns), std::vector<int>(rows), std::vector<bool>(rows), 1};
  Matrix& x = draw.points;
  constexpr std::array odds{3.0, 2.0, 2.0};
  const bool alike = random.chance(0.7);
  Index kind = random.categorical(odds);
  for (Index j = 0; j < columns; ++j) {
    if (!alike) kind = random.categorical(odds);
    const double shape = random.log_uniform(0.7, 4);
    for (Index i = 0; i < rows; ++i) {
      x(i, j) = kind == 0 ? random.uniform() : kind == 1 ? random.gamma(shape) : random.normal();
    }
    standardise_column(x, j);
  }
  if (columns > 1 && random.chance(0.2)) {
    const double bend = random.log_uniform(0.2, 2);
    for (Index i = 0; i < rows; ++i) x(i, 1) += bend * std::min(x(i, 0) * x(i, 0), 9.0);
  }
  if (random.chance(0.25)) x = product(x, rotation(columns, random));
  for (Index j = 0; j < columns; ++j) standardise_column(x, j);
  if (random.chance(0.4)) record_columns(x, random);
  return draw;
}

/// Groups that have a shape in a few latent dimensions, recorded as numbers.
MixtureDraw shaped_groups(std::span<const Index> sizes, Index rows, Index columns, Random& random) {
  Index relevant = columns;
  if (random.chance(0.25)) relevant -= static_cast<Index>(random.uniform(0.1, 0.85) * columns);
  const Index derived = relevant > 2 && random.chance(0.1) ? 1 + random.below(relevant / 2) : 0;
  relevant -= derived;
  const bool drawn = (relevant == 2 || relevant == 3) && random.chance(relevant == 2 ? 0.5 : 0.12);
  const Index dims = relevant > most_latent_dims || (relevant > 5 && random.chance(0.2))
                         ? 2 + random.below(std::min(relevant, most_latent_dims) - 2)
                         : relevant;
  const std::vector<Matrix> groups = drawn ? drawn_groups(sizes, dims, random)
                                     : std::ssize(sizes) <= dims + 1 && random.chance(0.15)
                                         ? radiating_groups(sizes, dims, random)
                                         : bell_groups(sizes, dims, random);

  MixtureDraw draw{.points = Matrix(rows, columns),
                   .strays = std::vector<bool>(rows),
                   .num_components = static_cast<int>(sizes.size())};
  Matrix latent(rows, dims);
  for (int c = 0; c < draw.num_components; ++c) {
    std::copy_n(groups[c].data(), sizes[c] * dims, latent.row(std::ssize(draw.labels)).begin());
    draw.labels.insert(draw.labels.end(), sizes[c], c);
  }
  Matrix mixed = drawn ? latent : mix_columns(latent, relevant, random);
  if (!drawn && relevant > 1 && random.chance(0.1)) scale_by_body_size(mixed, draw.labels, random);
  for (Index i = 0; i < rows; ++i) std::ranges::copy(mixed.row(i), draw.points.row(i).begin());
  for (Index j = 0; j < columns; ++j) {
    if (j >= relevant + derived) {
      fill_irrelevant(draw.points, j, random);
    } else if (j >= relevant) {
      fill_derived(draw.points, j, relevant, random);
    }
    standardise_column(draw.points, j);
  }
  if (!drawn || random.chance(0.1)) record_columns(draw.points, random);
  if (sizes.size() > 1 && random.chance(0.02)) {  // One group is a single record, many times over.
    for (Index i = 1; i < sizes[0]; ++i)
      std::ranges::copy(draw.points.row(0), draw.points.row(i).begin());
  }
  if (!drawn) join_blurred_groups(draw);
  if (random.chance(0.3)) add_strays(draw, random);
  return draw;
}

}  // namespace

MixtureDraw sample(const GeneralPrior& prior, Index rows, Index columns, Random& random) {
  check_draw_size(prior.max_clusters, rows, columns);
  // A short table was mostly collected for its groups, and a long one may well have none.
  if (prior.kinds == ColumnKinds::numbers && columns <= most_latent_dims &&
      random.chance(std::min(rows / 4000.0, 0.1))) {
    return single_cloud(rows, columns, random);
  }
  // The wider a table of numbers, the likelier that each column is one noisy item.
  const double item_chance = prior.kinds == ColumnKinds::numbers ? columns / (columns + 30.0)
                             : prior.kinds == ColumnKinds::mixed ? 0.7
                                                                 : 1;
  const bool items = columns > 2 ? random.chance(item_chance) : item_chance == 1;
  const std::vector<Index> sizes = draw_sizes(
      prior.max_clusters, rows, items ? std::optional(prior.kinds) : std::nullopt, random);
  if (items) return item_groups(sizes, columns, prior.kinds, random);
  if (prior.kinds == ColumnKinds::numbers || columns == 1) {
    return shaped_groups(sizes, rows, columns, random);
  }
  const Index numbers = std::max<Index>(columns * random.uniform(0.4, 0.95), 1);
  MixtureDraw draw = shaped_groups(sizes, rows, numbers, random);
  const Matrix shaped = std::exchange(draw.points, Matrix(rows, columns));
  for (Index i = 0; i < rows; ++i) std::ranges::copy(shaped.row(i), draw.points.row(i).begin());
  add_items(draw, numbers, random);
  return draw;
}

}  // namespace posterity
