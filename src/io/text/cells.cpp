#include "io/text/cells.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "base/parse_number.h"
#include "base/text.h"

namespace posterity {
namespace {

using Text = std::string_view;

constexpr auto missing_spellings = std::to_array<Text>(
    {"na",  "n/a",  "n.a.",   "n.a",  "n.d.", "n.d",     "n/d",           "<na>", "nan",
     "nat", "null", "(null)", "none", "nil",  "missing", "not available", "\\n",  "?",
     ".",   "..",   "...",    "…",    "-",    "--",      "---",           "–",    "—"});
constexpr auto spreadsheet_errors = std::to_array<Text>(
    {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#null!", "#num!", "#ref!", "#name?"});
constexpr auto spaces = std::to_array<Text>({" ", "\u00A0", "\u202F", "\u2009"});
constexpr auto apostrophes = std::to_array<Text>({"'", "’"});
constexpr auto minus_signs = std::to_array<Text>({"-", "−"});
constexpr auto currencies =
    std::to_array<Text>({"$", "€",  "£",   "¥",  "₹",   "₩",  "₽",   "₺",   "₪",   "₱", "₦",
                         "฿", "R$", "US$", "A$", "AU$", "C$", "CA$", "HK$", "NZ$", "S$"});
/// These count only before a space or a decimal mark, since "EUR12" may as well be a code.
constexpr Text currency_names =
    "AED ARS AUD BRL CAD CHF CLP CNY COP CZK DKK EGP EUR GBP HKD HUF IDR ILS INR JPY KES KRW MXN "
    "MYR NGN NOK NZD PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH USD VND ZAR Rs Rs. Rp RM "
    "Fr. kr kr. Kr Kr.";
constexpr Text units =
    "nm um µm μm mm cm m km in ft mi ha ng ug µg μg mg g kg t lb lbs oz ul µl μl ml dl l mol mmol "
    "umol µmol ppm ppb ns us µs ms s sec min h hr hours d days weeks months y yr years hz khz mhz "
    "bpm rpm c f k °c °f ° deg degc degrees rad n kn pa hpa kpa mpa bar mbar psi mmhg hg j kj kcal "
    "w kw kwh v mv a ma db iu u mph usd eur gbp € £ percent pct count m² m³ cm² cm³ mm²";
constexpr auto months =
    std::to_array<Text>({"january", "february", "march", "april", "may", "june", "july", "august",
                         "september", "october", "november", "december"});

bool is_among(Text text, std::span<const Text> lower_case) {
  return std::ranges::any_of(
      lower_case, [&](Text known) { return std::ranges::equal(text, known, {}, to_lower); });
}

// A month's name, in full or cut short.
bool is_month(Text word) {
  return word.size() >= 3 && std::ranges::any_of(months, [&](Text month) {
           return std::ranges::equal(word, month.substr(0, word.size()), {}, to_lower);
         });
}

// Each `take` removes something from the start of `text` and returns it, or returns empty text.
Text take(Text& text, std::span<const Text> choices) {
  for (const Text choice : choices) {
    if (text.starts_with(choice)) {
      text.remove_prefix(choice.size());
      return choice;
    }
  }
  return {};
}

Text take_while(Text& text, bool (*belongs)(char)) {
  const Text run(text.begin(), std::ranges::find_if_not(text, belongs));
  text.remove_prefix(run.size());
  return run;
}

Text take_group_mark(Text& text, char decimal) {
  Text mark = take(text, std::array<Text, 1>{decimal == '.' ? "," : "."});
  if (mark.empty()) mark = take(text, spaces);
  return mark.empty() ? take(text, apostrophes) : mark;
}

// The value if all of `text` is a number as C writes it; infinity if that is too large.
std::optional<double> read_c_number(Text text) {
  double value = 0;
  const auto [stop, error] = parse_number(text.data(), text.data() + text.size(), value);
  if (stop != text.data() + text.size() || error == std::errc::invalid_argument)
    return std::nullopt;
  return value;
}

// Groups have three digits. The first may be shorter, and inner ones may have two, as in India.
std::optional<double> read_local_number(Text text, char decimal) {
  std::string plain = take(text, minus_signs).empty() ? "" : "-";
  if (plain.empty() && text.starts_with('+')) text.remove_prefix(1);
  Text group = take_while(text, is_digit);
  plain += group;
  const Text first_mark = take_group_mark(text, decimal);
  if (!first_mark.empty() && (group.empty() || group.size() > 3 || group[0] == '0')) return {};
  for (Text mark = first_mark; !mark.empty();) {
    if (mark != first_mark) return std::nullopt;
    group = take_while(text, is_digit);
    plain += group;
    mark = take_group_mark(text, decimal);
    if (group.size() != 3 && (group.size() != 2 || mark != ",")) return std::nullopt;
  }
  if (text.starts_with(decimal)) {
    plain += '.';
    text.remove_prefix(1);
  } else if (text.starts_with('-')) {
    return std::nullopt;
  }
  return read_c_number(plain.append(text));
}

// The kind of a finite number that C would read.
CellKind kind_of_c_number(Text text) {
  if (text.front() == '-') text.remove_prefix(1);
  const auto point = std::ranges::find(text, '.') - text.begin();
  if (point == std::ssize(text)) return CellKind::plain;
  const bool could_group = point >= 1 && point <= 3 && std::ssize(text) == point + 4 &&
                           text.front() != '0' &&
                           std::ranges::all_of(text.substr(point + 1), is_digit);
  return could_group ? CellKind::unsure_point : CellKind::point;
}

Cell checked(CellKind kind, double value) {
  if (std::isnan(value)) return {};
  return std::isinf(value) ? Cell{CellKind::infinite} : Cell{kind, value};
}

struct Quantity {
  std::string number;
  Text unit;
};

Quantity split_quantity(Text text) {
  text = trim_any_space(text);
  std::string number(take(text, minus_signs));
  if (const Text currency = take(text, currencies); !currency.empty()) {
    return {number.append(trim_any_space(text)), currency};
  }
  const Text lead = text.substr(0, text.find_first_of("-0123456789"));
  if (const Text name = trim_any_space(lead);
      is_one_of(name, currency_names) &&
      (name != lead || text.find_first_of(".,", lead.size()) != Text::npos)) {
    return {number.append(text.substr(lead.size())), name};
  }
  const std::size_t length = text.find_last_of("0123456789") + 1;
  Text unit = text.substr(length);
  const bool is_apart = !take(unit, spaces).empty();
  const auto fits = [](char c) { return is_letter(c) || c == '%' || c == '/'; };
  if (unit.size() > 12 || unit.starts_with('/') || !std::ranges::all_of(unit, fits)) return {};
  if (is_month(unit)) return {};
  // 9E and 12B are codes, unless the capitals are a unit's.
  if (!is_apart && !unit.empty() &&
      std::ranges::all_of(unit, [](char c) { return c != to_lower(c); }) &&
      !is_one_of(unit, "C F K M N V W L KB MB GB TB KG CM MM")) {
    return {};
  }
  return {number.append(text.substr(0, length)), unit};
}

}  // namespace

bool is_known_unit(Text word) { return is_one_of(word, units); }

Cell read_cell(Text text, char decimal) {
  if (text.empty()) return {};
  if (const std::optional<double> value = read_c_number(text)) {
    const CellKind kind = kind_of_c_number(text);
    if (kind != CellKind::unsure_point || decimal == '.') return checked(kind, *value);
  }
  if (!is_digit(text.front()) || !is_digit(text.back())) {
    if (const Text bare = trim_any_space(text); bare != text) return read_cell(bare, decimal);
    if (is_among(text, missing_spellings) || is_among(text, spreadsheet_errors)) return {};
  }

  const std::optional<double> by_point = read_local_number(text, '.');
  const std::optional<double> by_comma = read_local_number(text, ',');
  if (!by_comma) return by_point ? checked(CellKind::point, *by_point) : Cell{CellKind::word};
  if (!by_point) return checked(CellKind::comma, *by_comma);
  if (*by_point == *by_comma) return checked(CellKind::plain, *by_point);
  return checked(text.find('.') == Text::npos ? CellKind::unsure_comma : CellKind::unsure_point,
                 decimal == '.' ? *by_point : *by_comma);
}

Cell read_cell(Text text, char decimal, Text unit) {
  if (unit.empty()) return read_cell(text, decimal);
  if (const Quantity quantity = split_quantity(text); quantity.unit == unit) {
    return read_cell(quantity.number, decimal);
  }
  const Cell bare = read_cell(text, decimal);
  return bare.kind == CellKind::missing || bare.value == 0 ? bare : Cell{CellKind::word};
}

Text unit_of(Text text) {
  const Quantity quantity = split_quantity(text);
  return read_cell(quantity.number).is_number() ? quantity.unit : Text();
}

Cell glance_at(Text text, std::span<const std::string> missing) {
  if (std::ranges::find(missing, text) != missing.end()) return {};
  const Cell cell = read_cell(text);
  if (cell.kind != CellKind::word) return cell;
  const Text unit = unit_of(text);
  return unit.empty() ? cell : read_cell(text, '.', unit);
}

bool looks_like_date(Text text) {
  // 1.10.2 is a version: a date's last part has two digits or four, unless its first has four.
  if (std::ranges::count(text, '.') == 2 && text.find('.') <= 2 &&
      text.rfind('.') + 2 == text.size())
    return false;
  // The text's outline: 9 for one or two digits, Y for four, M for a month's name.
  std::string outline;
  while (!text.empty() && outline.size() < 6) {
    if (const Text digits = take_while(text, is_digit); !digits.empty()) {
      outline += digits.size() <= 2 ? '9' : digits.size() == 4 ? 'Y' : '?';
    } else if (const Text word = take_while(text, is_letter); !word.empty()) {
      outline += is_month(text.empty() ? word : word.substr(0, 3)) ? 'M' : '?';
    } else {
      const char mark = text.front();
      text.remove_prefix(1);
      if (!outline.ends_with('-')) outline += Text("-/., ").find(mark) == Text::npos ? mark : '-';
    }
  }
  constexpr auto dates =
      std::to_array<Text>({"Y-9", "9-9-9", "9-9-Y", "9-Y", "9-M-", "M-9", "M-Y", "9MY", "9:9"});
  return outline == "9-M" || outline == "9M" ||
         std::ranges::any_of(dates, [&](Text date) { return outline.starts_with(date); });
}

}  // namespace posterity
