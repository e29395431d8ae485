#include "predict/suggest/space.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/text.h"

namespace posterity::suggestion {
namespace {

/// Beyond this a double no longer holds the halves between whole numbers.
constexpr double max_whole = 0x1p52;

[[noreturn]] void refuse_range(const Range& range, const char* code, const std::string& fault) {
  throw InputError({code, fmt::format("the range of {} {}.", in_quotes(range.name), fault)});
}

void check_category(const Range& range) {
  if (range.retired < 0 || range.retired >= std::ssize(range.levels)) {
    refuse_range(range, "empty_range", "is empty: no level is left to suggest");
  }
  std::set<std::string_view> seen;
  for (const std::string& level : range.levels) {
    if (!seen.insert(level).second) {
      refuse_range(range, "bad_range", fmt::format("has the level {} twice", in_quotes(level)));
    }
  }
}

void check_interval(const Range& range) {
  const auto refuse = [&](const char* code, std::string_view fault) {
    refuse_range(range, code, fmt::format("is from {} to {}, {}", range.low, range.high, fault));
  };
  if (!std::isfinite(range.low) || !std::isfinite(range.high))
    refuse("bad_range", "and both ends must be finite");
  if (range.low > range.high) refuse("empty_range", "which is empty. Put the lower end first");
  if (range.log && range.low <= 0) refuse("bad_range", "and a log scale must start above 0");
  if (!range.whole) return;
  if (std::ceil(range.low) > range.high) refuse("empty_range", "which holds no whole number");
  if (std::max(-range.low, range.high) > max_whole)
    refuse("bad_range", "and whole numbers may be up to 2^52 in size");
}

double least_of(const Range& range) { return range.whole ? std::ceil(range.low) : range.low; }
double most_of(const Range& range) { return range.whole ? std::floor(range.high) : range.high; }

/// Halved, so that no difference overflows.
double position_of(const Range& range, double value) {
  return (range.log ? std::log(value) : value) / 2;
}

double value_of(const Range& range, double position) {
  return range.log ? std::exp(2 * position) : 2 * position;
}

/// To five digits of the value or of the range's width, whichever are finer.
double tidy(double value, const Range& range) {
  const double size = std::min(std::abs(value), range.high - range.low);
  if (!(size > 0)) return value;
  const double places = 4 - std::floor(std::log10(size));
  if (std::abs(places) > 22) return value;  // No such power of ten is exact.
  const double power = std::pow(10, std::abs(places));
  return places > 0 ? std::round(value * power) / power : std::round(value / power) * power;
}

/// The positions of the ends, widened so that every whole number has its whole part.
std::pair<double, double> outer_ends(const Range& range) {
  const double margin = range.whole ? 0.5 : 0;
  return {position_of(range, least_of(range) - margin),
          position_of(range, most_of(range) + margin)};
}

}  // namespace

void check_ranges(std::span<const Range> ranges) {
  if (ranges.empty() || std::ssize(ranges) > Trials::max_inputs) {
    throw InputError({"input_count", fmt::format("expected 1 to {} inputs, found {}.",
                                                 Trials::max_inputs, ranges.size())});
  }
  Index levels = 0;
  std::set<std::string_view> names;
  for (const Range& range : ranges) {
    if (!names.insert(range.name).second) refuse_range(range, "bad_range", "is given twice");
    levels += std::ssize(range.levels);
    if (levels > Trials::max_levels) {
      refuse_range(range, "too_many_levels",
                   fmt::format("brings the levels of the categories to {}, and the most is {}",
                               with_commas(levels), Trials::max_levels));
    }
    range.is_category() ? check_category(range) : check_interval(range);
  }
}

void check_values(std::span<const Range> ranges, MatrixView rows, std::string_view noun) {
  if (rows.rows() > 0 && rows.cols() != std::ssize(ranges)) {
    throw InputError(fmt::format("there are {}, and each {} has {}.",
                                 counted(std::ssize(ranges), "range"), noun,
                                 counted(rows.cols(), "value")));
  }
  for (Index i = 0; i < rows.rows(); ++i) {
    for (Index j = 0; j < rows.cols(); ++j) {
      const Range& range = ranges[j];
      const double x = rows(i, j);
      const char* expected = nullptr;
      if (!std::isfinite(x)) {
        expected = "a finite number";
      } else if (range.is_category()) {
        if (x < 0 || x >= std::ssize(range.levels) || x != std::floor(x))
          expected = "the position of a level";
      } else if (range.log && x <= 0) {
        expected = "a number above 0 for a log scale";
      }
      if (expected == nullptr) continue;
      throw InputError({"bad_value",
                        fmt::format("expected {}, found {} in {} {}.", expected, x, noun, i + 1),
                        {.column = range.name}});
    }
  }
}

bool contains(const Range& range, double value) {
  if (range.is_category()) return value < static_cast<double>(range.levels.size() - range.retired);
  return value >= range.low && value <= range.high && (!range.whole || value == std::floor(value));
}

bool contains(std::span<const Range> ranges, std::span<const double> values) {
  return std::ranges::equal(ranges, values,
                            [](const Range& range, double x) { return contains(range, x); });
}

double Dimension::choices() const {
  if (range->is_category()) return static_cast<double>(range->levels.size() - range->retired);
  if (range->whole) return most_of(*range) - least_of(*range) + 1;
  return range->low < range->high ? HUGE_VAL : 1;
}

void Dimension::write(double value, std::span<double> point) const {
  if (!range->is_category()) {
    point[first] = (position_of(*range, value) - origin) / span;
  } else if (width == 1) {
    point[first] = value;
  } else {
    std::ranges::fill(point.subspan(first, width), 0.0);
    point[first + static_cast<Index>(value)] = 1;
  }
}

double Dimension::read(std::span<const double> point) const {
  if (range->is_category()) {
    if (width == 1) return std::min(point[first], choices() - 1);
    const auto open = point.subspan(first, static_cast<Index>(choices()));
    return static_cast<double>(std::ranges::max_element(open) - open.begin());
  }
  // The search nears an end without reaching it.
  const double slack = 1e-6 * (high - low);
  if (point[first] <= low + slack) return least_of(*range);
  if (point[first] >= high - slack) return most_of(*range);
  const double value = value_of(*range, origin + span * point[first]);
  return std::clamp(range->whole ? std::round(value) : tidy(value, *range), least_of(*range),
                    most_of(*range)) +
         0.0;  // Not minus zero.
}

double Dimension::value_at(double share) const {
  if (range->is_category()) return std::min(std::floor(share * choices()), choices() - 1);
  const auto [start, end] = outer_ends(*range);
  const double value = value_of(*range, std::lerp(start, end, share));
  return std::clamp(range->whole ? std::round(value) : value, least_of(*range), most_of(*range));
}

double Dimension::share_of(double value) const {
  if (range->is_category()) return (value + 0.5) / choices();
  const auto [start, end] = outer_ends(*range);
  return end > start ? (position_of(*range, value) - start) / (end - start) : 0.5;
}

Space::Space(std::span<const Range> ranges, MatrixView trials) : ranges_(ranges) {
  for (Index j = 0; j < std::ssize(ranges); ++j) {
    const Range& range = ranges[j];
    Dimension dimension{&range, j, coordinates_};
    if (range.is_category()) {
      if (range.levels.size() == 1) continue;
      if (range.levels.size() > 2) dimension.width = std::ssize(range.levels);
    } else {
      double least = least_of(range);
      double most = most_of(range);
      for (Index i = 0; i < trials.rows(); ++i) {
        least = std::min(least, trials(i, j));
        most = std::max(most, trials(i, j));
      }
      dimension.origin = position_of(range, least);
      dimension.span = position_of(range, most) - dimension.origin;
      if (!(dimension.span > 0)) continue;
      dimension.low = (position_of(range, least_of(range)) - dimension.origin) / dimension.span;
      dimension.high = (position_of(range, most_of(range)) - dimension.origin) / dimension.span;
    }
    coordinates_ += dimension.width;
    dimensions_.push_back(dimension);
  }
}

double Space::choices() const {
  double product = 1;
  for (const Dimension& dimension : dimensions_) product *= dimension.choices();
  return product;
}

Point Space::encode(std::span<const double> values) const {
  Point point(coordinates_);
  for (const Dimension& dimension : dimensions_) dimension.write(values[dimension.input], point);
  return point;
}

Matrix Space::encode(MatrixView rows) const {
  Matrix points(rows.rows(), coordinates_);
  for (Index i = 0; i < rows.rows(); ++i) {
    for (const Dimension& dimension : dimensions_)
      dimension.write(rows(i, dimension.input), points.row(i));
  }
  return points;
}

std::vector<double> Space::decode(std::span<const double> point) const {
  std::vector<double> values(ranges_.size());
  std::ranges::transform(ranges_, values.begin(), [](const Range& range) {
    return range.is_category() ? 0 : least_of(range);
  });
  for (const Dimension& dimension : dimensions_) values[dimension.input] = dimension.read(point);
  return values;
}

void Space::draw(std::span<double> point, Random& random) const {
  for (const Dimension& dimension : dimensions_) {
    if (dimension.is_real()) {
      point[dimension.first] = random.uniform(dimension.low, dimension.high);
    } else {
      dimension.write(dimension.value_at(random.uniform()), point);
    }
  }
}

void Space::settle(std::span<double> point) const {
  for (const Dimension& dimension : dimensions_) {
    if (dimension.is_real()) {
      point[dimension.first] = std::clamp(point[dimension.first], dimension.low, dimension.high);
    } else {
      dimension.write(dimension.read(point), point);
    }
  }
}

}  // namespace posterity::suggestion
