// The known rows' targets and weights, as the fits take them.
#pragma once

#include <optional>
#include <vector>

#include "kernels/panels.h"
#include "posterity/data_set.h"
#include "predict/networks/tabular/target.h"

namespace posterity {

struct CodedTargets {
  CodedTargets() = default;
  /// `scale` is for regression.
  CodedTargets(const DataSet& known, const std::optional<TargetScale>& scale);

  /// Outputs by rows, for least squares: the latent value, or each class's indicator, centred and
  /// over `unit`.
  [[nodiscard]] Panel outputs() const;

  void store(Archive& archive);

  int num_classes = 0;
  std::vector<float> values;   ///< Latent values, or classes.
  std::vector<float> weights;  ///< They average 1.
  std::vector<float> shares;   ///< Of the classes, by weight; none is 0.
  float unit = 1;              ///< The spread of the classes' indicators.
};

/// For regression: the scale on which the targets alone come nearest to a bell curve. They are not
/// all equal.
[[nodiscard]] std::optional<TargetScale> most_normal_scale(const DataSet& known);

}  // namespace posterity
