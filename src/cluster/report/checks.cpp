#include "cluster/report/checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "cluster/reference/engine.h"
#include "posterity/metrics.h"

namespace posterity {
namespace {

// Co-clustering has up to four million entries, too many to hold as a tree of JSON values.
std::string number(double value) {
  return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

std::string list(std::span<const double> values) {
  std::string text(1, '[');
  for (const double value : values) {
    if (text.size() > 1) text += ',';
    text += number(value);
  }
  return text += ']';
}

std::string sampler_json(const ChainDiagnostics& chains) {
  std::string text =
      fmt::format(R"({{"chains":{},"r_hat":{},"effective_draws":{},"split_merge_acceptance":{},)"
                  R"("count_standard_error":{})",
                  chains.chains, number(chains.r_hat), number(chains.effective_draws),
                  number(chains.split_merge_acceptance), list(chains.count_standard_error));
  if (!chains.co_clustering_rows.empty()) {
    text += fmt::format(R"(,"co_clustering_rows":[{}],"co_clustering":[)",
                        fmt::join(chains.co_clustering_rows, ","));
    for (Index a = 0; a < chains.co_clustering.rows(); ++a) {
      text += list(chains.co_clustering.row(a)) + ',';
    }
    text.back() = ']';
  }
  return text + '}';
}

void add_engine(Engine engine, const EngineDiagnostics& run, CheckReport& report) {
  report.json_members += fmt::format(
      R"(,"engine":{{"name":"{}","converged":{},"iterations":{},"objective":{},"count_scores":{},)"
      R"("sampler":{}}})",
      engine_name(engine), run.converged, run.iterations, number(run.objective),
      list(run.count_scores), run.sampler ? sampler_json(*run.sampler) : "null");
  report.summary += fmt::format("\nEngine {}: ", engine_name(engine));
  if (run.sampler) {
    report.summary += fmt::format(
        "{} x {} sweeps, R-hat {:.2f}, {:.0f} effective draws, standard error of P(k) up to "
        "{:.3f}.\n",
        run.sampler->chains, run.iterations, run.sampler->r_hat, run.sampler->effective_draws,
        std::ranges::max(run.sampler->count_standard_error));
  } else {
    report.summary += fmt::format("{} at iteration {}.\n", run.converged ? "converged" : "stopped",
                                  run.iterations);
  }
}

void add_truth(const Category& truth, const Assignment& found, CheckReport& report) {
  std::vector<int> classes;
  std::vector<int> labels;
  std::vector<double> shares;
  for (Index i = 0; i < std::ssize(truth.codes); ++i) {
    if (truth.codes[i] < 0) continue;
    classes.push_back(truth.codes[i]);
    labels.push_back(found.labels[i]);
    const std::span<const double> row = found.responsibilities.row(i);
    shares.insert(shares.end(), row.begin(), row.end());
  }
  const double ari = adjusted_rand_index(classes, labels);
  const double ami = adjusted_mutual_information(classes, labels);
  const double pure = purity(classes, labels);
  const double nll = best_matching_nll(
      classes, {shares.data(), std::ssize(classes), found.responsibilities.cols()});
  report.json_members +=
      fmt::format(R"(,"truth":{{"rows":{},"ari":{},"ami":{},"purity":{},"nll":{}}})",
                  classes.size(), number(ari), number(ami), number(pure), number(nll));
  report.summary += fmt::format(
      "\nAgainst the true classes of {} rows: ARI {:.3f}, AMI {:.3f}, purity {:.3f}, NLL {:.3f}.\n",
      classes.size(), ari, ami, pure, nll);
}

}  // namespace

CheckReport report_checks(const Clustering& clustering, Engine engine,
                          const std::optional<Category>& truth) {
  CheckReport report;
  if (clustering.diagnostics) add_engine(engine, *clustering.diagnostics, report);
  if (truth) add_truth(*truth, clustering, report);
  return report;
}

}  // namespace posterity
