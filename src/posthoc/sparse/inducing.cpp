#include "posthoc/sparse/inducing.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/full.h>
#include <ATen/ops/one_hot.h>
#include <ATen/ops/pdist.h>
#include <ATen/ops/randperm.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "posthoc/checks.h"
#include "posthoc/passes.h"
#include "posthoc/running.h"

namespace posterity::posthoc {
namespace {

Inputs rows_of(const Inputs& inputs, const at::Tensor& positions) {
  return inputs.map(
      [&](const at::Tensor& t) { return t.index_select(0, positions.to(t.device())); });
}

// Starts from the first `count` rows. A centre that loses its rows stays where it is.
Inputs kmeans(const Inputs& rows, std::int64_t count) {
  constexpr int iterations = 10;
  const at::Tensor flat = rows.x.reshape({rows.rows(), -1});
  const at::Tensor points = flat.sub(flat.mean(0));
  // Each centre is a weighted mean of rows.
  at::Tensor shares = at::zeros({count, rows.rows()}, points.options()).fill_diagonal_(1);
  for (int i = 0; i < iterations; ++i) {
    Context::poll();
    const at::Tensor centres = shares.mm(points);
    const at::Tensor nearest = centres.square().sum(1).sub(points.mm(centres.t()), 2).argmin(1);
    const at::Tensor members = at::one_hot(nearest, count).t().to(points.scalar_type());
    const at::Tensor sizes = members.sum(1, /*keepdim=*/true);
    shares = members.div(sizes).where(sizes.gt(0), shares);
  }
  return rows.map([&](const at::Tensor& t) {
    if (!t.is_floating_point()) return t.index_select(0, shares.argmax(1).to(t.device()));
    return shares.to(t.options()).mm(t.reshape({t.size(0), -1})).view_as(t.slice(0, 0, count));
  });
}

// Deals `total` points to the groups in turn, the largest first, and none more than its size.
std::vector<std::int64_t> deal(std::int64_t total, const std::vector<at::Tensor>& groups) {
  std::vector<std::size_t> order(groups.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t g) { return groups[g].numel(); });
  std::vector<std::int64_t> counts(groups.size());
  for (std::int64_t round = 0; total > 0 && round < groups[order[0]].numel(); ++round) {
    for (const std::size_t g : order) {
      if (total == 0 || round >= groups[g].numel()) break;
      ++counts[g];
      --total;
    }
  }
  return counts;
}

/// A step holds some twenty M by M matrices, and ten copies of the locations.
void refuse_if_too_large(std::int64_t count, const Inputs& example, at::Device device) {
  const double values = (20.0 * count + 10.0 * example.x[0].numel()) * count;
  require_memory(values * sizeof(double), device,
                 fmt::format("A fit with {} inducing points", count), "Lower num_inducing.");
}

Inducing checked(Inducing given, const Inputs& example, std::int64_t outputs, at::Device device) {
  const at::Tensor& x = given.locations.x;
  if (!x.defined() || x.dim() == 0 || x.sizes().slice(1) != example.x.sizes().slice(1)) {
    throw InputError(fmt::format("inducing_locations: expected rows shaped like the inputs, [{}].",
                                 fmt::join(example.x.sizes().slice(1), ", ")));
  }
  check_inputs(given.locations);
  refuse_if_too_large(x.size(0), example, device);
  if (!given.classes.defined() && outputs == 1) given.classes = at::zeros({x.size(0)}, at::kLong);
  const at::Tensor classes = given.classes.defined() ? given.classes.flatten() : at::zeros({0});
  if (classes.numel() != x.size(0) ||
      !classes.to(at::kLong).clamp(0, outputs - 1).eq(classes).all().item<bool>()) {
    throw InputError(
        fmt::format("inducing_classes: expected an output from 0 to {} for each of the {} "
                    "inducing locations.",
                    outputs - 1, x.size(0)));
  }
  given.locations.x = x.to(example.x.scalar_type());
  given.locations.key = example.key;
  return {given.locations, classes.to(at::kLong)};
}

Inducing chosen(const Batch& candidates, const at::Tensor& outputs, const SparseOptions& options) {
  const InducingStart start = options.start.value_or(
      candidates.inputs.x.is_floating_point() ? InducingStart::kmeans : InducingStart::random);
  const std::int64_t rows = candidates.inputs.rows();
  const std::int64_t width = outputs.size(1);
  const at::Generator generator = generator_from(options.seed);
  const auto shuffled = [&] { return at::randperm(rows, generator, at::kLong); };
  const at::Tensor order = shuffled();
  const bool classifies = candidates.targets.defined();
  const at::Tensor classes =
      classifies ? checked_targets(candidates.targets, outputs.slice(0, 0, 1).expand({rows, width}),
                                   Likelihood::classification)
                       .cpu()
                       .index_select(0, order)
                 : at::arange(rows, at::kLong).remainder(width);
  // For regression, k-means gives every output all the rows.
  const bool repeats = !classifies && start == InducingStart::kmeans;
  refuse_if_too_large(std::min(options.num_inducing, repeats ? rows * width : rows),
                      candidates.inputs, outputs.device());
  if (start == InducingStart::random) {
    return {rows_of(candidates.inputs, order.slice(0, 0, options.num_inducing)),
            classes.slice(0, 0, options.num_inducing)};
  }
  if (!candidates.inputs.x.is_floating_point()) {
    throw InputError("k-means cannot average whole-number inputs. Use inducing_locations random.");
  }
  std::vector<at::Tensor> groups(width);
  for (std::int64_t c = 0; c < width; ++c) {
    groups[c] = classifies ? order.masked_select(classes.eq(c)) : shuffled();
  }
  const std::vector<std::int64_t> counts = deal(options.num_inducing, groups);
  std::vector<Batch> centres;
  for (std::int64_t c = 0; c < width; ++c) {
    if (counts[c] == 0) continue;
    centres.push_back({kmeans(rows_of(candidates.inputs, groups[c]), counts[c]),
                       at::full({counts[c]}, c, at::kLong)});
  }
  const Batch all = join(centres);
  return {all.inputs, all.targets};
}

}  // namespace

