// `posterity cluster` and `posterity assign`, as sequences of library calls.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/stored.h"
#include "cluster/categories.h"
#include "cluster/report/checks.h"
#include "cluster/report/results.h"
#include "commands/commands.h"
#include "commands/steps.h"
#include "commands/streaming.h"
#include "posterity/analysis.h"
#include "posterity/report.h"

namespace posterity::cli {
namespace {

// What a subcommand has read and found.
struct Run {
  Table table;
  ClusterInputs data;
  std::vector<double> weights = {};
  Clustering clustering = {};
  double seconds = 0;
  const SavedFit* saved = nullptr;  ///< The fit that labelled the rows, in `assign`.
  CheckReport checks = {};
  std::vector<double> stability = {};
};

void check_destinations(const std::vector<std::string>& inputs, const Destinations& to,
                        const std::string& model = "") {
  if (to.impute && !to.json && !to.output) {
    throw InputError("--impute needs --output or --json, which receive the values.");
  }
  check_paths(inputs, paths_of(to), model);
}

// Reads a column of labels, if one is named, and keeps it out of the fit.
std::optional<Category> set_aside(const std::optional<std::string>& name, const Table& table,
                                  InputChoice& choice) {
  if (!name) return std::nullopt;
  Category labels = read_category(table, *name);
  if (labels.levels.empty()) {
    throw InputError(
        fmt::format("{}: column \"{}\" is empty; expected labels.", table.source(), labels.name));
  }
  choice.ignore.push_back(*name);
  return labels;
}

void deliver(Run& run, const Destinations& to, const ReadOptions& reading, std::uint64_t seed) {
  const ClusterInputs& data = run.data;
  Clustering& clustering = run.clustering;
  print_warnings(clustering.warnings);
  // The page and the JSON show all the warnings, in the terminal's words.
  clustering.warnings.insert(clustering.warnings.begin(), data.warnings.begin(),
                             data.warnings.end());
  for (Diagnostic& warning : clustering.warnings) warning = {warning.code, warning.text(as_flag)};
  const std::string title = std::filesystem::path(run.table.source()).filename();
  const Findings findings{.points = data.values,
                          .clustering = clustering,
                          .categories = data.profiled,
                          .title = title,
                          .from_saved_fit = run.saved != nullptr,
                          .variables = data.columns,
                          .weights = run.weights,
                          .stability = run.stability};
  const ImputeOptions imputing{.seed = seed, .levels = level_counts(data.columns)};
  Imputed imputed;
  if (to.impute) {
    imputed = run.saved != nullptr
                  ? impute(run.saved->imputation, data.values, clustering, imputing)
                  : impute(data.values, clustering, imputing);
  }

  std::vector<Output> outputs;
  if (to.output) {
    outputs.push_back(
        table_output(*to.output, run.table, result_columns(findings, imputed), data.decimal));
  }
  if (to.report) outputs.push_back({*to.report, text_writer(report_html(findings))});
  if (to.save) {
    SavedFit saved{.fit = clustering.fit,
                   .missing = reading.missing,
                   .keep_codes = reading.keep_codes,
                   .count_posterior = clustering.count_posterior,
                   .imputation = fit_imputation(data.values, clustering, imputing),
                   .baselines = column_baselines(data.values, data.columns)};
    saved.set_variables(data.columns);
    outputs.push_back({*to.save, text_writer(saved.to_json())});
  }
  if (to.json) {
    outputs.push_back({"-", [&](const TextSink& sink) {
                         write_json(findings, imputed, run.seconds, run.checks.json_members, sink);
                       }});
  } else if (shows_summary(to)) {
    outputs.push_back(
        {"-", [&](const TextSink& sink) { sink(summary_text(findings) + run.checks.summary); }});
  }
  write_outputs(outputs);
}

}  // namespace

void run_cluster(ClusterRequest request) {
  const Context context(request.reading.threads);
  check_destinations({request.file}, request.to, request.model);
  const ClusterModel model = ClusterModel::load(request.model);
  const Table table = Table::read(request.file, request.reading);
  check_output_size(request.to, table);
  InputChoice choice{split_lists(request.choice.columns, table),
                     split_lists(request.choice.ignore, table),
                     split_lists(request.choice.categories, table)};
  ClusterOptions& options = request.options;
  const std::optional<Category> truth = set_aside(request.truth, table, choice);
  const std::optional<Category> first = set_aside(request.start, table, choice);
  const std::optional<Category> known = set_aside(request.known, table, choice);
  if (first) options.reference.start_labels = first->codes;
  if (known) options.known = known->codes;
  if (request.weights) {
    options.weights = read_row_weights(table, *request.weights);
    choice.ignore.push_back(*request.weights);
  }
  ClusterInputs chosen = choose_cluster_inputs(table, choice);
  Run run{.table = table,
          .data = about(table.source(),
                        [&] { return fitted_inputs(std::move(chosen), model, options); }),
          .weights = options.weights};
  options.levels = level_counts(run.data.columns);
  if (known) run.data.profiled.push_back(*known);
  for (const std::optional<Category>* labels : {&truth, &first, &known}) {
    if (*labels) std::ranges::copy((*labels)->warnings, std::back_inserter(run.data.warnings));
  }
  print_warnings(run.data.warnings);

  const Clock::time_point start = Clock::now();
  run.clustering = about(table.source(), [&] { return cluster(model, run.data.values, options); });
  run.seconds = seconds_since(start);
  run.checks = report_checks(run.clustering, options.engine, truth);
  if (request.stability ||
      (request.to.report && is_stability_cheap(run.data.values, run.clustering, options))) {
    run.stability = cluster_stability(model, run.data.values, run.clustering, options);
  }
  deliver(run, request.to, request.reading, options.seed);
}

void run_assign(AssignRequest request) {
  const Context context(request.reading.threads);
  check_destinations({request.fit, request.file}, request.to);
  const SavedFit saved =
      SavedFit::from_json(read_file(request.fit, max_fit_bytes), input_name(request.fit));
  ReadOptions& reading = request.reading;
  reading.missing.insert(reading.missing.end(), saved.missing.begin(), saved.missing.end());
  reading.keep_codes = reading.keep_codes || saved.keep_codes;
  for (const NumberColumn& column : saved.columns) reading.expected_names.push_back(column.name);
  if (assign_in_parts(request, saved)) return;
  const Table table = Table::read(request.file, reading);
  check_output_size(request.to, table);
  Run run{.table = table, .data = match_cluster_inputs(table, saved.variables()), .saved = &saved};
  if (request.weights) run.weights = read_row_weights(table, *request.weights);
  print_warnings(run.data.warnings);

  const Clock::time_point start = Clock::now();
  Clustering& clustering = run.clustering;
  clustering = labelled_by(saved, run.data.values);
  run.seconds = seconds_since(start);
  clustering.warnings = assignment_warnings(
      saved, run.data.values, std::ranges::count(clustering.outliers, 1), table.rows());
  deliver(run, request.to, reading, request.seed);
}

}  // namespace posterity::cli
