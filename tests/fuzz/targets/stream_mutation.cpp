#include "fuzz/targets/stream_mutation.h"

#include <bit>
#include <cmath>

#include "base/tensor_bytes.h"
#include "fuzz/targets/json_mutation.h"

namespace posterity::fuzz {
namespace {

constexpr std::size_t word_bytes = 8;

std::int64_t word_at(std::string_view stream, std::size_t at) {
  std::int64_t word = 0;
  stream.copy(reinterpret_cast<char*>(&word), word_bytes, at);
  return word;
}

bool looks_like_length(std::int64_t word) { return word > 0 && word < 256; }

bool looks_like_number(std::int64_t word) {
  const double size = std::abs(std::bit_cast<double>(word));
  return size > 1e-4 && size < 1e10;
}

}  // namespace

// Most of a stream is weights, and nothing marks where a value starts. So the lengths, positions
// and settings are found by their looks.
std::string mutate_stream(std::string_view bytes, bool starts_with_model, Mutation& mutation) {
  Random& random = mutation.random;
  TensorBytesFile file = decode_tensor_bytes(bytes, Checksum::ignored);
  file.metadata.erase("checksum");
  std::string stream(file.tensors.at("fit").bytes);
  const Index first = starts_with_model ? word_at(stream, 0) : 0;
  const Index last = std::ssize(stream) - Index{word_bytes};
  if (first < 0 || first >= last) throw InputError("nothing is left to change");

  const Index way = random.below(3);
  const auto is_wanted = [&](Index at) {
    const std::int64_t word = word_at(stream, at);
    return way == 0 || looks_like_length(word) || (way == 2 && looks_like_number(word));
  };
  Index at = first + random.below(last - first);
  for (int attempt = 0; attempt < 10'000 && !is_wanted(at); ++attempt)
    at = first + random.below(last - first);

  std::int64_t word = word_at(stream, at);
  if (way == 0) {
    std::string part = stream.substr(at, word_bytes);
    mutation.scramble(part);
    word = word_at(part, 0);
  } else if (looks_like_length(word)) {
    const nlohmann::json number = awkward_number(static_cast<double>(word), random);
    word = number.is_number_integer() ? number.get<std::int64_t>() : word - 1;
  } else {
    word = std::bit_cast<std::int64_t>(
        awkward_number(std::bit_cast<double>(word), random).get<double>());
  }
  stream.replace(at, word_bytes, reinterpret_cast<const char*>(&word), word_bytes);
  file.tensors.at("fit").bytes = stream;
  return encode_tensor_bytes(file);
}

}  // namespace posterity::fuzz
