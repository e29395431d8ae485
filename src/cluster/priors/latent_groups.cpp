#include "cluster/priors/latent_groups.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace posterity {
namespace {

using Vector = std::vector<double>;

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Scales to length one, and returns the length before.
double normalise(std::span<double> v) {
  const double length = std::sqrt(dot(v, v)) + 1e-12;
  for (double& x : v) x /= length;
  return length;
}

/// Dimension j takes part in proportion to (j + 1)^-decay.
Vector direction(Index dims, double decay, Random& random) {
  Vector v(dims);
  for (Index j = 0; j < dims; ++j) v[j] = random.normal() * std::pow(j + 1, -decay);
  normalise(v);
  return v;
}

void shift(std::span<double> point, std::span<const double> by, double factor = 1) {
  for (std::size_t j = 0; j < point.size(); ++j) point[j] += factor * by[j];
}

/// What the groups of one table have in common.
struct Style {
  double dof = 1000;
  double skew = 0;
  double bend = 0;
  bool flat = false;
  double shear = 0;
  double axis_spread = 0;
  double size_spread = 0;
  double subgroup_chance = 0;
  double length = 1;  ///< The most by which a group is drawn out along one axis.
  double comet_chance = 0;
  double ripple = 0;
  double most_subgroup_gap = 0;
  double lumps = 0;  ///< The typical gap between the several lumps of a group.
  Vector common_subgroup_axis;
};

Style draw_style(Index dims, Random& random) {
  Style style;
  style.shear = random.log_uniform(0.05, 0.7);
  style.size_spread = random.log_uniform(0.05, 0.7);
  if (random.chance(0.4)) style.axis_spread = random.uniform(0.1, 0.6);
  if (random.chance(0.2)) return style;
  style.dof = random.log_uniform(3, 80);
  style.skew = random.log_uniform(0.02, 0.6);
  if (random.chance(0.35)) style.bend = random.log_uniform(0.05, 0.6);
  style.flat = random.chance(0.15);
  if (random.chance(0.35)) style.subgroup_chance = random.uniform(0.3, 1);
  if (dims > 2 && random.chance(dims > 4 ? 0.3 : 0.12)) style.lumps = random.uniform(1.5, 4.5);
  if (random.chance(0.3)) style.length = random.uniform(1.5, 5);
  if (random.chance(0.25)) style.comet_chance = random.uniform(0.3, 1);
  if (dims > 2 && random.chance(0.25)) style.ripple = random.log_uniform(0.4, 2.5);
  if (random.chance(0.4)) style.common_subgroup_axis = direction(dims, 0.5, random);
  return style;
}

/// A centred group, and its covariance.
struct Bell {
  Matrix points;
  Matrix covariance;
  Vector centre;

