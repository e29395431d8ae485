#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/safetensors.h"
#include "cluster/slots/network.h"
#include "posterity/cluster.h"

namespace posterity {

inline constexpr int model_format_version = 1;

using Metadata = std::map<std::string, std::string>;

/// Read from a model file's metadata. Throws InputError for an entry that is absent or out of
/// range.
void check_architecture(const Metadata& metadata);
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

/// The bytes of a model built into the library, or nothing for another name.
[[nodiscard]] std::string_view shipped_model(std::string_view name);

}  // namespace posterity
