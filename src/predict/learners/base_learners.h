// The cheap fits whose opinions the tabular network weighs and corrects.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "predict/learners/design.h"
#include "predict/learners/forest.h"
#include "predict/learners/kernel_fit.h"
#include "predict/networks/tabular/target.h"

namespace posterity {

enum Fit : std::uint8_t {
  linear_fit,
  additive_fit,
  process_fit,
  neighbours_fit,
  leaves_fit,
  branches_fit,
  guided_fit,  ///< A second forest: of the additive fit's errors, or with the linear logits as
               ///< columns.
  num_fits,
};

inline constexpr std::array<std::string_view, num_fits> fit_names{
    "linear", "additive", "process", "neighbours", "leaves", "branches", "guided"};

/// What the fits say about some rows. No fit has seen the target of the row that it speaks of,
/// other than through a few tuned settings.
struct Opinions {
  /// Outputs by rows: one latent value of the target, or each class's log probability.
  std::array<Panel, num_fits> fits;
  Panel blend;                  ///< Their weighted mean.
  std::vector<float> leverage;  ///< The additive fit's variance, over its noise's.
  std::vector<float> variance;  ///< The same for the process.
  std::vector<float> nearest;   ///< As in `KernelEstimates`.
  std::vector<float> missing;   ///< The share of the useful columns whose cell is unknown,
  std::vector<float> hidden;    ///< and the variance that they account for in the additive fit.
  std::vector<float> outside;   ///< As in `Design`.
  Forest::Places places;        ///< In the first forest.
};

class BaseLearners {
 public:
  /// The rows must be in random order, and hold at least two different targets.
  BaseLearners(const DataSet& known, Random random);

  [[nodiscard]] Opinions consult(MatrixView queries) const;
  [[nodiscard]] const Opinions& known() const { return known_; }

  [[nodiscard]] int num_classes() const { return num_classes_; }
  /// Of the known rows: latent values, or classes.
  [[nodiscard]] const std::vector<float>& targets() const { return targets_; }
  /// The classes' shares of the known rows, none of them 0.
  [[nodiscard]] const std::vector<float>& shares() const { return shares_; }
  /// Of the fits in the blend, which is about the best mix for the known rows. They sum to one.
  [[nodiscard]] const std::array<float, num_fits>& weights() const { return weights_; }
  [[nodiscard]] Index useful_columns() const { return coder_->useful_columns(); }
  [[nodiscard]] const Forest& forest() const { return *forest_; }
  [[nodiscard]] const KernelFit& process() const { return *process_; }
  /// For regression.
  [[nodiscard]] const TargetScale& scale() const { return *scale_; }
  [[nodiscard]] const TargetBuckets& buckets() const { return *buckets_; }

 private:
  /// Each of these three returns the outputs by rows that least squares should fit.
  Panel code_classes(const DataSet& known);
  Panel code_numbers(std::span<const double> values);
  Panel choose_scale(std::span<const double> values, std::span<const double> sorted);

  void describe_cells(const Design& design, Opinions& opinions) const;
  [[nodiscard]] Panel guided_cells(const Panel& terms, const Opinions& opinions) const;
  /// The mean of `values` over each row's neighbours, or the shares of the classes that they name.
  [[nodiscard]] Panel average(const Forest& forest, const Forest::Places& places,
                              Forest::Run Forest::Place::* reach,
                              std::span<const float> values) const;
  void add_guided(const Forest::Places& places, Opinions& opinions) const;
  /// Turns each fit's estimates of the classes into log probabilities, up to a factor and a term.
  void to_scores(Opinions& opinions) const;

  int num_classes_;
  std::vector<float> targets_;
  std::vector<float> shares_;
  float unit_ = 1;  ///< The spread of the classes' indicators.
  bool logistic_ = false;
  std::optional<TargetScale> scale_;
  std::optional<TargetBuckets> buckets_;
  std::optional<DesignCoder> coder_;
  std::optional<LinearFit> linear_;
  std::optional<LinearFit> additive_;
  std::optional<KernelFit> process_;
  std::optional<Forest> forest_;
  std::optional<Forest> guided_;
  std::vector<float> guided_targets_;
  std::vector<float> effects_;
  std::array<float, num_fits> inverse_temperatures_{};
  std::array<float, num_fits> weights_{};
  Opinions known_;
};

}  // namespace posterity
