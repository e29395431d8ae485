#include "posterity/table.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "table/decode.h"
#include "table/footer.h"
#include "table/layout.h"
#include "table/limits.h"
#include "table/names.h"
#include "table/rows.h"

namespace posterity {
namespace {

void check_options(const ReadOptions& options) {
  if (options.decimal && *options.decimal != '.' && *options.decimal != ',') {
    throw InputError("the decimal mark must be a point or a comma.");
  }
  if (const std::optional<char> mark = options.separator) {
    if (is_letter(*mark) || is_digit(*mark) ||
        std::string_view("\"\n\r.-+").find(*mark) != std::string_view::npos) {
      throw InputError(
          "the separator cannot be a letter, a quote, a line end or part of a number.");
    }
  }
  if (options.skip.value_or(0) < 0 || options.skip_footer.value_or(0) < 0) {
    throw InputError("the lines to skip cannot be fewer than 0.");
  }
}

std::shared_ptr<const TableBody> split_text(std::string source, const ReadOptions& options,
                                            std::string text, Index lines) {
  auto table = std::make_shared<TableBody>(TableBody{std::move(source), options, std::move(text)});
  drop_last_lines(table->text, options.skip_footer.value_or(0));

  Layout layout = find_layout(*table);
  table->separator = layout.separator;
  table->header = std::move(layout.header);
  table->warnings = std::move(layout.warnings);
  for (Index j = 0; j < layout.columns; ++j) {
    const bool is_named = !table->header.empty() && !table->header[j].empty();
    table->names.push_back(is_named ? table->header[j] : fmt::format("column{}", j + 1));
  }
  const std::vector<std::string> written = table->names;
  table->names = make_distinct(written);
  for (Index j = 0; j < layout.columns; ++j) {
    if (table->names[j] == written[j]) continue;
    table->warnings.push_back(fmt::format("Column {} repeats the name {}, and is called {}.", j + 1,
                                          in_quotes(written[j]), in_quotes(table->names[j])));
  }

  if (!options.skip_footer) drop_footer(*table, layout.first_row);
  index_rows(*table, layout.first_row, lines);
  if (table->rows() == 0) {
    throw InputError(fmt::format("{} has no rows{}.", table->source,
                                 table->header.empty() ? "" : " below its header"));
  }
  return table;
}

}  // namespace

Field TableBody::field(Index i, Index column) const {
  FieldReader reader = row(i);
  for (Index j = 0; j < column; ++j) reader.next();
  return reader.next();
}

Index TableBody::line_at(std::size_t offset) const {
  return std::ranges::count(std::string_view(text).substr(0, offset), '\n') + 1;
}

std::string TableBody::place(std::size_t offset) const {
  return fmt::format("{}, line {}", source, line_at(offset));
}

std::string TableBody::place(Index i, Index column) const {
  return fmt::format("{}, column {}", place(row_starts[i]), in_quotes(names[column]));
}

Table Table::read(const std::filesystem::path& path, const ReadOptions& options) {
  check_options(options);
  Decoder decoder(input_name(path), options.encoding);
  std::string bytes =
      read_file(path, max_table_bytes, [&](std::string_view piece) { decoder.watch(piece); });
  std::string text = decoder.decode(std::move(bytes));
  return Table(split_text(input_name(path), options, std::move(text), decoder.lines()));
}

Table Table::parse(std::string bytes, std::string source, const ReadOptions& options) {
  check_options(options);
  check_file_size(source, bytes.size(), max_table_bytes);
  Decoder decoder(source, options.encoding);
  decoder.watch(bytes);
  std::string text = decoder.decode(std::move(bytes));
  return Table(split_text(std::move(source), options, std::move(text), decoder.lines()));
}

const std::string& Table::source() const { return body_->source; }
Index Table::rows() const { return body_->rows(); }
const std::vector<std::string>& Table::names() const { return body_->names; }

std::string Table::cell(Index row, Index column) const {
  if (row < 0 || row >= rows() || column < 0 || column >= body_->columns()) {
    throw InputError(fmt::format("there is no cell ({}, {}) in a table of {} by {}.", row, column,
                                 rows(), body_->columns()));
  }
  return body_->field(row, column).value();
}

}  // namespace posterity
