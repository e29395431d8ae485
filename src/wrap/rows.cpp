#include "wrap/rows.h"

#include <ATen/ops/tensor.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/steps.h"
#include "posthoc/tensor_files.h"
#include "table/names.h"

namespace posterity::wrap {
namespace {

// A table's row fills the network's input in row-major order.
at::Tensor shaped(const at::Tensor& flat, std::vector<std::int64_t> shape, const std::string& path,
                  const std::vector<std::string>& names) {
  const std::int64_t free = std::ranges::count(shape, -1);
  double needed = 1;
  for (const std::int64_t size : shape) needed *= static_cast<double>(std::abs(size));
  const auto width = static_cast<double>(flat.size(1));
  if (free > 1 || (free == 1 ? std::fmod(width, needed) != 0 : width != needed)) {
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

}  // namespace

DataFile::DataFile(const std::string& path, const ReadOptions& options) : path_(path) {
  if (!path.ends_with(".safetensors")) {
    table_ = Table::read(path, options);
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

Columns DataFile::resolve(const Columns& asked, const std::vector<std::string>& ignore) const {
  Columns found;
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
  found.predictions = take(asked.predictions);
  found.inputs = take(asked.inputs);
  take(ignore);
  if (found.inputs.empty()) {
    std::ranges::copy_if(table_->names(), std::back_inserter(found.inputs),
                         [&](const std::string& name) { return !taken.contains(name); });
  }
  return found;
}

at::Tensor DataFile::numbers(const std::vector<std::string>& names) {
  if (names.empty()) {
    throw InputError(fmt::format("{}: no column is an input. Name them with --columns.", path_));
  }
  std::vector<NumberColumn> wanted;
  wanted.reserve(names.size());
  for (const std::string& name : names) wanted.push_back({name});
  const Measurements found = match_columns(*table_, wanted);
  for (const std::string& warning : found.warnings) {
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(warning);
  }
  if (found.decimal != '.') decimal_ = found.decimal;
  const Matrix& values = found.values;
  const std::span cells(values.data(), values.rows() * values.cols());
  const auto gap = std::ranges::find_if(cells, [](double value) { return std::isnan(value); });
  if (gap != cells.end()) {
    const Index position = gap - cells.begin();
    const Index row = position / values.cols();
    const Index column = find_column(table_->body(), names[position % values.cols()]);
    throw InputError(fmt::format("{}: expected a number, found {}. No value may be missing.",
                                 table_->body().place(row, column),
                                 in_quotes(table_->cell(row, column))));
  }
  return at::tensor(at::ArrayRef(cells.data(), cells.size()), at::kDouble)
      .view({values.rows(), values.cols()});
}

posthoc::Inputs DataFile::inputs(const Columns& columns,
                                 const std::optional<posthoc::ExportedNetwork>& network) {
  if (!network) {
    if (!table_) throw InputError(fmt::format("{}: expected a table with predictions.", path_));
    posthoc::Inputs rows(numbers(columns.inputs));
    rows.extra["outputs"] = numbers(columns.predictions);
    return rows;
  }
  const at::Tensor x =
      table_ ? shaped(numbers(columns.inputs), network->row_shape, path_, columns.inputs)
             : tensors_.at("x");
  const at::Tensor typed = x.to(network->input_type);
  if (!typed.is_floating_point() && !typed.to(x.options()).equal(x)) {
    throw InputError(fmt::format("{}: the network takes whole numbers of the type {}.", path_,
                                 c10::toString(network->input_type)));
  }
  return typed;
}

bool DataFile::has_targets(const Columns& columns) const {
  if (!table_) return tensors_.contains("y");
  return !columns.targets.empty() &&
         std::ranges::all_of(columns.targets, [&](const std::string& name) {
           return look_for_column(table_->body(), name).has_value();
         });
}

at::Tensor DataFile::labels(const Columns& columns) const {
  if (columns.targets.size() != 1) throw InputError("--classes needs one --target.");
  const Index column = find_column(table_->body(), columns.targets[0]);
  std::map<std::string, double> positions;
  for (const std::string& name : columns.classes) positions.emplace(name, positions.size());
  std::vector<double> found;
  for (Index row = 0; row < table_->rows(); ++row) {
    const std::string cell = table_->cell(row, column);
    if (!positions.contains(cell)) {
      throw InputError(fmt::format("{}: expected one of {}, found {}.",
                                   table_->body().place(row, column), in_quotes(columns.classes),
                                   in_quotes(cell)));
    }
    found.push_back(positions.at(cell));
  }
  return at::tensor(found, at::kDouble).unsqueeze(1);
}

at::Tensor DataFile::targets(const Columns& columns) {
  if (table_ ? columns.targets.empty() : !tensors_.contains("y")) {
    throw InputError(fmt::format(
        "{}: {}.", path_,
        table_ ? "name the column to predict with --target" : "expected the targets in \"y\""));
  }
  if (!table_) return tensors_.at("y").to(at::kDouble).reshape({tensors_.at("y").size(0), -1});
  return columns.classes.empty() ? numbers(columns.targets) : labels(columns);
}

Table DataFile::table() const {
  if (table_) return *table_;
  std::string text = "row\n";
  for (Index row = 0; row < tensors_.at("x").size(0); ++row) text += fmt::format("{}\n", row);
  return Table::parse(std::move(text), path_, {.header = true});
}

}  // namespace posterity::wrap
