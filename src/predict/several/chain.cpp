#include "predict/several/chain.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/context.h"
#include "base/eigen.h"
#include "mixture/factors.h"
#include "predict/normal.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// Of more features than this and than targets, the mixtures see only what predicts each target.
constexpr Index most_direct_features = 8;
constexpr Index most_mixture_rows = 20'000;
/// A network stops where its held rows score best, which adds about this much to their log density.
constexpr double stopping_gain = 1.5;
/// In standard deviations. A row far outside the known ones stays finite in single precision.
constexpr double coordinate_limit = 1e3;

Index coordinate_count(Index features, Index targets) {
  return features <= std::max(most_direct_features, targets) ? features : targets;
}

float limited(double x) {
  return static_cast<float>(std::clamp(x, -coordinate_limit, coordinate_limit));
}

/// A standard normal draw between two bounds, however far out they lie.
double draw_normal_between(double low, double high, Random& random) {
  if (low + high < 0) return -draw_normal_between(-high, -low, random);
  constexpr double far = 30;  // Beyond this the tail is exponential, to a part in a thousand.
  if (low > far) return low - std::log1p(random.uniform() * std::expm1(-low * (high - low))) / low;
  const double tail = std::lerp(normal_tail(high), normal_tail(low), random.uniform());
  return tail <= 0.5 ? inverse_normal_tail(tail) : -inverse_normal_tail(1 - tail);
}

double log_normal_mass(double low, double high) {
  if (low + high < 0) return log_normal_mass(-high, -low);
  constexpr double far = 30;
  if (low > far) return -low * low / 2 - std::log(low) - log_root_tau;
  return std::log(std::max(normal_tail(low) - normal_tail(high), 1e-300));
}

/// A draw from one mixture between two bounds. `weights` is room to work in.
double draw_truncated(std::span<const float> mixture, double low, double high, Random& random,
                      std::vector<double>& weights) {
  const Index count = std::ssize(mixture) / 3;
  const auto mean = [&](Index m) { return double{mixture[count + m]}; };
  const auto sd = [&](Index m) {
    return double{std::exp(std::clamp(mixture[2 * count + m], least_log_sd, most_log_sd))};
  };
  const auto exponentiate = [&] {
    const double top = std::ranges::max(weights);
    for (double& x : weights) x = x < top - 25 ? 0 : std::exp(static_cast<float>(x - top));
  };
  weights.assign(mixture.begin(), mixture.begin() + count);
  exponentiate();
  // Most draws fall inside at once, which spares the components' masses.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Index m = random.categorical(weights);
    const double y = mean(m) + sd(m) * random.normal();
    if (y >= low && y <= high) return y;
  }
  for (Index m = 0; m < count; ++m)
    weights[m] = mixture[m] + log_normal_mass((low - mean(m)) / sd(m), (high - mean(m)) / sd(m));
  exponentiate();
  const Index m = random.categorical(weights);
  return mean(m) +
         sd(m) * draw_normal_between((low - mean(m)) / sd(m), (high - mean(m)) / sd(m), random);
}

}  // namespace

/// The rows that one chain learns from, and those that judge it.
struct TargetChain::Fitting {
  ScaledRows seen;
  ScaledRows held;
  ChainRows seen_rows;
  ChainRows held_rows;
};

