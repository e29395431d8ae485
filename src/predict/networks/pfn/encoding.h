// Rows as a PFN sees them, in training and in use. Queries have no say in how anything is scaled.
#pragma once

#include "predict/networks/pfn/settings.h"

namespace posterity {

/// In the order of `encode_rows`.
[[nodiscard]] std::vector<std::string> pfn_feature_names(const PfnSettings& settings);

/// What the known rows' targets say as a whole, in standard units of the prior.
struct ContextSummary {
  Index rows = 0;
  double centre = 0;  ///< Their mean and standard deviation, drawn by one row towards 0 and 1.
  double scale = 1;
};

[[nodiscard]] ContextSummary summarise(const PfnScaling& scaling, std::span<const double> targets);

struct EncodedRows {
  Floats features;     ///< Rows by `PfnSettings::features`.
  Floats coordinates;  ///< Rows by the most columns: standard inputs, padded with zeros.
  Floats targets;      ///< Standard targets, one a row; 0 for a query or a class.
};

/// Appends known rows, or queries if `targets` is empty.
void encode_rows(const PfnSettings& settings, const PfnScaling& scaling,
                 const ContextSummary& context, MatrixView inputs, std::span<const double> targets,
                 EncodedRows& out);

/// What the head needs of each bucket, padded to a multiple of `width_block` with ones of no mass.
struct BucketGrid {
  Floats positions;  ///< Standard midpoints. A tail's lies a neighbour's width beyond its edge.
  Floats log_widths;
};

[[nodiscard]] BucketGrid bucket_grid(const PfnScaling& scaling);

}  // namespace posterity