  [[nodiscard]] double spread_along(const Vector& unit) const {
    double sum = 0;
    for (Index j = 0; j < covariance.rows(); ++j) sum += unit[j] * dot(covariance.row(j), unit);
    return std::sqrt(sum);
  }
};

Bell draw_bell(Index size, Index dims, const Style& style, Random& random) {
  // The spread is measured on enough rows that a small group's is not left to chance.
  const Index count = std::max<Index>(size, 30);
  Matrix points = normal_matrix(count, dims, 1, random);
  const Matrix skew = normal_matrix(1, dims, style.skew, random);
  const Matrix bend = normal_matrix(1, dims, style.bend / std::sqrt(dims), random);
  const Index bent = random.below(dims);
  const Vector axis =
      style.common_subgroup_axis.empty() ? direction(dims, 0, random) : style.common_subgroup_axis;
  const double subgroup_gap =
      random.chance(style.subgroup_chance) ? random.uniform(0.4, 1) * style.most_subgroup_gap : 0;
  const Index lump_count = 3 + random.below(10);
  const Matrix lumps = normal_matrix(lump_count, dims, style.lumps / std::sqrt(2 * dims), random);
  const bool comet = random.chance(style.comet_chance);
  const double length = random.log_uniform(1, style.length);
  const Matrix waves = normal_matrix(3, dims, 0.8, random);
  const Matrix heights = normal_matrix(1, dims, style.ripple, random);
  const double subgroup_share = random.uniform(0.15, 0.5);
  for (Index i = 0; i < count; ++i) {
    const std::span<double> row = points.row(i);
    const double stretch =
        std::min(5.0, 1 / std::sqrt(random.gamma(style.dof / 2) * 2 / style.dof));
    for (Index j = 0; j < dims; ++j) {
      const double x = row[j] * stretch;
      row[j] = x + skew(0, j) * std::sqrt(x * x + 1);
      if (style.flat) row[j] = 2 * row[j] / std::sqrt(1.5 + row[j] * row[j]);
    }
    if (comet) {  // A dense head, and a tail that widens.
      const double along = random.gamma(1.3);
      for (double& x : row) x *= 0.5 + 0.4 * along;
      row[bent] = along;
    }
    shift(row, bend.row(0), std::min(row[bent] * row[bent], 9.0));
    // Columns that depend on the same two causes, but not linearly, make a curved sheet.
    for (Index j = 2; style.ripple > 0 && j < dims; ++j) {
      row[j] +=
          heights(0, j) * std::sin(waves(0, j) * row[0] + waves(1, j) * row[1] + 3 * waves(2, j));
    }
    shift(row, lumps.row(random.below(lump_count)));
    row[bent] *= length;
    if (random.chance(subgroup_share)) shift(row, axis, subgroup_gap);
  }
  Matrix shape = normal_matrix(dims, dims, style.shear / std::sqrt(dims), random);
  const double scale = std::exp(style.size_spread * random.normal());
  for (Index j = 0; j < dims; ++j) {
    shape(j, j) += 1;
    const double factor = scale * std::exp(style.axis_spread * random.normal());
    for (Index k = 0; k < dims; ++k) shape(k, j) *= factor;
  }
  if (style.length > 1 || comet) shape = product(rotation(dims, random), shape);
  points = product(points, shape);

  Vector mean(dims);
  for (Index i = 0; i < count; ++i) shift(mean, points.row(i), 1.0 / count);
  Matrix covariance(dims, dims);
  for (Index i = 0; i < count; ++i) {
    shift(points.row(i), mean, -1);
    for (Index j = 0; j < dims; ++j) shift(covariance.row(j), points.row(i), points(i, j) / count);
  }
  return {Matrix(MatrixView(points.data(), size, dims)), covariance, Vector(dims)};
}

/// The gap between the centres, in the mean of the two standard deviations along it.
double separation(const Bell& a, const Bell& b) {
  Vector gap = a.centre;
  shift(gap, b.centre, -1);
  const double length = normalise(gap);
  return 2 * length / (a.spread_along(gap) + b.spread_along(gap) + 1e-12);
}

enum class Kind : std::uint8_t { disc, bar, arc, ring, bell };

Kind draw_kind(Random& random) {
  return static_cast<Kind>(random.categorical(Vector{3.5, 2.5, 3, 1.2, 1.5}));
}

/// A shape about two units thick, and its area.
std::pair<Matrix, double> draw_shape(Kind kind, Index size, Index dims, double scale,
                                     Random& random) {
  constexpr double pi = std::numbers::pi;
  const double length = random.log_uniform(1, kind == Kind::bar ? 7 : 2.2);
  const double radius = random.log_uniform(2, std::clamp(size / 10.0, 2.5, 14.0));
  const double sweep = kind == Kind::ring ? 2 * pi : random.uniform(0.5, 1.2) * pi;
  const bool soft = random.chance(0.5);
  Matrix points(size, dims);
  for (Index i = 0; i < size; ++i) {
    const std::span<double> row = points.row(i);
    for (double& x : row) x = soft ? 0.5 * random.normal() : random.uniform(-1, 1);
    if (kind == Kind::arc || kind == Kind::ring) {
      const double angle = random.uniform(-0.5, 0.5) * sweep;
      const double reach = radius + row[1];
      row[0] = reach * std::cos(angle) - (kind == Kind::arc ? radius / 3 : 0);
      row[1] = reach * std::sin(angle);
    } else if (kind == Kind::bar) {
      row[0] = length * random.uniform(-1, 1);
    } else {
      for (double& x : row) x = random.normal();
      if (kind == Kind::disc) {
        normalise(row);
        const double reach = 2 * std::pow(random.uniform(), 1.0 / dims);
        for (double& x : row) x *= reach;
      }
      row[0] *= length;
    }
    for (double& x : row) x *= scale;
  }
  const double area = kind == Kind::arc || kind == Kind::ring ? 2 * radius * sweep
                      : kind == Kind::bar                     ? 4 * length
                                                              : 12 * length;
  return {product(points, rotation(dims, random)), area * scale * scale};
}

/// Whether over `allowed` rows of `a`, moved by `offset`, come within `gap` of a row of `b`.
bool collides(MatrixView a, const Vector& offset, MatrixView b, double gap, Index allowed) {
  constexpr Index checked = 120;
  for (Index i = 0; i < std::min(a.rows(), checked); ++i) {
    for (Index k = 0; k < std::min(b.rows(), checked); ++k) {
      double square = 0;
      for (Index j = 0; j < a.cols(); ++j) square += std::pow(a(i, j) + offset[j] - b(k, j), 2);
      if (square > gap * gap) continue;
      if (--allowed < 0) return true;
      break;
    }
  }
  return false;
}

}  // namespace

