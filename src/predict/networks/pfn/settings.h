// What a PFN's recipe and model file say about it.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "nn/transformer.h"
#include "predict/posterior.h"

namespace posterity {

struct PfnSettings {
  PredictCard card;
  /// Empty for a prior that is not built into the library.
  std::optional<FunctionPrior> prior;
  TransformerShape shape;
  int buckets = 0;        ///< The most that the head has; tied targets leave fewer.
  int outer_buckets = 0;  ///< How many of them, on each side, divide the outermost equal share.
  int basis = 0;          ///< Sines and cosines in the least-squares layer, or 0 for no such layer.
  bool trend = false;     ///< Whether that layer also has a constant and the inputs themselves.

  /// The numbers that describe a row to the network.
  [[nodiscard]] int features() const;
};

/// Throws InputError for an entry that is absent or out of range.
[[nodiscard]] PfnSettings read_pfn_settings(const Metadata& metadata);

/// Where a column's values lay in a large sample from the prior.
struct Spread {
  double centre = 0;  ///< The median.
  double scale = 1;   ///< The standard deviation of a normal with the same 10% and 90% points.
  double low = 0;
  double high = 0;

  /// In units of `scale` from the centre, and no further than `limit`.
  [[nodiscard]] double standard(double value, double limit) const;
};

/// The prior's units, measured before training.
struct PfnScaling {
  std::vector<Spread> inputs;
  Spread target;                           ///< For regression.
  std::shared_ptr<const Buckets> buckets;  ///< For regression, in the target's own units.
};

[[nodiscard]] PfnScaling measure_scaling(const PfnSettings& settings,
                                         std::span<const DataSet> draws);

/// As the metadata's entry "scaling".
void write_scaling(const PfnScaling& scaling, Metadata& metadata);
[[nodiscard]] PfnScaling read_scaling(const PfnSettings& settings, const Metadata& metadata);

}  // namespace posterity
