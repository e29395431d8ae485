// The list of models, as JSON and for a terminal.
#pragma once

#include <span>
#include <string>

#include "posterity/cluster.h"
#include "posterity/predict.h"

namespace posterity {

/// The first model of each job is its default.
[[nodiscard]] std::string models_json(std::span<const ModelCard> clustering,
                                      std::span<const PredictCard> prediction);
[[nodiscard]] std::string models_text(std::span<const ModelCard> clustering,
                                      std::span<const PredictCard> prediction);

}  // namespace posterity
