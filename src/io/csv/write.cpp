// Writes a table again, with columns of results.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <utility>

#include "base/context.h"
#include "base/text.h"
#include "io/blocks.h"
#include "io/csv/text_table.h"
#include "io/csv/write.h"
#include "io/text/cells.h"
#include "posterity/table.h"
#include "table/names.h"

namespace posterity {
namespace {

// Nearly every line of a large table is only numbers, and can be copied without being split. Gives
// row i without its line end if it is such a line and the next row follows at once, or else
// nothing.
std::string_view simple_line(const TextTable& table, Index i) {
  using Bytes [[gnu::vector_size(16)]] = signed char;
  if (i + 1 == table.rows()) return {};
  const std::string_view text = table.text;
  const std::size_t start = table.row_starts[i];
  const std::size_t next = table.row_starts[i + 1];
  if (start == 0 || next <= start || next + sizeof(Bytes) > text.size()) return {};
  const std::size_t end = next - (text[next - 2] == '\r' ? 2 : 1);
  constexpr Bytes places{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  const auto mark = static_cast<signed char>(table.separator);
  Bytes odd{};
  for (std::size_t at = start; at < end; at += sizeof(Bytes)) {
    Bytes here;
    Bytes before;
    std::memcpy(&here, &text[at], sizeof here);
    std::memcpy(&before, &text[at - 1], sizeof before);
    const Bytes fits = ((here >= '0') & (here <= '9')) | (here == '.') | (here == ',') |
                       (here == mark) | ((here == '-') & ((before == mark) | (before == '\n')));
    odd |= ~fits & (places < static_cast<signed char>(std::min(end - at, sizeof(Bytes))));
  }
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(odd);
  return text.substr(start, (halves[0] | halves[1]) == 0 ? end - start : 0);
}

bool is_simple_number(std::string_view text, char separator) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return std::ranges::all_of(
      text, [&](char c) { return is_digit(c) || c == '.' || (c == ',' && separator != ','); });
}

// A spreadsheet runs what starts with one of these signs, unless it is a number, a percentage or
// a price. To it, -inf is a name and -1A a slip in a formula.
bool is_formula(std::string_view text) {
  const std::size_t first = text.find_first_not_of(" \t\r\n");
  if (first == std::string_view::npos) return false;
  if (text[first] == '=' || text[first] == '@') return true;
  if (text[first] != '+' && text[first] != '-') return false;
  text = trim(text);
  if (text.find_first_not_of('-') == text.npos || read_cell(text).is_number()) return false;
  return !is_one_of(unit_of(text), "% $ € £ ¥ ₹");
}

// Quotes cover every separator that a spreadsheet might split on, since a split could bare a
// formula.
void append_field(const Field& field, char separator, std::string& text) {
  if (!field.quoted && is_simple_number(field.text, separator)) {
    text += field.text;
    return;
  }
  const auto is_special = [&](char c) {
    return c == ',' || c == ';' || c == '\t' || c == '"' || c == '\r' || c == '\n' ||
           c == separator;
  };
  const bool needs_quotes = field.quoted || std::ranges::any_of(field.text, is_special);
  if (needs_quotes) text += '"';
  if (is_formula(field.text)) text += '\'';
  if (needs_quotes && !field.quoted) {
    for (const char c : field.text) text.append(c == '"' ? 2 : 1, c);
  } else {
    text += field.text;
  }
  if (needs_quotes) text += '"';
}

// Six decimals, without the zeros at their end. It has no branch, which rows would mispredict.
char* put_probability(double probability, char* at, char decimal) {
  static_assert(std::endian::native == std::endian::little);
  // The three digits of each number, one in a byte.
  static constexpr auto triples = [] {
    std::array<std::uint32_t, 1001> all{};
    for (unsigned n = 0; n < 1000; ++n) all[n] = n / 100 | (n / 10 % 10) << 8U | (n % 10) << 16U;
    return all;
  }();
  constexpr unsigned million = 1'000'000;
  const unsigned parts =
      static_cast<unsigned>(std::min(std::max(probability, 0.0), 1.0) * (2 * million) + 1) / 2;
  const std::uint64_t digits = (parts == million ? 1U : 0U) |
                               std::uint64_t{triples[parts / 1000]} << 16U |
                               std::uint64_t{triples[parts % 1000]} << 40U;
  const std::uint64_t word =
      digits + 0x3030303030300030U + (static_cast<std::uint64_t>(decimal) << 8U);
  std::memcpy(at, &word, sizeof word);
  return at + (std::bit_width(digits | 1U) + 7) / 8;
}

// Whether each value is written as one digit, and if so which. That holds of most labels and, since
// most rows are sure of their cluster, of most probabilities.
bool find_digits(std::span<const double> values, bool are_probabilities, char* digits) {
  const double most = are_probabilities ? 1 : 9;
  const double rounded_away = are_probabilities ? 4e-7 : 0;
  constexpr double shift = 0x1.8p52;  // A sum near this is whole, and has it in its lowest bits.
  std::uint64_t signs = 0;
  for (std::size_t r = 0; r < values.size(); ++r) {
    const double value = values[r] >= 0 ? values[r] : 0.5;  // NaN is no digit either.
    const double sum = (value < most ? value : most) + shift;
    signs |= std::bit_cast<std::uint64_t>(rounded_away - std::abs(value - (sum - shift)));
    digits[r] = static_cast<char>('0' + std::bit_cast<std::uint64_t>(sum));
  }
  return signs >> 63U == 0;
}

struct Marks {
  char separator = ',';
  char decimal = '.';
  bool keeps_separator = true;  ///< That of the table.
};

// Each cell of the row as it was typed, and a separator after it.
void append_cells(const TextTable& table, Index i, const Marks& marks, std::string& text) {
  if (const std::string_view line = marks.keeps_separator ? simple_line(table, i) : "";
      !line.empty()) {
    text.append(line) += marks.separator;
    return;
  }
  for (FieldReader reader = table.row(i); !reader.done(); text += marks.separator) {
    const char* first = reader.position();
    Field field = reader.next();
    if (!field.quoted && table.separator != ' ') {
      field.text = {first, reader.position() - 1};  // With its padding.
      if (field.text.ends_with('\r')) field.text.remove_suffix(1);
    }
    append_field(field, marks.separator, text);
  }
}

// The added cells of a few rows, each with a separator after it. They are made column by column,
// which keeps every branch predictable and lets the rows' steps overlap.
class ResultTile {
 public:
  static constexpr Index most_rows = 64;