std::vector<Batch> inducing_candidates(const Batches& data, std::int64_t row_size,
                                       Likelihood likelihood, const SparseOptions& options) {
  constexpr std::int64_t most_values = 32'000'000;
  const std::int64_t count =
      std::max(most_values / std::max(row_size, options.num_inducing), options.num_inducing);
  const bool balanced =
      likelihood == Likelihood::classification && options.start != InducingStart::random;
  return draw_rows(data, count, options.seed, balanced).groups;
}

Inducing place_inducing(const Batch& candidates, const at::Tensor& outputs,
                        const SparseOptions& options) {
  const Inducing found = options.inducing ? checked(*options.inducing, candidates.inputs,
                                                    outputs.size(1), outputs.device())
                                          : chosen(candidates, outputs, options);
  const auto moved = [&](const at::Tensor& t) { return t.detach().to(outputs.device()); };
  return {found.locations.map(moved), moved(found.classes)};
}

void check_stored_classes(const Inducing& stored, std::int64_t outputs) {
  if (stored.classes.clamp(0, outputs - 1).equal(stored.classes) && outputs > 0) return;
  throw InputError("The saved fit ties an inducing point to an output that it does not have.");
}

at::Tensor input_units(const at::Tensor& rows) {
  at::Tensor common = rows.sub(rows.mean(0)).square().mean().sqrt();
  if (!(common.item<double>() > 0)) return rows.new_ones({});
  if (rows.dim() != 2) return common;
  // The range, since a column that is rarely other than 0 has a tiny deviation in any units.
  const at::Tensor ranges = rows.amax(0).sub(rows.amin(0));
  const at::Tensor varying = ranges.masked_select(ranges.gt(0));
  constexpr double alike = 30;  // Standardised columns, and pixels, lie within this factor.
  if (varying.max().le(varying.min().mul(alike)).item<bool>()) return common;
  return ranges.div(4).where(ranges.gt(0), common);
}

double median_distance(const at::Tensor& rows) {
  const at::Tensor some = rows.slice(0, 0, 316);
  const at::Tensor distances = at::pdist(some.reshape({some.size(0), -1}));
  const at::Tensor apart = distances.masked_select(distances.gt(0));
  return apart.numel() == 0 ? 1 : apart.median().item<double>();
}

}  // namespace posterity::posthoc
