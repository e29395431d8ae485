#include "predict/report/plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"
#include "table/stated.h"

namespace posterity {
namespace {

constexpr std::string_view blue = "#2a76c6";
constexpr std::string_view orange = "#e8850c";
constexpr std::string_view red = "#d2452f";
constexpr Index max_points = 1500;

struct Band {
  double low;
  double high;
  double opacity;
  std::string_view name;
};
constexpr std::array bands{Band{0.05, 0.95, 0.18, "90%"}, Band{0.25, 0.75, 0.3, "50%"}};

std::string swatch(double x, double y, double width, double height, std::string_view colour,
                   double opacity) {
  return fmt::format("<g opacity='{}'>{}</g>", opacity, bar(x, y, width, height, colour));
}

// Entries from left to right and then downwards, above a plot.
class Key {
 public:
  explicit Key(double width) : width_(width) {}

  /// `draw(x, y)` gives the entry's sign, centred there.
  template <class Draw>
  void add(std::string_view name, const Draw& draw) {
    const std::string shown = printable(name, 20);
    const double room = 36 + 6.8 * static_cast<double>(count_characters(shown));
    if (x_ + room > width_) {
      x_ = indent;
      y_ += 18;
    }
    svg_ += draw(x_, y_) + label(x_ + 11, y_ + 4, shown, "text-anchor='start' opacity='.7'");
    x_ += room;
  }

  void add_area(std::string_view name, std::string_view colour, double opacity) {
    add(name, [&](double x, double y) { return swatch(x - 6, y - 6, 12, 12, colour, opacity); });
  }
  void add_point(std::string_view name, std::string_view colour) {
    add(name, [&](double x, double y) { return dot(x, y, 3, colour, 0.8); });
  }
  void add_bands() {
    add("median", [](double x, double y) { return bar(x - 7, y - 1, 14, 2, blue); });
    add_area(bands[1].name, blue, 0.43);  // Where the two overlap.
    add_area(bands[0].name, blue, bands[0].opacity);
  }

  [[nodiscard]] const std::string& svg() const { return svg_; }
  [[nodiscard]] double bottom() const { return y_ + 16; }

 private:
  static constexpr double indent = 60;
  double width_;
  double x_ = indent;
  double y_ = 10;
  std::string svg_;
};

std::string interval(const Answers& answers, Index i, double middle, double width, const Axis& y) {
  std::string svg;
  for (const Band& band : bands) {
    const double top = y(answers.quantile(i, band.high));
    svg += swatch(middle - width / 2, top, width, y(answers.quantile(i, band.low)) - top, blue,
                  band.opacity);
  }
  return svg + bar(middle - width / 2, y(answers.quantile(i, 0.5)) - 1, width, 2, blue);
}

// Draws one slice between two axes. A category's levels stand at 0, 1, 2 and so on.
class SlicePainter {
 public:
  SlicePainter(const PredictStory& story, const Slice& slice, const Axis& y, double left,
               double right)
      : story_(story), slice_(slice), input_(story.inputs()[slice.column]), y_(y) {
    const auto count = static_cast<double>(slice.values.size());
    x_ = input_.is_category() ? Axis{-0.5, count - 0.5, left, right}
                              : Axis{slice.values.front(), slice.values.back(), left, right};
    slot_ = (right - left) / count;
  }

  [[nodiscard]] std::string axes(std::string_view y_title) const {
    if (!input_.is_category() && !input_.is_time) return frame(x_, {input_.name}, y_, {y_title});
    std::string svg = frame({0, 0, x_.start, x_.end}, {input_.name, false}, y_, {y_title});
    if (input_.is_time) {
      constexpr double day = 86'400;
      const double unit = x_.high - x_.low > 4 * day ? day : 1;
      const auto text = [&](double time) { return time_text(unit * std::round(time / unit)); };
      return svg +
             label(x_.start, y_.start + 17, text(x_.low), "text-anchor='start' opacity='.7'") +
             label(x_.end, y_.start + 17, text(x_.high), "text-anchor='end' opacity='.7'");
    }
    for (Index s = 0; s < steps(); ++s) {
      const std::string& level = input_.levels[static_cast<Index>(slice_.values[s])];
      svg += label(at(s), y_.start + 17,
                   printable(level, std::max<Index>(3, static_cast<Index>(slot_ / 7))), faint);
    }
    return svg;
  }

