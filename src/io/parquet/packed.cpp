#include "io/parquet/packed.h"

#include <algorithm>
#include <array>

#include "base/json.h"

namespace posterity {
namespace {

/// In the order of ColumnType, and then the narrower ones in the same order.
constexpr std::array<std::string_view, 7> packed_types{"number",  "category", "time", "text",
                                                       "integer", "boolean",  "date"};

constexpr std::string_view packed_subject = "What posterity-parquet sent";

[[noreturn]] void refuse_packed(std::string_view fault) {
  throw InputError(std::string(packed_subject) + " is malformed: " + std::string(fault) + '.');
}

/// `read` fills a buffer, and returns the bytes that it had for it.
std::vector<PackedColumn> unpack(std::string_view line,
                                 const std::function<std::size_t(char*, std::size_t)>& read) {
  return reading_json(packed_subject, [&] {
    // Not by `parse_json`: a column of text may have more levels than that allows values.
    const nlohmann::json head = nlohmann::json::parse(line);
    const nlohmann::json& stated = head.at("rows");
    if (!stated.is_number_unsigned()) refuse_packed("its rows are no count");
    const std::size_t rows = stated;
    std::vector<PackedColumn> columns;
    for (const nlohmann::json& entry : head.at("columns")) {
      const std::string type = entry.at("type");
      const auto place = std::ranges::find(packed_types, type) - packed_types.begin();
      if (place == std::ssize(packed_types)) refuse_packed("a column has an unknown type");
      Column column{entry.at("name"), static_cast<ColumnType>(place % 4), {}, entry.at("levels")};
      // Memory is taken as the values come, unless a column before has shown that they are there.
      for (std::size_t step = columns.empty() ? 1U << 16U : rows; column.values.size() < rows;
           step *= 4) {
        const std::size_t start = column.values.size();
        column.values.reserve(std::min(rows, start + step));
        column.values.resize(std::min(rows, start + step));
        const std::size_t size = (column.values.size() - start) * sizeof(double);
        if (read(reinterpret_cast<char*>(&column.values[start]), size) != size)
          refuse_packed("it ends too soon");
      }
      columns.push_back({std::move(column), type});
    }
    return columns;
  });
}

}  // namespace

std::string pack_columns(std::span<const PackedColumn> columns) {
  const std::size_t rows = columns.empty() ? 0 : columns.front().column.values.size();
  nlohmann::json list = nlohmann::json::array();
  for (const auto& [column, type] : columns) {
    list.push_back({{"name", column.name}, {"type", type}, {"levels", column.levels}});
  }
  std::string bytes = nlohmann::json{{"rows", rows}, {"columns", std::move(list)}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace);
  bytes.reserve(bytes.size() + 1 + columns.size() * rows * sizeof(double));
  bytes += '\n';
  for (const auto& [column, type] : columns) {
    bytes.append(reinterpret_cast<const char*>(column.values.data()), rows * sizeof(double));
  }
  return bytes;
}

std::string pack_columns(std::vector<Column> columns) {
  std::vector<PackedColumn> typed;
  for (Column& column : columns) {
    const std::string_view type = packed_types[static_cast<std::size_t>(column.type)];
    typed.push_back({std::move(column), std::string(type)});
  }
  return pack_columns(typed);
}

std::vector<PackedColumn> unpack_columns(std::string_view& bytes) {
  const std::size_t end = bytes.find('\n');
  if (end == bytes.npos) refuse_packed("it ends too soon");
  const std::string_view head = bytes.substr(0, end);
  bytes.remove_prefix(end + 1);
  return unpack(head, [&](char* to, std::size_t size) {
    const std::size_t copied = bytes.copy(to, size);
    bytes.remove_prefix(copied);
    return copied;
  });
}

std::vector<PackedColumn> read_packed_columns(std::FILE* file) {
  const auto check = [&] {
    if (std::ferror(file) != 0) throw std::runtime_error("cannot read a temporary file");
  };
  std::string head;
  int c = std::getc(file);
  for (; c != EOF && c != '\n'; c = std::getc(file)) head += static_cast<char>(c);
  check();
  if (c == EOF && head.empty()) return {};
  if (c == EOF) refuse_packed("it ends too soon");
  return unpack(head, [&](char* to, std::size_t size) {
    const std::size_t got = std::fread(to, 1, size, file);
    check();
    return got;
  });
}

}  // namespace posterity
