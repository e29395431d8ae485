#include "io/parquet/packed.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace posterity {
namespace {

/// In the order of ColumnType, and then the narrower ones in the same order.
constexpr std::array<std::string_view, 7> packed_types{"number",  "category", "time", "text",
                                                       "integer", "boolean",  "date"};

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
  const std::string_view line = bytes.substr(0, bytes.find('\n'));
  const nlohmann::json head = nlohmann::json::parse(line);
  bytes = bytes.substr(line.size() + 1);
  const std::size_t rows = head.at("rows");
  std::vector<PackedColumn> columns;
  for (const nlohmann::json& entry : head.at("columns")) {
    const std::string type = entry.at("type");
    const auto place = std::ranges::find(packed_types, type) - packed_types.begin();
    Column column{entry.at("name"), static_cast<ColumnType>(place % 4), std::vector<double>(rows),
                  entry.at("levels")};
    bytes.copy(reinterpret_cast<char*>(column.values.data()), rows * sizeof(double));
    bytes = bytes.substr(rows * sizeof(double));
    columns.push_back({std::move(column), type});
  }
  return columns;
}

std::vector<PackedColumn> read_packed_columns(std::FILE* file) {
  std::string bytes;
  for (int c = std::getc(file); c != EOF && c != '\n'; c = std::getc(file))
    bytes += static_cast<char>(c);
  if (bytes.empty() && std::ferror(file) == 0) return {};
  const nlohmann::json head = nlohmann::json::parse(bytes);
  const std::size_t size =
      head.at("rows").get<std::size_t>() * head.at("columns").size() * sizeof(double);
  const std::size_t start = bytes.size() + 1;
  bytes.resize(start + size, '\n');
  if (std::fread(bytes.data() + start, 1, size, file) != size)
    throw std::runtime_error("cannot read a temporary file");
  std::string_view rest = bytes;
  return unpack_columns(rest);
}

}  // namespace posterity
