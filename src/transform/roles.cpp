// A name alone is no evidence. A column is left out only where its name and its values agree, or
// its values leave no doubt; one sign alone earns a warning.
#include "transform/roles.h"

#include <algorithm>
#include <utility>

#include "io/text/cells.h"
#include "io/text/times.h"
#include "table/names.h"

namespace posterity {
namespace {

using Words = std::vector<std::string>;

// What tables have one row for.
constexpr std::string_view entities =
    "account case client customer employee household invoice item member obs observation order "
    "participant passenger patient person product record respondent row sample seq seqn serial sku "
    "specimen student subj subject ticket transaction user";
constexpr std::string_view numbering = "no nr num number index idx key code";
// What is measured in even steps.
constexpr std::string_view scales =
    "x t time times year years month months week weeks day days hour hours minute minutes second "
    "seconds age step epoch iteration period dose depth distance size";

// The values of one column that are not missing.
class Values {
 public:
  explicit Values(std::span<const double> values) : values_(values) {}

  template <class Test>
  [[nodiscard]] bool all(Test test) const {
    return std::ranges::all_of(values_,
                               [&](double value) { return std::isnan(value) || test(value); });
  }

  template <class Order>
  [[nodiscard]] bool are_in_order(Order order) const {
    return all([&, previous = -HUGE_VAL](double value) mutable {
      return order(std::exchange(previous, value), value);
    });
  }

  // The share of them that is left without the repeats.
  [[nodiscard]] double distinct_share() const {
    if (are_in_order(std::less<>())) return 1;
    std::vector<double> seen(values_.begin(), values_.end());
    std::erase_if(seen, [](double value) { return std::isnan(value); });
    std::ranges::sort(seen);
    return static_cast<double>(std::unique(seen.begin(), seen.end()) - seen.begin()) /
           static_cast<double>(seen.size());
  }

  // Whether three in four are one above the value before, or one below. Numbering stays so through
  // jumps and deleted rows, while sorted measurements that lie so close have ties.
  [[nodiscard]] bool count_on(const ValueRange& extent) const {
    Index steps = 0;
    for (std::size_t i = 1; i < values_.size(); ++i)
      steps += std::abs(values_[i] - values_[i - 1]) == 1 ? 1 : 0;
    return 4 * steps >= 3 * extent.count;
  }

  // Codes are dealt out evenly or from one end; measurements thin out towards both.
  [[nodiscard]] bool thin_out(const ValueRange& extent) const {
    const double fifth = (extent.high - extent.low) / 5;
    const auto share = [&](auto test) {
      return static_cast<double>(std::ranges::count_if(values_, test)) /
             static_cast<double>(extent.count);
    };
    const double lowest = share([&](double value) { return value < extent.low + fifth; });
    const double highest = share([&](double value) { return value > extent.high - fifth; });
    // Spread evenly, each end would have a fifth of them.
    return extent.count >= 50 && fifth >= 2 && lowest + highest < 0.25 &&
           std::max(lowest, highest) < 0.2;
  }