Matrix normal_matrix(Index rows, Index cols, double sd, Random& random) {
  Matrix matrix(rows, cols);
  std::generate_n(matrix.data(), rows * cols, [&] { return sd * random.normal(); });
  return matrix;
}

Matrix rotation(Index dims, Random& random) {
  Matrix axes = normal_matrix(dims, dims, 1, random);
  for (Index i = 0; i < dims; ++i) {
    for (Index k = 0; k < i; ++k) shift(axes.row(i), axes.row(k), -dot(axes.row(i), axes.row(k)));
    normalise(axes.row(i));
  }
  return axes;
}

Matrix product(MatrixView a, MatrixView b) {
  Matrix result(a.rows(), b.cols());
  for (Index i = 0; i < a.rows(); ++i) {
    for (Index k = 0; k < a.cols(); ++k) shift(result.row(i), b.row(k), a(i, k));
  }
  return result;
}

std::vector<Matrix> bell_groups(std::span<const Index> sizes, Index dims, Random& random) {
  // A small study is often made of a few classes that were known to overlap.
  const bool overlapping =
      sizes.size() <= 3 && std::reduce(sizes.begin(), sizes.end()) < 250 && random.chance(0.3);
  const double least_separation = overlapping ? 2 : 2.5;
  Style style = draw_style(dims, random);
  const double decay = random.uniform(0, 2);
  const double typical = overlapping           ? random.uniform(2.3, 3.2)
                         : random.chance(0.12) ? random.log_uniform(8, 30)
                                               : random.log_uniform(3, 8);
  // Subgroups are weak beside the gaps between groups; with nothing to compare, they are groups.
  style.most_subgroup_gap = sizes.size() > 1 ? std::min(3.0, typical / 2) : 0;
  const double variety = random.uniform(0.1, 0.45);

  std::vector<Bell> bells;
  for (const Index size : sizes) {
    Bell bell = draw_bell(size, dims, style, random);
    Vector outward(dims);
    for (int attempt = 0; !bells.empty(); ++attempt) {
      const Bell& anchor = bells[random.below(std::ssize(bells))];
      outward = direction(dims, decay, random);
      const double leap = random.chance(0.1) ? random.log_uniform(1.5, 4) : 1;
      const double apart = leap * typical * std::exp(variety * random.normal() + 0.03 * attempt);
      bell.centre = anchor.centre;
      shift(bell.centre, outward,
            apart * (anchor.spread_along(outward) + bell.spread_along(outward)) / 2);
      const double least = std::max(least_separation, 0.6 * typical);
      if (std::ranges::all_of(bells, [&](const Bell& b) { return separation(bell, b) > least; }))
        break;
    }
    for (Index i = 0; i < size; ++i) shift(bell.points.row(i), bell.centre);
    bells.push_back(std::move(bell));
  }
  std::vector<Matrix> groups;
  groups.reserve(bells.size());
  for (Bell& bell : bells) groups.push_back(std::move(bell.points));
  return groups;
}

