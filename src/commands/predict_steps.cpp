#include "commands/predict_steps.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "table/body.h"
#include "table/names.h"

namespace posterity::cli {
namespace {

std::vector<std::string> names_of(std::span<const Variable> variables) {
  std::vector<std::string> names(variables.size());
  std::ranges::transform(variables, names.begin(), &Variable::name);
  return names;
}

}  // namespace

std::optional<NewFile> read_new_file(const PredictRequest& request,
                                     std::span<const Variable> inputs,
                                     std::span<const Variable> targets, const Table* known,
                                     Warnings& warnings,
                                     const std::function<NewRows(const Table&)>& read) {
  if (!request.new_file) return std::nullopt;
  const Table table = Table::read(*request.new_file, reading_like(inputs, request.reading));
  if (known != nullptr && TableBody::of(*known).header.empty()) {
    check_nameless_columns(TableBody::of(table), known->names(), names_of(targets),
                           known->source());
  }
  check_output_size(request.to, table);
  NewRows rows = read(table);
  warnings.add(rows.warnings, file_name(table.source()));
  return NewFile{table, std::move(rows)};
}

void follow_saved_fit(PredictRequest& request, std::span<const Variable> targets,
                      std::span<const std::string> missing, bool keep_codes) {
  const std::string list = fmt::format("{}", fmt::join(names_of(targets), ","));
  if (request.target && *request.target != list) {
    throw InputError(fmt::format("{} predicts {}, not {}.", request.known_file, in_quotes(list),
                                 in_quotes(*request.target)));
  }
  std::ranges::copy(missing, std::back_inserter(request.reading.missing));
  request.reading.keep_codes = request.reading.keep_codes || keep_codes;
  request.folds = request.folds.value_or(0);
}

}  // namespace posterity::cli
