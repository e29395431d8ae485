#include "base/safetensors.h"

#include <fmt/format.h>

#include <bit>
#include <cstring>

#include "base/files.h"
#include "base/json.h"
#include "base/tensor_bytes.h"
#include "base/text.h"
#include "posterity/random.h"

namespace posterity {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors is little-endian");

constexpr std::size_t max_header_bytes = 16 * mebibyte;
constexpr std::size_t max_dimensions = 16;

std::string checksum(const TensorBytesFile& file) {
  std::uint64_t sum = 0;
  std::uint64_t position = 0;
  const auto add = [&](std::uint32_t word) { sum += scramble(++position << 32U | word); };
  const auto add_text = [&](const std::string& text) {
    for (const unsigned char letter : text) add(letter);
  };
  for (const auto& [key, value] : file.metadata) add_text(key), add_text(value);
  for (const auto& [name, tensor] : file.tensors) {
    add_text(name);
    for (std::size_t at = 0; at < tensor.bytes.size(); at += sizeof(std::uint32_t)) {
      std::uint32_t word = 0;
      std::memcpy(&word, tensor.bytes.data() + at, sizeof word);
      add(word);
    }
  }
  return fmt::format("{:016x}", sum);
}

/// `unclaimed` is how many bytes of `data` no tensor has taken yet, so overlaps cannot multiply
/// memory.
TensorBytes decode_tensor(const std::string& name, const nlohmann::json& entry,
                          std::string_view data, std::uint64_t& unclaimed, Checksum sum) {
  const auto refuse = [&](std::string_view fault) {
    throw InputError(fmt::format("tensor {} {}", in_quotes(name), fault));
  };
  const auto type = entry.at("dtype").get<std::string>();
  static const std::map<std::string, double> widths{{"F32", 4}, {"F64", 8}, {"I64", 8},
                                                    {"I32", 4}, {"I16", 2}, {"I8", 1},
                                                    {"U8", 1},  {"BOOL", 1}};
  if (sum == Checksum::required && type != "F32" && type != "F64" && type != "I64") {
    refuse("is not of type F32, F64 or I64");
  }
  if (!widths.contains(type)) refuse("is not of type F32, F64, I64, I32, I16, I8, U8 or BOOL");
  const std::uint64_t begin = whole_number(entry.at("data_offsets").at(0), 0);
  const std::uint64_t end = whole_number(entry.at("data_offsets").at(1), 0);
  if (begin > end || end > data.size() || end - begin > unclaimed) {
    refuse(fmt::format("lies at bytes {} to {} of {}; the file is cut short", begin, end,
                       data.size()));
  }
  unclaimed -= end - begin;
  TensorBytes tensor{type, {}, data.substr(begin, end - begin)};
  double needed = widths.at(type);
  double span = 1;  // Even an empty tensor's strides must not overflow.
  for (const nlohmann::json& extent : entry.at("shape").get_ref<const nlohmann::json::array_t&>()) {
    const auto size = static_cast<double>(tensor.shape.emplace_back(whole_number(extent, 0)));
    needed *= size;
    span *= std::max(size, 1.0);
  }
  if (tensor.shape.size() > max_dimensions || span > 1e12) refuse("has an impossible shape");
  if (needed != static_cast<double>(end - begin)) {
    refuse(fmt::format("has {} bytes, but its shape needs {}", end - begin, needed));
  }
  return tensor;
}

}  // namespace

std::string encode_tensor_bytes(const TensorBytesFile& file) {
  nlohmann::json header{{"__metadata__", file.metadata}};
  header["__metadata__"]["checksum"] = checksum(file);
  std::string data;
  for (const auto& [name, tensor] : file.tensors) {
    const std::size_t begin = data.size();
    data += tensor.bytes;
    header[name] = {
        {"dtype", tensor.type}, {"shape", tensor.shape}, {"data_offsets", {begin, data.size()}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const std::uint64_t length = text.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + text + data;
}

TensorBytesFile decode_tensor_bytes(std::string_view bytes, Checksum sum,
                                    const MetadataCheck& check) {
  std::uint64_t length = 0;
  if (bytes.size() <= sizeof length || bytes[sizeof length] != '{') {
    throw InputError("it is not a safetensors file");
  }
  std::memcpy(&length, bytes.data(), sizeof length);
  bytes.remove_prefix(sizeof length);
  if (length > bytes.size()) {
    throw InputError(fmt::format("its header needs {} bytes, and {} follow; the file is cut short",
                                 length, bytes.size()));
  }
  if (length > max_header_bytes) {
    throw InputError(fmt::format("its header is larger than {} MiB", max_header_bytes / mebibyte));
  }
  TensorBytesFile file;
  std::uint64_t unclaimed = bytes.size() - length;
  reading_json("its header", [&] {
    const nlohmann::json header = parse_json(bytes.substr(0, length), "its header");
    if (header.contains("__metadata__")) header["__metadata__"].get_to(file.metadata);
    if (check) check(file.metadata);
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") continue;
      file.tensors[name] = decode_tensor(name, entry, bytes.substr(length), unclaimed, sum);
    }
  });
  if (unclaimed > 0) {
    throw InputError(fmt::format("it has {} that no tensor claims; the file was altered or damaged",
                                 counted(static_cast<Index>(unclaimed), "byte")));
  }
  if (sum == Checksum::ignored) return file;
  const auto stored = file.metadata.extract("checksum");
  if (stored.empty()) throw InputError("it has no checksum, so Posterity did not write it");
  if (stored.mapped() != checksum(file)) {
    throw InputError("its checksum does not match; the file was altered or damaged");
  }
  return file;
}

std::string encode_safetensors(const TensorFile& file) {
  TensorBytesFile raw{.metadata = file.metadata};
  for (const auto& [name, tensor] : file.tensors) {
    const auto* values = reinterpret_cast<const char*>(tensor.values.data());
    raw.tensors[name] = {"F32", tensor.shape, {values, tensor.values.size() * sizeof(float)}};
  }
  return encode_tensor_bytes(raw);
}

TensorFile decode_safetensors(std::string_view bytes) {
  return single_precision(decode_tensor_bytes(bytes));
}

TensorFile single_precision(TensorBytesFile raw) {
  TensorFile file{.metadata = std::move(raw.metadata)};
  for (const auto& [name, stored] : raw.tensors) {
    if (stored.type != "F32") {
      throw InputError(fmt::format("tensor {} is not of type F32", in_quotes(name)));
    }
    Tensor& tensor = file.tensors[name];
    tensor = {stored.shape, std::vector<float>(stored.bytes.size() / sizeof(float))};
    stored.bytes.copy(reinterpret_cast<char*>(tensor.values.data()), stored.bytes.size());
  }
  return file;
}

}  // namespace posterity
