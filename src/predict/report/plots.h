// The plots of a prediction.
#pragma once

#include <span>
#include <string>

#include "plot/svg.h"
#include "predict/report/slices.h"

namespace posterity {

/// The range of the slices' 90% bands, so that their plots can share a scale.
[[nodiscard]] Extent band_extent(std::span<const Slice> slices);

/// A slice with a key and, if it is the only one, with the known and new rows.
[[nodiscard]] std::string large_slice_svg(const PredictStory& story, const Slice& slice);
[[nodiscard]] std::string small_slice_svg(const PredictStory& story, const Slice& slice,
                                          const Extent& targets);

inline constexpr Index max_intervals = 120;
inline constexpr Index max_classes_drawn = 10;

/// The intervals of up to `max_intervals` rows in the order of their medians, with the targets if
/// there are any.
[[nodiscard]] std::string intervals_svg(const PredictStory& story, const Answers& answers,
                                        std::span<const double> targets);

/// An HTML figure, with a caption that says how to read it.
[[nodiscard]] std::string calibration_figure(std::span<const ReliabilityCurve> curves, Task task);

}  // namespace posterity
