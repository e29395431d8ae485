#include "plot/svg.h"

#include <fmt/format.h>

#include <array>
#include <numeric>

#include "base/text.h"
#include "plot/wording.h"

namespace posterity {
namespace {

// Powers of ten come first, and then 0 and their multiples where there is room.
std::vector<Tick> log_ticks(const Axis& axis, double shift, double pixels_apart) {
  std::vector<Tick> found;
  const auto offer = [&](double value) {
    const double place = std::log10(value + shift);
    const auto is_near = [&](const Tick& tick) {
      return std::abs(tick.pixel - axis(place)) < pixels_apart;
    };
    if (place >= axis.low && place <= axis.high && std::ranges::none_of(found, is_near))
      found.push_back({axis(place), rounded(value, std::min(value, 1.0))});
  };
  offer(0);
  constexpr double most_powers = 300;
  const auto first = static_cast<int>(std::clamp(axis.low - 1, -most_powers, most_powers));
  const auto last = static_cast<int>(std::clamp(axis.high + 1, -most_powers, most_powers));
  for (const double multiple : {1, 5, 2}) {
    for (int power = first; power <= last; ++power) offer(multiple * std::pow(10, power));
  }
  return found;
}

}  // namespace

std::string escaped(std::string_view text, Index max_characters) {
  std::string safe;
  for (const char c : printable(text, max_characters)) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      safe += c;
    } else {
      safe += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return safe;
}

std::string_view colour_of(Index group) {
  // The first few stay apart for colour-blind readers; beyond them, the numbers on the plots help.
  constexpr auto colours = std::to_array<std::string_view>(
      {"#2a76c6", "#e8850c", "#12a182", "#c9508f", "#7a5fc7", "#b5a012", "#3db4d8",
       "#d2452f", "#8a5a3b", "#6b7a8f", "#6aa92f", "#f08aa8", "#35509e", "#d9a566",
       "#1f7366", "#a03fb0", "#96b5e6", "#9c2b45", "#7fc9a8", "#73731f"});
  return colours[group % std::ssize(colours)];
}

std::vector<Tick> ticks(const Axis& axis, double pixels_apart) {
  if (axis.low == axis.high) return {};
  if (axis.log_shift) return log_ticks(axis, *axis.log_shift, pixels_apart);
  const double rough = (axis.high - axis.low) * pixels_apart / std::abs(axis.end - axis.start);
  const double power = std::pow(10, std::floor(std::log10(rough)));
  const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
  std::vector<Tick> found;
  for (int i = 0; i < 20; ++i) {
    const double value = (std::ceil(axis.low / step) + i) * step;
    if (!(value <= axis.high)) break;
    found.push_back({axis(value), rounded(value, step)});
  }
  return found;
}

double label_width(const Axis& axis) {
  Index longest = 0;
  for (const Tick& tick : ticks(axis, 30)) longest = std::max(longest, std::ssize(tick.label));
  return 7.0 * static_cast<double>(longest);
}

std::string open_svg(double width, double height, std::string_view description) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {0} {1}' width='{0}' height='{1}' "
      "role='img' aria-label='{2}' font-family='system-ui,sans-serif' font-size='12' "
      "fill='currentColor' text-anchor='middle'>",
      width, height, escaped(description, 200));
}

std::string label(double x, double y, std::string_view text, std::string_view style) {
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>", x, y, style, escaped(text, 60));
}

std::string rule(double x1, double y1, double x2, double y2, double opacity) {
  return fmt::format("<path d='M{:.1f} {:.1f}L{:.1f} {:.1f}' stroke='currentColor' opacity='{}'/>",
                     x1, y1, x2, y2, opacity);
}

std::string bar(double x, double y, double width, double height, std::string_view colour) {
  return fmt::format("<rect x='{:.1f}' y='{:.1f}' width='{:.1f}' height='{:.1f}' fill='{}'/>", x, y,
                     width, height, colour);
}

std::string dot(double x, double y, double radius, std::string_view colour, double opacity) {
  return fmt::format("<circle cx='{:.1f}' cy='{:.1f}' r='{}' fill='{}' opacity='{}'/>", x, y,
                     radius, colour, opacity);
}

std::string frame(const Axis& x, AxisTitle x_title, const Axis& y, AxisTitle y_title) {
  std::string svg;
  for (const Tick& tick : ticks(x, 36 + label_width(x))) {
    svg += rule(tick.pixel, y.start, tick.pixel, y.end, 0.08);
    if (x_title.has_numbers) svg += label(tick.pixel, y.start + 17, tick.label, faint);
  }
  for (const Tick& tick : ticks(y, std::min(40.0, (y.start - y.end) / 6))) {
    if (y_title.has_numbers || !y_title.text.empty()) {
      svg += rule(x.start, tick.pixel, x.end, tick.pixel, 0.08);
    }
    if (!y_title.has_numbers) continue;
    svg += label(x.start - 6, tick.pixel + 4, tick.label, "text-anchor='end' opacity='.7'");
  }
  svg +=
      rule(x.start, y.start, x.end, y.start, 0.35) + rule(x.start, y.start, x.start, y.end, 0.35);
  svg += label(std::midpoint(x.start, x.end), y.start + 37, x_title.text);
  return svg + label(-std::midpoint(y.start, y.end), 14, y_title.text, "transform='rotate(-90)'");
}

}  // namespace posterity
