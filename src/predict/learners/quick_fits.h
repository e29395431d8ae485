// Seven fits that take milliseconds, and give each known row's left-out estimate without a refit.
#pragma once

#include <optional>

#include "predict/learners/coded_targets.h"
#include "predict/learners/design.h"
#include "predict/learners/kernel_fit.h"
#include "predict/learners/opinions.h"

namespace posterity {

/// For classes their opinions are scores: log probabilities up to a factor and a term. They leave
/// the blend empty.
class QuickFits {
 public:
  QuickFits() = default;
  /// Takes 2 to 65,535 rows in random order, and fills `left_out` with what the other rows say of
  /// each. For regression it chooses the target's scale, unless one is given.
  QuickFits(const DataSet& known, std::optional<TargetScale> scale, Random random,
            Opinions& left_out);

  [[nodiscard]] Opinions consult(MatrixView queries) const;

  [[nodiscard]] const CodedTargets& targets() const { return targets_; }
  [[nodiscard]] const std::optional<TargetScale>& scale() const { return scale_; }
  [[nodiscard]] const DesignCoder& coder() const { return coder_; }
  [[nodiscard]] const Forest& forest() const { return forest_; }
  [[nodiscard]] const KernelFit& process() const { return process_; }

  void store(Archive& archive, Index columns);

 private:
  void choose_scale(const DataSet& known);
  void describe_cells(const Design& design, Opinions& opinions) const;
  [[nodiscard]] Index num_guides() const;
  [[nodiscard]] Panel guided_cells(const Panel& terms, const Opinions& opinions) const;
  /// The mean of `values` over each row's neighbours, or the shares of the classes that they name.
  [[nodiscard]] Panel average(const Forest& forest, const Forest::Places& places,
                              Forest::Run Forest::Place::* reach,
                              std::span<const float> values) const;
  void add_forest(Opinions& opinions) const;
  void add_guided(const Forest::Places& places, Opinions& opinions) const;
  void to_scores(Opinions& opinions) const;

  std::optional<TargetScale> scale_;
  CodedTargets targets_;
  bool logistic_ = false;
  DesignCoder coder_;
  LinearFit linear_;
  LinearFit additive_;
  KernelFit process_;
  Forest forest_;
  Forest guided_;
  std::vector<float> guided_targets_;
  std::vector<float> effects_;  ///< For each column, as from `LinearFit::effects`.
};

}  // namespace posterity
