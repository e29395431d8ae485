#include "io/arrow/stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <ranges>
#include <span>
#include <utility>

#include "base/context.h"
#include "base/parse_number.h"
#include "base/text.h"
#include "io/arrow/interface.h"
#include "io/column_builder.h"
#include "table/limits.h"

namespace posterity {
namespace {

/// A schema or an array that the producer has handed over.
template <class Struct>
struct Owned : Struct {
  Owned() : Struct{} {}
  Owned(const Owned&) = delete;
  Owned& operator=(const Owned&) = delete;
  ~Owned() {
    if (this->release != nullptr) this->release(this);
  }
};

/// Buffers need not be aligned.
template <class Value>
Value element(const void* buffer, std::int64_t at) {
  Value value;
  std::memcpy(&value, static_cast<const char*>(buffer) + at * sizeof value, sizeof value);
  return value;
}

bool bit(const void* buffer, std::int64_t at) {
  return ((element<std::uint8_t>(buffer, at / 8) >> (at % 8)) & 1) != 0;
}

bool is_null(const ArrowArray& array, std::int64_t at) {
  return array.null_count != 0 && array.n_buffers > 0 && array.buffers[0] != nullptr &&
         !bit(array.buffers[0], at);
}

/// Some rows of one array, on their way into a column.
struct Slice {
  const ArrowArray& array;
  ColumnBuilder& column;
  std::int64_t count;
  const ArrowArray* parent = nullptr;  ///< The batch, whose offset and nulls hold for its columns.
  Index first_row = 0;                 ///< Of the whole stream.

  /// Adds a gap for each null, and calls `add` with the position of each other value.
  template <class Add>
  void for_each(const Add& add) const {
    const std::int64_t skipped = parent != nullptr ? parent->offset : 0;
    for (std::int64_t i = skipped; i < skipped + count; ++i) {
      if (is_null(array, array.offset + i) || (parent != nullptr && is_null(*parent, i))) {
        column.add_gap();
      } else {
        add(array.offset + i);
      }
    }
  }

  template <class Value, class Add>
  void for_values(const Add& add) const {
    for_each([&](std::int64_t at) { add(element<Value>(array.buffers[1], at)); });
  }

  /// False if `format` is no integer's.
  template <class Add>
  bool for_integers(std::string_view format, const Add& add) const {
    const auto as = [&](std::string_view letter, auto zero) {
      if (format == letter) for_values<decltype(zero)>(add);
      return format == letter;
    };
    return as("c", std::int8_t{}) || as("C", std::uint8_t{}) || as("s", std::int16_t{}) ||
           as("S", std::uint16_t{}) || as("i", std::int32_t{}) || as("I", std::uint32_t{}) ||
           as("l", std::int64_t{}) || as("L", std::uint64_t{});
  }