 private:
  std::span<const double> values_;
};

// Without the number that tells copies apart, as in "customer_id_2", and with "orderid" split.
Words telling_words(std::string_view name) {
  Words words = words_of(name);
  while (words.size() > 1 && std::ranges::all_of(words.back(), is_digit)) words.pop_back();
  if (words.empty()) return words;
  for (const std::string_view ending : {"id", "no", "nr", "num", "number"}) {
    const std::string& last = words.back();
    if (last.ends_with(ending) &&
        is_one_of(last.substr(0, last.size() - ending.size()), entities)) {
      words.back().resize(last.size() - ending.size());
      words.emplace_back(ending);
    }
  }
  return words;
}

// Whether all are like 202401, 20240131 or 20240131103000: a year and `pairs` pairs of digits.
bool are_compact_dates(const ValueRange& extent, const Values& values, int pairs) {
  const double year = std::pow(100.0, pairs);
  if (!extent.whole || extent.low < 1900 * year || extent.high >= 2101 * year) return false;
  return values.all([&](double value) {
    constexpr std::array lowest{1, 1, 0, 0, 0};
    constexpr std::array highest{12, 31, 23, 59, 59};
    auto rest = static_cast<std::int64_t>(value);
    for (int pair = pairs - 1; pair >= 0; --pair, rest /= 100) {
      if (rest % 100 < lowest[pair] || rest % 100 > highest[pair]) return false;
    }
    return true;
  });
}

// Seconds since 1970, or thousandths of them and so on, within the years 1990 to 2039.
bool are_epoch_times(const ValueRange& extent) {
  return std::ranges::any_of(std::array{1.0, 1e3, 1e6, 1e9}, [&](double second) {
    return extent.low >= 6.3e8 * second && extent.high <= 2.2e9 * second;
  });
}

Verdict as_date(const Words& words, const ValueRange& extent, const Values& values) {
  const auto are_compact = [&](int pairs) { return are_compact_dates(extent, values, pairs); };
  if (std::ranges::any_of(std::array{2, 4, 5}, are_compact)) return {Role::date};
  // "sales_to_date" and "days_since_order_date" are amounts.
  if (has_one_of(words, "to since until till from before after per days weeks months years"))
    return {};
  const std::string last = words.empty() ? "" : words.back();
  const bool is_called_date = is_one_of(last, "date datetime timestamp") || words == Words{"datum"};
  const bool names_date =
      is_called_date || last == "at" || has_one_of(words, "date datetime timestamp dob") ||
      (!words.empty() && is_one_of(words[words[0] == "last" && words.size() > 1 ? 1 : 0],
                                   "created updated modified"));
  const bool names_time =
      names_date ||
      has_one_of(words, "time ts epoch when day month period yearmonth yyyymm start end");
  // A spreadsheet's days since 1900, within the years 1927 to 2064.
  const bool are_serials = extent.low >= 10'000 && extent.high <= 60'000;
  const bool are_months = are_compact(1);
  if ((names_time && (are_epoch_times(extent) || are_months)) || (names_date && are_serials))
    return {Role::date};
  const bool are_recent_serials = are_serials && extent.low >= 36'000 && extent.high <= 50'000;
  if (is_called_date || are_months || (names_time && are_recent_serials) ||
      (extent.whole && are_epoch_times(extent))) {
    return {.doubt = "dates"};
  }
  return {};
}

// R and pandas leave the first name blank. R calls a second row 7 "7.1", and pandas repeats the
// numbers of frames that were joined.
bool holds_row_names(const TableBody& table, const TypedColumn& column, const Values& values) {
  if (column.name.starts_with("__index_level_")) return true;  // pandas' name for it in Parquet.
  if (column.position != 0 || table.header.empty()) return false;
  if (!table.header[0].empty() && !column.name.starts_with("Unnamed: ") &&
      column.name != "rownames")
    return false;
  const auto whole =
      std::ranges::count_if(column.values, [](double x) { return x == std::trunc(x); });
  Index steps = 0;
  for (std::size_t i = 1; i < column.values.size(); ++i)
    steps += column.values[i] == column.values[i - 1] + 1 ? 1 : 0;
  return 2 * whole >= column.extent.count &&
         (2 * steps >= column.extent.count || values.distinct_share() > 0.5);
}

// "ID_mm" is an inner diameter.
bool is_named_identifier(const Words& words, const ValueRange& extent) {
  if (words.empty()) return false;
  const std::string& last = words.back();
  const bool is_numbered = words.size() > 1 && is_one_of(last, "no nr number code");
  const std::string& subject = is_numbered ? words[words.size() - 2] : last;
  return (words.front() == "id" && (last == "id" || !is_known_unit(last))) ||
         is_one_of(last, "id uid uuid identifier") || is_one_of(subject, "zip zipcode postcode") ||
         (is_one_of(subject, "phone telephone mobile fax") && extent.low >= 1e5) ||
         (is_numbered && (is_one_of(subject, entities) || is_one_of(subject, "post postal")));
}

// For numbers that are written or named as codes are. Those that hardly repeat identify the rows.
Verdict as_codes(const TypedColumn& column, const Values& values, bool is_padded) {
  if (values.distinct_share() > 0.5) return {Role::identifier};
  if (!is_padded && values.thin_out(column.extent)) return {.doubt = "identifiers"};
  return {Role::category};
}

Verdict as_identifier(const TypedColumn& column, const Words& words, const Values& values,
                      Purpose purpose) {
  const ValueRange& extent = column.extent;
  if (!column.format.unit.empty()) return {};
  const Verdict doubtful{.doubt = "identifiers"};
  if (!extent.whole) return is_named_identifier(words, extent) ? doubtful : Verdict{};
  // 07 is a month or an hour, and 0417 a code.
  const bool is_padded = column.tally.padded_digits >= 4;
  if (is_padded || is_named_identifier(words, extent)) return as_codes(column, values, is_padded);

  const auto count = static_cast<double>(extent.count);
  const double span = extent.high - extent.low + 1;
  const bool rises = count >= 8 && values.are_in_order(std::less<>());
  const std::string last = words.empty() ? "" : words.back();
  const bool names_entity = words.size() == 1 && is_one_of(last, entities);
  // A few ages can fill a range or all differ by chance; twenty hardly do.
  const bool is_run = count >= 20 ? span == count || values.count_on(extent)
                                  : span == count && rises && extent.low <= 1;
  // "row_index" numbers the rows, and "price_index" measures.
  const bool names_numbering = is_one_of(last, numbering) &&
                               (words.size() == 1 || is_one_of(words[words.size() - 2], entities) ||
                                is_one_of(last, "no nr key code"));
  const bool has_hint = last.empty() || names_numbering ||
                        is_one_of(last, "row serial subject record") ||
                        (names_entity && (count >= 20 || rises));
  const bool is_numbering = purpose == Purpose::clustering
                                ? is_run || has_hint
                                : (has_hint && (is_run || rises || names_entity)) ||
                                      (is_run && is_one_of(last, numbering) && extent.low <= 1);
  if (is_numbering && values.distinct_share() == 1) return {Role::identifier};
  // read.csv gives the name X to the row numbers that write.csv left nameless.
  if (column.name == "X" && column.position == 0 && rises && extent.low <= count &&
      span <= 2 * count) {
    return {Role::identifier};
  }
  if (names_entity && count >= 8 && values.are_in_order(std::less_equal<>()))
    return {Role::identifier};
  if (purpose == Purpose::clustering) return rises || names_entity ? doubtful : Verdict{};
  const bool may_number = (is_run || (has_hint && count >= 20)) && !has_one_of(words, scales);
  return names_entity || (may_number && values.distinct_share() == 1) ? doubtful : Verdict{};
}

}  // namespace

bool names_classes(std::string_view name) {
  const Words words = telling_words(name);
  return !words.empty() &&
         is_one_of(words.back(),
                   "label labels class cluster group category species type target truth");
}

Verdict role_of_numbers(const TableBody& table, const TypedColumn& column, Purpose purpose) {
  const ValueRange& extent = column.extent;
  if (extent.count == 0) return {column.fault ? Role::measurement : Role::empty};
  const Words words = telling_words(column.name);
  const Values values(column.values);
  const Verdict date = column.format.unit.empty() ? as_date(words, extent, values) : Verdict{};
  if (date.role != Role::measurement) return date;
  if (holds_row_names(table, column, values)) return {Role::identifier};
  if (column.as_levels) return {Role::category};
  const Verdict identifier = as_identifier(column, words, values, purpose);
  if (identifier.role != Role::measurement || !identifier.doubt.empty()) return identifier;
  return names_classes(column.name) && extent.whole ? Verdict{.doubt = "class labels"} : date;
}

bool holds_times(const TypedColumn& column) {
  if (column.type == ColumnType::text) {
    const auto is_time = [](const std::string& text) {
      return looks_like_date(text) || !std::isnan(read_time(text, true));
    };
    return 2 * std::ranges::count_if(column.levels, is_time) > std::ssize(column.levels) &&
           !are_yearless_days(column.levels);
  }
  if (column.type != ColumnType::number) return column.type == ColumnType::time;
  const ValueRange& extent = column.extent;
  if (extent.count == 0 || !column.format.unit.empty() || column.fault) return false;
  const Words words = telling_words(column.name);
  return (words == Words{"year"} && extent.whole && extent.low >= 1700 && extent.high <= 2200) ||
         as_date(words, extent, Values(column.values)).role == Role::date;
}

Role role_of_levels(const TypedColumn& column, Index max_levels, Purpose purpose) {
  if (column.type == ColumnType::time) return Role::date;  // Its one level is its zone.
  const Index levels = std::ssize(column.levels);
  const Index rows = std::ssize(column.values);
  const Index filled = ValueRange::of(column.values).count;
  if (levels == 0) return Role::empty;
  if (column.type == ColumnType::category && levels <= max_levels) return Role::category;
  const auto dates = std::ranges::count_if(column.levels, looks_like_date);
  if (column.type == ColumnType::text && 2 * dates > levels) return Role::date;
  if (levels == 1 && filled == rows) return Role::constant;
  // In a short table, even a few levels are not used twice each.
  constexpr Index few_levels = 10;
  const bool is_short = purpose == Purpose::prediction && levels <= few_levels && levels < filled;
  if (levels <= max_levels && (2 * levels <= filled || is_short)) return Role::category;
  const auto has_space = [](std::string_view level) { return level.find(' ') != level.npos; };
  return levels < rows || std::ranges::any_of(column.levels, has_space) ? Role::text
                                                                        : Role::identifier;
}

}  // namespace posterity
