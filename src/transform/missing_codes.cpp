#include "transform/missing_codes.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace posterity {
namespace {

// 99, 999, 9999 and so on, with or without a minus or the decimals .9 and .99.
bool is_all_nines(double value) {
  const double size = std::abs(value);
  for (const double power : {1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}) {
    if (size < power - 1) break;
    if (size == power - 1 || size == (10 * power - 1) / 10 || size == (100 * power - 1) / 100) {
      return true;
    }
  }
  return false;
}

// The limits of machine types, and the fill values of netCDF, climate models and well logs.
bool is_fill_value(double value) {
  const double size = std::abs(value);
  const auto is_near = [&](double fill) { return std::abs(size / fill - 1) < 1e-4; };
  if (size >= 1e19)
    return std::ranges::any_of(std::array{1e20, 1e30, 9.96921e36, 3.40282e38}, is_near);
  return value == -999.25 || value == -32768 || value == -32767 || value == -2147483648.0;
}

// What surveys use beside nines: 98, 998, 9997, 888, 7777 and so on, with or without a minus.
bool is_survey_code(double value) {
  const double size = std::abs(value);
  for (const double ones : {11, 111, 1111, 11111, 111111, 1111111}) {
    if (size < 6 * ones) break;
    const std::array codes{6 * ones, 7 * ones, 8 * ones, 9 * ones - 2, 9 * ones - 1};
    if (std::ranges::count(codes, size) > 0) return true;
  }
  return false;
}

bool is_usual_code(double value) { return is_all_nines(value) || is_fill_value(value); }
bool is_small_code(double value) {
  return value >= -9 && value <= -1 && value == std::trunc(value);
}

bool has_code_shape(double value) {
  return is_usual_code(value) || is_survey_code(value) || is_small_code(value);
}

/// How many times their own range a positive code lies from the other values, at least.
constexpr double far = 3;
/// The same for 99.99 and its like, which are far more often prices.
constexpr double far_for_a_price = 10;
/// Fewer values than this say little about where the next may lie, unless they form a scale.
constexpr std::size_t enough_values = 8;

// The values of a column that are not under suspicion.
struct Others {
  ValueRange extent;
  std::set<double> some = {};  ///< Up to 100 different ones.