std::vector<TargetChain> TargetChain::fit(const ScaledRows& rows,
                                          std::span<const TargetBounds> bounds,
                                          std::span<const std::vector<Index>> held,
                                          const Random& random, std::vector<Matrix>& logs) {
  const Index targets = rows.targets.cols();
  const Index count = std::ssize(held);
  const Index first = coordinate_count(rows.features.cols(), targets);
  const Index sizes = mixture_sizes(std::min(rows.rows(), most_mixture_rows), first + targets);
  std::vector<TargetChain> chains(count);
  std::vector<Fitting> fittings(count);
  parallel_for(count, [&](Index c) {
    TargetChain& chain = chains[c];
    Fitting& fitting = fittings[c];
    std::vector<Index> others;
    std::ranges::set_difference(all_positions(rows.rows()), held[c], std::back_inserter(others));
    fitting.seen = rows.take(others);
    fitting.held = rows.take(held[c]);
    fitting.seen_rows = {fitting.seen.features, fitting.seen.targets, {}};
    fitting.held_rows = {fitting.held.features, fitting.held.targets, fitting.held.targets};
    chain.linear_ = LinearChain(fitting.seen, fitting.seen_rows.means);
    for (Index k = 0; k < targets; ++k) chain.fill_means(k, fitting.held_rows);
    chain.set_projection(fitting.seen);
    chain.normals_.resize(targets);
    chain.networks_.resize(targets);
  });
  parallel_for(count * (targets + 1), [&](Index task) {
    TargetChain& chain = chains[task % count];
    const Fitting& fitting = fittings[task % count];
    const Index k = task / count;
    if (k == targets) {
      std::vector<int> some(std::min(fitting.seen.rows(), most_mixture_rows));
      std::iota(some.begin(), some.end(), 0);
      chain.experts_ = fit_experts(chain.coordinates(fitting.seen_rows, targets).pick_columns(some),
                                   fitting.seen.weights, first, sizes, random.split(task));
      return;
    }
    const auto examples = [&](const ChainRows& some, std::span<const double> weights) {
      return DensityExamples{chain.network_inputs(some, k),
                             chain.cases(some, k, bounds[k], weights)};
    };
    const DensityExamples seen = examples(fitting.seen_rows, fitting.seen.weights);
    chain.normals_[k] = CutNormal(seen);
    chain.networks_[k] =
        DensityNetwork(seen, examples(fitting.held_rows, fitting.held.weights), random.split(task));
  });
  Index held_rows = 0;
  for (const std::vector<Index>& some : held) held_rows += std::ssize(some);
  logs.assign(targets, Matrix(held_rows, first_mixture_member + sizes));
  parallel_for(targets, [&](Index k) {
    for (Index c = 0, start = 0; c < count; start += std::ssize(held[c++])) {
      const ChainRows& some = fittings[c].held_rows;
      const Panel cases = chains[c].cases(some, k, bounds[k], fittings[c].held.weights);
      for (Index member = 0; member < logs[k].cols(); ++member) {
        const std::vector<float> found =
            truncated_log_densities(chains[c].mixtures(some, k, member), cases);
        const double flattery =
            member == network_member ? stopping_gain / static_cast<double>(found.size()) : 0;
        for (Index i = 0; i < std::ssize(found); ++i)
          logs[k](start + i, member) = found[i] - flattery - std::log(chains[c].linear_.sd(k));
      }
    }
  });
  return chains;
}

void TargetChain::set_projection(const ScaledRows& rows) {
  const Index features = rows.features.cols();
  const Index count = coordinate_count(features, rows.targets.cols());
  projection_ = Matrix(count, features);
  for (Index c = 0; c < count; ++c) {
    for (Index f = 0; f < features; ++f)
      projection_(c, f) = count < features ? linear_.slope(c, f) : c == f ? 1 : 0;
  }
  const Eigen::MatrixXd slopes = as_eigen(projection_);
  const Eigen::MatrixXd projected = as_eigen(rows.features) * slopes.transpose();
  Eigen::MatrixXd covariance = projected.transpose() * projected / rows.rows();
  covariance.diagonal() = covariance.diagonal().array() * (1 + 1e-4) + 1e-12;
  as_eigen(projection_) = Eigen::MatrixXd(inverse_root(covariance) * slopes);
}

void TargetChain::fill_means(Index k, ChainRows& rows) const {
  double shared = 0;
  for (Index i = 0; i < rows.targets.rows(); ++i) {
    if (i < rows.features.rows()) shared = linear_.from_features(k, rows.features.row(i));
    rows.means(i, k) = shared + linear_.from_targets(k, rows.targets.row(i));
  }
}

double TargetChain::residual(const ChainRows& rows, Index i, Index k) const {
  return (rows.targets(i, k) - rows.means(i, k)) / linear_.sd(k);
}

Panel TargetChain::coordinates(const ChainRows& rows, Index targets) const {
  const Index first = projection_.rows();
  Panel points(first + targets, rows.targets.rows());
  for (Index c = 0; c < first; ++c) {
    const std::span<const double> slopes = projection_.row(c);
    for (Index i = 0; i < points.cols(); ++i) {
      points[c][i] = i >= rows.features.rows()
                         ? points[c][0]
                         : limited(std::inner_product(slopes.begin(), slopes.end(),
                                                      rows.features.row(i).begin(), 0.0));
    }
  }
  for (Index k = 0; k < targets; ++k) {
    for (Index i = 0; i < points.cols(); ++i) points[first + k][i] = limited(residual(rows, i, k));
  }
  return points;
}

