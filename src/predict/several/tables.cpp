// Tables with several targets.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/option_checks.h"
#include "posterity/several_targets.h"
#include "table/names.h"
#include "transform/target.h"

namespace posterity {
namespace {

PredictCard joint_card() {
  return {.name = "joint",
          .regression = true,
          .max_columns = JointPredictor::max_inputs,
          .missing = true,
          .categories = true,
          .times = true,
          .weights = true};
}

TypedColumn read_one_target(const TableBody& table, Index position, Diagnostics& warnings) {
  KnownRows found;
  try {
    TypedColumn column = read_target(table, position, joint_card(), Task::regression, found);
    std::ranges::move(found.warnings, std::back_inserter(warnings));
    return column;
  } catch (const InputError& error) {
    if (error.diagnostic().code != "unclear_target") throw;
    throw InputError({"unclear_target",
                      "several targets must all be numbers. Predict classes one column at a time.",
                      error.diagnostic().place});
  }
}

}  // namespace

KnownJointRows read_known(const Table& table, std::span<const std::string> targets,
                          const InputChoice& choice) {
  const TableBody& body = TableBody::of(table);
  const Context context(body.options.threads);
  require_range("the number of targets", std::ssize(targets), Index{1},
                JointPredictor::max_targets);
  if (choice.group) {
    throw InputError(Diagnostic("unused_option", "")
                         .advise("several targets cannot be predicted with {}.", {{"group"}}));
  }
  const std::vector<Index> positions = find_each_column(body, targets);
  InputChoice rest = choice;
  Diagnostics warnings;
  std::vector<TypedColumn> columns;
  for (const Index position : positions) {
    if (std::ranges::count(positions, position) > 1 ||
        (choice.weights && find_column(body, *choice.weights) == position)) {
      throw InputError({"target_in_two_roles",
                        "a target is named twice, or also gives the weights.",
                        {.source = body.source, .column = body.names[position]}});
    }
    columns.push_back(read_one_target(body, position, warnings));
    rest.ignore.push_back(body.names[position]);
  }
  const auto [complete, rows] = rows_with_targets(table, columns, warnings);
  std::vector<double> weights;
  if (choice.weights) {
    weights = read_row_weights(rows, *choice.weights);
    rest.ignore.push_back(*choice.weights);
  }
  Inputs inputs = choose_inputs(rows, joint_card(), rest);
  KnownJointRows known{{std::move(inputs.values),
                        Matrix(std::ssize(complete), std::ssize(columns)),
                        std::move(inputs.columns),
                        {},
                        std::move(weights),
                        body.options.missing,
                        body.options.keep_codes},
                       std::move(inputs.warnings)};
  std::ranges::move(warnings, std::back_inserter(known.warnings));
  for (Index k = 0; k < std::ssize(columns); ++k) {
    known.data.target_variables.push_back(variable_of(columns[k]));
    for (Index at = 0; const Index i : complete) known.data.targets(at++, k) = columns[k].values[i];
  }
  return known;
}

NewRows read_new(const Table& table, const JointData& known) {
  Variable nameless;
  if (!known.target_variables.empty()) nameless.decimal = known.target_variables[0].decimal;
  return read_new(table, {known.input_variables, nameless}, joint_card());
}

}  // namespace posterity
