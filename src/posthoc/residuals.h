// How a network's outputs stand to their targets over a data set. The noise starts from this, and
// the usual slips show in it.
#pragma once

#include <cmath>

#include "posterity/posthoc/posterior.h"

namespace posterity::posthoc {

class Residuals {
 public:
  explicit Residuals(Task task) : task_(std::move(task)) {}

  /// The outputs for `inputs`, a row for each token, and their targets in the same units.
  void add(const Inputs& inputs, const at::Tensor& outputs, const at::Tensor& targets);

  /// Throws InputError, with the cause, if no row has a label, if a classifier gives probabilities,
  /// or if the targets are not in the units that the task implies. Without `sets_noise`, a large
  /// error that only suggests other units is left alone.
  void refuse_slips(bool sets_noise) const;
  /// For validation targets, once they are brought from the units of y to the network's.
  void refuse_validation_slips() const;

  /// The labelled rows or tokens.
  [[nodiscard]] std::int64_t rows() const { return rows_; }
  [[nodiscard]] bool per_token() const { return per_token_; }
  /// Whether all inputs had one shape.
  [[nodiscard]] bool one_shape() const { return one_shape_; }
  /// The network's own: for regression for each output, with the mean square as its noise.
  [[nodiscard]] at::Tensor mean_nll() const;

  // For regression: a value for each output, in float64.

  /// Of the errors. It is above zero even for a network that makes none.
  [[nodiscard]] at::Tensor mean_square() const;
  [[nodiscard]] at::Tensor target_mean() const { return mean(y); }
  /// At least `mean_square`.
  [[nodiscard]] at::Tensor target_variance() const;

 private:
  enum Sum { y, f, yy, ff, fy, rr };
  [[nodiscard]] at::Tensor mean(Sum which) const { return sums_[which].div(rows_); }
  /// The mean square error, were the targets t replaced by scale t + shift.
  [[nodiscard]] at::Tensor error_with(const at::Tensor& scale, const at::Tensor& shift) const;
  /// Whether that makes the network useful for some output, where it now is worse than a constant.
  [[nodiscard]] bool mended_by(const at::Tensor& scale, const at::Tensor& shift) const;
  void refuse_probabilities() const;

  Task task_;
  std::int64_t rows_ = 0;
  at::Tensor sums_;  ///< A row for each Sum.
  double cross_entropy_ = 0;
  std::vector<std::int64_t> shape_;
  bool per_token_ = false;
  bool one_shape_ = true;
  bool sums_to_one_ = true;
  bool one_logit_ = true;
  double lowest_ = INFINITY;    ///< Of the last output,
  double highest_ = -INFINITY;  ///< as is this.
};

/// One pass without gradients. With `of_y`, regression's targets are in the units of y.
[[nodiscard]] Residuals residuals_of(const std::function<at::Tensor(const Inputs&)>& outputs,
                                     const Batches& data, const Task& task, bool of_y = false);
[[nodiscard]] Residuals residuals_of(const Network& network, const Batches& data, const Task& task,
                                     bool of_y = false);

/// Each output's noise over their root mean square. Undefined where all are alike.
[[nodiscard]] at::Tensor noise_ratios(const at::Tensor& variances);
/// The same for deviations that a user gave. If they differ, they must keep the ratios that a fit
/// was made for, if there is one.
[[nodiscard]] at::Tensor checked_noise_ratios(const at::Tensor& sigma,
                                              const std::optional<at::Tensor>& fitted);
/// The root mean square of deviations.
[[nodiscard]] double noise_level(const at::Tensor& sigma);
/// One variance, or with ratios one for each output.
[[nodiscard]] at::Tensor noise_variances_of(double level, const at::Tensor& ratios);

}  // namespace posterity::posthoc
