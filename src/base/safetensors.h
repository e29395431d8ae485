// The safetensors format: a length, a JSON header, then the tensors' bytes. Loading runs no code.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace posterity {

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

using Tensors = std::map<std::string, Tensor>;

struct TensorFile {
  std::map<std::string, std::string> metadata;
  Tensors tensors;
};

/// Adds a checksum of the metadata and tensors under the key "checksum".
[[nodiscard]] std::string encode_safetensors(const TensorFile& file);

/// Reads single-precision tensors, checking every offset and the checksum.
/// Throws InputError with the cause; the caller adds the file's name.
[[nodiscard]] TensorFile decode_safetensors(std::string_view bytes);

}  // namespace posterity
