#pragma once

#include "cluster/network.h"
#include "cluster/networks/rows/network.h"
#include "cluster/reference/engine.h"

namespace posterity {

struct RowModel final : ClusterNetwork {
  /// Throws InputError with the cause; the caller adds the file's name.
  explicit RowModel(TensorFile contents);

  RowSettings settings;
  RowNetwork network;
};

/// Two passes: one for P(k), and one for the labels given the most probable k or the user's. The
/// network reads the first of `order` that it was trained to take, and then labels every row. The
/// answer's Gaussians are the moments of the rows under those labels' probabilities.
[[nodiscard]] EngineAnswer infer_rows(const RowModel& model, MatrixView points,
                                      std::span<const Index> order, const ClusterOptions& options);

}  // namespace posterity
