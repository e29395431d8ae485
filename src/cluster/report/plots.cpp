#include "cluster/report/plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "base/text.h"

namespace posterity {
namespace {

// Beyond so many clusters the colours repeat, so that stacks and badges would only confuse.
constexpr Index distinct_colours = 20;
// Beyond so many, even plain numbers would cover the rows.
constexpr Index most_numbered = 150;

enum class Mark : std::uint8_t { sure, uncertain, outlier };

std::string mark(Mark kind, double x, double y, std::string_view colour, double radius) {
  if (kind == Mark::outlier) {
    return fmt::format("<path d='M{:.1f} {:.1f}l8 8m0-8l-8 8' stroke='{}' stroke-width='2'/>",
                       x - 4, y - 4, colour);
  }
  if (kind == Mark::uncertain) {
    return fmt::format(
        "<circle cx='{:.1f}' cy='{:.1f}' r='{}' fill='none' stroke='{}' stroke-width='1.6'/>", x, y,
        radius + 1, colour);
  }
  return dot(x, y, radius, colour, 0.7);
}

Mark mark_of(const Clustering& clustering, Index i) {
  if (clustering.outliers[i] != 0) return Mark::outlier;
  const bool is_sure = clustering.responsibilities(i, clustering.labels[i]) >= Profiles::sure;
  return is_sure ? Mark::sure : Mark::uncertain;
}

// One wild row must not squeeze the others into a corner, so outliers widen a range only so far.
Extent extent_of(const Story& story, const std::vector<Index>& rows, const Coordinate& coordinate) {
  Extent all;
  Extent usual;
  for (Index r = 0; r < std::ssize(rows); ++r) {
    all.add(coordinate.values[r]);
    if (story.clustering.outliers[rows[r]] == 0) usual.add(coordinate.values[r]);
  }
  if (usual.low >= usual.high) return all;
  const double reach = (usual.high - usual.low) / 4;
  return {std::max(all.low, usual.low - reach), std::min(all.high, usual.high + reach)};
}

double median(std::vector<double>& values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

std::string key_to_marks(double right) {
  std::string svg;
  double x = right - 228;
  for (const auto& [kind, name, width] : {std::tuple(Mark::sure, "sure", 62),
                                          {Mark::uncertain, "uncertain", 94},
                                          {Mark::outlier, "outlier", 0}}) {
    svg += mark(kind, x, 10, "#888", 3.2) +
           label(x + 10, 14, name, "text-anchor='start' opacity='.7'");
    x += width;
  }
  return svg;
}

Index stack_count(const Story& story) {
  return story.clusters() > distinct_colours ? 1 : story.clusters();
}

std::string_view stack_colour(const Story& story, Index c) {
  return story.clusters() > distinct_colours ? "#66738a" : colour_of(c);
}

std::string tile_title(std::string_view title) {
  return label(14, 13, title, "text-anchor='start' font-weight='600'");
}

std::string level_bars_svg(const Story& story, const CategoryProfile& category) {
  constexpr double width = 260;
  constexpr double left = 96;
  constexpr Index most_levels = 6;
  const Index levels = std::min(category.counts.cols(), most_levels);
  Matrix counts(levels, stack_count(story));
  for (Index c = 0; c < story.clusters(); ++c) {
    for (Index l = 0; l < levels; ++l) counts(l, c % counts.cols()) += category.counts(c, l);
  }
  const double longest = std::max(1e-9, std::reduce(counts.row(0).begin(), counts.row(0).end()));
  const double slot = std::min(26.0, 100.0 / static_cast<double>(levels));
  std::string svg = open_svg(width, 126, "The levels of " + category.name);
  svg += tile_title(levels < category.counts.cols()
                        ? fmt::format("{} ({} of {} levels)", printable(category.name, 18), levels,
                                      category.counts.cols())
                        : printable(category.name, 34));
  for (Index l = 0; l < levels; ++l) {
    const double top = 24 + slot * static_cast<double>(l);
    svg += label(left - 6, top + slot / 2 + 3, printable(category.levels[l], 12),
                 "text-anchor='end' opacity='.7'");
    double x = left;
    for (Index c = 0; c < counts.cols(); ++c) {
      const double length = (width - 14 - left) * counts(l, c) / longest;
      if (length > 0) svg += bar(x, top, length, slot - 3, stack_colour(story, c));
      x += length;
    }
  }
  return svg + "</svg>";
}

}  // namespace

std::string scatter_svg(const Story& story, const std::vector<Index>& rows, const View& view) {
  constexpr double width = 540;
  const double height = view.y.name.empty() ? 240 : 420;
  const Axis y = extent_of(story, rows, view.y).axis(0.04, height - 44, 26, view.y.log_shift);
  const double left = view.y.has_units ? 30 + label_width(y) : 26;
  const Axis x = extent_of(story, rows, view.x).axis(0.04, left, width - 14, view.x.log_shift);

  std::string svg = open_svg(width, height, "The rows, coloured by cluster") + key_to_marks(width);
  svg += frame(x, {view.x.name, view.x.has_units}, y, {view.y.name, view.y.has_units});

  std::array<std::string, 3> layers;  // By mark, so that uncertain rows and outliers lie on top.
  std::vector<std::vector<double>> xs(story.clusters());
  std::vector<std::vector<double>> ys(story.clusters());
  for (Index r = 0; r < std::ssize(rows); ++r) {
    if (std::isnan(view.x.values[r]) || std::isnan(view.y.values[r])) continue;
    const int c = story.clustering.labels[rows[r]];
    const Mark kind = mark_of(story.clustering, rows[r]);
    layers[static_cast<int>(kind)] +=
        mark(kind, xs[c].emplace_back(x(view.x.values[r])), ys[c].emplace_back(y(view.y.values[r])),
             colour_of(c), rows.size() > 800 ? 2.2 : 3.2);
  }
  for (const std::string& layer : layers) svg += layer;
  for (Index c = 0; c < story.clusters(); ++c) {
    if (xs[c].empty() || story.clusters() > most_numbered) continue;
    if (story.clusters() > distinct_colours) {
      svg +=
          label(median(xs[c]), median(ys[c]) + 3, std::to_string(c),
                "font-size='9' fill='#1c2430' stroke='#fff' stroke-width='2' paint-order='stroke'");
      continue;
    }
    // A badge would hide a small, tight cluster, so there it stands aside.
    const auto [top, bottom] = std::ranges::minmax(ys[c]);
    const double badge_x = median(xs[c]);
    const double badge_y = bottom - top > 50 ? median(ys[c]) : top > 50 ? top - 16 : bottom + 16;
    svg += fmt::format(
        "<circle cx='{:.1f}' cy='{:.1f}' r='10' fill='#fff' stroke='{}' "
        "stroke-width='2'/>",
        badge_x, badge_y, colour_of(c));
    svg += label(badge_x, badge_y + 4.2, std::to_string(c), "fill='#1c2430' font-weight='600'");
  }
  return svg + "</svg>";
}

std::string count_svg(const Story& story) {
  constexpr double width = 420;
  constexpr double base = 112;
  const std::vector<double>& posterior = story.clustering.count_posterior;
  const auto [first_needed, last_needed] = story.counts_to_show();
  const int last = std::max(last_needed, std::min(8, static_cast<int>(posterior.size())));
  const int first = std::clamp(last - 11, 1, first_needed);
  const double slot = width / (last - first + 1);

  std::string svg = open_svg(width, base + 40, "The probability of each number of clusters");
  for (int k = first; k <= last; ++k) {
    const double probability = posterior[k - 1];
    const double middle = slot * (k - first + 0.5);
    const double rise = 92 * probability / std::ranges::max(posterior);
    const bool is_chosen = k == story.clustering.num_clusters;
    svg += bar(middle - 0.36 * slot, base - rise, 0.72 * slot, rise,
               is_chosen ? "currentColor" : "#a3adba");
    if (probability >= 0.005) {
      svg += label(middle, base - rise - 6, percent(probability), slot < 30 ? "font-size='9'" : "");
    }
    svg += label(middle, base + 16, std::to_string(k), is_chosen ? "font-weight='700'" : faint);
  }
  return svg + rule(0, base, width, base, 0.35) +
         label(width / 2, base + 35, "number of clusters", faint) + "</svg>";
}

std::string histogram_svg(const Story& story, Index j) {
  if (story.category_of[j] >= 0)
    return level_bars_svg(story, story.profiles.categories[story.category_of[j]]);
  constexpr double width = 260;
  constexpr double base = 104;
  const ColumnScale scale(story, j);
  const auto for_each_value = [&](const auto& visit) {
    for (Index i = 0; i < story.points.rows(); ++i) {
      const double value = story.points(i, j);
      if (!std::isnan(value) && story.clustering.outliers[i] == 0) visit(i, scale(value));
    }
  };
  Extent extent;
  bool whole = !scale.log_shift;
  for_each_value([&](Index /*row*/, double value) {
    extent.add(value);
    whole = whole && value == std::trunc(value);
  });
  // Whole numbers get bins of a whole width, or some bins would catch more of them than others.
  double bins = story.points.rows() > 1000 ? 40 : 24;
  if (whole && extent.low < extent.high && extent.high - extent.low < 1000) {
    const double bin_width = std::ceil((extent.high - extent.low + 1) / bins);
    bins = std::ceil((extent.high - extent.low + 1) / bin_width);
    extent = {extent.low - 0.5, extent.low - 0.5 + bins * bin_width};
  }
  const Axis bin_of = extent.axis(0, 0, bins - 1e-9);
  Matrix counts(static_cast<Index>(bins), stack_count(story));
  const double heaviest = story.weights.empty() ? 1 : std::ranges::max(story.weights);
  for_each_value([&](Index i, double value) {
    counts(static_cast<Index>(bin_of(value)), story.clustering.labels[i] % counts.cols()) +=
        story.weights.empty() ? 1 : story.weights[i] / heaviest;
  });
  double tallest = 0;
  for (Index b = 0; b < counts.rows(); ++b) {
    tallest = std::max(tallest, std::reduce(counts.row(b).begin(), counts.row(b).end()));
  }

  const Axis x = extent.axis(0, 14, width - 14, scale.log_shift);
  const double slot = (x.end - x.start) / bins;
  std::string svg = open_svg(width, base + 22, "A histogram of " + story.columns[j]);
  svg += tile_title(scale.log_shift ? printable(story.columns[j], 22) + " (log scale)"
                                    : printable(story.columns[j], 34));
  for (Index b = 0; b < counts.rows(); ++b) {
    double top = base;
    for (Index c = 0; c < counts.cols(); ++c) {
      if (counts(b, c) == 0) continue;
      const double rise = std::max(0.5, 80 * counts(b, c) / tallest);
      top -= rise;
      svg +=
          bar(x.start + slot * static_cast<double>(b), top, slot - 1, rise, stack_colour(story, c));
    }
  }
  // A short scale has a tick for each of its values, and none between them.
  const bool is_short =
      story.profiles.shapes[j] == ColumnShape::short_scale && extent.low < extent.high;
  std::vector<Tick> marks = is_short ? std::vector<Tick>() : ticks(x, 16 + label_width(x));
  for (Index b = 0; is_short && b < counts.rows(); ++b) {
    const double value = extent.low + 0.5 + static_cast<double>(b);
    marks.push_back({x(value), rounded(value, 1)});
  }
  for (const Tick& tick : marks) {
    svg += rule(tick.pixel, base, tick.pixel, base + 4, 0.35) +
           label(tick.pixel, base + 17, tick.label, faint);
  }
  return svg + rule(x.start, base, x.end, base, 0.35) + "</svg>";
}

std::string plot_svg(const Findings& findings) {
  const Story story(findings);
  const std::vector<Index> rows = rows_to_plot(story);
  return scatter_svg(story, rows,
                     story.points.cols() > 4 || !has_pair(story) ? projection(story, rows)
                                                                 : best_pair(story, rows));
}

}  // namespace posterity
