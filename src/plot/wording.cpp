#include "plot/wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace posterity {
namespace {

constexpr Index line_width = 100;

int decimal_place(double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-9)); }

}  // namespace

std::string percent(double share) {
  if (share > 0 && share < 0.0095) return "<1%";
  if (share < 1 && share >= 0.995) return ">99%";
  return fmt::format("{:.0f}%", 100 * share);
}

std::string chance(double probability) { return percent(std::clamp(probability, 1e-6, 1 - 1e-6)); }

std::string rounded(double value, double resolution) {
  if (!std::isfinite(value)) return "–";
  if (value == 0) return "0";
  if (!(resolution > 0) || std::isinf(resolution)) return fmt::format("{:.6g}", value);
  const int last = decimal_place(resolution);
  if (std::abs(value) < std::pow(10, last) / 2) return "0";
  const int first = decimal_place(std::abs(value));
  if (last < -6 || last > 6 || first > 14) {
    return fmt::format("{:.{}g}", value, std::clamp(first - last + 1, 1, 15));
  }
  return fmt::format("{:.{}f}", value, std::max(0, -last));
}

std::string lay_out(const Grid& grid) {
  std::vector<Index> widths(grid.front().size());
  for (const std::vector<std::string>& row : grid) {
    for (Index c = 0; c < std::ssize(row); ++c) {
      widths[c] = std::max(widths[c], count_characters(row[c]));
    }
  }
  std::string text;
  for (Index first = 1, end = 1; first < std::ssize(widths); first = end) {
    for (Index used = widths[0]; end < std::ssize(widths); ++end) {
      used += widths[end] + 3;
      if (used > line_width && end > first) break;
    }
    text += '\n';
    for (const std::vector<std::string>& row : grid) {
      std::string line = row[0] + std::string(widths[0] - count_characters(row[0]), ' ');
      for (Index c = first; c < std::min(end, std::ssize(row)); ++c) {
        line += std::string(widths[c] + 3 - count_characters(row[c]), ' ') + row[c];
      }
      text += line.erase(line.find_last_not_of(' ') + 1) + '\n';
    }
  }
  return text;
}

}  // namespace posterity
