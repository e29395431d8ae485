#include "predict/networks/tabular/target.h"

#include <algorithm>

#include "kernels/panels.h"
#include "predict/archive.h"

namespace posterity {
namespace {

constexpr int inner_buckets = 400;
constexpr int outer_buckets = 56;  ///< On each side.
constexpr double outer_growth = 1.1;

/// In latent values. The extremes lie in the middle of their buckets, and buckets widen slowly with
/// the distance from the median, so that an outlier does not take them from the bulk.
std::vector<double> grid(double low, double median, double high) {
  const double first = std::asinh((low - median) / 2);
  const double step = (std::asinh((high - median) / 2) - first) / (inner_buckets - 1);
  std::vector<double> borders(inner_buckets + 2 * outer_buckets + 1);
  for (int k = 0; k <= inner_buckets; ++k) {
    borders[outer_buckets + k] = median + 2 * std::sinh(first + (k - 0.5) * step);
  }
  for (int k = outer_buckets; k-- > 0;) {
    borders[k] = borders[k + 1] - outer_growth * (borders[k + 2] - borders[k + 1]);
  }
  for (int k = outer_buckets + inner_buckets + 1; k < std::ssize(borders); ++k) {
    borders[k] = borders[k - 1] + outer_growth * (borders[k - 1] - borders[k - 2]);
  }
  return borders;
}

/// Replaces the borders around each repeated value by those of its step.
void gather_repeats(std::vector<double>& borders, std::span<const double> sorted) {
  std::vector<std::pair<double, int>> values;
  for (const double x : sorted) {
    if (values.empty() || values.back().first != x) values.emplace_back(x, 0);
    ++values.back().second;
  }
  for (Index k = 0; k < std::ssize(values); ++k) {
    const auto [x, count] = values[k];
    if (count < 3) continue;
    const bool up =
        k == 0 || (k + 1 < std::ssize(values) && values[k + 1].first - x < x - values[k - 1].first);
    const auto [next, next_count] = values[up ? k + 1 : k - 1];
    // A lone point mass, such as the zeros among amounts, says nothing of a step.
    if (next_count < 2) continue;
    const double half = std::abs(next - x) / 2;
    const auto begin = std::ranges::lower_bound(borders, x - half);
    const auto end = std::ranges::upper_bound(borders, x + half);
    if (end - begin >= 2) borders.insert(borders.erase(begin, end), {x - half, x + half});
  }
}

}  // namespace

SortedTargets::SortedTargets(std::vector<double> targets) : values(std::move(targets)) {
  std::ranges::sort(values);
  units = Units::of(values);
  for (double& y : values) y = units(y);
}

std::vector<Warp> SortedTargets::candidate_warps() const {
  std::vector<Warp> warps = posterity::candidate_warps(values);
  // The others start some way below the least value, which is too far where values span powers of
  // ten. Zero must be near enough to matter, and far enough to survive the change of units.
  const double gap = values.front() - units(0);
  if (gap > 1e-9 && gap < 1) warps.push_back({units(0), gap / 4});
  return warps;
}

TargetScale::TargetScale(Units units, Warp warp, std::span<const double> sorted)
    : units_(units), warp_(warp), low_(sorted.front()), high_(sorted.back()) {
  const double origin = warp(0);
  const auto count = static_cast<double>(sorted.size());
  double square = 0;
  for (const double x : sorted) {
    const double z = warp(x) - origin;
    mean_ += z / count;
    square += z * z / count;
  }
  sd_ = std::sqrt(square - mean_ * mean_);
  mean_ += origin;
}

double TargetScale::latent(double x) const {
  const double inside = std::clamp(x, low_, high_);
  return (warp_(inside) + (x - inside) * warp_.derivative(inside) - mean_) / sd_;
}

double TargetScale::inverse(double z) const {
  const double warped = mean_ + sd_ * z;
  const double inside = std::clamp(warp_.inverse(warped), low_, high_);
  return inside + (warped - warp_(inside)) / warp_.derivative(inside);
}

TargetBuckets::TargetBuckets(const TargetScale& scale, std::span<const double> sorted) {
  std::vector<double> wanted =
      grid(scale.latent(sorted.front()), scale.latent(0), scale.latent(sorted.back()));
  for (double& border : wanted) border = scale.inverse(border);
  gather_repeats(wanted, sorted);
  std::vector<double> borders;
  for (const double border : wanted) {
    const auto z = static_cast<float>(scale.latent(border));
    if (!latent.empty() && z < latent.back() + 5e-4F) continue;
    borders.push_back(border);
    latent.push_back(z);
  }
  latent.front() = -1e6F;
  latent.back() = 1e6F;
  latent.resize(latent.size() + Panel::block);
  buckets = std::make_shared<const Buckets>(std::move(borders));
  lowest = buckets->find(sorted.front());
  highest = buckets->find(sorted.back());
}

void TargetScale::store(Archive& archive) {
  archive(units_, warp_, low_, high_, mean_, sd_);
  archive.require(low_ <= high_ && sd_ > 0, "target's scale");
}

void TargetBuckets::store(Archive& archive) {
  std::vector<double> borders = buckets ? buckets->borders() : std::vector<double>();
  archive(borders, latent, lowest, highest);
  if (!archive.reading()) return;
  buckets = std::make_shared<const Buckets>(std::move(borders));
  archive.require(std::ssize(latent) == buckets->size() + 1 + Panel::block, "buckets");
  archive.require_index(lowest, buckets->size(), "buckets");
  archive.require_index(highest, buckets->size(), "buckets");
}

}  // namespace posterity
