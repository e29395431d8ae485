#include "posthoc/wrap/rows.h"

#include <ATen/ops/tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "commands/steps.h"
#include "posterity/schema.h"
#include "posthoc/tensor_files.h"
#include "table/categories.h"
#include "table/footer.h"
#include "table/names.h"
#include "table/scan.h"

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
    const std::size_t shown = std::min<std::size_t>(names.size(), 30);
    throw InputError(fmt::format(
        "{}: the network takes rows of shape [{}], and there are {}: {}{}.\n"
        "Name the inputs with --columns, or the others with --ignore.",
        path, fmt::join(shape, ", "), counted(flat.size(1), "input column"),
        in_quotes(std::span(names).first(shown)), shown < names.size() ? " and more" : ""));
  }
  shape.insert(shape.begin(), flat.size(0));
  return flat.view(shape);
}

// Spreadsheets end a table with lines of bare separators.
Table without_empty_end(const Table& table, std::vector<std::string>& warnings) {
  const TableBody& body = table.body();
  const std::size_t last = body.text.find_last_not_of(std::string(" \r\n") + body.separator);
  const auto first_empty = std::ranges::upper_bound(body.row_starts, last);
  if (first_empty == body.row_starts.begin() || first_empty == body.row_starts.end()) return table;
  warnings = body.warnings;
  warnings.push_back(fmt::format("Left out {} at the end of {}.",
                                 counted(body.row_starts.end() - first_empty, "empty row"),
                                 body.source));
  ReadOptions options = body.options;
  options.encoding = "UTF-8";
  options.separator = body.separator;
  if (options.skip_footer) options.skip_footer = 0;
  return Table::parse(body.text.substr(0, *first_empty), body.source, options);
}

}  // namespace

DataFile::DataFile(const std::string& path, ReadOptions options, const Columns& known)
    : path_(path) {
  if (!path.ends_with(".safetensors")) {
    options.expected_names = known.inputs;
    // Where "Average" is a class, a last line that starts with it is a row.
    if (!options.skip_footer && std::ranges::any_of(known.classes, names_summary)) {
      options.skip_footer = 0;
    }
    table_ = without_empty_end(Table::read(path, options), warnings_);
    check_nameless_columns(table_->body(), known.nameless, known.targets, "the fit's table");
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
      name = table_->names()[find_column(table_->body(), name)];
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
  if (table_->body().header.empty()) found.nameless = table_->names();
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
  const TableBody& body = table_->body();
  const std::vector<Sample> samples = sample_columns(body);
  std::vector<NumberColumn> wanted;
  for (const std::string& name : names) {
    if (columns.formats.contains(name)) {
      wanted.push_back(columns.formats.at(name));
      continue;
    }
    const Index position = find_column(body, name);
    wanted.push_back({name, preview(body, position, samples[position]).unit});
    warn_of_unit(wanted.back(), warnings_);
  }
  const Measurements found = match_columns(*table_, wanted);
  std::ranges::copy(found.warnings, std::back_inserter(warnings_));
  for (std::size_t j = 0; j < names.size(); ++j) {
    columns.formats.try_emplace(names[j], found.columns[j]).first->second.name = names[j];
  }
  if (found.decimal != '.') decimal_ = found.decimal;
  const Matrix& values = found.values;
  const std::span cells(values.data(), values.rows() * values.cols());
  const auto gap = std::ranges::find_if(cells, [](double value) { return std::isnan(value); });
  if (gap != cells.end()) {
    const Index position = gap - cells.begin();
    const Index row = position / values.cols();
    const Index column = find_column(body, names[position % values.cols()]);
    const std::string cell = table_->cell(row, column);
    const bool is_code = read_cell(cell).is_number() && body.options.missing.empty();
    throw InputError(fmt::format("{}: expected a number, found {}. No value may be missing.{}",
                                 body.place(row, column), in_quotes(cell),
                                 is_code ? "\nIf this is a measurement, pass --keep-codes." : ""));
  }
  return at::tensor(at::ArrayRef(cells.data(), cells.size()), at::kDouble)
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
    const std::optional<Index> column = look_for_column(table_->body(), name);
    if (!column) return false;
    const Category cells = read_category(*table_, name);
    for (Index row = 0; row < table_->rows(); ++row) {
      const bool is_gap = cells.codes[row] < 0 &&
                          std::ranges::count(columns.classes, table_->cell(row, *column)) == 0;
      gaps += is_gap ? 1 : 0;
    }
  }
  if (gaps > 0 && gaps < table_->rows() * std::ssize(columns.targets)) {
    warnings_.push_back(
        fmt::format("{} lacks {}, so there are no scores.", path_, counted(gaps, "target")));
  }
  return !columns.targets.empty() && gaps == 0;
}

// A cell is a class as it is spelt, or else the only one that it matches as a category's level.
at::Tensor DataFile::labels(const Columns& columns) const {
  if (columns.targets.size() != 1) throw InputError("--classes needs one --target.");
  const Index column = find_column(table_->body(), columns.targets[0]);
  std::map<std::string, double> positions;
  std::multimap<std::string, double> by_key;
  for (const std::string& name : columns.classes) {
    by_key.emplace(level_key(name), positions.size());
    positions.emplace(name, positions.size());
  }
  std::vector<double> found;
  for (Index row = 0; row < table_->rows(); ++row) {
    const std::string cell = table_->cell(row, column);
    if (!positions.contains(cell)) {
      if (by_key.count(level_key(cell)) != 1) {
        throw InputError(fmt::format("{}: expected one of {}, found {}.",
                                     table_->body().place(row, column), in_quotes(columns.classes),
                                     in_quotes(cell)));
      }
      positions[cell] = by_key.find(level_key(cell))->second;
    }
    found.push_back(positions.at(cell));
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
  const TableBody& body = table_->body();
  const Index first = find_column(body, columns.targets[0]);
  const Tally tally = preview(body, first, sample_columns(body)[first]).tally;
  if (tally.count(CellKind::word) > tally.numbers()) {
    throw InputError(fmt::format(
        "{}: the target {} holds words. Name the class of each output, in order, with --classes.",
        path_, in_quotes(columns.targets[0])));
  }
  return numbers(columns.targets, columns);
}

Table DataFile::table() const {
  if (table_) return *table_;
  std::string text = "row\n";
  for (Index row = 0; row < tensors_.at("x").size(0); ++row) text += fmt::format("{}\n", row);
  return Table::parse(std::move(text), path_, {.header = true});
}

}  // namespace posterity::wrap
