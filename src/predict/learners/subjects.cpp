#include "predict/learners/subjects.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "predict/archive.h"

namespace posterity {
namespace {

/// A row is paired with this many of its subject's earlier rows at most.
constexpr Index max_partners = 32;

/// The product of two rows' errors, and what it would be on average if they went together fully.
struct Agreement {
  double found = 0;
  double full = 0;
};

Agreement number_agreement(const CodedTargets& targets, const Panel& blend, Index a, Index b) {
  const double first = targets.values[a] - blend[0][a];
  const double second = targets.values[b] - blend[0][b];
  return {first * second, (first * first + second * second) / 2};
}

// One uniform level gives both rows class c where their stretches of [0, 1] for it overlap.
Agreement class_agreement(const CodedTargets& targets, const Panel& blend, Index a, Index b) {
  Agreement sum;
  double first_end = 0;
  double second_end = 0;
  for (int c = 0; c < targets.num_classes; ++c) {
    const double first = std::exp(blend[c][a]);
    const double second = std::exp(blend[c][b]);
    const double begin = std::max(first_end, second_end);
    first_end += first;
    second_end += second;
    sum.full += std::max(std::min(first_end, second_end) - begin, 0.0) - first * second;
    const auto is_own = [&](Index row) {
      return targets.values[row] == static_cast<float>(c) ? 1 : 0;
    };
    sum.found += (is_own(a) - first) * (is_own(b) - second);
  }
  return sum;
}

}  // namespace

SubjectEffects SubjectEffects::of(const CodedTargets& targets, const Panel& blend,
                                  std::span<const Index> subjects) {
  if (subjects.empty()) return {};
  const auto agreement = targets.num_classes == 0 ? number_agreement : class_agreement;
  std::vector<std::vector<Index>> members(std::ranges::max(subjects) + 1);
  std::vector<double> shares(members.size());
  Agreement sum;
  for (Index i = 0; i < std::ssize(subjects); ++i) {
    std::vector<Index>& earlier = members[subjects[i]];
    for (const Index other : std::span(earlier).last(std::min(std::ssize(earlier), max_partners))) {
      const auto [found, full] = agreement(targets, blend, i, other);
      sum.found += targets.weights[i] * found;
      sum.full += targets.weights[i] * full;
    }
    earlier.push_back(i);
    shares[subjects[i]] += targets.weights[i] / static_cast<double>(subjects.size());
  }
  const double within = sum.full > 0 ? std::clamp(sum.found / sum.full, 0.0, 1.0) : 0;
  double squares = 0;
  for (const double share : shares) squares += share * share;
  return {within, within * squares / (1 + squares)};
}

void SubjectEffects::store(Archive& archive) {
  archive(within, common);
  archive.require(common >= 0 && common < 1 && within >= 0 && within <= 1, "subjects");
}

}  // namespace posterity