std::vector<Matrix> radiating_groups(std::span<const Index> sizes, Index dims, Random& random) {
  Style style = draw_style(dims, random);
  style.size_spread = 0.2;
  style.length = 1;
  style.ripple = style.lumps = 0;
  const double widening = random.log_uniform(0.03, 0.35);
  const double typical_length = random.log_uniform(2, 10);
  const Index hub = random.chance(0.8) ? std::ranges::max_element(sizes) - sizes.begin() : 0;
  std::vector<Matrix> groups;
  std::vector<Vector> rays;
  for (const Index size : sizes) {
    Matrix& points = groups.emplace_back(draw_bell(size, dims, style, random).points);
    if (std::ssize(groups) == hub + 1) continue;
    Vector ray = direction(dims, 0, random);
    double most = 0.2;  // The cosine to another ray, which is let grow until this one fits.
    while (std::ranges::any_of(rays, [&](const Vector& r) { return dot(r, ray) > most; })) {
      most += 0.02;
      ray = direction(dims, 0, random);
    }
    rays.push_back(ray);
    const double start = random.uniform(2, 5);
    const double length = typical_length * std::exp(0.4 * random.normal());
    const double shape = random.log_uniform(1, 4);
    for (Index i = 0; i < size; ++i) {
      const double along = length * random.gamma(shape) / shape;
      shift(points.row(i), points.row(i), widening * along);
      shift(points.row(i), ray, start + along);
    }
  }
  return groups;
}

std::vector<Matrix> drawn_groups(std::span<const Index> sizes, Index dims, Random& random) {
  const bool even_density = random.chance(0.5);
  const bool alike = random.chance(0.35);
  const Kind common = draw_kind(random);
  const double size_spread = random.uniform(0.05, 0.4);
  const double typical_gap = random.log_uniform(1, 5);
  std::vector<Matrix> groups;
  std::vector<Vector> centres;
  std::vector<double> spacings;
  for (const Index size : sizes) {
    const Kind kind = alike ? common : draw_kind(random);
    auto [points, area] =
        draw_shape(kind, size, dims, std::exp(size_spread * random.normal()), random);
    double spacing = std::sqrt(area / static_cast<double>(size));
    if (even_density) {
      const double factor = std::exp(size_spread * random.normal()) / spacing;
      for (Index i = 0; i < size; ++i) shift(points.row(i), points.row(i), factor - 1);
      spacing *= factor;
    }
    // The shape starts on another's centre, where it may nest, and slides out until it is clear.
    Vector centre = centres.empty() ? Vector(dims) : centres[random.below(std::ssize(centres))];
    const Vector outward = direction(dims, 0, random);
    const double gap = typical_gap * std::exp(0.3 * random.normal());
    const Index allowed = random.chance(0.4) ? std::min<Index>(size, 120) / 40 : 0;
    for (Index other = 0; other < std::ssize(groups);) {
      const double unit = (spacing + spacings[other]) / 2;
      if (collides(points, centre, groups[other], gap * unit, allowed)) {
        shift(centre, outward, unit * std::max(1.0, gap / 2));
        other = 0;
      } else {
        ++other;
      }
    }
    for (Index i = 0; i < size; ++i) shift(points.row(i), centre);
    groups.push_back(std::move(points));
    centres.push_back(centre);
    spacings.push_back(spacing);
  }
  return groups;
}

}  // namespace posterity
