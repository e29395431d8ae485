#include "table/codes.h"

#include <algorithm>
#include <map>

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

// What surveys use beside nines: 998, 9997, 888, 7777 and so on, with or without a minus.
bool is_survey_code(double value) {
  const double size = std::abs(value);
  for (const double ones : {111, 1111, 11111, 111111, 1111111}) {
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

// A look at a few thousand rows, which spares most columns a full pass.
bool seems_repeated(MatrixView values, Index j, double value) {
  Index count = 0;
  for (Index i = 0; i < values.rows(); i += values.rows() / 2000 + 1)
    count += values(i, j) == value ? 1 : 0;
  return value != 0 && count >= 3;
}

// How many times their range `value` lies from the `rest`; 0 if they do not vary.
double ranges_away(double value, const Tally& rest) {
  const double range = rest.high - rest.low;
  return range > 0 ? std::max(rest.low - value, value - rest.high) / range : 0;
}

// Prices and percentages end in nines too, so a positive code must lie further out.
bool is_evident_code(double value, const Tally& rest) {
  if (!is_usual_code(value)) return false;
  return value < 0 ? rest.low >= 0 || (value < rest.low && ranges_away(value, rest) > 1)
                   : ranges_away(value, rest) > 3;
}

// -1 or -9 below values that are never negative, unless it just continues a scale such as -1, 0, 1.
bool is_lone_negative(double value, const std::map<double, Index>& suspects, const Tally& rest) {
  const Index kinds =
      std::ranges::count_if(suspects, [](const auto& entry) { return is_small_code(entry.first); });
  const bool is_apart = (!rest.whole && suspects.at(value) > 1) || rest.low > 1 ||
                        (kinds == 1 && (value < -2 || rest.high >= 10));
  return is_small_code(value) && rest.low >= 0 && rest.low < rest.high && kinds <= 3 && is_apart;
}

}  // namespace

MissingCodes find_missing_codes(MatrixView values, Index j, const ScannedColumn& column) {
  const auto has_shape = [](double value) {
    return is_usual_code(value) || is_survey_code(value) || is_small_code(value);
  };
  const auto pile_at = [&](double extreme) {
    return seems_repeated(values, j, extreme) ? extreme : NAN;
  };
  const double low_pile = pile_at(column.tally.low);
  const double high_pile = pile_at(column.tally.high);
  if (!has_shape(column.tally.low) && !has_shape(column.tally.high) && std::isnan(low_pile) &&
      std::isnan(high_pile)) {
    return {};
  }

  std::map<double, Index> suspects;
  Tally rest;
  for (Index i = 0; i < values.rows(); ++i) {
    const double value = values(i, j);
    if (value == low_pile || value == high_pile || has_shape(value)) {
      ++suspects[value];
    } else if (!std::isnan(value)) {
      rest.add({CellKind::plain, value}, i);
    }
  }
  // A pile is a measurement too when the nines are judged: they must lie apart from it as well.
  Tally plain = rest;
  for (const auto& [value, count] : suspects) {
    if (is_usual_code(value) || is_survey_code(value)) continue;
    for (Index n = 0; n < std::min<Index>(count, 5); ++n) plain.add({CellKind::plain, value}, 0);
  }
  if (column.is_from_fit()) {
    plain = rest = {.low = column.low, .high = column.high, .whole = false};
  } else if (plain.numbers() < 5) {
    return {};
  }

  MissingCodes codes;
  for (const auto& [value, count] : suspects) {
    const bool is_far_survey_code = is_survey_code(value) && ranges_away(value, plain) > 3;
    const bool is_far_pile = count >= 3 && rest.numbers() >= 5 && ranges_away(value, rest) > 3;
    if (is_evident_code(value, plain) ||
        (is_far_survey_code && value < 0 && count > 1 && !column.is_from_fit())) {
      codes.evident.push_back(value);
    } else if (is_far_survey_code || is_far_pile || is_lone_negative(value, suspects, rest)) {
      codes.possible.push_back(value);
    }
  }
  return codes;
}

}  // namespace posterity
