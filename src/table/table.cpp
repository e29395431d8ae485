#include "posterity/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "base/context.h"
#include "table/limits.h"
#include "table/names.h"

namespace posterity {

void check_table_size(Index rows, Index columns, const std::string& source) {
  if (rows > Table::max_rows) refuse_more_than(counted(Table::max_rows, "row"), {source});
  if (columns > Table::max_columns)
    refuse_more_than(counted(Table::max_columns, "column"), {source});
  if (rows * columns > max_table_cells)
    refuse_more_than(counted(max_table_cells, "cell"), {source});
}

Table TableBody::wrap(std::shared_ptr<const TableBody> body) {
  if (body->rows() == 0) {
    throw InputError({"no_rows", fmt::format("{} has no rows{}.", body->source,
                                             body->header.empty() ? "" : " below its header")});
  }
  check_table_size(body->rows(), body->columns(), body->source);
  return Table(std::move(body));
}

Place TableBody::place(Index row, Index column) const {
  Place place = place_of_row(row);
  place.source = source;
  place.column = names[column];
  return place;
}

void TableBody::name_columns(Index count) {
  std::vector<std::string> written;
  for (Index j = 0; j < count; ++j) {
    const bool is_named = !header.empty() && !header[j].empty();
    written.push_back(is_named ? header[j] : fmt::format("column{}", j + 1));
  }
  names = make_distinct(written);
  for (Index j = 0; j < count; ++j) {
    if (names[j] == written[j]) continue;
    warnings.emplace_back("repeated_name",
                          fmt::format("Column {} repeats the name {}, and is called {}.", j + 1,
                                      in_quotes(written[j]), in_quotes(names[j])));
  }
}

const std::string& Table::source() const { return body_->source; }
Index Table::rows() const { return body_->rows(); }
const std::vector<std::string>& Table::names() const { return body_->names; }

std::string Table::cell(Index row, Index column) const {
  if (row < 0 || row >= rows() || column < 0 || column >= body_->columns()) {
    throw InputError(fmt::format("there is no cell ({}, {}) in a table of {} by {}.", row, column,
                                 rows(), body_->columns()));
  }
  return body_->cell(row, column);
}

std::vector<Column> Table::columns() const {
  const Context context(body_->options.threads);
  std::vector<Index> all(names().size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<StoredColumn> stored = body_->fetch(all, max_rows, body_->options.decimal);
  std::vector<Index> lossy;
  std::ranges::copy_if(all, std::back_inserter(lossy),
                       [&](Index j) { return body_->loses_spelling(stored[j]); });
  std::vector<StoredColumn> spelled = body_->spell(lossy, max_rows);
  for (std::size_t k = 0; k < lossy.size(); ++k) stored[lossy[k]] = std::move(spelled[k]);
  return {std::make_move_iterator(stored.begin()), std::make_move_iterator(stored.end())};
}

}  // namespace posterity
