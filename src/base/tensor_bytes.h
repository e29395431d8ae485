// The safetensors format for tensors of several types, left as bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/safetensors.h"

namespace posterity {

struct TensorBytes {
  /// "F32", "F64" or "I64"; in a file without a checksum also "I32", "I16", "I8", "U8" or "BOOL".
  std::string type;
  std::vector<std::int64_t> shape;
  std::string_view bytes;
};

struct TensorBytesFile {
  std::map<std::string, std::string> metadata;
  std::map<std::string, TensorBytes> tensors;
};

/// Adds a checksum of the metadata and tensors under the key "checksum".
[[nodiscard]] std::string encode_tensor_bytes(const TensorBytesFile& file);

/// Only Posterity's own files have one.
enum class Checksum { required, ignored };

/// It sees the metadata before anything else is judged, and throws to refuse a later format.
using MetadataCheck = std::function<void(const std::map<std::string, std::string>&)>;

/// The tensors point into `bytes`. Checks every offset and the checksum. Throws InputError with the
/// cause; the caller adds the file's name.
[[nodiscard]] TensorBytesFile decode_tensor_bytes(std::string_view bytes,
                                                  Checksum sum = Checksum::required,
                                                  const MetadataCheck& check = {});

/// A copy. Throws InputError for a tensor of another type than F32.
[[nodiscard]] TensorFile single_precision(TensorBytesFile raw);

}  // namespace posterity
