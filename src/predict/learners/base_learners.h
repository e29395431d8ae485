// The fits whose opinions the tabular network weighs and corrects, and their blend.
#pragma once

#include <optional>

#include "predict/learners/fold_fits.h"
#include "predict/learners/quick_fits.h"
#include "predict/learners/subjects.h"

namespace posterity {

/// The quick fits cost more than linear time or memory, so on a long table they read a sample, in
/// which rare classes have all their rows. The fold fits read every row. "Known" opinions and
/// targets here are those of the sample.
class BaseLearners {
 public:
  static constexpr Index max_sample_rows = 10'000;

  BaseLearners() = default;
  /// The rows must be in random order, and hold at least two different targets.
  BaseLearners(const DataSet& known, Random random);

  [[nodiscard]] Opinions consult(MatrixView queries) const;
  /// Empty in a fit that was read from a file.
  [[nodiscard]] const Opinions& known() const { return known_; }
  /// The targets of the same rows, as given.
  [[nodiscard]] const std::vector<double>& given_targets() const { return given_targets_; }

  [[nodiscard]] int num_classes() const { return quick_.targets().num_classes; }
  /// Of the known rows: latent values, or classes.
  [[nodiscard]] const std::vector<float>& targets() const { return quick_.targets().values; }
  [[nodiscard]] const std::vector<float>& row_weights() const { return quick_.targets().weights; }
  /// The classes' shares of the known rows, none of them 0.
  [[nodiscard]] const std::vector<float>& shares() const { return quick_.targets().shares; }
  /// Of the fits in the blend, which is about the best mix for the known rows. They sum to one.
  [[nodiscard]] const std::vector<float>& weights() const { return weights_; }
  [[nodiscard]] const DesignCoder& coder() const { return quick_.coder(); }
  [[nodiscard]] const Forest& forest() const { return quick_.forest(); }
  [[nodiscard]] const KernelFit& process() const { return quick_.process(); }
  [[nodiscard]] const SubjectEffects& subjects() const { return subjects_; }
  /// For regression.
  [[nodiscard]] const TargetScale& scale() const { return *quick_.scale(); }
  [[nodiscard]] const TargetBuckets& buckets() const { return *buckets_; }

  void store(Archive& archive, Index columns);

 private:
  void refit_without_each_fold(const DataSet& sample, Random random);
  void calibrate();

  QuickFits quick_;
  FoldFits slow_;
  std::optional<TargetBuckets> buckets_;
  std::vector<float> inverse_temperatures_;
  std::vector<float> weights_;
  SubjectEffects subjects_;
  Opinions known_;
  std::vector<double> given_targets_;
};

}  // namespace posterity
