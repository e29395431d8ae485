#include "posthoc/wrap/rows.h"

#include <ATen/ops/tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <ranges>
#include <set>

#include "base/text.h"
#include "commands/steps.h"
#include "posterity/schema.h"
#include "posthoc/tensor_files.h"
#include "table/names.h"
#include "transform/transform.h"

namespace posterity::wrap {
namespace {

bool fills(std::int64_t columns, const std::vector<std::int64_t>& shape) {
  const std::int64_t free = std::ranges::count(shape, -1);
  double needed = 1;
  for (const std::int64_t size : shape) needed *= static_cast<double>(std::abs(size));
  const auto width = static_cast<double>(columns);
  return free == 0 ? width == needed : free == 1 && std::fmod(width, needed) == 0;
}

// A table's row fills the network's input in row-major order.
at::Tensor shaped(const at::Tensor& flat, std::vector<std::int64_t> shape, const std::string& path,
                  const std::vector<std::string>& names) {
  if (!fills(flat.size(1), shape)) {
    throw InputError(fmt::format(
        "{}: the network takes rows of shape [{}], and there are {}: {}.\n"
        "Name the inputs with --columns, or the others with --ignore.",
        path, fmt::join(shape, ", "), counted(flat.size(1), "input column"), in_quotes(names)));
  }
  shape.insert(shape.begin(), flat.size(0));
  return flat.view(shape);
}

// Spreadsheets end a table with lines of bare separators.
Table without_empty_end(const Table& table, Diagnostics& warnings) {
  const TableBody& body = TableBody::of(table);
  warnings = body.warnings;
  const auto is_empty = [&](Index row) {
    return std::ranges::all_of(std::views::iota(Index{0}, body.columns()),
                               [&](Index j) { return body.cell(row, j).empty(); });
  };
  Index end = body.rows();
  while (end > 1 && is_empty(end - 1)) --end;
  if (end == body.rows()) return table;
  warnings.emplace_back("empty_rows",
                        fmt::format("Left out {} at the end of {}.",
                                    counted(body.rows() - end, "empty row"), body.source));
  std::vector<Index> rows(end);
  std::iota(rows.begin(), rows.end(), 0);
  return TableBody::wrap(body.only(rows));
}

}  // namespace

DataFile::DataFile(const std::string& path, ReadOptions options, const Columns& known)
    : path_(path) {
  if (!path.ends_with(".safetensors")) {
    options.expected_names = known.inputs;
    table_ = without_empty_end(Table::read(path, options), warnings_);
    check_nameless_columns(TableBody::of(*table_), known.nameless, known.targets,
                           "the fit's table");
    return;
  }
  tensors_ = posthoc::read_tensors(path);
  const auto rows = [&](const char* name) {
    return tensors_.contains(name) && tensors_[name].dim() > 0 ? tensors_[name].size(0) : 0;
  };
  if (rows("x") == 0 || (tensors_.contains("y") && rows("y") != rows("x"))) {
    throw InputError(fmt::format(
        "{}: expected the inputs in a tensor \"x\", and any targets in \"y\" with as many rows.",
        path));
  }
}

Columns DataFile::resolve(const Columns& asked, const std::vector<std::string>& ignore,
                          const std::optional<posthoc::ExportedNetwork>& network) {
  Columns found{.formats = asked.formats};
  const Table split_by = table();
  found.classes = cli::split_lists(asked.classes, split_by);
  if (std::set(found.classes.begin(), found.classes.end()).size() != found.classes.size()) {
    throw InputError("--classes names a class twice.");
  }
  if (!table_) {
    if (asked.inputs.size() + asked.targets.size() + asked.predictions.size() + ignore.size() > 0) {
      throw InputError(fmt::format("{} holds tensors, so it has no columns to name.", path_));
    }
    return found;
  }
  std::set<std::string> taken;
  const auto take = [&](const std::vector<std::string>& lists) {
    std::vector<std::string> names = cli::split_lists(lists, *table_);
    for (std::string& name : names) {
      name = table_->names()[find_column(TableBody::of(*table_), name)];
      if (!taken.insert(name).second) {
        throw InputError(fmt::format("The column {} is named twice.", in_quotes(name)));
      }
    }
    return names;
  };
  found.targets = take(asked.targets);
  take(ignore);
  found.inputs = take(asked.inputs);
  // A prediction may serve as an input too.
  for (const std::string& name : found.inputs) taken.erase(name);
  found.predictions = take(asked.predictions);
  if (TableBody::of(*table_).header.empty()) found.nameless = table_->names();
  if (found.inputs.empty()) {
    std::ranges::copy_if(table_->names(), std::back_inserter(found.inputs),
                         [&](const std::string& name) { return !taken.contains(name); });
    leave_out_strays(found, network);
  }
  return found;
}

void DataFile::leave_out_strays(Columns& columns,
                                const std::optional<posthoc::ExportedNetwork>& network) {
  if (columns.inputs.empty() ||
      (network && fills(std::ssize(columns.inputs), network->row_shape))) {
    return;
  }
  InputChoice choice;
  std::ranges::copy_if(
      table_->names(), std::back_inserter(choice.ignore),
      [&](const std::string& name) { return std::ranges::count(columns.inputs, name) == 0; });
  const Inputs chosen = choose_inputs(
      *table_, {.name = "wrapped", .max_columns = Table::max_columns, .missing = true}, choice);
  if (network && !fills(std::ssize(chosen.columns), network->row_shape)) return;
  columns.inputs.clear();
  for (const Variable& column : chosen.columns) columns.inputs.push_back(column.name);
  std::ranges::copy(chosen.warnings, std::back_inserter(warnings_));
}

at::Tensor DataFile::numbers(const std::vector<std::string>& names, Columns& columns) {
  if (names.empty()) {
    throw InputError(fmt::format("{}: no column is an input. Name them with --columns.", path_));
  }
  const TableBody& body = TableBody::of(*table_);
  std::vector<Variable> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) {
    wanted.push_back(
        {columns.formats.contains(name) ? columns.formats.at(name) : NumberColumn{name}});
  }
  Selection read = read_variables(body, wanted);
  require_complete(body, read.columns, "wrapped");
  const Inputs found = to_inputs(body, std::move(read));
  std::ranges::copy(found.warnings, std::back_inserter(warnings_));
  for (std::size_t j = 0; j < names.size(); ++j) {
    columns.formats.try_emplace(names[j], found.columns[j]).first->second.name = names[j];
  }
  if (found.decimal != '.') decimal_ = found.decimal;
  const Matrix& values = found.values;
  return at::tensor(at::ArrayRef(values.data(), values.rows() * values.cols()), at::kDouble)
      .view({values.rows(), values.cols()});
}

