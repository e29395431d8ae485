// An interpreter for an exported graph of ATen operators. It calls them through libtorch's
// dispatcher, so autograd and the layer tap see them as they would in a live network.
#pragma once

#include <ATen/core/Tensor.h>

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace posterity::posthoc::pt2 {

struct GraphInputs {
  std::string rows;                 ///< The name of the network's input.
  std::vector<std::string> stored;  ///< The names of parameters, buffers and constants.
  /// The number of rows, if the export fixed it. Where a shape starts with it, the interpreter
  /// puts the number of rows it is given, so the caller must check that the result still holds.
  std::optional<std::int64_t> fixed_rows;
};

class Graph {
 public:
  /// Throws InputError, naming them all, for operators that it lacks, and for a graph that was
  /// exported in training mode.
  Graph(const nlohmann::json& graph, const GraphInputs& inputs);

  /// The graph's first output. `stored` is in the order of its names.
  [[nodiscard]] at::Tensor run(const at::Tensor& rows, const std::vector<at::Tensor>& stored) const;

 private:
  struct Body;
  std::shared_ptr<const Body> body_;
};

}  // namespace posterity::posthoc::pt2