  ResultTile(std::span<const AddedColumn> added, const Marks& marks)
      : added_(added), marks_(marks) {
    for (const AddedColumn& column : added) {
      std::size_t longest = column.is_probability ? sizeof(std::uint64_t) : number_room;
      for (const std::string& level : column.levels) longest = std::max(longest, 2 * level.size());
      room_ += static_cast<Index>(longest) + 4;  // Two quotes, an apostrophe and the separator.
    }
    constexpr Index cached_bytes = 32'000;
    rows_ = std::clamp<Index>(cached_bytes / room_, 1, most_rows);
    bytes_.resize(rows_ * room_);
  }

  /// Takes rows from `first`, and returns their end, which is at most `end`.
  Index fill(Index first, Index end) {
    const Index rows = std::min(rows_, end - first);
    for (Index r = 0; r < rows; ++r) ends_[r] = &bytes_[r * room_];
    std::array<double, most_rows> values;
    for (const AddedColumn& column : added_) {
      for (Index r = 0; r < rows; ++r) values[r] = column.value(first + r);
      put_column(column, std::span(values).first(rows));
    }
    return first + rows;
  }

  [[nodiscard]] std::string_view row(Index r) const { return {&bytes_[r * room_], ends_[r]}; }

 private:
  void put_column(const AddedColumn& column, std::span<const double> values) {
    const char separator = marks_.separator;
    const char decimal = marks_.decimal;
    const auto put_each = [&](const auto& put) {
      for (std::size_t r = 0; r < values.size(); ++r) {
        char* at = std::isnan(values[r]) ? ends_[r] : put(values[r], ends_[r]);
        *at = separator;
        ends_[r] = at + 1;
      }
    };
    if (!column.levels.empty()) {
      std::string field;
      return put_each([&](double value, char* at) {
        field.clear();
        append_field({column.levels[static_cast<Index>(value)]}, separator, field);
        return std::ranges::copy(field, at).out;
      });
    }
    std::array<char, most_rows> digits;
    if (separator != decimal && find_digits(values, column.is_probability, digits.data())) {
      for (std::size_t r = 0; r < values.size(); ++r) {
        const std::array cell{digits[r], separator};
        std::memcpy(std::exchange(ends_[r], ends_[r] + cell.size()), cell.data(), cell.size());
      }
      return;
    }
    put_each([=, is_probability = column.is_probability](double value, char* at) {
      const bool quoted = separator == decimal && value != std::trunc(value);
      if (quoted) *at++ = '"';
      at = is_probability ? put_probability(value, at, decimal) : put_number(value, at, decimal);
      if (quoted) *at++ = '"';
      return at;
    });
  }

