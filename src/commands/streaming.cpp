// A first pass finds every fault in the file and how its numbers are written. A second answers and
// writes each part. The summary then describes a sample.
#include "commands/streaming.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cluster/report/results.h"
#include "commands/predict_steps.h"
#include "plot/wording.h"
#include "posterity/analysis.h"
#include "posterity/predict_report.h"
#include "predict/report/results.h"
#include "transform/parts/survey.h"
#include "transform/transform.h"

namespace posterity::cli {
namespace {

/// The first rows, and one at random from each of some equal stretches.
class RowSample {
 public:
  RowSample(Index rows, Index wanted) : stride_(std::max<Index>(rows / wanted, 1)) {}

  void add(MatrixView inputs, std::span<const double> targets = {}) {
    constexpr Index first_rows = 10;
    columns_ = inputs.cols();
    for (Index i = 0; i < inputs.rows(); ++i, ++seen_) {
      if (seen_ % stride_ == 0) next_ = seen_ + random_.below(stride_);
      if (seen_ != next_ && seen_ >= first_rows) continue;
      cells_.insert(cells_.end(), inputs.row(i).begin(), inputs.row(i).end());
      if (!targets.empty()) targets_.push_back(targets[i]);
    }
  }

  [[nodiscard]] MatrixView inputs() const {
    return {cells_.data(), std::ssize(cells_) / columns_, columns_};
  }
  [[nodiscard]] const std::vector<double>& targets() const { return targets_; }

