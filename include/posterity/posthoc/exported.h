// A network from the .pt2 file that torch.export.save writes.
#pragma once

#include <filesystem>

#include "posterity/posthoc/network.h"

namespace posterity::posthoc {

struct ExportedNetwork {
  /// It is in evaluation mode whichever Mode it is run in.
  Network network;
  std::vector<std::int64_t> row_shape;  ///< Of one example; -1 where the export left it free.
  at::ScalarType input_type = at::kFloat;
};

/// Reads a graph with one input and one output, and its raw weights. Nothing is unpickled.
/// Throws InputError for a damaged file, for operators that cannot be run (naming each), for a
/// graph exported in training mode, and for one that takes only the example's number of rows.
[[nodiscard]] ExportedNetwork read_exported(const std::filesystem::path& path,
                                            at::Device device = at::kCPU);

}  // namespace posterity::posthoc
