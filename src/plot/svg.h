// The parts that every plot is drawn from. A plot stands alone, and takes its ink from the page's
// text colour.
#pragma once

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "posterity/matrix.h"

namespace posterity {

/// A user's text, shortened, and safe inside an element or a quoted attribute.
[[nodiscard]] std::string escaped(std::string_view text, Index max_characters = 80);

[[nodiscard]] std::string_view colour_of(Index group);

/// Maps values onto pixels from `start` to `end`. A value beyond the range stays at the edge.
struct Axis {
  double low = 0;
  double high = 1;
  double start = 0;
  double end = 1;
  /// On a log scale, what is mapped is log10(x + log_shift), and the ticks show x.
  std::optional<double> log_shift = std::nullopt;

  [[nodiscard]] double operator()(double value) const {
    const double along = (value / 2 - low / 2) / (high / 2 - low / 2);
    return std::lerp(start, end, std::clamp(along, 0.0, 1.0));
  }
};

/// The range of the values added, NaN aside.
struct Extent {
  double low = INFINITY;
  double high = -INFINITY;

  void add(double value) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }

  [[nodiscard]] Axis axis(double margin, double start, double end,
                          std::optional<double> log_shift = std::nullopt) const {
    if (low > high) return {0, 1, start, end};
    const double pad = low < high ? margin * high - margin * low : 0.1 * std::abs(low) + 0.5;
    return {low - pad, high + pad, start, end, log_shift};
  }
};

struct Tick {
  double pixel = 0;
  std::string label;
};

/// Multiples of 1, 2 or 5 times a power of ten, as many as have room for their labels.
[[nodiscard]] std::vector<Tick> ticks(const Axis& axis, double pixels_apart);
/// In pixels, of the axis's longest label.
[[nodiscard]] double label_width(const Axis& axis);

inline constexpr std::string_view faint = "opacity='.7'";

[[nodiscard]] std::string open_svg(double width, double height, std::string_view description);
[[nodiscard]] std::string label(double x, double y, std::string_view text,
                                std::string_view style = "");
[[nodiscard]] std::string rule(double x1, double y1, double x2, double y2, double opacity);
[[nodiscard]] std::string bar(double x, double y, double width, double height,
                              std::string_view colour);

[[nodiscard]] std::string dot(double x, double y, double radius, std::string_view colour,
                              double opacity);

struct AxisTitle {
  std::string_view text;
  bool has_numbers = true;
};

/// The grid, both axes, their numbers and their titles, which need 44 pixels below the plot.
/// An axis whose range is empty has no grid.
[[nodiscard]] std::string frame(const Axis& x, AxisTitle x_title, const Axis& y, AxisTitle y_title);

}  // namespace posterity
