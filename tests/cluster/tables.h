#pragma once

#include <map>

#include "posterity/cluster.h"
#include "posterity/priors.h"

namespace posterity {

inline const ClusterModel& model(const std::string& name) {
  static const std::map<std::string, ClusterModel> models{
      {"general", ClusterModel::load("general")}, {"gaussian", ClusterModel::load("gaussian")}};
  return models.at(name);
}

/// Unit Gaussians of the given sizes, whose centres are drawn with the standard deviation `spread`.
inline MixtureDraw blobs(const std::vector<Index>& sizes, Index columns, double spread,
                         Random random) {
  Index rows = 0;
  for (const Index size : sizes) rows += size;
  MixtureDraw draw{.points = Matrix(rows, columns)};
  for (const Index size : sizes) {
    std::vector<double> centre(columns);
    for (double& x : centre) x = spread * random.normal();
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < columns; ++j) {
        draw.points(std::ssize(draw.labels), j) = centre[j] + random.normal();
      }
      draw.labels.push_back(draw.num_components);
    }
    ++draw.num_components;
  }
  return draw;
}

}  // namespace posterity
