// A saved fit, as `posterity assign --impute` uses it.
#include <algorithm>

#include "fuzz/targets/json_mutation.h"
#include "posterity/analysis.h"
#include "posterity/report.h"

namespace posterity::fuzz {
namespace {

void run(std::string_view bytes) {
  const SavedFit saved = SavedFit::from_json(bytes, "fuzz.fit");
  Matrix points(5, saved.fit.num_columns());
  for (Index j = 0; j < points.cols(); ++j) {
    points(0, j) = 0.5;
    points(1, j) = j == 0 ? NAN : 70;
    points(2, j) = j == 0 ? -1e9 : NAN;
    points(3, j) = NAN;
  }
  const Clustering found{saved.fit.assign(points, 1), 1, saved.count_posterior, saved.fit};
  for (Index i = 0; i < points.rows(); ++i) {
    require(std::ranges::all_of(found.responsibilities.row(i), [](double p) { return p >= 0; }),
            "responsibilities are probabilities");
  }
  require(!summary_text({.points = points, .clustering = found, .from_saved_fit = true}).empty(),
          "there is a summary");
  std::ignore = find_drift(saved.baselines, points, saved.variables());
  if (saved.imputation.clusters.empty()) return;
  for (const ImputedCell& cell : impute(saved.imputation, points, found, {.threads = 1})) {
    require(std::isnan(points(cell.row, cell.column)), "only missing cells are imputed");
  }
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  nlohmann::json file = parse_json(bytes, "it");
  const bool is_sealed = file.erase("checksum") > 0;
  mutate_json(file, mutation);
  if (is_sealed) file["checksum"] = json_checksum(parse_json(text_of(file), "it"));
  return text_of(file);
}

}  // namespace

const Target fit{run, mutate};

}  // namespace posterity::fuzz
