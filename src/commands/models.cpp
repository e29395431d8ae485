// `posterity models`.
#include "evaluate/report/models.h"
#include "commands/commands.h"
#include "commands/steps.h"

namespace posterity::cli {

void run_models(bool json) {
  std::vector<ModelCard> clustering;
  for (const std::string& name : ClusterModel::shipped()) {
    clustering.push_back(ClusterModel::load(name).card());
  }
  std::vector<PredictCard> prediction;
  for (const std::string& name : PredictModel::shipped()) {
    prediction.push_back(PredictModel::load(name).card());
  }
  print_result((json ? models_json : models_text)(clustering, prediction));
}

}  // namespace posterity::cli
