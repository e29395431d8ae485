// Ridge and logistic regression, with penalties chosen by the evidence.
#pragma once

#include <span>
#include <vector>

#include "kernels/panels.h"

namespace posterity {

class Archive;

/// What a fit says about some rows. For a known row it is what the other rows say.
struct Estimates {
  Panel means;                  ///< Outputs by rows.
  std::vector<float> variance;  ///< Of each row's mean, as a multiple of the noise's.
};

/// Terms and targets have a column for each known row. Term 0 is constant.
class LinearFit {
 public:
  LinearFit() = default;
  /// The terms of a group share a prior variance, which is drawn towards those of the other groups
  /// on its side of term `second_kind`. `row_weights` are empty, or average 1.
  LinearFit(Panel terms, std::vector<int> groups, Index second_kind,
            std::vector<float> row_weights = {});

  /// Moves the prior variances towards those of highest evidence, by MacKay's updates.
  void tune(const Panel& targets, int steps);
  /// Least squares, with exact leave-one-out estimates.
  Estimates fit(const Panel& targets);
  /// Multinomial logistic regression. The means are logits, left out by one Newton step. `unit` is
  /// what the classes' indicators were divided by for `tune`.
  Estimates fit_logistic(std::span<const float> labels, int num_classes, float unit);

  /// Terms past those of the fit are ignored.
  [[nodiscard]] Estimates predict(const Panel& terms) const;
  /// The means alone, for exactly the terms of the fit.
  [[nodiscard]] Panel means(const Panel& terms) const {
    return product(weights_, terms, Form::transposed);
  }
  /// After `tune`: the variance of the part of the fit that each column's terms make up.
  [[nodiscard]] std::vector<float> effects(std::span<const Index> owners, Index columns) const;
  /// Each term's prior variance.
  [[nodiscard]] std::vector<float> prior_variances() const;
  /// The share of the targets' variance that is left to noise.
  [[nodiscard]] float noise() const { return noise_; }

  /// Keeps what `predict` needs, for up to `terms` terms and exactly `outputs` outputs.
  void store(Archive& archive, Index terms, Index outputs);

 private:
  [[nodiscard]] float row_weight(Index i) const {
    return row_weights_.empty() ? 1 : row_weights_[i];
  }
  /// Multiplies each column by its row's weight.
  [[nodiscard]] Panel weighted(Panel values) const;
  /// Sets the root and the weights. Returns the sum of squares that the fit explains.
  float solve(const Panel& moments);

  Panel terms_;
  Panel by_row_;
  std::vector<float> row_weights_;
  Panel gram_;
  std::vector<int> groups_;
  Index second_kind_ = 0;
  std::vector<float> ratios_;  ///< For each group: its prior variance over the noise's.
  float noise_ = 1;
  Panel root_;
  Panel weights_;  ///< Terms by outputs.
};

}  // namespace posterity