posthoc::Inputs DataFile::inputs(Columns& columns,
                                 const std::optional<posthoc::ExportedNetwork>& network) {
  if (!network) {
    if (!table_) throw InputError(fmt::format("{}: expected a table with predictions.", path_));
    posthoc::Inputs rows(numbers(columns.inputs, columns));
    rows.extra["outputs"] = numbers(columns.predictions, columns);
    return rows;
  }
  const at::Tensor x =
      table_ ? shaped(numbers(columns.inputs, columns), network->row_shape, path_, columns.inputs)
             : tensors_.at("x");
  const at::Tensor typed = x.to(network->input_type);
  if (!typed.is_floating_point() && !typed.to(x.options()).equal(x)) {
    throw InputError(fmt::format("{}: the network takes whole numbers of the type {}.", path_,
                                 c10::toString(network->input_type)));
  }
  return typed;
}

bool DataFile::has_targets(const Columns& columns) {
  if (!table_) return tensors_.contains("y");
  Index gaps = 0;
  for (const std::string& name : columns.targets) {
    const std::optional<Index> column = look_for_column(TableBody::of(*table_), name);
    if (!column) return false;
    const Category cells = read_category(*table_, name);
    for (Index row = 0; row < table_->rows(); ++row) {
      const bool is_gap = cells.codes[row] < 0 &&
                          std::ranges::count(columns.classes, table_->cell(row, *column)) == 0;
      gaps += is_gap ? 1 : 0;
    }
  }
  if (gaps > 0 && gaps < table_->rows() * std::ssize(columns.targets)) {
    warnings_.emplace_back("no_target", fmt::format("{} lacks {}, so there are no scores.", path_,
                                                    counted(gaps, "target")));
  }
  return !columns.targets.empty() && gaps == 0;
}

at::Tensor DataFile::labels(const Columns& columns) const {
  if (columns.targets.size() != 1) throw InputError("--classes needs one --target.");
  const Index column = find_column(TableBody::of(*table_), columns.targets[0]);
  const TableBody& body = TableBody::of(*table_);
  const std::array classes{Variable{{columns.targets[0]}, columns.classes}};
  const std::vector<double> found = read_variables(body, classes).columns[0].values;
  const auto stray = std::ranges::find_if_not(
      found, [&](double code) { return code < static_cast<double>(columns.classes.size()); });
  if (stray != found.end()) {
    const Index row = stray - found.begin();
    throw InputError({"unseen_levels",
                      fmt::format("expected one of {}, found {}.", in_quotes(columns.classes),
                                  in_quotes(body.cell(row, column))),
                      body.place(row, column)});
  }
  return at::tensor(found, at::kDouble).unsqueeze(1);
}

at::Tensor DataFile::targets(Columns& columns) {
  if (table_ ? columns.targets.empty() : !tensors_.contains("y")) {
    throw InputError(fmt::format(
        "{}: {}.", path_,
        table_ ? "name the column to predict with --target" : "expected the targets in \"y\""));
  }
  if (!table_) return tensors_.at("y").to(at::kDouble).reshape({tensors_.at("y").size(0), -1});
  if (!columns.classes.empty()) return labels(columns);
  const TableBody& body = TableBody::of(*table_);
  const Index first = find_column(body, columns.targets[0]);
  Diagnostics unused;
  const Tally tally = read_as_numbers(body, {&first, 1}, {}, unused)[0].tally;
  if (tally.count(CellKind::word) > tally.numbers()) {
    throw InputError(fmt::format(
        "{}: the target {} holds words. Name the class of each output, in order, with --classes.",
        path_, in_quotes(columns.targets[0])));
  }
  return numbers(columns.targets, columns);
}

Table DataFile::table() const {
  if (table_) return *table_;
  Column rows{"row", ColumnType::number, std::vector<double>(tensors_.at("x").size(0))};
  std::iota(rows.values.begin(), rows.values.end(), 0);
  return Table::from_columns({std::move(rows)}, path_);
}

}  // namespace posterity::wrap
