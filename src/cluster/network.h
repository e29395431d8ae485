// What is behind a `ClusterModel`, whichever its architecture.
#pragma once

#include "base/safetensors.h"
#include "posterity/cluster.h"

namespace posterity {

struct ClusterNetwork {
  ClusterNetwork(TensorFile contents, ModelCard trained_for)
      : file(std::move(contents)), card(std::move(trained_for)) {}
  ClusterNetwork(const ClusterNetwork&) = delete;
  ClusterNetwork& operator=(const ClusterNetwork&) = delete;
  virtual ~ClusterNetwork() = default;

  [[nodiscard]] static const ClusterNetwork& of(const ClusterModel& model) {
    return *model.network_;
  }
  [[nodiscard]] static ClusterModel as_model(std::shared_ptr<const ClusterNetwork> network) {
    ClusterModel model;
    model.network_ = std::move(network);
    return model;
  }

  TensorFile file;  ///< The layers borrow its tensors.
  ModelCard card;
};

}  // namespace posterity
