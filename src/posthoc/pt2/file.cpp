#include "posthoc/pt2/file.h"

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>
#include <c10/util/safe_numerics.h>
#include <fmt/format.h>

#include "base/files.h"
#include "base/text.h"
#include "io/zip/zip.h"

namespace posterity::posthoc::pt2 {
namespace {

using nlohmann::json;

/// The records of the one folder in the file. libtorch's own reader checks no CRC, and unpacks
/// whatever size a record claims.
class Records {
 public:
  explicit Records(std::string_view file)
      : zip_(file), allowance_(8 * file.size() + 64 * mebibyte) {
    for (const auto& [name, record] : zip_.records()) {
      if (name.ends_with("/models/model.json")) folder_ = name.substr(0, name.find('/') + 1);
    }
  }

  [[nodiscard]] bool has(const std::string& name) const {
    return zip_.records().contains(folder_ + name);
  }

  /// The bytes last until another record is read.
  std::string_view read(const std::string& name) {
    if (name == last_name_) return last_bytes_;
    if (zip_.record(folder_ + name).is_compressed) {
      throw InputError(
          fmt::format("its record {} is compressed. Use the file as torch.export.save wrote it",
                      in_quotes(name)));
    }
    last_bytes_ = zip_.read(folder_ + name);
    last_name_ = name;
    return last_bytes_;
  }

  /// Views of one record get a copy each, so without a limit a small file could ask for any amount
  /// of memory.
  void claim(std::uint64_t bytes) {
    if (bytes > allowance_) {
      throw InputError("its tensors would take many times more memory than the file's size");
    }
    allowance_ -= bytes;
  }

 private:
  ZipReader zip_;
  std::uint64_t allowance_;
  std::string folder_;
  std::string last_name_;
  std::string last_bytes_;
};

std::vector<std::int64_t> whole_numbers(const json& list) {
  std::vector<std::int64_t> numbers;
  for (const json& item : list) numbers.push_back(whole_number(item.at("as_int")));
  return numbers;
}

// How many places lie from a tensor's first element to its last. Nothing, unless every element lies
// among the first `stored`, and they are no more than that many.
std::optional<std::uint64_t> span_of(at::IntArrayRef sizes, at::IntArrayRef strides,
                                     std::int64_t offset, std::uint64_t stored) {
  if (sizes.size() != strides.size() || offset < 0) return std::nullopt;
  std::uint64_t last = offset;
  std::uint64_t count = 1;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    const std::uint64_t size = sizes[d];
    std::uint64_t reach = 0;
    if (sizes[d] < 1 || strides[d] < 0 || c10::mul_overflows(count, size, &count) ||
        c10::mul_overflows(size - 1, static_cast<std::uint64_t>(strides[d]), &reach) ||
        c10::add_overflows(last, reach, &last)) {
      return std::nullopt;
    }
  }
  if (last >= stored || count > stored) return std::nullopt;
  return last - offset + 1;
}

at::Tensor read_tensor(Records& records, const std::string& folder, const std::string& name,
                       const json& entry) {
  if (entry.at("use_pickle").get<bool>() ||
      entry.at("tensor_meta").at("layout") != strided_layout) {
    throw InputError(fmt::format(
        "{} is pickled or sparse. Only plain tensors are read, since a pickle can run code",
        in_quotes(name)));
  }
  const json& meta = entry.at("tensor_meta");
  const at::ScalarType type = scalar_type(meta.at("dtype"));
  const std::vector<std::int64_t> sizes = whole_numbers(meta.at("sizes"));
  if (std::ranges::count(sizes, 0) > 0) return at::empty(sizes, type);
  const std::vector<std::int64_t> strides = whole_numbers(meta.at("strides"));
  const std::int64_t offset = whole_number(meta.at("storage_offset").at("as_int"));
  const std::string_view bytes = records.read(folder + entry.at("path_name").get<std::string>());
  const std::size_t width = c10::elementSize(type);
  const std::optional<std::uint64_t> span = span_of(sizes, strides, offset, bytes.size() / width);
  if (bytes.size() % width != 0 || !span) {
    throw InputError(fmt::format("{} does not lie within its {} bytes", in_quotes(name),
                                 with_commas(std::ssize(bytes))));
  }
  records.claim(width * std::max<std::uint64_t>(*span, c10::multiply_integers(sizes)));
  const at::Tensor stored = at::empty({static_cast<std::int64_t>(*span)}, type);
  bytes.copy(static_cast<char*>(stored.mutable_data_ptr()), stored.nbytes(), offset * width);
  return stored.as_strided(sizes, strides)
      .clone(at::MemoryFormat::Contiguous)
      .requires_grad_(at::isFloatingType(type) && meta.at("requires_grad").get<bool>());
}

void read_tensors(Records& records, const std::string& kind,
                  std::map<std::string, at::Tensor>& tensors) {
  const std::string folder = fmt::format("data/{}/", kind);
  const json index = parse_json(records.read(fmt::format("{}model_{}_config.json", folder, kind)),
                                "its list of " + kind);
  // In the order of their records, so that each is read once however many views it has.
  std::map<std::pair<json, json>, std::vector<std::string>> names_by_place;
  for (const auto& [name, entry] : index.at("config").items()) {
    names_by_place[{entry.value("path_name", json()), entry}].push_back(name);
  }
  for (const auto& [place, names] : names_by_place) {
    const at::Tensor tensor = read_tensor(records, folder, names.front(), place.second);
    for (const std::string& name : names) tensors[name] = tensor;
  }
}

}  // namespace

at::ScalarType scalar_type(const json& code) {
  static const std::map<std::int64_t, at::ScalarType> types{
      {1, at::kByte}, {2, at::kChar},  {3, at::kShort},  {4, at::kInt},   {5, at::kLong},
      {6, at::kHalf}, {7, at::kFloat}, {8, at::kDouble}, {12, at::kBool}, {13, at::kBFloat16}};
  const std::int64_t number = whole_number(code);
  if (!types.contains(number)) {
    throw InputError(fmt::format("it has tensors of type {}, which is not supported", number));
  }
  return types.at(number);
}

Contents read_contents(std::string_view bytes) {
  constexpr std::string_view how_to_export =
      "Write one with torch.export.save(torch.export.export(model.eval(), (x,)), \"network.pt2\")";
  if (!bytes.starts_with("PK")) {
    throw InputError(fmt::format("it is not a .pt2 file. {}", how_to_export));
  }
  Records records(bytes);
  if (!records.has("models/model.json") || !records.has("data/weights/model_weights_config.json")) {
    throw InputError(
        fmt::format("it holds no exported graph with raw weights, and pickles are never loaded. {}",
                    how_to_export));
  }
  if (records.read("byteorder") != "little") throw InputError("its numbers are big-endian");
  Contents contents{parse_json(records.read("models/model.json"), "its graph")};
  constexpr int known_schema = 8;
  const std::int64_t schema = whole_number(contents.model.at("schema_version").at("major"));
  if (schema != known_schema) {
    throw InputError(
        fmt::format("its graph has format {}, and only {} is known; {}", schema, known_schema,
                    schema > known_schema ? "upgrade Posterity" : "export it with a later torch"));
  }
  read_tensors(records, "weights", contents.tensors);
  read_tensors(records, "constants", contents.tensors);
  return contents;
}

}  // namespace posterity::posthoc::pt2