  [[nodiscard]] std::string prediction() const {
    return story_.is_regression() ? amounts() : classes();
  }

  /// A tick on the axis for each of some rows.
  [[nodiscard]] std::string rug(MatrixView inputs) const {
    std::string path;
    for (const Index i : spread_over(inputs.rows(), input_.is_category() ? 0 : 150)) {
      const double value = inputs(i, slice_.column);
      if (value >= x_.low && value <= x_.high) {
        path += fmt::format("M{:.1f} {:.1f}v-6", x_(value), y_.start);
      }
    }
    return fmt::format("<path d='{}' stroke='currentColor' opacity='.5'/>", path);
  }

  [[nodiscard]] std::string points(MatrixView inputs, std::span<const double> targets,
                                   std::string_view colour, double opacity) const {
    Random random(0);
    std::string svg;
    for (const Index i : spread_over(std::ssize(targets), max_points)) {
      double value = inputs(i, slice_.column);
      if (input_.is_category()) {
        const Index s = std::ranges::find(slice_.values, value) - slice_.values.begin();
        value = s < steps() ? static_cast<double>(s) + random.uniform(-0.25, 0.25) : NAN;
      }
      if (std::isnan(value) || std::isnan(targets[i])) continue;
      svg += dot(x_(value), y_(targets[i]), targets.size() > 400 ? 1.8 : 2.6, colour, opacity);
    }
    return svg;
  }

 private:
  [[nodiscard]] Index steps() const { return std::ssize(slice_.values); }
  [[nodiscard]] double at(Index s) const {
    return x_(input_.is_category() ? static_cast<double>(s) : slice_.values[s]);
  }

  template <class Height>
  [[nodiscard]] std::string corners(const Height& height, bool backwards = false) const {
    std::string text;
    for (Index step = 0; step < steps(); ++step) {
      const Index s = backwards ? steps() - 1 - step : step;
      text += fmt::format("{:.1f},{:.1f} ", at(s), y_(height(s)));
    }
    return text;
  }

  template <class Low, class High>
  [[nodiscard]] std::string area(const Low& low, const High& high, std::string_view colour,
                                 double opacity) const {
    if (!input_.is_category()) {
      return fmt::format("<polygon points='{}{}' fill='{}' opacity='{}'/>", corners(low),
                         corners(high, true), colour, opacity);
    }
    std::string svg;
    for (Index s = 0; s < steps(); ++s) {
      svg += swatch(at(s) - 0.35 * slot_, y_(high(s)), 0.7 * slot_, y_(low(s)) - y_(high(s)),
                    colour, opacity);
    }
    return svg;
  }

  [[nodiscard]] std::string amounts() const {
    std::string svg;
    if (input_.is_category()) {
      for (Index s = 0; s < steps(); ++s)
        svg += interval(slice_.answers, s, at(s), 0.7 * slot_, y_);
      return svg;
    }
    const auto level = [&](double q) {
      return [this, q](Index s) { return slice_.answers.quantile(s, q); };
    };
    for (const Band& band : bands)
      svg += area(level(band.low), level(band.high), blue, band.opacity);
    return svg + fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='2'/>",
                             corners(level(0.5)), blue);
  }

  [[nodiscard]] std::string classes() const {
    std::string svg;
    std::vector<double> below(steps());
    Index drawn = 0;
    for (const Index c : story_.main_classes(max_classes_drawn)) {
      const auto top = [&](Index s) { return below[s] + slice_.answers.probabilities(s, c); };
      svg += area([&](Index s) { return below[s]; }, top, colour_of(drawn++), 0.7);
      for (Index s = 0; s < steps(); ++s) below[s] = top(s);
    }
    return svg;
  }

  const PredictStory& story_;
  const Slice& slice_;
  const Variable& input_;
  Axis x_;
  Axis y_;
  double slot_;
};

Axis target_axis(const PredictStory& story, const Extent& targets, double bottom, double top) {
  return story.is_regression() ? targets.axis(0.04, bottom, top) : Axis{0, 1, bottom, top};
}

}  // namespace

Extent band_extent(std::span<const Slice> slices) {
  Extent extent;
  for (const Slice& slice : slices) {
    const Matrix& quantiles = slice.answers.quantiles;
    for (const double value : std::span(quantiles.data(), quantiles.rows() * quantiles.cols())) {
      extent.add(value);
    }
  }
  return extent;
}

