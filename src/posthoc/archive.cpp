#include "posterity/posthoc/archive.h"

#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/file_kinds.h"
#include "base/stored.h"
#include "base/tensor_bytes.h"
#include "posthoc/checks.h"
#include "posthoc/tensor_files.h"

namespace posterity::posthoc {
namespace {

[[noreturn]] void refuse_entry(const std::string& name, std::string_view fault) {
  throw InputError(fmt::format("The saved fit's entry \"{}\" {}.", name, fault));
}

template <class Number>
Number parse(const std::string& name, const std::string& text) {
  const std::optional<Number> value = number_in<Number>(text);
  if (!value || !std::isfinite(*value)) refuse_entry(name, "is not a number");
  return *value;
}

// The checksum leaves types out, and I64 has the size of F64. So the metadata, which it covers,
// lists the tensors of that type.
std::string integer_names(const TensorBytesFile& file) {
  std::string names;
  for (const auto& [name, tensor] : file.tensors) {
    if (tensor.type == "I64") names += name + ' ';
  }
  return names;
}

}  // namespace

std::size_t position_of_word(std::string_view option, std::string_view word,
                             std::span<const char* const> allowed) {
  const auto found = std::find(allowed.begin(), allowed.end(), word);
  if (found != allowed.end()) return found - allowed.begin();
  throw InputError(fmt::format("{} must be one of '{}', found '{:.80}'.", option,
                               fmt::join(allowed, "', '"), word));
}

void Archive::set_number(const std::string& name, std::optional<double> value) {
  if (value) texts[name] = fmt::format("{}", *value);
}

void Archive::set_integer(const std::string& name, std::int64_t value) {
  texts[name] = std::to_string(value);
}

const std::string& Archive::text(const std::string& name) const {
  const auto found = texts.find(name);
  if (found == texts.end()) refuse_entry(name, "is missing");
  return found->second;
}

double Archive::number(const std::string& name) const { return parse<double>(name, text(name)); }

std::int64_t Archive::integer(const std::string& name) const {
  return parse<std::int64_t>(name, text(name));
}

std::optional<double> Archive::number_if_any(const std::string& name) const {
  return texts.contains(name) ? std::optional(number(name)) : std::nullopt;
}

bool Archive::flag(const std::string& name) const {
  return texts.contains(name) && integer(name) != 0;
}

at::Tensor Archive::tensor(const std::string& name, at::IntArrayRef shape) const {
  const auto found = tensors.find(name);
  if (found == tensors.end()) refuse_entry(name, "is missing");
  const at::Tensor& value = found->second;
  const auto fits = [](std::int64_t extent, std::int64_t wanted) {
    return wanted < 0 || extent == wanted;
  };
  if (!std::ranges::equal(value.sizes(), shape, fits)) {
    refuse_entry(name, fmt::format("has shape ({}), where ({}) is needed",
                                   fmt::join(value.sizes(), ", "), fmt::join(shape, ", ")));
  }
  if (value.numel() == 0) refuse_entry(name, "is empty");
  require_finite(value, fmt::format("the saved fit's entry \"{}\"", name));
  return value.detach().clone();
}

at::Tensor Archive::values(const std::string& name) const {
  const bool single = tensors.contains(name) && tensors.at(name).dim() == 0;
  return single ? tensor(name, {}).view({1}) : tensor(name, {-1});
}

std::string encode_archive(const Archive& archive) {
  TensorBytesFile file{.metadata = archive.texts};
  std::vector<at::Tensor> kept;
  for (const auto& [name, tensor] : archive.tensors) {
    const bool whole = !tensor.is_floating_point();
    const bool wide = tensor.scalar_type() == at::kDouble;
    const at::ScalarType type = whole ? at::kLong : wide ? at::kDouble : at::kFloat;
    const at::Tensor& plain = kept.emplace_back(tensor.detach().to(at::kCPU, type).contiguous());
    file.tensors[name] = {whole  ? "I64"
                          : wide ? "F64"
                                 : "F32",
                          plain.sizes().vec(),
                          {static_cast<const char*>(plain.const_data_ptr()), plain.nbytes()}};
  }
  file.metadata["integers"] = integer_names(file);
  std::string bytes = encode_tensor_bytes(file);
  check_file_size("The fit", bytes.size(), max_tensor_file_bytes);  // It could not be read again.
  return bytes;
}

void write_archive(const std::filesystem::path& path, const Archive& archive) {
  save_file(path, encode_archive(archive));
}

namespace {

void check_version(const std::map<std::string, std::string>& texts) {
  const auto found = texts.find("version");
  if (found == texts.end()) return;  // A method's constructor says what else is amiss.
  const std::optional<std::int64_t> version = number_in<std::int64_t>(found->second);
  if (version) check_format_version(*version, archive_format_version);
}

/// Booleans are read as bytes, since a file may hold other values than 0 and 1.
at::ScalarType type_named(const std::string& name) {
  static const std::map<std::string, at::ScalarType> types{
      {"F32", at::kFloat}, {"F64", at::kDouble}, {"I64", at::kLong}, {"I32", at::kInt},
      {"I16", at::kShort}, {"I8", at::kChar},    {"U8", at::kByte},  {"BOOL", at::kByte}};
  return types.at(name);
}

Archive read(const std::filesystem::path& path, Checksum sum, std::string_view kind) {
  const std::string bytes = read_marked_file(path, max_tensor_file_bytes, safetensors_mark);
  try {
    TensorBytesFile file = decode_tensor_bytes(
        bytes, sum, sum == Checksum::required ? check_version : MetadataCheck());
    const auto integers = file.metadata.extract("integers");
    if (sum == Checksum::required && integers && integers.mapped() != integer_names(file)) {
      throw InputError("a tensor has another type than it was saved with; the file was altered");
    }
    Archive archive{.texts = std::move(file.metadata)};
    for (const auto& [name, stored] : file.tensors) {
      at::Tensor& tensor = archive.tensors[name] = at::empty(stored.shape, type_named(stored.type));
      stored.bytes.copy(static_cast<char*>(tensor.data_ptr()), stored.bytes.size());
      if (stored.type == "BOOL") tensor = tensor.ne(0);
    }
    return archive;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{} is not {}: {}.", path.string(), kind, error.what()));
  }
}

}  // namespace

Archive read_archive(const std::filesystem::path& path) {
  return read(path, Checksum::required, "a saved fit");
}

std::map<std::string, at::Tensor> read_tensors(const std::filesystem::path& path) {
  return read(path, Checksum::ignored, "a file of tensors").tensors;
}

}  // namespace posterity::posthoc