  void add(double value) {
    // A value within the range of the first thousands is hardly new.
    const bool may_be_new = extent.count < 2000 || value < extent.low || value > extent.high;
    if (may_be_new && some.size() < 100) some.insert(value);
    extent.add(value);
  }
  // How many times their range `value` lies from them; 0 if they do not vary.
  [[nodiscard]] double ranges_away(double value) const {
    const double range = extent.high - extent.low;
    return range > 0 ? std::max(extent.low - value, value - extent.high) / range : 0;
  }
  // Such as 1 to 5.
  [[nodiscard]] bool form_scale() const {
    return extent.whole &&
           extent.high - extent.low < std::min(12.0, 1.5 * static_cast<double>(some.size()));
  }
  // As prices of 9.99, 19 and 499 do.
  [[nodiscard]] bool end_in_nines() const {
    const auto nines = std::ranges::count_if(
        some, [](double value) { return fmt::format("{}", value).ends_with('9'); });
    return 5 * nines >= 2 * std::ssize(some);
  }
};

bool is_evident_code(double value, const Others& others, bool is_from_fit) {
  if (!is_usual_code(value)) return false;
  const double away = others.ranges_away(value);
  if (value < 0) return others.extent.low >= 0 || (value < others.extent.low && away > 1);
  if (is_fill_value(value)) return away > far;
  // A fit that saw no such code takes a new 999 as it takes 998.
  if (is_from_fit || away <= (fmt::format("{}", value).ends_with(".99") ? far_for_a_price : far))
    return false;
  return others.form_scale() ||
         (others.some.size() >= std::min<std::size_t>(enough_values, others.extent.count) &&
          !others.end_in_nines());
}

// -1 or -9 below values that are never negative, unless it just continues a scale such as -1, 0, 1.
bool is_lone_negative(double value, const std::map<double, Index>& suspects,
                      const ValueRange& rest) {
  const Index kinds =
      std::ranges::count_if(suspects, [](const auto& entry) { return is_small_code(entry.first); });
  const bool is_apart = (!rest.whole && suspects.at(value) > 1) || rest.low > 1 ||
                        (kinds == 1 && rest.high >= 10) ||
                        (value < -2 && (kinds == 1 || !suspects.contains(-2)));
  return is_small_code(value) && rest.low >= 0 && rest.low < rest.high && kinds <= 3 && is_apart;
}

// An extreme other than 0 if it seems repeated and apart, by a look at a few thousand rows; else
// NaN.
double point_mass_at(const TypedColumn& column, double extreme) {
  const std::vector<double>& values = column.values;
  const double near = (column.extent.high - column.extent.low) / (far + 1);
  const bool may_have_codes =
      has_code_shape(column.extent.low) || has_code_shape(column.extent.high);
  Index count = 0;
  for (std::size_t i = 0; i < values.size(); i += values.size() / 2000 + 1) {
    count += values[i] == extreme ? 1 : 0;
    if (values[i] != extreme && std::abs(values[i] - extreme) <= near && !may_have_codes)
      return NAN;
  }
  return extreme != 0 && count >= 3 ? extreme : NAN;
}

// 7, 8 and 9 where a short scale ends well below them, without thinning out. They may be counts
// too.
std::vector<double> codes_above_scale(const TypedColumn& column) {
  const ValueRange& extent = column.extent;
  if (!extent.whole || extent.low < 0 || extent.high < 7 || extent.high > 9) return {};
  std::array<Index, 10> counts{};
  for (const double value : column.values) {
    if (!std::isnan(value)) ++counts[static_cast<std::size_t>(value)];
  }
  int top = 5;
  while (top > 0 && counts[top] == 0) --top;
  if (counts[6] > 0 || top == 0 || counts[top] < 5 || counts[top - 1] < 5) return {};
  std::vector<double> codes;
  for (int code = 7; code <= 9; ++code) {
    if (counts[code] > 1) codes.push_back(code);
  }
  return codes;
}

struct MissingCodes {
  std::vector<double> evident;
  std::vector<double> possible;  ///< These may as well be measurements.
};

MissingCodes find_missing_codes(const TypedColumn& column) {
  if (std::vector<double> codes = codes_above_scale(column); !codes.empty())
    return {.possible = std::move(codes)};
  const double low_mass = point_mass_at(column, column.extent.low);
  const double high_mass = point_mass_at(column, column.extent.high);
  if (!has_code_shape(column.extent.low) && !has_code_shape(column.extent.high) &&
      std::isnan(low_mass) && std::isnan(high_mass)) {
    return {};
  }
  std::map<double, Index> suspects;
  Others rest;
  for (const double value : column.values) {
    if (value == low_mass || value == high_mass || has_code_shape(value)) {
      ++suspects[value];
    } else if (!std::isnan(value)) {
      rest.add(value);
    }
  }
  // A point mass is a measurement too when the codes are judged: they must lie apart from it as
  // well.
  Others plain = rest;
  for (const auto& [value, count] : suspects) {
    const bool is_short_code = is_survey_code(value) && std::abs(value) < 100;
    if (is_usual_code(value) || (is_survey_code(value) && (!is_short_code || rest.form_scale())))
      continue;
    for (Index n = 0; n < std::min<Index>(count, 5); ++n) plain.add(value);
  }
  const bool is_from_fit = column.format.low <= column.format.high;
  if (is_from_fit) {
    plain = rest = {{.low = column.format.low, .high = column.format.high, .whole = false}};
  } else if (plain.extent.count < 5) {
    return {};
  }

  MissingCodes codes;
  for (const auto& [value, count] : suspects) {
    const bool is_far_code =
        (is_usual_code(value) || is_survey_code(value)) && plain.ranges_away(value) > far;
    // 98 is "don't know" where 99 is "no answer", or where the answers form a scale.
    const bool has_company =
        plain.extent.whole && (suspects.contains(value + 1) || suspects.contains(value + 2));
    const bool is_survey_gap = is_far_code && is_survey_code(value) && !is_from_fit &&
                               (has_company || (count > 1 && (value < 0 || plain.form_scale())));
    const bool is_far_mass = count >= 3 && rest.extent.count >= 5 && rest.ranges_away(value) > far;
    if (is_evident_code(value, plain, is_from_fit) || is_survey_gap) {
      codes.evident.push_back(value);
    } else if (is_far_code || is_far_mass || is_lone_negative(value, suspects, rest.extent)) {
      codes.possible.push_back(value);
    }
  }
  return codes;
}

}  // namespace

void blank_missing_codes(std::span<TypedColumn> columns, Diagnostics& warnings) {
  std::map<double, std::vector<std::string>> blanked;
  std::map<double, std::vector<std::string>> kept;
  for (TypedColumn& column : columns) {
    if (column.type != ColumnType::number) continue;
    const MissingCodes codes = find_missing_codes(column);
    for (const double code : codes.possible) kept[code].push_back(column.name);
    for (const double code : codes.evident) blanked[code].push_back(column.name);
    if (!codes.evident.empty()) blank(column, codes.evident);
  }
  for (const auto& [code, names] : blanked) {
    warnings.push_back(Diagnostic("missing_code", fmt::format("Took {} to mean missing in {}.",
                                                              code, in_quotes(names)))
                           .advise("If it is a measurement, pass {}.", {{"keep_codes", "true"}}));
  }
  for (const auto& [code, names] : kept) {
    warnings.push_back(
        Diagnostic("possible_missing_code",
                   fmt::format("Kept {} in {}, though it lies apart from the other values.", code,
                               in_quotes(names)))
            .advise("If it means missing, pass {}.", {{"missing", fmt::format("{}", code)}}));
  }
}

}  // namespace posterity