std::string large_slice_svg(const PredictStory& story, const Slice& slice) {
  constexpr double width = 900;
  const DataSet& known = story.known.data;
  const bool is_alone = story.inputs().size() == 1;
  const bool has_points = is_alone && story.is_regression();
  const std::span<const double> new_targets =
      story.rows != nullptr && has_points ? story.rows->targets : std::span<const double>();

  Key key(width);
  Extent targets = band_extent({&slice, 1});
  if (story.is_regression()) key.add_bands();
  Index drawn = 0;
  for (const Index c : story.main_classes(max_classes_drawn)) {
    key.add_area(story.target().levels[c], colour_of(drawn++), 0.7);
  }
  if (has_points) {
    key.add_point("known rows", "currentColor");
    if (story.rows != nullptr)
      key.add_point(new_targets.empty() ? "new rows' medians" : "new rows", orange);
    for (const double value : known.targets) targets.add(value);
    for (const double value : new_targets) targets.add(value);
  }

  const double height = key.bottom() + 400;
  const Axis y = target_axis(story, targets, height - 44, key.bottom());
  const SlicePainter painter(story, slice, y, 30 + label_width(y), width - 20);
  std::string svg =
      open_svg(width, height, "The prediction along " + story.inputs()[slice.column].name);
  svg += key.svg() + painter.axes(story.is_regression() ? story.target().name : "probability");
  svg += painter.prediction();
  if (!has_points) return svg + painter.rug(known.inputs) + "</svg>";
  svg += painter.points(known.inputs, known.targets, "currentColor", 0.55);
  if (story.rows == nullptr) return svg + "</svg>";
  std::vector<double> medians(new_targets.empty() ? story.answers->rows() : 0);
  for (Index i = 0; i < std::ssize(medians); ++i) medians[i] = story.answers->quantile(i, 0.5);
  svg += painter.points(story.rows->inputs, medians.empty() ? new_targets : medians, orange, 1);
  return svg + "</svg>";
}

std::string small_slice_svg(const PredictStory& story, const Slice& slice, const Extent& targets) {
  constexpr double width = 270;
  constexpr double height = 200;
  const Axis y = target_axis(story, targets, height - 44, 10);
  const SlicePainter painter(story, slice, y, 12 + label_width(y), width - 14);
  return open_svg(width, height, "The prediction along " + story.inputs()[slice.column].name) +
         painter.axes("") + painter.prediction() + painter.rug(story.known.data.inputs) + "</svg>";
}

std::string intervals_svg(const PredictStory& story, const Answers& answers,
                          std::span<const double> targets) {
  constexpr double width = 560;
  constexpr double height = 380;
  std::vector<Index> order(answers.rows());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index i) { return answers.quantile(i, 0.5); });
  std::vector<Index> rows = spread_over(answers.rows(), max_intervals);
  Extent extent;
  for (Index& i : rows) {
    i = order[i];
    extent.add(answers.quantile(i, 0.05));
    extent.add(answers.quantile(i, 0.95));
    if (!targets.empty()) extent.add(targets[i]);
  }

  Key key(width);
  key.add_bands();
  if (!targets.empty()) {
    key.add_point("true", "currentColor");
    key.add_point("true, outside 90%", red);
  }
  const Axis y = extent.axis(0.04, height - 44, key.bottom());
  const double left = 30 + label_width(y);
  const double slot = (width - 14 - left) / static_cast<double>(rows.size());
  std::string svg = open_svg(width, height, "Each row's intervals") + key.svg() +
                    frame({0, 0, left, width - 14}, {"rows, in the order of their medians", false},
                          y, {story.target().name});
  std::string truths;
  double middle = left - slot / 2;
  for (const Index i : rows) {
    svg += interval(answers, i, middle += slot, std::min(0.85 * slot, 24.0), y);
    if (targets.empty() || std::isnan(targets[i])) continue;
    const bool is_inside = std::abs(answers.cdfs[i] - 0.5) <= 0.45;
    truths += dot(middle, y(targets[i]), slot < 8 ? 2 : 3, is_inside ? "currentColor" : red, 0.8);
  }
  return svg + truths + "</svg>";
}

}  // namespace posterity
