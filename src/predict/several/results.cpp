#include "predict/several/results.h"

#include <fmt/format.h>

#include "plot/json.h"

namespace posterity {
namespace {

nlohmann::json check_json(const JointValidation::Check& check) {
  return {{"coverage", check.coverage},
          {"r2", check.r2},
          {"calibrated", check.is_calibrated},
          {"ranks", check.ranks}};
}

nlohmann::json joint_keys(const JointFindings& findings, double seconds) {
  const JointData& known = findings.predictor.known();
  nlohmann::json keys{{"task", "regression"},
                      {"known_rows", known.targets.rows()},
                      {"warnings", findings.warnings},
                      {"seconds", seconds}};
  for (const char* key : {"targets", "columns", "categories", "used_columns"})
    keys[key] = nlohmann::json::array();
  for (const Variable& target : known.target_variables) keys["targets"].push_back(target.name);
  for (const Variable& input : known.input_variables) {
    keys["columns"].push_back(input.name);
    if (input.is_category()) keys["categories"].push_back(input.name);
  }
  for (const Index j : findings.predictor.used_inputs())
    keys["used_columns"].push_back(known.input_variables[j].name);
  if (const JointValidation* validation = findings.validation) {
    keys["validation"] = {{"rows", validation->weights.size()},
                          {"together", check_json(validation->together)}};
    for (const JointValidation::Check& check : validation->targets)
      keys["validation"]["targets"].push_back(check_json(check));
  }
  return keys;
}

}  // namespace

void write_json(const JointFindings& findings, const JointAnswers& answers, MatrixView draws,
                double seconds, const TextSink& sink) {
  JsonWriter writer(joint_keys(findings, seconds), sink);
  if (answers.means.rows() > 0) {
    writer.matrix("mean", answers.means);
    writer.matrix("sd", answers.sds);
    writer.object("quantiles", [&] {
      for (std::size_t q = 0; q < answers.levels.size(); ++q)
        writer.matrix(fmt::format("{}", answers.levels[q]), answers.quantiles[q]);
    });
  }
  const Index targets = findings.predictor.known().targets.cols();
  if (draws.rows() > 0) {
    writer.list("draws", draws.rows(), draws.cols(), [&](Index d, std::string& text) {
      for (Index c = 0; c < draws.cols(); ++c) {
        text += c == 0 ? "[[" : c % targets == 0 ? "],[" : ",";
        append_json_number(draws(d, c), text);
      }
      text += "]]";
    });
  }
  writer.finish();
}

std::vector<AddedColumn> result_columns(const JointData& known, const JointAnswers& answers,
                                        MatrixView draws) {
  std::vector<AddedColumn> columns;
  const Index targets = known.targets.cols();
  for (Index k = 0; k < targets; ++k) {
    const auto add = [&](const std::string& what, MatrixView values) {
      columns.push_back(
          {known.target_variables[k].name + "_" + what, [=](Index i) { return values(i, k); }});
    };
    add("mean", answers.means);
    add("sd", answers.sds);
    for (std::size_t q = 0; q < answers.levels.size(); ++q)
      add(fmt::format("quantile_{}", answers.levels[q]), answers.quantiles[q]);
  }
  for (Index d = 0; d < draws.rows(); ++d) {
    for (Index k = 0; k < targets; ++k) {
      columns.push_back({fmt::format("{}_draw_{}", known.target_variables[k].name, d + 1),
                         [=](Index i) { return draws(d, i * targets + k); }});
    }
  }
  return columns;
}

}  // namespace posterity
