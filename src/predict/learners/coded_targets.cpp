#include "predict/learners/coded_targets.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "predict/archive.h"

namespace posterity {

CodedTargets::CodedTargets(const DataSet& known, const std::optional<TargetScale>& scale)
    : num_classes(known.num_classes) {
  const Index rows = std::ssize(known.targets);
  // The floor keeps the inverse of a weight within single precision.
  constexpr double least_weight = 1e-6;
  double mean = 0;
  for (const double weight : known.weights) mean += weight / static_cast<double>(rows);
  for (Index i = 0; i < rows; ++i) {
    const double y = known.targets[i];
    values.push_back(static_cast<float>(scale ? scale->latent(scale->units()(y)) : y));
    weights.push_back(known.weights.empty()
                          ? 1
                          : static_cast<float>(std::max(known.weights[i] / mean, least_weight)));
  }
  if (num_classes == 0) return;
  std::vector<double> counts(num_classes, 1.0 / num_classes);
  for (Index i = 0; i < rows; ++i) counts[static_cast<Index>(values[i])] += weights[i];
  double spread = 0;
  for (const double count : counts) {
    const double share = count / static_cast<double>(rows + 1);
    shares.push_back(static_cast<float>(share));
    spread += share * std::abs(1 - share) / num_classes;
  }
  unit = static_cast<float>(std::sqrt(spread));
}

Panel CodedTargets::outputs() const {
  const Index rows = std::ssize(values);
  Panel coded(std::max(num_classes, 1), rows);
  if (num_classes == 0) {
    std::ranges::copy(values, coded[0]);
    return coded;
  }
  for (int c = 0; c < num_classes; ++c) std::fill_n(coded[c], rows, -shares[c] / unit);
  for (Index i = 0; i < rows; ++i) coded[static_cast<int>(values[i])][i] += 1 / unit;
  return coded;
}

void CodedTargets::store(Archive& archive) {
  archive(num_classes, values, shares, unit);
  archive.require(num_classes != 1 && std::ssize(shares) == num_classes && !values.empty(),
                  "targets");
  const auto is_class = [&](float c) { return c >= 0 && c < static_cast<float>(num_classes); };
  archive.require(num_classes == 0 || std::ranges::all_of(values, is_class), "targets");
}

std::optional<TargetScale> most_normal_scale(const DataSet& known) {
  if (known.num_classes > 0) return std::nullopt;
  const SortedTargets targets(known.targets);
  const std::vector<Warp> warps = targets.candidate_warps();
  return TargetScale(targets.units, warps[most_normal(warps, targets.values)], targets.values);
}

}  // namespace posterity
