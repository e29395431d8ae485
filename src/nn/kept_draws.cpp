#include "nn/kept_draws.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "posterity/errors.h"

namespace posterity {

Tensors store_draws(std::span<const DataSet> draws) {
  Tensors tensors;
  for (const DataSet& draw : draws) {
    const Index rows = draw.inputs.rows();
    const Index width = draw.inputs.cols() + 1;
    Tensor tensor{{2, rows, width}, std::vector<float>(2 * rows * width)};
    for (Index at = 0; at < rows * width; ++at) {
      const Index i = at / width;
      const double value = at % width + 1 < width ? draw.inputs(i, at % width) : draw.targets[i];
      tensor.values[at] = static_cast<float>(value);
      tensor.values[rows * width + at] = static_cast<float>(value - tensor.values[at]);
    }
    tensors.emplace(fmt::format("draw.{}", tensors.size()), std::move(tensor));
  }
  return tensors;
}

std::vector<DataSet> kept_draws(const Tensors& tensors, int classes) {
  std::vector<DataSet> draws;
  for (auto found = tensors.find("draw.0"); found != tensors.end();
       found = tensors.find(fmt::format("draw.{}", draws.size()))) {
    const auto& [shape, values] = found->second;
    const auto refuse = [&] {
      throw InputError(fmt::format("tensor \"{}\" is no data set of this model", found->first));
    };
    if (shape.size() != 3 || shape[0] != 2 || shape[1] < 2 || shape[2] < 2) refuse();
    const Index width = shape[2];
    const Index cells = shape[1] * width;
    DataSet& draw = draws.emplace_back(DataSet{Matrix(shape[1], width - 1), {}, classes});
    for (Index at = 0; at < cells; ++at) {
      const double value = static_cast<double>(values[at]) + values[cells + at];
      if (!std::isfinite(value)) refuse();
      if (at % width + 1 < width) {
        draw.inputs(at / width, at % width) = value;
        continue;
      }
      if (classes > 0 && (value < 0 || value >= classes || value != std::floor(value))) refuse();
      draw.targets.push_back(value);
    }
  }
  return draws;
}

DataSet first_rows(const DataSet& draw, Index rows) {
  return {Matrix({draw.inputs.data(), rows, draw.inputs.cols()}),
          {draw.targets.begin(), draw.targets.begin() + rows},
          draw.num_classes,
          draw.is_category};
}

void keep_commonest_width(std::vector<DataSet>& draws) {
  std::map<Index, int> counts;
  for (const DataSet& draw : draws) ++counts[draw.inputs.cols()];
  const auto commonest = std::ranges::max_element(counts, {}, [](auto& c) { return c.second; });
  std::erase_if(draws, [&](const DataSet& draw) { return draw.inputs.cols() != commonest->first; });
}

}  // namespace posterity
