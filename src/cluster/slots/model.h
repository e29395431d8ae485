#pragma once

#include "cluster/slots/network.h"
#include "nn/model_file.h"
#include "posterity/cluster.h"

namespace posterity {

/// Read from a model file's metadata. Throws InputError for an entry that is absent or out of
/// range.
[[nodiscard]] ModelCard read_card(const Metadata& metadata);
[[nodiscard]] SlotSettings read_settings(const Metadata& metadata);

struct SlotModel {
  /// Throws InputError with the cause; the caller adds the file's name.
  explicit SlotModel(TensorFile contents);
  SlotModel(const SlotModel&) = delete;
  SlotModel& operator=(const SlotModel&) = delete;

  TensorFile file;
  ModelCard card;
  SlotSettings settings;
  SlotNetwork network;  ///< Borrows the file's tensors.
};

}  // namespace posterity
