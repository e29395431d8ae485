#include "io/text/notations.h"

#include <algorithm>

#include "base/lower_case.h"
#include "base/text.h"

namespace posterity {
namespace {

constexpr std::string_view digits = "0123456789";
constexpr std::size_t none = std::string_view::npos;

// "-5.00" for (5.00) and 5.00-, and "-$5" for ($5) and $(5). Otherwise empty.
std::string with_minus(std::string_view text) {
  std::string plain;
  if (const std::size_t open = text.find('(');
      text.ends_with(')') && open < text.find_first_of(digits)) {
    plain.append(text.substr(0, open))
        .append(trim_any_space(text.substr(open + 1, text.size() - open - 2)));
  } else if (text.size() > 1 && text.ends_with('-') && text.find_first_of(".,") != none) {
    plain = text.substr(0, text.size() - 1);
  }
  return plain.find('-') == none && glance_at(plain, {}).is_number() ? '-' + plain : "";
}

bool is_dash(std::string_view text, std::string_view unit) {
  if (text.starts_with(unit)) text.remove_prefix(unit.size());
  if (text.ends_with(unit)) text.remove_suffix(unit.size());
  return is_one_of(trim_any_space(text), "- – —");
}

// 26:05:09, 5:09.5, -0:30, or "1 day, 2:05:09" as Python and pandas write it.
std::optional<double> read_duration(std::string_view text) {
  double days = 0;
  if (const std::size_t word = text.find(" day"); word != none) {
    days = read_cell(text.substr(0, word)).value;
    text.remove_prefix(std::min(text.find_first_of(digits, word), text.size()));
  }
  const double sign = text.starts_with('-') ? -1 : 1;
  if (sign < 0) text.remove_prefix(1);
  const auto colons = std::ranges::count(text, ':');
  if (colons < 1 || colons > 2 || std::isnan(days)) return std::nullopt;
  double seconds = 0;
  for (Index part = 0; part <= colons; ++part) {
    const std::string_view field = text.substr(0, text.find(':'));
    const std::size_t whole = std::min(field.find_first_not_of(digits), field.size());
    const Cell cell = read_cell(field, field.find(',') == none ? '.' : ',');
    if (!cell.is_number() || whole == 0 || (part < colons && whole < field.size()) ||
        (part > 0 && (whole != 2 || cell.value >= 60))) {
      return std::nullopt;
    }
    seconds = 60 * seconds + cell.value;
    text.remove_prefix(std::min(field.size() + 1, text.size()));
  }
  return 86'400 * days + sign * seconds;
}

}  // namespace

Cell read_number(std::string_view text, const NumberColumn& format) {
  if (format.dash_is_zero && is_dash(text, format.unit)) return {CellKind::plain, 0};
  const Cell cell = read_cell(text, format.decimal, format.unit);
  if (cell.kind != CellKind::word) return cell;
  text = trim_any_space(text);
  if (const std::string negative = with_minus(text); !negative.empty()) {
    return read_cell(negative, format.decimal, format.unit);
  }
  const std::optional<double> value = format.unit == duration_unit ? read_duration(text)
                                      : format.unit.empty()        ? read_labelled(text)
                                                                   : std::nullopt;
  return value ? Cell{CellKind::plain, *value} : cell;
}

NumberColumn guess_notation(std::span<const std::string> spellings, std::optional<char> decimal) {
  NumberColumn plain;
  NumberColumn typed;
  for (const std::string& text : spellings) {
    const std::string negative = with_minus(trim_any_space(text));
    plain.dash_is_zero = plain.dash_is_zero || (!negative.empty() && text.find('(') != none);
    if (!typed.unit.empty()) continue;
    typed.unit = read_duration(text) ? duration_unit : unit_of(negative.empty() ? text : negative);
  }
  // Only accounts set a dash beside a currency.
  typed.dash_is_zero =
      plain.dash_is_zero || std::ranges::any_of(spellings, [&](const std::string& text) {
        return !typed.unit.empty() && is_dash(text, typed.unit) && !is_dash(text, "");
      });
  constexpr std::size_t enough = 500;
  const auto tally_of = [&](const NumberColumn& format) {
    Tally tally;
    for (const std::string& text : spellings.first(std::min(spellings.size(), enough))) {
      const bool is_label =
          format.unit.empty() && !typed.unit.empty() && unit_of(text) == typed.unit;
      tally.add(is_label ? CellKind::word : read_number(text, format).kind, 0);
    }
    return tally;
  };
  const Tally without_unit = tally_of(plain);
  const Tally with_unit = tally_of(typed);
  const bool has_unit = with_unit.count(CellKind::word) < without_unit.count(CellKind::word);
  NumberColumn& best = has_unit ? typed : plain;
  best.decimal = decimal.value_or(
      (has_unit ? with_unit : without_unit).count(CellKind::comma) > 0 ? ',' : '.');
  return best;
}

std::optional<double> read_labelled(std::string_view text) {
  std::string_view number;
  std::string_view label;
  if (const std::size_t open = text.rfind('(');
      text.ends_with(')') && open != none && is_letter(text[0])) {
    number = text.substr(open + 1, text.size() - open - 2);
    label = text.substr(0, open);
  } else {
    number = text.substr(
        0, text.find_first_not_of(digits, text.starts_with('-') || text.starts_with('+') ? 1 : 0));
    label = text.substr(number.size());
    const std::size_t start = label.find_first_not_of(" \n-=:.)(");
    if (start == 0 || start == none) return std::nullopt;
    // With only a space between them, "7 kg" is an amount and "7 or more" a bound.
    if (label.substr(0, start) == " " &&
        (is_bound(text) || (!unit_of(text).empty() && is_known_unit(in_lower_case(unit_of(text))))))
      return std::nullopt;
    label.remove_prefix(start);
  }
  const Cell cell = read_cell(number);
  const bool is_label =
      label.size() > 1 && is_letter(label[0]) && label.find_first_of(digits) == none &&
      !is_one_of(in_lower_case(label), "dozen hundred thousand million billion mio bn");
  constexpr double longest_scale = 100;
  if (!is_label || cell.kind != CellKind::plain || std::abs(cell.value) > longest_scale ||
      looks_like_date(text))
    return std::nullopt;
  return cell.value;
}

bool is_numbered_label(std::string_view text) {
  return read_labelled(text) ||
         (text.size() <= 4 && !with_minus(text).empty() && text.starts_with('('));
}

bool is_bound(std::string_view text) {
  for (const std::string_view sign : {"<=", ">=", "<", ">", "≤", "≥"}) {
    if (text.starts_with(sign))
      return glance_at(trim_any_space(text.substr(sign.size())), {}).is_number();
  }
  const std::size_t end = text.find_last_of(digits) + 1;
  std::string rest = in_lower_case(text.substr(end));
  std::erase(rest, ' ');
  return is_one_of(rest, "+ more plus ormore orless orfewer andover") &&
         read_cell(text.substr(0, end)).is_number();
}

std::optional<int> read_flag(std::string_view text) {
  const std::string word = in_lower_case(trim_any_space(text));
  if (is_one_of(word, "true yes t y 1 1.0")) return 1;
  return is_one_of(word, "false no f n 0 0.0") ? std::optional(0) : std::nullopt;
}

}  // namespace posterity
