#include "mixture/normal_wishart.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/log_gamma.h"

namespace posterity {
namespace {

/// How many rows the pooled shape counts for in each slot of the general family.
double pooling_strength(int dims) { return 2 * (dims + 1); }

/// How many rows of the pooled volume each slot's own is mixed with.
constexpr double volume_rows = 4;

/// In the general family slots share a shape but not a volume. This is the factor on the prior's
/// scatter: the slot's own mean variance in that shape, shrunk towards one by a few rows.
double volume(const SlotPrior& prior, const Moments& moments, int dims) {
  if (prior.family == Family::gaussian || dims == 0) return 1;
  double trace = 0;
  for (int i = 0; i < dims; ++i) {
    for (int j = 0; j < i; ++j)
      trace += 2 * prior.inverse[packed(i, j)] * moments.scatter[packed(i, j)];
    trace += prior.inverse[packed(i, i)] * moments.scatter[packed(i, i)];
  }
  const double strength = prior.dof - dims - 1;
  const double rows =
      prior.any_scale ? volume_rows * std::exp(-moments.size / 2) + 1e-12 : volume_rows;
  return (std::max(trace, 0.0) * strength / dims + rows) / (std::max(moments.size - 1, 0.0) + rows);
}

/// Writes the posterior's scatter, and returns the slot's volume. The general family's mean does
/// not depend on the covariance.
double posterior_scatter(const SlotPrior& prior, const Moments& moments, int dims, Symmetric& out) {
  const double factor = volume(prior, moments, dims);
  for (int e = 0; e < packed_size(dims); ++e)
    out[e] = factor * prior.scatter[e] + moments.scatter[e];
  if (prior.family == Family::general) return factor;
  Point gap;
  for (int j = 0; j < dims; ++j) gap[j] = moments.mean[j] - prior.mean[j];
  add_outer(out.data(), dims, gap.data(),
            prior.mean_count * moments.size / (prior.mean_count + moments.size));
  return factor;
}

/// The pooled covariance, drawn a little towards its diagonal. No slot counts for more than four
/// times the old prior's volume, so that one wide slot cannot set the shape of all.
void refit_related(SlotPrior& prior, std::span<const Moments* const> slots, double inertia) {
  const int dims = prior.dims;
  const double strength = pooling_strength(dims);
  Symmetric pooled;
  double rows = inertia;
  for (int e = 0; e < packed_size(dims); ++e) pooled[e] = inertia * prior.scatter[e] / strength;
  for (const Moments* slot : slots) {
    const double weight = std::min(1.0, 4 / volume(prior, *slot, dims));
    for (int e = 0; e < packed_size(dims); ++e) pooled[e] += weight * slot->scatter[e];
    rows += std::max(slot->size - 1, 0.0);
  }
  const double towards_diagonal = 0.002 + 0.5 * dims / (rows + dims);
  for (int i = 0; i < dims; ++i) {
    for (int j = 0; j < i; ++j) pooled[packed(i, j)] *= 1 - towards_diagonal;
    pooled[packed(i, i)] += (prior.any_scale ? finest_variance : least_variance) * rows;
  }
  for (int e = 0; e < packed_size(dims); ++e) prior.scatter[e] = pooled[e] * strength / rows;
}

/// An EM step for the origin, the columns' units and beta, which a scale-free model is not told.
/// Each uses the slots' expected precisions.
void refit_independent(SlotPrior& prior, std::span<const Moments* const> slots) {
  const int dims = prior.dims;
  const int size = packed_size(dims);
  std::vector<double> precisions(slots.size() * size);
  Symmetric sum{};
  Symmetric scatter;
  Symmetric root;
  Point pull{};
  double count = 0;
  for (std::size_t s = 0; s < slots.size(); ++s) {
    const Moments& slot = *slots[s];
    double* precision = &precisions[s * size];
    const double weight = slot.size / (slot.size + dims);
    posterior_scatter(prior, slot, dims, scatter);
    cholesky(scatter.data(), dims, root.data());
    invert(root.data(), dims, precision);
    for (int e = 0; e < size; ++e) sum[e] += precision[e] *= weight * (prior.dof + slot.size);
    Point product;
    multiply(precision, dims, slot.mean.data(), product.data());
    for (int j = 0; j < dims; ++j) pull[j] += product[j];
    count += weight;
  }
  cholesky(sum.data(), dims, root.data());
  solve(root.data(), dims, pull.data());
  prior.mean = pull;
  double spread = 0;
  for (std::size_t s = 0; s < slots.size(); ++s) {
    Point gap;
    for (int j = 0; j < dims; ++j) gap[j] = slots[s]->mean[j] - prior.mean[j];
    spread += quadratic(&precisions[s * size], dims, gap.data());
  }
  const double freedom = dims * std::max(count - 1, 0.0);
  prior.mean_count = std::clamp((freedom + 4) / (spread + 4 / 0.02), 0.005, 0.05);
  for (int j = 0; j < dims; ++j) {
    prior.scatter[packed(j, j)] = std::clamp(count * prior.dof / sum[packed(j, j)], 1e-12, 1e12);
  }
}

[[gnu::flatten]] void derive_rest(SlotPrior& prior) {
  unrolled(prior.dims, [&](int d) {
    Symmetric root;
    prior.log_det = cholesky(prior.scatter.data(), d, root.data());
    invert(root.data(), d, prior.inverse.data());
  });
  prior.log_gamma = log_multi_gamma(prior.dof, prior.dims);
}

}  // namespace

PriorView SlotPrior::view() const {
  const double rows = family == Family::general ? volume_rows : 0;
  return {mean.data(), scatter.data(), inverse.data(), mean_count, dof,
          log_det,     log_gamma,      rows,           any_scale};
}

SlotPrior initial_prior(Family family, int dims, double variance) {
  const bool gaussian = family == Family::gaussian;
  SlotPrior prior{.dims = dims,
                  .family = family,
                  .mean_count = gaussian ? 0.001 : 0.02,
                  .dof = gaussian ? dims : pooling_strength(dims) + dims + 1};
  for (int j = 0; j < dims; ++j) {
    prior.scatter[packed(j, j)] = variance * (gaussian ? dims : pooling_strength(dims));
  }
  derive_rest(prior);
  return prior;
}

SlotPrior refit_prior(const SlotPrior& prior, std::span<const Moments* const> slots,
                      double inertia) {
  SlotPrior next = prior;
  if (prior.family == Family::gaussian) {
    refit_independent(next, slots);
  } else {
    refit_related(next, slots, inertia);
  }
  derive_rest(next);
  return next;
}

SlotPrior rescale_prior(SlotPrior prior, double factor) {
  for (double& entry : prior.scatter) entry *= factor;
  if (prior.family == Family::gaussian) {
    prior.mean_count *= factor;
  } else {
    prior.dof = prior.dims + 1 + factor * (prior.dof - prior.dims - 1);
  }
  derive_rest(prior);
  return prior;
}

[[gnu::flatten]] Moments measure(const Rows& rows, const double* weights, const Student& guide) {
  Moments moments;
  const RowSums sums =
      sum_rows(rows, guide.view(), weights, moments.mean.data(), moments.scatter.data());
  moments.size = sums.weight + 1e-12;
  moments.seen = sums.seen;
  moments.entropy = sums.entropy;
  const double share = 1 / moments.size;
  unrolled(rows.dims, [&](int d) {
    add_outer(moments.scatter.data(), d, moments.mean.data(), -share);
    for (int j = 0; j < d; ++j) moments.mean[j] = guide.mean[j] + moments.mean[j] * share;
  });
  return moments;
}

[[gnu::flatten]] Moments combine(const Moments& a, const Moments& b, int dims) {
  Moments both{.size = a.size + b.size, .seen = a.seen + b.seen, .entropy = a.entropy + b.entropy};
  const double share = b.size / both.size;
  unrolled(dims, [&](int d) {
    Point gap;
    for (int j = 0; j < d; ++j) {
      gap[j] = b.mean[j] - a.mean[j];
      both.mean[j] = a.mean[j] + gap[j] * share;
    }
    for (int e = 0; e < packed_size(d); ++e) both.scatter[e] = a.scatter[e] + b.scatter[e];
    add_outer(both.scatter.data(), d, gap.data(), a.size * share);
  });
  return both;
}

[[gnu::flatten]] void predict(const SlotPrior& prior, const Moments& moments, Student& student) {
  constexpr double general_tail = 20;
  constexpr double empty_weight = 0.2;
  const int dims = prior.dims;
  const bool gaussian = prior.family == Family::gaussian;
  student.mean_count = prior.mean_count + moments.size;
  student.posterior_dof = prior.dof + moments.size - dims + 1;
  // A small slot has the heaviest tails, so it keeps its outliers out of the large ones.
  student.dof =
      std::min(student.posterior_dof,
               gaussian ? 1e4 : std::min(prior.light_tails ? 1e4 : general_tail, 2 + moments.size));
  student.weight = moments.size + empty_weight;
  for (int j = 0; j < dims; ++j) {
    // At any scale, even the prior's slight pull could be many standard deviations.
    student.mean[j] = prior.any_scale
                          ? moments.mean[j]
                          : (prior.mean_count * prior.mean[j] + moments.size * moments.mean[j]) /
                                student.mean_count;
  }
  const double factor = (student.mean_count + 1) / (student.mean_count * student.posterior_dof);
  student.log_det = unrolled(dims, [&](int d) {
    Symmetric scale;  // No store to the student can change these.
    Symmetric root;
    posterior_scatter(prior, moments, d, scale);
    for (int e = 0; e < packed_size(d); ++e) scale[e] *= factor;
    const double log_det = cholesky(scale.data(), d, root.data());
    for (int e = 0; e < packed_size(d); ++e) student.scale[e] = scale[e], student.root[e] = root[e];
    return log_det;
  });
}

[[gnu::flatten]] double log_evidence(const SlotPrior& prior, const Moments& moments) {
  const int dims = prior.dims;
  double factor = 1;
  const double log_det = unrolled(dims, [&](int d) {
    Symmetric scatter;
    Symmetric root;
    factor = posterior_scatter(prior, moments, d, scatter);
    return cholesky(scatter.data(), d, root.data());
  });
  const double dof = prior.dof + moments.size;
  const double prior_log_det = prior.log_det + (factor == 1 ? 0 : dims * std::log(factor));
  return log_multi_gamma(dof, dims) - prior.log_gamma +
         (prior.dof * prior_log_det - dof * log_det) / 2 -
         dims / 2.0 * std::log(1 + moments.size / prior.mean_count) + log_gamma(moments.size + 1) +
         moments.entropy;
}

}  // namespace posterity
