// Choosing one trial: anywhere in the ranges or among candidates, with a model or without.
#pragma once

#include <set>

#include "predict/suggest/surrogate.h"

namespace posterity::suggestion {

using Values = std::vector<double>;  ///< One for each input.

/// The trials that have been run, started or suggested.
class Tried {
 public:
  explicit Tried(const Space& space) : space_(&space) {}

  void add(std::span<const double> values, bool is_running);
  [[nodiscard]] Index size() const { return std::ssize(all_); }
  [[nodiscard]] bool contains(const Values& values) const { return all_.contains(values); }
  [[nodiscard]] bool has_running() const { return !running_.empty(); }
  /// Whether a running trial has the same levels and whole numbers, and nearly the same real ones.
  [[nodiscard]] bool is_near_running(std::span<const double> values) const;

 private:
  const Space* space_;
  std::set<Values> all_;
  std::vector<Values> running_;
};

/// Up to `count` untried values, evenly over the ranges and apart from running trials, as far
/// as there are any such.
[[nodiscard]] std::vector<Values> draw_untried(const Space& space, const Tried& tried, Index count,
                                               Random& random);

/// The untried values of highest score, or tried ones if there are no others. `places` are the
/// points of the finished and running trials, moved into the ranges.
[[nodiscard]] Values most_promising(const Space& space, Surrogate& surrogate, MatrixView places,
                                    const Tried& tried, Random& random);

/// Keeps trials apart in every input and every set of inputs, by the maximum-projection criterion
/// of Joseph, Gul and Ba. A range's ends count as neighbours, or trials would crowd at them.
class Crowding {
 public:
  /// `choices` are rows of values.
  Crowding(const Space& space, MatrixView choices);

  void add(std::span<const double> values);
  /// For each choice; the higher, the further it is from all that were added.
  [[nodiscard]] const std::vector<double>& scores() const { return scores_; }

 private:
  const Space* space_;
  Matrix shares_;
  std::vector<double> scores_;
};

}  // namespace posterity::suggestion
