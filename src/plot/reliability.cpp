// The reliability plot of several sets of predictions.
#include <fmt/format.h>

#include <algorithm>

#include "plot/svg.h"
#include "posterity/errors.h"
#include "posterity/scores.h"

namespace posterity {
namespace {

constexpr double left = 52;
constexpr double top = 12;
constexpr double side = 320;
constexpr double legend_line = 20;

double across(double share) { return left + side * share; }
double down(double share) { return top + side * (1 - share); }

std::string frame(const std::string& promised_title, const std::string& observed_title) {
  std::string svg;
  for (int step = 0; step <= 5; ++step) {
    const double share = step / 5.0;
    svg += fmt::format(
        "<path d='M{0} {1}v{2}M{3} {4}h{2}' stroke='currentColor' opacity='0.15'/>"
        "<text x='{0}' y='{5}'>{8}</text><text x='{6}' y='{7}' text-anchor='end'>{8}</text>",
        across(share), top, side, left, down(share), down(0) + 16, left - 6, down(share) + 4,
        share);
  }
  return svg + fmt::format(
                   "<path d='M{} {}L{} {}' stroke='currentColor' stroke-dasharray='4'/>"
                   "<text x='{}' y='{}'>{}</text>"
                   "<text transform='translate(14 {}) rotate(-90)'>{}</text>",
                   across(0), down(0), across(1), down(1), across(0.5), down(0) + 36,
                   escaped(promised_title), down(0.5), escaped(observed_title));
}

std::string line(const ReliabilityCurve& curve, Index position) {
  const auto& [promised, observed] = curve.points;
  if (promised.size() != observed.size()) {
    throw InputError(fmt::format("found {} promised and {} observed shares; expected as many.",
                                 promised.size(), observed.size()));
  }
  std::string corners;
  std::string dots;
  for (std::size_t i = 0; i < promised.size(); ++i) {
    const double x = across(promised[i]);
    const double y = down(observed[i]);
    corners += fmt::format("{:.1f},{:.1f} ", x, y);
    dots += fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='2.5'/>", x, y);
  }
  const double legend = top + legend_line * (static_cast<double>(position) + 0.5);
  return fmt::format(
      "<g fill='{0}' stroke='{0}' stroke-width='1.5'><polyline points='{1}' fill='none'/>{2}"
      "<path d='M{3} {4}h18' stroke-width='3'/></g>"
      "<text x='{5}' y='{6}' text-anchor='start'>{7}</text>",
      colour_of(position), corners, dots, across(1) + 16, legend, across(1) + 40, legend + 4,
      escaped(curve.name, 24));
}

}  // namespace

std::string reliability_svg(std::span<const ReliabilityCurve> curves,
                            const std::string& promised_title, const std::string& observed_title) {
  const double legend = legend_line * static_cast<double>(curves.size());
  std::string svg = open_svg(across(1) + 210, top + std::max(side + 46, legend), "Reliability");
  svg += frame(promised_title, observed_title);
  for (Index i = 0; i < std::ssize(curves); ++i) svg += line(curves[i], i);
  return svg + "</svg>";
}

}  // namespace posterity
