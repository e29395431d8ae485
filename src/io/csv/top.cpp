#include "io/csv/top.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "io/text/cells.h"

namespace posterity {
namespace {

constexpr Index records_examined = 200;
/// Of a wide table, this many cells are enough, once they make this many records.
constexpr Index cells_examined = 50'000;
constexpr Index least_records = 30;

// A field such as `a,"b` shows that the split fell inside the quotes of another separator's cell.
bool ends_inside_quotes(const Field& field) {
  if (field.quoted || std::ranges::count(field.text, '"') % 2 == 0) return false;
  for (auto at = field.text.find('"'); at != field.text.npos; at = field.text.find('"', at + 1)) {
    const std::size_t before = field.text.substr(0, at).find_last_not_of(' ');
    if (before != field.text.npos && field.text.find_first_of(",;\t|", before) == before)
      return true;
  }
  return false;
}

Top split_top(const TextTable& table, std::size_t start, char separator) {
  const std::string_view text = table.text;
  Top top{separator};
  std::map<Index, Index> widths;
  bool gap = false;
  Index cells = 0;
  while (start < text.size() &&
         std::ssize(top.records) < (cells < cells_examined ? records_examined : least_records)) {
    if (const std::size_t filled = text.find_first_not_of("\r\n", start); filled != start) {
      start = filled;
      gap = true;
      continue;
    }
    Record record{.start = start, .follows_gap = gap};
    FieldReader reader(text.substr(start), separator);
    while (!reader.done()) {
      const Field field = reader.next();
      if (record.size() <= Table::max_columns) record.fields.push_back(field);
    }
    start = record.end = reader.position() - text.data();
    gap = record.filled() == 0;
    if (gap && record.size() == 1 && !record.fields[0].quoted) continue;
    if (gap && !top.records.empty() && top.records.back().filled() == 0) continue;
    ++widths[record.size()];
    cells += record.size();
    top.records.push_back(std::move(record));
  }
  for (const Record& record : top.records) {
    if (widths[record.size()] > widths[top.width]) top.width = record.size();
  }
  const auto agrees = [&](const Record& record) {
    return record.size() == top.width && std::ranges::none_of(record.fields, ends_inside_quotes);
  };
  top.agreeing = static_cast<double>(std::ranges::count_if(top.records, agrees)) /
                 std::max<double>(1, top.records.size());
  return top;
}

// A lone name above lines such as 12,5 heads one column, not two.
bool is_one_column(const TextTable& table, const Top& top) {
  const auto is_one_cell = [&](const Record& record) {
    return record.size() == 1 || glance_at(text_of(table, record), {}).kind != CellKind::word;
  };
  return top.records.front().size() == 1 && std::ranges::all_of(top.records, is_one_cell);
}

// Whether, as in `31,29 32,45`, the `other` split leaves each comma within a number, while the
// split at commas leaves a cell such as `29 32`.
bool are_decimal_commas(const Top& other, const Top& commas) {
  if (other.width < 2 || other.agreeing < 0.8) return false;
  const auto is_whole_cell = [](const Field& field) {
    return field.quoted || field.text.find(',') == field.text.npos ||
           (is_digit(field.text.back()) && field.text.front() != ',' &&
            read_cell(field.text).is_number());
  };
  const auto is_word = [](const Field& field) {
    return read_cell(field.text).kind == CellKind::word;
  };
  const auto later = [](const Top& top) {
    return std::span(top.records).subspan(top.records.size() / 2);
  };
  return std::ranges::all_of(later(other),
                             [&](const Record& record) {
                               return std::ranges::all_of(record.fields, is_whole_cell);
                             }) &&
         std::ranges::any_of(later(commas), [&](const Record& record) {
           return std::ranges::any_of(record.fields, is_word);
         });
}

// Of the cells in the later half of the records.
double share_of_numbers(const Top& top) {
  double numbers = 0;
  double cells = 0;
  for (const Record& record : std::span(top.records).subspan(top.records.size() / 2)) {
    for (const Field& field : record.fields) {
      numbers += glance_at(field.trimmed(), {}).is_number() ? 1 : 0;
      ++cells;
    }
  }
  return numbers / cells;
}

// Whether `later` is the better of two splits that fit the same share of records, as in
// `1.5,2,a|b`. The wrong one glues numbers into words. Commas that a space follows are prose.
bool wins_tie(const TextTable& table, const Top& earlier, const Top& later) {
  const auto is_glued = [](const Top& top, char other) {
    return std::ranges::any_of(top.records.back().fields, [&](const Field& field) {
      const std::size_t at = field.text.find(other);
      return !field.quoted && at != field.text.npos && field.text.substr(at + 1, 1) != " " &&
             !glance_at(field.text, {}).is_number();
    });
  };
  if (!is_glued(earlier, later.separator)) return false;
  const double lead = share_of_numbers(later) - share_of_numbers(earlier);
  // A tab hardly occurs within a cell.
  if (earlier.separator == '\t' || lead != 0) return earlier.separator != '\t' && lead > 0;
  throw InputError(Diagnostic("ambiguous_separator",
                              fmt::format("both \"{}\" and \"{}\" split the lines evenly.\n",
                                          earlier.separator, later.separator),
                              table.place(later.records.front().start))
                       .advise("Pass {} with the one between the columns.", {{"separator"}}));
}

// No whole number is written as the 05 in 31,05.
bool has_padded_decimals(const Top& top) {
  return could_be_one_column(top) && std::ranges::any_of(top.records, [](const Record& record) {
           return record.fields[1].text.size() > 1 && record.fields[1].text.front() == '0';
         });
}

}  // namespace

std::string_view text_of(const TextTable& table, const Record& record) {
  return trim(std::string_view(table.text).substr(record.start, record.end - record.start - 1));
}

bool could_be_one_column(const Top& top) {
  return top.separator == ',' && std::ranges::all_of(top.records, [](const Record& record) {
           if (record.size() != 2 || record.filled() != 2) return false;
           const std::string_view whole = record.fields[0].text;
           const std::string_view decimals = record.fields[1].text;
           const bool adjoin = whole.data() + whole.size() + 1 == decimals.data();
           return adjoin && read_cell(whole).kind == CellKind::plain &&
                  std::ranges::all_of(decimals, is_digit);
         });
}

// The separator on which most records agree.
Top split_by_best_separator(const TextTable& table, std::size_t start) {
  if (table.options.separator) return split_top(table, start, *table.options.separator);
  const std::string_view opening = std::string_view(table.text).substr(start, mebibyte);
  Top best;
  for (const char separator : {'\t', ';', '|', ','}) {
    if (opening.find(separator) == opening.npos) continue;
    Top top = split_top(table, start, separator);
    if (separator == ',' && are_decimal_commas(best, top)) continue;
    if (top.width > 1 && top.agreeing >= best.agreeing && !is_one_column(table, top) &&
        (top.agreeing > best.agreeing || (best.width > 1 && wins_tie(table, best, top)))) {
      best = std::move(top);
    }
  }
  if (best.width > 1 && best.separator != ',') return best;
  if (best.width > 1 && has_padded_decimals(best)) return split_top(table, start, ';');

  if (best.width > 1 && opening.find(' ') == opening.npos) return best;
  Top spaced = split_top(table, start, ' ');
  if (best.width > 1)
    return spaced.agreeing >= best.agreeing && are_decimal_commas(spaced, best) ? spaced : best;
  const bool is_table = spaced.width > 1 && spaced.agreeing > 0.6 &&
                        spaced.records.front().size() >= std::max<Index>(2, spaced.width - 1) &&
                        unit_of(text_of(table, spaced.records.back())).empty();
  if (is_table) return spaced;
  // One column. Commas split it only where they cannot be decimal marks, to expose ragged rows.
  Top commas = split_top(table, start, ',');
  return commas.width == 1 && (commas.records.front().size() > 1 || !is_one_column(table, commas))
             ? commas
             : split_top(table, start, ';');
}

}  // namespace posterity
