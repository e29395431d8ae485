#include "cluster/categories.h"

#include <fmt/format.h>

#include <algorithm>

#include "cluster/networks/slots/model.h"
#include "cluster/reference/engine.h"

namespace posterity {
namespace {

constexpr std::string_view numbers_only = "this model or engine fits numbers only";

}  // namespace

bool network_reads_levels(const ClusterNetwork& network) {
  const auto* slots = dynamic_cast<const SlotModel*>(&network);
  return slots != nullptr && slots->settings.discrete;
}

bool fits_categories(const ClusterModel& model, const ClusterOptions& options) {
  const bool runs_network = options.engine == Engine::pfn || options.reference.start_from_network;
  return (!runs_network || network_reads_levels(ClusterNetwork::of(model))) &&
         (options.engine == Engine::pfn || engine_reads_levels(options));
}

std::vector<int> number_columns(std::span<const int> levels) {
  std::vector<int> numbers;
  for (int j = 0; j < std::ssize(levels); ++j) {
    if (levels[j] == 0) numbers.push_back(j);
  }
  if (numbers.empty())
    throw InputError(fmt::format("Every column is a category, and {}.", numbers_only));
  return numbers;
}

Diagnostic categories_left_out() {
  return {"categories_left_out", fmt::format("Categories are left out, as {}.", numbers_only)};
}

Category category_in(MatrixView points, Index j, const Variable& variable) {
  Category category{variable.name, variable.levels, std::vector<int>(points.rows(), -1)};
  for (Index i = 0; i < points.rows(); ++i) {
    if (points(i, j) >= 0 && points(i, j) < static_cast<double>(variable.levels.size()))
      category.codes[i] = static_cast<int>(points(i, j));
  }
  return category;
}

ClusterInputs fitted_inputs(ClusterInputs inputs, const ClusterModel& model,
                            const ClusterOptions& options) {
  if (fits_categories(model, options)) return inputs;
  const std::vector<int> numbers = number_columns(level_counts(inputs.columns));
  if (numbers.size() == inputs.columns.size()) return inputs;
  for (Index j = 0; j < inputs.values.cols(); ++j) {
    const Variable& column = inputs.columns[j];
    if (column.is_category()) inputs.profiled.push_back(category_in(inputs.values, j, column));
  }
  inputs.values = select_columns(inputs.values, numbers);
  std::erase_if(inputs.columns, [](const Variable& column) { return !column.levels.empty(); });
  inputs.warnings.push_back(categories_left_out());
  return inputs;
}

}  // namespace posterity