  std::span<const AddedColumn> added_;
  Marks marks_;
  Index room_ = 1;  ///< For each row.
  Index rows_ = 0;
  std::string bytes_;
  std::array<char*, most_rows> ends_{};
};

std::string header_line(const TableBody& table, std::span<const AddedColumn> added,
                        char separator) {
  std::vector<std::string> names = table.names;
  for (const AddedColumn& column : added) names.push_back(column.name);
  names = make_distinct(std::move(names));
  std::ranges::copy(table.header, names.begin());

  std::string line;
  for (const std::string& name : names) {
    append_field({name}, separator, line);
    line += separator;
  }
  line.back() = '\n';
  return line;
}

}  // namespace

void write_csv(const Table& table, std::span<const AddedColumn> added, char decimal,
               const TextSink& sink) {
  write_delimited(table, added, decimal, std::nullopt, sink);
}

void write_delimited(const Table& table, std::span<const AddedColumn> added, char decimal,
                     std::optional<char> wanted, const TextSink& sink, bool with_header) {
  const TableBody& body = TableBody::of(table);
  const auto* typed = dynamic_cast<const TextTable*>(&body);
  // One column shows no separator, and spaces cannot mark an empty cell.
  const bool keeps_separator = body.columns() > 1 && body.separator != ' ' &&
                               wanted.value_or(body.separator) == body.separator;
  const char separator =
      keeps_separator ? body.separator : wanted.value_or(decimal == ',' ? ';' : ',');
  const Marks marks{separator, decimal, keeps_separator};
  if (with_header && typed != nullptr && typed->text.starts_with(byte_order_mark))
    sink(byte_order_mark);
  if (with_header) sink(header_line(body, added, separator));

  const ResultTile blank(added, marks);
  const auto append_rows = [&](Index first, Index end, std::string& text) {
    ResultTile results = blank;
    for (Index i = first, top = first, filled = first; i < end; ++i) {
      if (i == filled) filled = results.fill(top = i, end);
      if (typed != nullptr) append_cells(*typed, i, marks, text);
      for (Index j = 0; typed == nullptr && j < body.columns(); ++j, text += separator) {
        append_field({body.cell(i, j)}, separator, text);
      }
      text += results.row(i - top);
      text.back() = '\n';
    }
  };
  const Context context(body.options.threads);
  write_blocks(body.rows(), body.columns() + std::ssize(added), sink, append_rows);
}

}  // namespace posterity