// The features, each earlier target and its residual, the regression's mean, and 1.
Panel TargetChain::network_inputs(const ChainRows& rows, Index k) const {
  const Index features = rows.features.cols();
  Panel inputs(features + 2 * k + 2, rows.targets.rows());
  for (Index i = 0; i < inputs.cols(); ++i) {
    const std::span<const double> own = rows.features.row(i < rows.features.rows() ? i : 0);
    for (Index f = 0; f < features; ++f) inputs[f][i] = static_cast<float>(own[f]);
    for (Index j = 0; j < k; ++j) {
      inputs[features + 2 * j][i] = limited(rows.targets(i, j));
      inputs[features + 2 * j + 1][i] = limited(residual(rows, i, j));
    }
    inputs[features + 2 * k][i] = limited(rows.means(i, k));
    inputs[features + 2 * k + 1][i] = 1;
  }
  return inputs;
}

Panel TargetChain::cases(const ChainRows& rows, Index k, TargetBounds bounds,
                         std::span<const double> weights) const {
  Panel all(case_rows, rows.targets.rows());
  for (Index i = 0; i < all.cols(); ++i) {
    all[case_value][i] = limited(residual(rows, i, k));
    all[case_low][i] = limited((bounds[0] - rows.means(i, k)) / linear_.sd(k));
    all[case_high][i] = limited((bounds[1] - rows.means(i, k)) / linear_.sd(k));
    all[case_weight][i] = static_cast<float>(weights[i]);
  }
  return all;
}

Panel TargetChain::mixtures(const ChainRows& rows, Index k, Index member) const {
  if (member == normal_member) return normals_[k].mixtures(network_inputs(rows, k));
  if (member == network_member) return networks_[k].mixtures(network_inputs(rows, k));
  const Panel points = coordinates(rows, k);
  return experts_[k][member - first_mixture_member].mixtures(monomials(points, points.rows()));
}

void TargetChain::draw(Index k, TargetBounds bounds, std::span<const Index> members,
                       std::span<Random> streams, ChainRows& rows) const {
  fill_means(k, rows);
  const double sd = linear_.sd(k);
  std::vector<double> room;
  for (Index member = 0; member < first_mixture_member + std::ssize(experts_[k]); ++member) {
    std::vector<Index> chosen;
    for (Index i = 0; i < std::ssize(members); ++i) {
      if (members[i] == member) chosen.push_back(i);
    }
    if (chosen.empty()) continue;
    const ChainRows some{rows.features, take_rows(rows.targets, chosen),
                         take_rows(rows.means, chosen)};
    const Panel each = mixtures(some, k, member).transposed();
    for (Index at = 0; const Index i : chosen) {
      const double mean = rows.means(i, k);
      const double drawn =
          draw_truncated(std::span(each[at++], each.cols()), (bounds[0] - mean) / sd,
                         (bounds[1] - mean) / sd, streams[i], room);
      // A damaged fit may give NaN, which these two turn into a bound.
      rows.targets(i, k) = std::fmin(std::fmax(mean + sd * drawn, bounds[0]), bounds[1]);
    }
  }
}

void TargetChain::store(Archive& archive, Index features, Index targets, Index members) {
  linear_.store(archive, features, targets);
  archive(projection_, normals_, experts_);
  archive.require(projection_.rows() == coordinate_count(features, targets) &&
                      projection_.cols() == features && std::ssize(experts_) == targets &&
                      std::ssize(normals_) == targets,
                  "mixtures");
  if (archive.reading()) networks_.resize(targets);
  for (Index k = 0; k < targets; ++k) {
    networks_[k].store(archive, features + 2 * k + 2);
    archive.require(first_mixture_member + std::ssize(experts_[k]) == members, "mixtures");
    for (const Experts& experts : experts_[k]) {
      const Panel& all = experts.coefficients;
      archive.require(all.rows() > 0 && all.rows() % 3 == 0 &&
                          all.cols() == monomial_count(projection_.rows() + k),
                      "mixtures");
    }
  }
}

}  // namespace posterity