  /// It names the row, so that no two are alike and the column is left out as free text.
  void add_placeholder(std::int64_t at) const {
    column.add_text(fmt::format("<value of row {} not read>", first_row + at - array.offset + 1));
  }
};

/// Up to here a double holds every whole number.
constexpr std::int64_t exact_wholes = std::int64_t{1} << 53U;

double from_half(std::uint16_t bits) {
  const int exponent = (bits >> 10U) & 0x1FU;
  const int fraction = bits & 0x3FFU;
  const double size = exponent == 0x1F ? (fraction == 0 ? INFINITY : NAN)
                      : exponent == 0  ? std::ldexp(fraction, -24)
                                       : std::ldexp(fraction + 0x400, exponent - 25);
  return bits >= 0x8000U ? -size : size;
}

/// The sign and digits of a two's complement integer, from its least significant limb on.
std::string digits_of(std::span<std::uint32_t> limbs) {
  const bool is_negative = limbs.back() >= 1U << 31U;
  if (is_negative) {
    std::uint32_t carry = 1;
    for (std::uint32_t& limb : limbs) {
      limb = ~limb + carry;
      carry = limb == 0 ? carry : 0;
    }
  }
  std::string digits;
  while (!limbs.empty()) {
    std::uint64_t rest = 0;
    for (std::uint32_t& limb : std::views::reverse(limbs)) {
      rest = rest << 32U | limb;
      limb = static_cast<std::uint32_t>(rest / 10);
      rest %= 10;
    }
    digits += static_cast<char>('0' + rest);
    while (!limbs.empty() && limbs.back() == 0) limbs = limbs.first(limbs.size() - 1);
  }
  if (is_negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

/// The format is "d:PRECISION,SCALE", with ",BITS" unless that is 128.
void read_decimals(std::string_view format, const Slice& slice) {
  int scale = 0;
  int bits = 128;
  const char* const end = format.data() + format.size();
  const char* const next = std::from_chars(format.data() + format.find(',') + 1, end, scale).ptr;
  if (next != end) std::from_chars(next + 1, end, bits);
  std::array<std::uint32_t, 8> limbs{};
  const int width = std::clamp<int>(bits / 32, 1, limbs.size());
  slice.for_each([&](std::int64_t at) {
    for (int k = 0; k < width; ++k) {
      limbs[k] = element<std::uint32_t>(slice.array.buffers[1], at * width + k);
    }
    const std::string digits = digits_of(std::span(limbs).first(width));
    const std::string text = fmt::format("{}e{}", digits, -std::int64_t{scale});
    double value = NAN;
    parse_number(text.data(), text.data() + text.size(), value);
    if (scale == 0 && std::abs(value) >= exact_wholes) return slice.column.add_text(digits);
    slice.column.add_number(value);
  });
}

/// The format is "t", a letter for the kind, and one for the unit. False for an interval.
bool read_temporal(std::string_view format, const Slice& slice) {
  const char kind = format[1];
  const char unit = format[2];
  if (kind == 'i') return false;
  const std::int64_t per_second = unit == 'm'   ? 1'000
                                  : unit == 'u' ? 1'000'000
                                  : unit == 'n' ? 1'000'000'000
                                                : 1;
  const bool is_narrow = unit == 'D' || (kind == 't' && per_second <= 1'000);
  return slice.for_integers(is_narrow ? "i" : "l", [&](std::int64_t ticks) {
    if (unit == 'D') ticks *= 86'400;
    const std::int64_t whole = ticks / per_second;
    const double seconds = static_cast<double>(whole) + static_cast<double>(ticks % per_second) /
                                                            static_cast<double>(per_second);
    if (kind == 'D') return slice.column.add_number(seconds);
    if (kind == 't') return slice.column.add_text(spelled_clock(seconds));
    slice.column.add_time(seconds);
  });
}

std::string_view string_at(std::string_view format, const ArrowArray& array, std::int64_t at) {
  const auto chars = [&](std::int64_t buffer) {
    return static_cast<const char*>(array.buffers[buffer]);
  };
  if (format.front() == 'v') {
    // A view has a length, and then a short string, or else a prefix, a buffer and an offset.
    const auto view = element<std::array<std::int32_t, 4>>(chars(1), at);
    const std::size_t length = view[0];
    return {length <= 12 ? chars(1) + 16 * at + 4 : chars(2 + view[2]) + view[3], length};
  }
  const bool is_large = format == "U" || format == "Z";
  const auto offset = [&](std::int64_t i) {
    return is_large ? element<std::int64_t>(chars(1), i) : element<std::int32_t>(chars(1), i);
  };
  return {chars(2) + offset(at), chars(2) + offset(at + 1)};
}

/// Older writers store strings as bytes. Other bytes have no spelling.
void read_bytes(std::string_view format, const Slice& slice) {
  slice.for_each([&](std::int64_t at) {
    const std::string_view bytes = string_at(format, slice.array, at);
    if (std::ranges::all_of(bytes, [](unsigned char c) { return c >= ' ' && c <= '~'; })) {
      return slice.column.add_text(bytes);
    }
    slice.add_placeholder(at);
  });
}

void read_slice(const ArrowSchema& schema, const Slice& slice);

/// Each batch may bring a dictionary of its own.
void read_codes(const ArrowSchema& schema, const Slice& slice) {
  const ArrowArray& dictionary = *slice.array.dictionary;
  ColumnBuilder entries;
  read_slice(*schema.dictionary, {dictionary, entries, dictionary.length});
  Column levels = std::move(entries).finish("");
  for (double& value : levels.values) {
    if (!std::isnan(value)) value = slice.column.declare_level(spelled_cell(levels, value));
  }
  slice.for_integers(schema.format, [&](std::uint64_t code) {
    if (code >= levels.values.size()) throw InputError("a category's code has no level.");
    slice.column.add_level(levels.values[code]);
  });
}

void read_slice(const ArrowSchema& schema, const Slice& slice) {
  const std::string_view format = schema.format;
  ColumnBuilder& column = slice.column;
  const auto add_number = [&](double value) { column.add_number(value); };
  const auto add_whole = [&](auto value) {
    if (std::cmp_greater(value, exact_wholes) || std::cmp_less(value, -exact_wholes)) {
      return column.add_text(std::to_string(value));
    }
    column.add_number(static_cast<double>(value));
  };
  if (schema.dictionary != nullptr) return read_codes(schema, slice);
  if (slice.for_integers(format, add_whole)) return;
  if (format == "g") return slice.for_values<double>(add_number);
  if (format == "f") return slice.for_values<float>(add_number);
  if (format == "e") {
    return slice.for_values<std::uint16_t>(
        [&](std::uint16_t bits) { add_number(from_half(bits)); });
  }
  if (format == "b") {
    return slice.for_each(
        [&](std::int64_t at) { column.add_boolean(bit(slice.array.buffers[1], at)); });
  }
  if (is_one_of(format, "u U vu")) {
    return slice.for_each(
        [&](std::int64_t at) { column.add_text(string_at(format, slice.array, at)); });
  }
  if (is_one_of(format, "z Z vz")) return read_bytes(format, slice);
  if (format.starts_with("d:")) return read_decimals(format, slice);
  if (format == "_pli128") return read_decimals("d:38,0", slice);  // polars' own.
  if (format.starts_with('t') && format.size() >= 3 && read_temporal(format, slice)) return;
  if (format == "n") return slice.for_each([&](std::int64_t) { column.add_gap(); });
  slice.for_each([&](std::int64_t at) { slice.add_placeholder(at); });
}

}  // namespace

std::vector<Column> columns_of(ArrowArrayStream& stream, const std::string& source) {
  if (stream.release == nullptr) throw InputError(source + ": its stream was read already.");
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* cause = stream.get_last_error(&stream);
    throw InputError(
        Diagnostic("damaged_file",
                   fmt::format("cannot read it: {}",
                               printable(cause != nullptr ? cause : "no cause is given", 400)),
                   {.source = source}));
  };
  Owned<ArrowSchema> schema;
  check(stream.get_schema(&stream, &schema));
  const bool is_table = std::string_view(schema.format) == "+s";
  const Index width = is_table ? schema.n_children : 1;
  const auto field = [&](Index j) -> const ArrowSchema& {
    return is_table ? *schema.children[j] : schema;
  };
  check_table_size(0, width, source);

  std::vector<ColumnBuilder> builders(width);
  for (Index rows = 0;;) {
    Owned<ArrowArray> batch;
    check(stream.get_next(&stream, &batch));
    if (batch.release == nullptr) break;
    check_table_size(rows + batch.length, width, source);
    for (Index j = 0; j < width; ++j) {
      Context::poll();
      read_slice(field(j), {is_table ? *batch.children[j] : batch, builders[j], batch.length,
                            is_table ? &batch : nullptr, rows});
    }
    rows += batch.length;
  }
  std::vector<Column> columns;
  columns.reserve(width);
  for (Index j = 0; j < width; ++j) {
    columns.push_back(std::move(builders[j]).finish(field(j).name != nullptr ? field(j).name : ""));
    // A timestamp's format is "ts", its unit, a colon and any zone.
    const std::string_view format = field(j).format;
    if (format.starts_with("ts") && format.size() > 4 && columns.back().type == ColumnType::time)
      columns.back().levels = {std::string(format.substr(4))};
  }
  return columns;
}

Table Table::from_arrow(ArrowArrayStream& stream, const std::string& source,
                        const ReadOptions& options) {
  return from_columns(columns_of(stream, source), source, options);
}

}  // namespace posterity
