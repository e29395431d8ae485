#include "io/csv/evidence.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.h"
#include "io/text/notations.h"
#include "table/names.h"

namespace posterity {
namespace {

bool is_unit(std::string_view text) {
  if ((text.starts_with('[') && text.ends_with(']')) ||
      (text.starts_with('(') && text.ends_with(')'))) {
    return true;
  }
  std::string letters(text);
  for (char& c : letters) c = is_letter(c) ? to_lower(c) : ' ';
  const std::vector<std::string> words = words_of(letters);
  return words.empty() ? text == "%" || text == "$" : std::ranges::all_of(words, is_known_unit);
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

// No row has, in every column of numbers, a word of its own that is no number in any notation and
// that no row below has there.
bool Evidence::describes_columns(Index i) const {
  std::set<std::string_view> seen;
  const auto is_description = [&](Index j) {
    const std::string_view text = text_at(i, j);
    if (!seen.insert(text).second) return false;
    for (Index below = i + 1; below < std::ssize(cells_); ++below) {
      if (text_at(below, j) == text) return false;
    }
    return at(i, j).kind == CellKind::word && !read_number(text, {}).is_number() &&
           !is_bound(text) && std::ranges::any_of(text, is_letter);
  };
  return top_.records[i].size() == top_.width && numeric_.size() > 1 &&
         std::ranges::all_of(numeric_, is_description);
}

Index Evidence::end_of_header(Index i) const {
  if (import_codes() == i + 2) return i + 2;
  const Index most = std::min(i + 3, std::ssize(cells_) - 1);
  while (i < most && (holds_units(i + 1) || describes_columns(i + 1))) ++i;
  return i;
}

std::optional<Index> Evidence::import_codes() const {
  const auto is_code = [](const Field& field) {
    return field.value().starts_with("{\"ImportId\"");
  };
  for (Index i = 2; i < std::min<Index>(std::ssize(cells_), 10); ++i) {
    if (std::ranges::any_of(top_.records[i].fields, is_code)) return i;
  }
  return std::nullopt;
}

bool Evidence::writes_points() const {
  return std::ranges::any_of(std::span(cells_).subspan(cells_.size() / 2),
                             [](const std::vector<Cell>& row) {
                               return std::ranges::count(row, CellKind::point, &Cell::kind) > 0;
                             });
}

bool Evidence::writes_na() const {
  const std::vector<Record>& records = top_.records;
  for (std::size_t i = 2; i < records.size(); ++i) {
    for (Index j = 0; j < std::min(records[i].size(), records[i - 1].size()); ++j) {
      if (records[i].fields[j].quoted || records[i].fields[j].text != "NA") continue;
      if (records[i - 1].fields[j].quoted || std::ranges::binary_search(numeric_, j)) return true;
    }
  }
  return false;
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
