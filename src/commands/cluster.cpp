// `posterity cluster` and `posterity assign`, as sequences of library calls.
#include <fmt/format.h>

#include <algorithm>

#include "base/context.h"
#include "base/stored.h"
#include "cluster/report/checks.h"
#include "cluster/report/results.h"
#include "commands/commands.h"
#include "commands/steps.h"
#include "posterity/analysis.h"
#include "posterity/report.h"

namespace posterity::cli {
namespace {

// What a subcommand has read and found.
struct Run {
  Table table;
  Measurements data;
  Clustering clustering = {};
  double seconds = 0;
  const SavedFit* saved = nullptr;  ///< The fit that labelled the rows, in `assign`.
  CheckReport checks = {};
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
                                  ColumnChoice& choice) {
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
  const Measurements& data = run.data;
  Clustering& clustering = run.clustering;
  print_warnings(clustering.warnings);
  // The page and the JSON show all the warnings, in the terminal's words.
  clustering.warnings.insert(clustering.warnings.begin(), data.warnings.begin(),
                             data.warnings.end());
  for (Diagnostic& warning : clustering.warnings) warning = {warning.code, warning.text(as_flag)};
  const std::string title = std::filesystem::path(run.table.source()).filename();
  const Findings findings{data.values,     clustering, data.names(),
                          data.categories, title,      run.saved != nullptr};
  const ImputeOptions imputing{.seed = seed};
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
    const SavedFit saved{clustering.fit,
                         data.columns,
                         reading.missing,
                         reading.keep_codes,
                         clustering.count_posterior,
                         fit_imputation(data.values, clustering, imputing)};
    outputs.push_back({*to.save, text_writer(saved.to_json())});
  }
  if (to.json) {
    outputs.push_back({"-", [&](const TextSink& sink) {
                         write_json(findings, imputed, run.seconds, run.checks.json_members, sink);
                       }});
  } else if (shows_summary(to)) {
    outputs.push_back({"-", text_writer(summary_text(findings) + run.checks.summary)});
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
  ColumnChoice choice{split_lists(request.choice.columns, table),
                      split_lists(request.choice.ignore, table)};
  const std::optional<Category> truth = set_aside(request.truth, table, choice);
  const std::optional<Category> first = set_aside(request.start, table, choice);
  if (first) request.options.reference.start_labels = first->codes;
  Run run{.table = table, .data = choose_columns(table, choice)};
  if (truth) std::ranges::copy(truth->warnings, std::back_inserter(run.data.warnings));
  if (first) std::ranges::copy(first->warnings, std::back_inserter(run.data.warnings));
  print_warnings(run.data.warnings);

  const Clock::time_point start = Clock::now();
  run.clustering =
      about(table.source(), [&] { return cluster(model, run.data.values, request.options); });
  run.seconds = seconds_since(start);
  run.checks = report_checks(run.clustering, request.options.engine, truth);
  deliver(run, request.to, request.reading, request.options.seed);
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
  const Table table = Table::read(request.file, reading);
  check_output_size(request.to, table);
  Run run{.table = table, .data = match_columns(table, saved.columns), .saved = &saved};
  print_warnings(run.data.warnings);

  const Clock::time_point start = Clock::now();
  Clustering& clustering = run.clustering;
  clustering = {saved.fit.assign(run.data.values), 0, saved.count_posterior, saved.fit};
  run.seconds = seconds_since(start);
  for (int c = 0; c < saved.fit.num_clusters(); ++c) {
    if (std::ranges::find(clustering.labels, c) != clustering.labels.end()) {
      ++clustering.num_clusters;
    }
  }
  if (const Index far = std::ranges::count(clustering.outliers, 1); 2 * far > table.rows()) {
    clustering.warnings.emplace_back(
        "many_outliers",
        fmt::format(
            "{} of {} rows lie far from every cluster. Check that the units are those of the fit.",
            far, table.rows()));
  }
  deliver(run, request.to, reading, request.seed);
}

}  // namespace posterity::cli
