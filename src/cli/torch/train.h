// `posterity train`.
#pragma once

#include <string>

#include "posterity/train.h"

namespace posterity::cli {

struct TrainRequest {
  std::string recipe;
  TrainOptions options;
  bool json = false;
};

void run_train(TrainRequest request);

}  // namespace posterity::cli
