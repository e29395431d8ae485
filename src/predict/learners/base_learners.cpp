#include "predict/learners/base_learners.h"

#include <algorithm>

#include "base/context.h"
#include "predict/archive.h"
#include "predict/learners/blend.h"
#include "predict/rows.h"

namespace posterity {
namespace {

/// With fewer rows the quick fits do as well alone, in a tenth of the time.
constexpr Index least_rows_for_descent = 500;
constexpr int usual_folds = 5;
/// So many rows of each class are sure of a place in the sample, if it has room.
constexpr Index sure_rows_per_class = 200;

/// The rows of a long table with the sample first, and the weight that makes up for each sampled
/// row's chance of being there.
struct Sampling {
  std::vector<Index> order;
  std::vector<double> weights;  ///< Empty if all rows had the same chance.

  explicit Sampling(const DataSet& known) : order(all_positions(known.inputs.rows())) {
    constexpr Index size = BaseLearners::max_sample_rows;
    if (known.num_classes == 0) {
      // The extremes must be there, since they set the range of the answers.
      const auto [least, most] = std::ranges::minmax_element(known.targets);
      Index place = size;
      for (const Index row : {least - known.targets.begin(), most - known.targets.begin()}) {
        if (row < size) continue;
        do --place;
        while (place == least - known.targets.begin() || place == most - known.targets.begin());
        std::swap(order[place], order[row]);
      }
      return;
    }
    const Index sure = std::clamp<Index>(size / 2 / known.num_classes, 1, sure_rows_per_class);
    const auto label = [&](Index row) { return static_cast<Index>(known.targets[row]); };
    std::vector<double> counts(known.num_classes);
    std::vector<bool> chosen(order.size());
    for (const Index i : order) chosen[i] = ++counts[label(i)] <= static_cast<double>(sure);
    for (Index i = 0, room = size - std::count(chosen.begin(), chosen.end(), true); room > 0; ++i) {
      if (!chosen[i]) chosen[i] = true, --room;
    }
    std::ranges::stable_partition(order, [&](Index i) { return chosen[i]; });
    std::vector<double> taken(known.num_classes);
    for (const Index i : std::span(order).first(size)) ++taken[label(i)];
    for (const Index i : std::span(order).first(size))
      weights.push_back(counts[label(i)] / taken[label(i)]);
  }
};

/// Only sampled rows are held out, so a long table needs few folds for each to see most rows.
int folds_for_descent(const DataSet& known) {
  if (!known.groups.empty()) return usual_folds;
  const Index halves = 2 * known.inputs.rows() / BaseLearners::max_sample_rows;
  return halves >= 10 ? 2 : halves >= 4 ? 3 : halves >= 1 ? 4 : usual_folds;
}

/// The best fit's squared error, or its share of wrong classes, over that of a constant guess.
float least_unexplained(std::span<const Panel> fits, const CodedTargets& targets) {
  const float constant = targets.num_classes == 0 ? 1 : 1 - std::ranges::max(targets.shares);
  float least = 1;
  for (const Panel& fit : fits) {
    float loss = 0;
    for (Index i = 0; i < fit.cols(); ++i) {
      Index top = 0;
      for (Index c = 1; c < fit.rows(); ++c) top = fit[c][i] > fit[top][i] ? c : top;
      const float miss =
          targets.values[i] - (targets.num_classes == 0 ? fit[0][i] : static_cast<float>(top));
      loss += targets.weights[i] * (targets.num_classes == 0 || miss == 0 ? miss * miss : 1);
    }
    least = std::min(least, loss / static_cast<float>(fit.cols()) / constant);
  }
  return least;
}

}  // namespace

BaseLearners::BaseLearners(const DataSet& known, Random random) {
  const Index rows = known.inputs.rows();
  DataSet long_sample;
  std::vector<Index> order;
  if (rows > max_sample_rows) {
    Sampling sampling(known);
    order = std::move(sampling.order);
    long_sample = take_rows(known, std::span(order).first(max_sample_rows));
    for (Index i = 0; i < std::ssize(sampling.weights); ++i)
      sampling.weights[i] *= long_sample.weight(i);
    if (!sampling.weights.empty()) long_sample.weights = std::move(sampling.weights);
  }
  const DataSet& sample = order.empty() ? known : long_sample;
  given_targets_ = sample.targets;
  quick_ = QuickFits(sample, std::nullopt, random, known_);
  if (num_classes() == 0) buckets_.emplace(scale(), SortedTargets(sample.targets).values);
  // A left-out row is no fair test where its subject stays in, or where it helped to pick columns.
  if (!known.groups.empty() || known.inputs.cols() > max_unscreened_columns) {
    refit_without_each_fold(sample, random.split(3));
  }
  if (rows >= least_rows_for_descent) {
    const std::vector<int> own = deal_folds(sample, sample.groups, folds_for_descent(known));
    if (std::ranges::max(own) > 0) {
      slow_ = FoldFits(known, order.empty() ? all_positions(rows) : order, own,
                       {quick_.scale(), least_unexplained(known_.fits, quick_.targets()),
                        quick_.coder().has_seen_targets()},
                       random.split(4), known_.fits);
    }
  }
  calibrate();
  subjects_ = SubjectEffects::of(quick_.targets(), known_.blend, sample.groups);
}

void BaseLearners::refit_without_each_fold(const DataSet& sample, Random random) {
  const std::vector<int> folds = deal_folds(sample, sample.groups, usual_folds);
  parallel_for(std::ranges::max(folds) + 1, [&](Index fold) {
    const FoldRows parts(folds, static_cast<int>(fold));
    if (parts.others.size() < 2) return;
    Opinions unused;
    const Opinions found =
        QuickFits(take_rows(sample, parts.others), quick_.scale(), random.split(fold), unused)
            .consult(take_rows(sample.inputs, parts.held));
    for (Index i = 0; i < std::ssize(parts.held); ++i) {
      const Index row = parts.held[i];
      for (int k = 0; k < num_quick_fits; ++k) {
        for (Index c = 0; c < found.fits[k].rows(); ++c)
          known_.fits[k][c][row] = found.fits[k][c][i];
      }
      for (const auto list : {&Opinions::leverage, &Opinions::variance, &Opinions::nearest}) {
        (known_.*list)[row] = (found.*list)[i];
      }
    }
  });
}

void BaseLearners::calibrate() {
  const bool numeric = num_classes() == 0;
  for (Index k = 0; !numeric && k < std::ssize(known_.fits); ++k) {
    inverse_temperatures_.push_back(
        best_inverse_temperature(known_.fits[k], targets(), row_weights()));
    to_log_probabilities(known_.fits[k], inverse_temperatures_[k]);
  }
  weights_ = numeric ? weigh_means(known_.fits, targets(), row_weights())
                     : weigh_probabilities(known_.fits, targets(), row_weights());
  known_.blend = mix(known_.fits, weights_, !numeric);
}

Opinions BaseLearners::consult(MatrixView queries) const {
  Opinions opinions = quick_.consult(queries);
  slow_.consult(queries, opinions.fits);
  for (Index k = 0; k < std::ssize(inverse_temperatures_); ++k) {
    to_log_probabilities(opinions.fits[k], inverse_temperatures_[k]);
  }
  opinions.blend = mix(opinions.fits, weights_, num_classes() > 0);
  return opinions;
}

void BaseLearners::store(Archive& archive, Index columns) {
  quick_.store(archive, columns);
  slow_.store(archive, columns, num_classes());
  archive(buckets_, inverse_temperatures_, weights_, subjects_);
  const bool numeric = num_classes() == 0;
  archive.require(buckets_.has_value() == numeric &&
                      std::ssize(weights_) == num_quick_fits + slow_.size() &&
                      inverse_temperatures_.size() == (numeric ? 0 : weights_.size()),
                  "blend");
}

}  // namespace posterity