 private:
  Index stride_;
  Index columns_ = 1;
  Index seen_ = 0;
  Index next_ = 0;
  Random random_{0};
  std::vector<double> cells_;
  std::vector<double> targets_;
};

/// A sample has at most a million cells, or else the rows that drift is judged by.
Index sample_rows(Index most, std::size_t columns) {
  return std::clamp<Index>(1'000'000 / static_cast<Index>(columns), 2000, most);
}

struct SurveyedFile {
  TableParts parts;
  Survey survey;
};

std::optional<SurveyedFile> survey_file(const std::string& path, const ReadOptions& reading,
                                        const Destinations& to, std::span<const Variable> inputs,
                                        const Variable* target) {
  if (to.json || to.report || to.impute || !TableParts::suit(path, reading) ||
      (to.output && !can_send_parts(path, *to.output)))
    return std::nullopt;
  try {
    const TableParts parts(path, reading);
    return SurveyedFile{parts, survey_parts(parts, inputs, target)};
  } catch (const NeedsWholeTable& reason) {
    print_warnings(
        {{"read_whole", fmt::format("Reading the file whole, since {}.", reason.what()), {path}}});
    return std::nullopt;
  }
}

/// `produce` answers every part, and returns the summary.
void deliver_parts(const TableParts& parts, const Destinations& to, bool are_whole,
                   const std::function<std::string(const PartSink&)>& produce) {
  std::string summary;
  const auto run = [&](const PartSink& sink) { summary = produce(sink); };
  std::vector<Output> outputs;
  if (to.output) {
    outputs.push_back({*to.output, [&](const TextSink& sink) {
                         send_parts(parts, run, are_whole, *to.output, sink);
                       }});
  } else {
    run([](const Table&, std::span<const AddedColumn>, char) {});
  }
  if (shows_summary(to)) outputs.push_back({"-", [&](const TextSink& sink) { sink(summary); }});
  write_outputs(outputs);
}

std::string cluster_sizes(std::span<const Index> sizes, Index rows) {
  Grid grid{{"cluster"}, {"rows"}, {"share"}};
  for (Index c = 0; c < std::ssize(sizes); ++c) {
    grid[0].push_back(std::to_string(c));
    grid[1].push_back(with_commas(sizes[c]));
    grid[2].push_back(percent(static_cast<double>(sizes[c]) / static_cast<double>(rows)));
  }
  return lay_out(grid);
}

}  // namespace

Clustering labelled_by(const SavedFit& saved, MatrixView points) {
  Clustering clustering{saved.fit.assign(points), 0, saved.count_posterior, saved.fit};
  std::vector<bool> is_used(saved.fit.num_clusters());
  for (const int label : clustering.labels) is_used[label] = true;
  clustering.num_clusters = static_cast<int>(std::ranges::count(is_used, true));
  return clustering;
}

Diagnostics assignment_warnings(const SavedFit& saved, MatrixView points, Index outliers,
                                Index rows) {
  Diagnostics warnings = find_drift(saved.baselines, points, saved.variables());
  if (2 * outliers > rows) {
    warnings.emplace_back(
        "many_outliers",
        fmt::format(
            "{} of {} rows lie far from every cluster. Check that the units are those of the fit.",
            outliers, rows));
  }
  return warnings;
}

bool assign_in_parts(const AssignRequest& request, const SavedFit& saved) {
  const std::vector<Variable> variables = saved.variables();
  const auto file =
      request.weights ? std::nullopt
                      : survey_file(request.file, request.reading, request.to, variables, nullptr);
  if (!file) return false;
  const Index rows = file->survey.rows;
  deliver_parts(file->parts, request.to, true, [&](const PartSink& sink) {
    RowSample sample(rows, sample_rows(50'000, variables.size()));
    PartWarnings warnings;
    std::vector<Index> sizes(saved.fit.num_clusters());
    Index outliers = 0;
    file->parts.for_each([&](const Table& part) {
      const TableBody& body = TableBody::of(part);
      Selection read = read_variables(body, variables);
      warn_of_empty_rows(body, read.columns, read.warnings);
      const Inputs data = to_inputs(body, std::move(read));
      warnings.add(data.warnings);
      sample.add(data.values);
      const Clustering found = labelled_by(saved, data.values);
      for (const int label : found.labels) ++sizes[label];
      outliers += std::ranges::count(found.outliers, 1);
      sink(part, result_columns(Findings{.points = data.values, .clustering = found}, {}),
           file->survey.decimal.value_or(data.decimal));
    });
    print_warnings(warnings.merged());
    print_warnings(assignment_warnings(saved, sample.inputs(), outliers, rows));
    const Clustering found = labelled_by(saved, sample.inputs());
    return fmt::format("{}: {} assigned, {} of them far from every cluster\n{}\n",
                       printable(file_name(request.file)), counted(rows, "row"),
                       with_commas(outliers), cluster_sizes(sizes, rows)) +
           summary_text(Findings{.points = sample.inputs(),
                                 .clustering = found,
                                 .title = "A sample of them",
                                 .from_saved_fit = true,
                                 .variables = variables});
  });
  return true;
}

bool predict_in_parts(const PredictRequest& request, const PredictFit& fit) {
  const Schema& schema = fit.known.schema;
  if (!request.new_file || request.joint || request.explain || request.folds.value_or(0) > 0)
    return false;
  const auto file = survey_file(*request.new_file, reading_like(schema.inputs, request.reading),
                                request.to, schema.inputs, &schema.target);
  if (!file) return false;
  const Predictor& predictor = fit.predictor;
  deliver_parts(file->parts, request.to, false, [&](const PartSink& sink) {
    RowSample sample(file->survey.rows, sample_rows(5000, schema.inputs.size()));
    PartWarnings warnings;
    Answers answers;
    PredictFindings findings{.model = predictor.model(),
                             .known = fit.known,
                             .predictor = predictor,
                             .answers = &answers};
    file->parts.for_each([&](const Table& part) {
      NewRows rows = read_new(part, schema, predictor.model().card());
      if (file->survey.has_targets) rows.targets.resize(part.rows(), NAN);
      answers = about(part.source(), [&] { return answer(predictor, rows.inputs, rows.targets); });
      std::ranges::copy(answers.warnings, std::back_inserter(rows.warnings));
      warnings.add(rows.warnings);
      sample.add(rows.inputs, rows.targets);
      sink(part, result_columns(findings), file->survey.decimal.value_or(rows.decimal));
    });
    Warnings().add(warnings.merged(), file_name(*request.new_file));
    if (!shows_summary(request.to)) return std::string();
    NewRows rows{Matrix(sample.inputs()), sample.targets()};
    if (std::ranges::all_of(rows.targets, [](double y) { return std::isnan(y); }))
      rows.targets.clear();
    answers = answer(predictor, rows.inputs, rows.targets);
    findings.rows = &rows;
    findings.title = "A sample of them";
    return fmt::format("{}: {} predicted\n", printable(file_name(*request.new_file)),
                       counted(file->survey.rows, "row")) +
           summary_text(findings);
  });
  return true;
}

}  // namespace posterity::cli
