#include "table/evidence.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "table/names.h"

namespace posterity {
namespace {

constexpr std::string_view units =
    "nm um µm μm mm cm m km in ft mi ha ng ug µg μg mg g kg t lb lbs oz ul µl μl ml dl l mol mmol "
    "umol µmol ppm ppb ns us µs ms s sec min h hr hours d days weeks months y yr years hz khz mhz "
    "bpm rpm c f k °c °f ° deg degc degrees rad n kn pa hpa kpa mpa bar mbar psi mmhg hg j kj kcal "
    "w kw kwh v mv a ma db iu u mph usd eur gbp € £ percent pct count m² m³ cm² cm³ mm²";

bool is_unit(std::string_view text) {
  if ((text.starts_with('[') && text.ends_with(']')) ||
      (text.starts_with('(') && text.ends_with(')'))) {
    return true;
  }
  std::string letters(text);
  for (char& c : letters) c = is_letter(c) ? to_lower(c) : ' ';
  const std::vector<std::string> words = words_of(letters);
  return words.empty() ? text == "%" || text == "$" : has_only(words, units);
}

bool is_year(double value) { return value >= 1800 && value <= 2200 && value == std::trunc(value); }

}  // namespace

Evidence::Evidence(const Top& top, std::span<const std::string> missing) : top_(top) {
  for (const Record& record : top.records) {
    std::vector<Cell>& row = cells_.emplace_back();
    for (const Field& field : record.fields) row.push_back(glance_at(field.trimmed(), missing));
  }
  // Titles and names are at the top, so the later half of a column's filled cells decides.
  for (Index j = 0; j < top.width; ++j) {
    std::vector<Cell> filled;
    for (const std::vector<Cell>& row : cells_) {
      if (std::ssize(row) == top.width && row[j].kind != CellKind::missing)
        filled.push_back(row[j]);
    }
    const auto later = std::span(filled).subspan(filled.size() / 2);
    if (std::ranges::count_if(later, &Cell::is_number) >
        std::ranges::count(later, CellKind::word, &Cell::kind)) {
      numeric_.push_back(j);
    }
  }
}

Index Evidence::numbers(Index i) const {
  return std::ranges::count_if(numeric_, [&](Index j) { return at(i, j).is_number(); });
}

Index Evidence::words(Index i) const {
  return std::ranges::count_if(numeric_, [&](Index j) { return at(i, j).kind == CellKind::word; });
}

Index Evidence::first_data() const {
  const Index count = std::ssize(cells_);
  for (Index i = 0; i < count; ++i) {
    const Record& record = top_.records[i];
    if (record.size() != top_.width || numbers(i) <= words(i)) continue;
    // "Rows,344,,," in a preamble has a number too.
    const bool is_sparse = 2 * record.filled() <= top_.width || record.filled() <= 2;
    bool names_follow = false;
    for (Index next = i + 1; is_sparse && next < std::min(count, i + 8); ++next) {
      const bool is_fuller = top_.records[next].filled() > record.filled();
      names_follow = names_follow || (numbers(next) == 0 && words(next) >= 2) ||
                     (is_fuller && has_numbers_as_names(next));
    }
    if (!names_follow) return i;
  }
  return count;
}

bool Evidence::names_every_column(Index i) const {
  const Index shift = top_.records[i].size() == top_.width - 1 ? 1 : 0;  // R's row names.
  const auto is_named = [&](Index j) {
    return j == 0 || !text_at(i, j).empty() || !text_at(i, j - shift).empty();
  };
  return std::ranges::all_of(numeric_, is_named);
}

bool Evidence::holds_units(Index i) const {
  const auto fits = [&](Index j) {
    return at(i, j).kind == CellKind::missing || is_unit(text_at(i, j));
  };
  return top_.records[i].size() == top_.width && numbers(i) == 0 && words(i) > 0 &&
         std::ranges::all_of(numeric_, fits);
}

bool Evidence::has_numbers_as_names(Index i) const {
  std::vector<Index> columns;
  std::vector<double> values;
  for (const Index j : numeric_) {
    if (!at(i, j).is_number()) continue;
    columns.push_back(j);
    values.push_back(at(i, j).value);
  }
  if (values.size() < 2 || top_.records[i].size() != top_.width) return false;

  // 30min,1h,2h is in no order as numbers, and the units alone tell.
  const auto has_own_unit = [&](Index j) {
    for (Index below = i + 1; below < std::ssize(cells_); ++below) {
      if (!unit_of(text_at(below, j)).empty()) return false;
    }
    return !unit_of(text_at(i, j)).empty();
  };
  if (i + 1 < std::ssize(cells_) && std::ranges::all_of(columns, has_own_unit)) return true;

  const bool is_in_order =
      std::ranges::adjacent_find(values, std::greater_equal<>()) == values.end() ||
      std::ranges::adjacent_find(values, std::less_equal<>()) == values.end();
  if (!is_in_order) return false;
  // A word where a number belongs is already a sign of names.
  if (words(i) > 0 && (values.size() > 2 || std::ranges::all_of(values, is_year))) return true;
  const bool is_telling = values.size() > 2 || std::ranges::all_of(values, is_year);
  return (is_telling && std::ranges::all_of(columns, [&](Index j) { return stands_out(i, j); })) ||
         counts_columns(i, columns);
}

Cell Evidence::at(Index i, Index j) const {
  return j < std::ssize(cells_[i]) ? cells_[i][j] : Cell{};
}

std::string_view Evidence::text_at(Index i, Index j) const {
  return j < top_.records[i].size() ? top_.records[i].fields[j].trimmed() : std::string_view();
}

std::vector<double> Evidence::values_below(Index i, Index j) const {
  std::vector<double> values;
  while (++i < std::ssize(cells_)) {
    if (at(i, j).is_number()) values.push_back(at(i, j).value);
  }
  return values;
}

// A year above few others, or a number further from those below than their range.
bool Evidence::stands_out(Index i, Index j) const {
  const double value = at(i, j).value;
  const std::vector<double> below = values_below(i, j);
  if (is_year(value) && i + 1 < std::ssize(cells_) &&
      10 * std::ranges::count_if(below, is_year) <= std::ssize(below)) {
    return true;
  }
  if (below.size() < 5) return false;
  const auto [low, high] = std::ranges::minmax(below);
  return std::max(low - value, value - high) > high - low;
}

// Names such as 0,1,2: evenly rising whole numbers that are not seen again in their columns.
bool Evidence::counts_columns(Index i, std::span<const Index> columns) const {
  const double first = at(i, columns[0]).value;
  const double step = at(i, columns[1]).value - first;
  for (Index c = 0; c < std::ssize(columns); ++c) {
    const Cell cell = at(i, columns[c]);
    if (cell.kind != CellKind::plain || cell.value != first + step * static_cast<double>(c))
      return false;
    for (Index other = 0; other < std::ssize(cells_); ++other) {
      const Cell again = at(other, columns[c]);
      if (other != i && again.kind == cell.kind && again.value == cell.value) return false;
    }
  }
  const bool is_telling = columns.size() > 3 || (step == 1 && (first <= 1 || first > 1900));
  return step > 0 && is_telling && cells_.size() >= 10 && names_every_column(i);
}

}  // namespace posterity
