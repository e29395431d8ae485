#pragma once

#include "cluster/network.h"
#include "cluster/networks/slots/network.h"
#include "nn/model_file.h"
#include "posterity/cluster.h"

namespace posterity {

/// Read from a model file's metadata. Throws InputError for an entry that is absent or out of
/// range.
[[nodiscard]] ModelCard read_card(const Metadata& metadata);
[[nodiscard]] SlotSettings read_settings(const Metadata& metadata);

struct SlotModel final : ClusterNetwork {
  /// Throws InputError with the cause; the caller adds the file's name.
  explicit SlotModel(TensorFile contents);

  SlotSettings settings;
  SlotNetwork network;
};

}  // namespace posterity
