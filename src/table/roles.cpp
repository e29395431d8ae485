#include "table/roles.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "table/names.h"

namespace posterity {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool all_differ(MatrixView values, Index j) {
  std::vector<double> seen;
  for (Index i = 0; i < values.rows(); ++i) {
    if (!std::isnan(values(i, j))) seen.push_back(values(i, j));
  }
  if (!std::ranges::is_sorted(seen)) std::ranges::sort(seen);
  return std::ranges::adjacent_find(seen) == seen.end();
}

// Whole numbers such as 20240131.
bool are_compact_dates(const Tally& tally, MatrixView values, Index j) {
  if (!tally.whole || tally.low < 1900'01'01 || tally.high > 2100'12'31) return false;
  for (Index i = 0; i < values.rows(); ++i) {
    if (std::isnan(values(i, j))) continue;
    const auto number = static_cast<int>(values(i, j));
    const int month = number / 100 % 100;
    const int day = number % 100;
    if (month < 1 || month > 12 || day < 1 || day > 31) return false;
  }
  return true;
}

bool is_identifier(const TableBody& table, const ScannedColumn& column, const Sample& sample,
                   MatrixView values, Index j) {
  const Tally& tally = column.tally;
  if (!tally.whole || !column.unit.empty()) return false;
  const auto is_padded = [](std::string_view cell) {
    return cell.size() >= 4 && cell.front() == '0' && std::ranges::all_of(cell, is_digit);
  };
  if (std::ranges::any_of(sample, is_padded)) return true;

  const std::vector<std::string> words = words_of(column.name);
  const std::string last = words.empty() ? "" : words.back();
  if (is_one_of(last, {"id", "uid", "uuid", "identifier", "zip", "zipcode", "postcode", "phone"}) ||
      (!words.empty() && words.front() == "id")) {
    return true;
  }
  // These are hints only, and need a different value in every row.
  const bool is_row_name = column.position == 0 && !table.header.empty() &&
                           (table.header[0].empty() || column.name.starts_with("Unnamed: "));
  const bool has_hint =
      is_one_of(last, {"", "no", "nr", "num", "number", "index", "idx", "key", "code", "row",
                       "rownames", "serial", "subject", "record"}) ||
      is_one_of(last, {"userid", "rowid", "customerid", "sampleid", "patientid"});
  const bool is_run = tally.numbers() >= 8 && tally.high - tally.low + 1 == tally.numbers();
  return (is_row_name || has_hint || is_run) && all_differ(values, j);
}

}  // namespace

std::vector<Sample> sample_columns(const TableBody& table) {
  const Index count =
      std::min(table.rows(), std::clamp<Index>(cells_per_block / table.columns(), 50, 500));
  std::vector<Sample> samples(table.columns());
  for (Index i = 0; i < count; ++i) {
    FieldReader reader = table.row(i * table.rows() / count);
    for (Sample& sample : samples) sample.push_back(reader.next().trimmed());
  }
  return samples;
}

ScannedColumn preview(const TableBody& table, Index position, const Sample& sample) {
  const std::vector<std::string>& missing = table.options.missing;
  const auto tally_of = [&](std::string_view unit) {
    Tally tally;
    for (Index i = 0; i < std::ssize(sample); ++i) {
      if (std::ranges::find(missing, sample[i]) != missing.end()) continue;
      tally.add(unit.empty() ? read_cell(sample[i]) : read_cell(sample[i], '.', unit), i);
    }
    return tally;
  };
  ScannedColumn column{{table.names[position]}, position, '.', tally_of("")};
  if (!column.tally.is_numeric()) {
    const auto typed = std::ranges::find_if_not(sample, &std::string_view::empty, unit_of);
    if (typed != sample.end() && tally_of(unit_of(*typed)).is_numeric()) {
      column.unit = unit_of(*typed);
      column.tally = tally_of(column.unit);
    }
  }
  // Only a first guess, which saves a second pass where it is right.
  const bool has_commas = column.tally.count(CellKind::comma) > 0;
  column.decimal = table.options.decimal.value_or(has_commas ? ',' : '.');
  // With --missing -1, the cell -1.0 is missing too.
  for (const std::string& spelling : missing) {
    const Cell code = read_cell(spelling, column.decimal);
    if (code.is_number()) column.missing_codes.push_back(code.value);
  }
  return column;
}

Role role_of_numbers(const TableBody& table, const ScannedColumn& column, const Sample& sample,
                     MatrixView values, Index j) {
  if (column.tally.numbers() == 0) return Role::measurement;
  const std::vector<std::string> words = words_of(column.name);
  // "sales_to_date" is an amount.
  const bool is_named_date = !words.empty() &&
                             is_one_of(words.back(), {"date", "datetime", "timestamp"}) &&
                             std::ranges::find(words, "to") == words.end();
  if (is_named_date || are_compact_dates(column.tally, values, j)) return Role::date;
  return is_identifier(table, column, sample, values, j) ? Role::identifier : Role::measurement;
}

Role role_of_words(const Sample& sample, const std::optional<Category>& category) {
  const Index filled = std::ssize(sample) - std::ranges::count(sample, std::string_view());
  if (2 * std::ranges::count_if(sample, looks_like_date) > filled) return Role::date;
  if (category) {
    const Index used = std::ssize(category->codes) - std::ranges::count(category->codes, -1);
    if (category->levels.size() == 1 && used == std::ssize(category->codes)) return Role::constant;
    if (2 * std::ssize(category->levels) <= used) return Role::category;
  }
  const auto has_space = [](std::string_view cell) { return cell.find(' ') != cell.npos; };
  Sample sorted = sample;
  std::erase(sorted, "");
  std::ranges::sort(sorted);
  const bool repeats = std::ranges::adjacent_find(sorted) != sorted.end();
  return filled < std::ssize(sample) || repeats || std::ranges::any_of(sample, has_space)
             ? Role::text
             : Role::identifier;
}

std::vector<std::optional<Category>> read_categories(const TableBody& table,
                                                     std::span<const Index> positions,
                                                     Index max_levels) {
  std::vector<std::optional<Category>> categories;
  for (const Index position : positions) categories.emplace_back(Category{table.names[position]});
  std::vector<std::unordered_map<std::string_view, int>> codes(positions.size());
  Index remaining = std::ssize(positions);
  for (Index i = 0; i < table.rows() && remaining > 0; ++i) {
    FieldReader reader = table.row(i);
    Index position = 0;
    for (Index c = 0; c < std::ssize(positions); ++c) {
      std::optional<Category>& category = categories[c];
      if (!category) continue;
      Field field;
      for (; position <= positions[c]; ++position) field = reader.next();
      if (field.trimmed().empty()) {
        category->codes.push_back(-1);
        continue;
      }
      const auto [entry, is_new] = codes[c].try_emplace(field.trimmed(), codes[c].size());
      if (is_new) category->levels.push_back(field.value());
      category->codes.push_back(entry->second);
      if (std::ssize(category->levels) > max_levels) {
        category.reset();
        --remaining;
      }
    }
  }
  return categories;
}

}  // namespace posterity
