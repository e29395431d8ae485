#include "predict/report/several_plots.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/text.h"
#include "plot/svg.h"
#include "predict/rows.h"

namespace posterity {
namespace {

constexpr Index pair_bins = 30;
constexpr std::string_view known_colour = "#8891a0";

/// The bulk of the draws with as much again around it, as far as the known rows reach.
Extent pair_extent(const JointData& known, MatrixView draws, Index k) {
  const std::vector<double> values = sorted_cells(draws, k);
  const double low = values[values.size() / 200];
  const double high = values[values.size() - 1 - values.size() / 200];
  Extent reach{low, high};
  for (Index i = 0; i < known.targets.rows(); ++i) reach.add(known.targets(i, k));
  const double room = high / 4 - low / 4;
  return {std::max(low - room, reach.low), std::min(high + room, reach.high)};
}

/// The share of the rows in each bin of the axis.
std::vector<double> bin_shares(MatrixView rows, std::span<const double> weights, Index k,
                               const Axis& axis) {
  std::vector<double> shares(pair_bins);
  const Axis bins{axis.low, axis.high, 0, pair_bins - 1e-9};
  for (Index i = 0; i < rows.rows(); ++i) {
    if (rows(i, k) < axis.low || rows(i, k) > axis.high) continue;
    shares[static_cast<Index>(bins(rows(i, k)))] +=
        (weights.empty() ? 1 : weights[i]) / static_cast<double>(rows.rows());
  }
  return shares;
}

std::string bars_of(std::span<const double> shares, const Axis& x, const Axis& y,
                    std::string_view colour, double opacity) {
  std::string svg = fmt::format("<g opacity='{}'>", opacity);
  const double width = (x.end - x.start) / static_cast<double>(shares.size());
  for (Index b = 0; b < std::ssize(shares); ++b) {
    if (shares[b] > 0)
      svg += bar(x.start + width * static_cast<double>(b), y(shares[b]), 0.92 * width,
                 y.start - y(shares[b]), colour);
  }
  return svg + "</g>";
}

// Each dot is a stroke of no length, so that it overlaps the others and takes few bytes.
std::string dots_of(MatrixView rows, Index most, Index across, Index down, const Axis& x,
                    const Axis& y) {
  constexpr Index layers = 10;
  const Index count = std::min(most, rows.rows());
  std::string svg = fmt::format(
      "<g stroke='{}' stroke-width='3' stroke-linecap='round' stroke-opacity='.4'>", colour_of(0));
  for (Index layer = 0; layer < layers; ++layer) {
    svg += "<path d='";
    for (Index at = layer; at < count; at += layers) {
      const std::span<const double> row = rows.row(at * rows.rows() / count);
      if (row[across] >= x.low && row[across] <= x.high && row[down] >= y.low &&
          row[down] <= y.high)
        svg += fmt::format("M{:.1f} {:.1f}h0", x(row[across]), y(row[down]));
    }
    svg += "'/>";
  }
  return svg + "</g>";
}

}  // namespace

std::string pair_plot_svg(const JointData& known, MatrixView draws) {
  constexpr double left = 76;
  constexpr double gap = 16;
  const bool has_draws = draws.rows() > 0;
  if (!has_draws) draws = known.targets;
  const Index count = std::min(draws.cols(), max_paired_targets);
  const double side = std::min(280.0, 900 / static_cast<double>(count));
  const auto start_of = [&](Index k) { return (side + gap) * static_cast<double>(k); };
  const auto name_of = [&](Index k) {
    return printable(known.target_variables[k].name, static_cast<Index>(side / 7));
  };
  std::vector<Extent> extents(count);
  for (Index k = 0; k < count; ++k) extents[k] = pair_extent(known, draws, k);
  std::string svg = open_svg(left + start_of(count), start_of(count) + 36,
                             "Each target, and each pair of targets");
  for (Index down = 0; down < count; ++down) {
    for (Index across = 0; across <= down; ++across) {
      const Axis x =
          extents[across].axis(0, left + start_of(across), left + start_of(across) + side);
      Axis y = extents[down].axis(0, start_of(down) + side + 4, start_of(down) + 4);
      svg += rule(x.start, y.start, x.end, y.start, 0.35) +
             rule(x.start, y.start, x.start, y.end, 0.35);
      for (const Tick& tick : ticks(x, 16 + label_width(x))) {
        svg += rule(tick.pixel, y.start, tick.pixel, y.end, 0.08);
        if (down == count - 1) svg += label(tick.pixel, y.start + 17, tick.label, faint);
      }
      if (down == count - 1)
        svg += label(std::midpoint(x.start, x.end), y.start + 37, name_of(across));
      if (across == down) {
        const std::vector<double> before = bin_shares(known.targets, known.weights, down, x);
        const std::vector<double> after = has_draws ? bin_shares(draws, {}, down, x) : before;
        y = {0, 1.05 * std::max(std::ranges::max(before), std::ranges::max(after)), y.start, y.end};
        svg += bars_of(after, x, y, colour_of(0), 0.85);
        if (has_draws) svg += bars_of(before, x, y, known_colour, 0.5);
      } else {
        for (const Tick& tick : ticks(y, 26)) {
          svg += rule(x.start, tick.pixel, x.end, tick.pixel, 0.08);
          if (across == 0)
            svg += label(x.start - 6, tick.pixel + 4, tick.label, "text-anchor='end' opacity='.7'");
        }
        svg += dots_of(draws, count <= 4 ? 1000 : 400, across, down, x, y);
      }
      if (across == 0)
        svg += label(-std::midpoint(y.start, y.end), 14, name_of(down), "transform='rotate(-90)'");
    }
  }
  return svg + "</svg>";
}

std::string ranks_svg(const JointValidation::Check& check, std::span<const double> weights,
                      std::string_view title) {
  constexpr Index bins = 10;
  std::vector<double> shares(bins);
  for (std::size_t i = 0; i < weights.size(); ++i)
    shares[check.ranks[i] * bins / (JointValidation::draws + 1)] += weights[i];
  constexpr double even = 1.0 / bins;
  const double reach =
      2.576 * std::sqrt(even * (1 - even) *
                        std::inner_product(weights.begin(), weights.end(), weights.begin(), 0.0));
  const Axis x{0, 1, 8, 232};
  const Axis y{0, std::max({2.2 * even, even + reach, std::ranges::max(shares)}), 130, 24};
  return open_svg(240, 150, fmt::format("Ranks of {}", title)) +
         label(120, 14, printable(title, 32)) +
         bars_of(shares, x, y, colour_of(check.is_calibrated ? 0 : 7), 0.85) + "<g opacity='.3'>" +
         bar(x.start, y(even + reach), x.end - x.start, y(even - reach) - y(even + reach),
             known_colour) +
         "</g>" + rule(x.start, y(even), x.end, y(even), 0.5) +
         rule(x.start, y.start, x.end, y.start, 0.35) +
         label(x.start, 145, "lowest", "text-anchor='start' opacity='.7'") +
         label(x.end, 145, "highest", "text-anchor='end' opacity='.7'") + "</svg>";
}

}  // namespace posterity
