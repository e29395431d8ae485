// Identifiers, dates and classes that are written as numbers. A column is left out only where its
// name and its values agree, or its values leave no doubt; one sign alone earns a warning.
#include <algorithm>
#include <utility>

#include "base/text.h"
#include "table/names.h"
#include "table/roles.h"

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
  Values(MatrixView values, Index j) : values_(values), j_(j) {}

  template <class Test>
  [[nodiscard]] bool all(Test test) const {
    for (Index i = 0; i < values_.rows(); ++i) {
      if (!std::isnan(values_(i, j_)) && !test(values_(i, j_))) return false;
    }
    return true;
  }

  template <class Order>
  [[nodiscard]] bool are_in_order(Order order) const {
    return all([&, previous = -HUGE_VAL](double value) mutable {
      return order(std::exchange(previous, value), value);
    });
  }

  [[nodiscard]] bool all_differ() const {
    if (are_in_order(std::less<>())) return true;
    std::vector<double> seen;
    for (Index i = 0; i < values_.rows(); ++i) {
      if (!std::isnan(values_(i, j_))) seen.push_back(values_(i, j_));
    }
    std::ranges::sort(seen);
    return std::ranges::adjacent_find(seen) == seen.end();
  }

 private:
  MatrixView values_;
  Index j_;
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
bool are_compact_dates(const Tally& tally, const Values& values, int pairs) {
  const double year = std::pow(100.0, pairs);
  if (!tally.whole || tally.low < 1900 * year || tally.high >= 2101 * year) return false;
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
bool are_epoch_times(const Tally& tally) {
  return std::ranges::any_of(std::array{1.0, 1e3, 1e6, 1e9}, [&](double second) {
    return tally.low >= 6.3e8 * second && tally.high <= 2.2e9 * second;
  });
}

Verdict as_date(const Words& words, const Tally& tally, const Values& values) {
  const auto are_compact = [&](int pairs) { return are_compact_dates(tally, values, pairs); };
  if (std::ranges::any_of(std::array{2, 4, 5}, are_compact)) return {Role::date};
  // "sales_to_date" and "days_since_order_date" are amounts.
  if (has_one_of(words, "to since until till from before after per days weeks months years"))
    return {};
  const std::string last = words.empty() ? "" : words.back();
  if (is_one_of(last, "date datetime timestamp") || words == Words{"datum"}) return {Role::date};

  const bool names_date =
      last == "at" || has_one_of(words, "date datetime timestamp dob created updated modified");
  const bool names_time =
      names_date ||
      has_one_of(words, "time ts epoch when day month period yearmonth yyyymm start end");
  // A spreadsheet's days since 1900, within the years 1927 to 2064.
  const bool are_serials = tally.low >= 10'000 && tally.high <= 60'000;
  const bool are_months = are_compact(1);
  if ((names_time && (are_epoch_times(tally) || are_months)) || (names_date && are_serials))
    return {Role::date};
  const bool are_recent_serials = are_serials && tally.low >= 36'000 && tally.high <= 50'000;
  if (are_months || (names_time && are_recent_serials) || (tally.whole && are_epoch_times(tally))) {
    return {.doubt = "dates"};
  }
  return {};
}

// R and pandas leave the first name blank. R calls a second row 7 "7.1".
bool holds_row_names(const TableBody& table, const ScannedColumn& column, const Sample& sample) {
  if (column.position != 0 || table.header.empty()) return false;
  if (!table.header[0].empty() && !column.name.starts_with("Unnamed: ") &&
      column.name != "rownames")
    return false;
  const auto is_whole = [](std::string_view cell) { return std::ranges::all_of(cell, is_digit); };
  return column.tally.whole || table.field(0, 0).quoted ||
         2 * std::ranges::count_if(sample, is_whole) > std::ssize(sample);
}

bool is_named_identifier(const Words& words, const Tally& tally) {
  if (words.empty()) return false;
  const std::string& last = words.back();
  const bool is_numbered = words.size() > 1 && is_one_of(last, "no nr number code");
  const std::string& subject = is_numbered ? words[words.size() - 2] : last;
  return words.front() == "id" || is_one_of(last, "id uid uuid identifier") ||
         is_one_of(subject, "zip zipcode postcode") ||
         (is_one_of(subject, "phone telephone mobile fax") && tally.low >= 1e5) ||
         (is_numbered && (is_one_of(subject, entities) || is_one_of(subject, "post postal")));
}

Verdict as_identifier(const ScannedColumn& column, const Words& words, const Sample& sample,
                      const Values& values, Purpose purpose) {
  const Tally& tally = column.tally;
  if (!column.unit.empty()) return {};
  const Verdict doubtful{.doubt = "identifiers"};
  if (!tally.whole) return is_named_identifier(words, tally) ? doubtful : Verdict{};
  const auto is_padded = [](std::string_view cell) {
    return cell.size() >= 4 && cell.front() == '0' && std::ranges::all_of(cell, is_digit);
  };
  if (is_named_identifier(words, tally) || std::ranges::any_of(sample, is_padded))
    return {Role::identifier};

  const auto count = static_cast<double>(tally.numbers());
  const double span = tally.high - tally.low + 1;
  const bool rises = count >= 8 && values.are_in_order(std::less<>());
  const std::string last = words.empty() ? "" : words.back();
  const bool names_entity = words.size() == 1 && is_one_of(last, entities);
  // A few ages can fill a range or all differ by chance; twenty hardly do.
  const bool is_run = span == count && (count >= 20 || (rises && tally.low <= 1));
  const bool has_hint = last.empty() || is_one_of(last, numbering) ||
                        is_one_of(last, "row serial subject record") ||
                        (names_entity && (count >= 20 || rises));
  const bool is_numbering = purpose == Purpose::clustering
                                ? is_run || has_hint
                                : has_hint && (is_run || rises || names_entity);
  if (is_numbering && values.all_differ()) return {Role::identifier};
  // read.csv gives the name X to the row numbers that write.csv left nameless.
  if (column.name == "X" && column.position == 0 && rises && tally.low <= count &&
      span <= 2 * count) {
    return {Role::identifier};
  }
  if (names_entity && count >= 8 && values.are_in_order(std::less_equal<>()))
    return {Role::identifier};
  if (purpose == Purpose::clustering) return rises || names_entity ? doubtful : Verdict{};
  const bool may_number = (is_run || (has_hint && count >= 20)) && !has_one_of(words, scales);
  return names_entity || (may_number && values.all_differ()) ? doubtful : Verdict{};
}

}  // namespace

bool names_classes(std::string_view name) {
  const Words words = telling_words(name);
  return !words.empty() &&
         is_one_of(words.back(),
                   "label labels class cluster group category species type target truth");
}

Verdict role_of_numbers(const TableBody& table, const ScannedColumn& column, const Sample& sample,
                        MatrixView values, Index j, Purpose purpose) {
  const Tally& tally = column.tally;
  if (tally.numbers() == 0) return {};
  const Words words = telling_words(column.name);
  const Verdict date = column.unit.empty() ? as_date(words, tally, {values, j}) : Verdict{};
  if (date.role != Role::measurement) return date;
  if (holds_row_names(table, column, sample)) return {Role::identifier};
  const Verdict identifier = as_identifier(column, words, sample, {values, j}, purpose);
  if (identifier.role != Role::measurement || !identifier.doubt.empty()) return identifier;
  return names_classes(column.name) && tally.whole ? Verdict{.doubt = "class labels"} : date;
}

}  // namespace posterity
