#include "posthoc/pt2/file.h"

#include <ATen/ops/empty.h>
#include <c10/util/safe_numerics.h>
#include <caffe2/serialize/inline_container.h>
#include <fmt/format.h>

#include <sstream>

#include "base/text.h"
#include "posterity/errors.h"

namespace posterity::posthoc::pt2 {
namespace {

using nlohmann::json;

class Records {
 public:
  explicit Records(std::string bytes)
      : file_size_(bytes.size()), stream_(std::move(bytes)), zip_(&stream_) {}

  [[nodiscard]] bool has(const std::string& name) { return zip_.hasRecord(name); }

  [[nodiscard]] at::Tensor bytes(const std::string& name) {
    if (!has(name)) throw InputError(fmt::format("it lacks the record {}", in_quotes(name)));
    const std::size_t size = zip_.getRecordSize(name);
    if (size > file_size_) {
      throw InputError(fmt::format("the record {} is larger than the file", in_quotes(name)));
    }
    at::Tensor found = at::empty({static_cast<std::int64_t>(size)}, at::kByte);
    if (size > 0) zip_.getRecord(name, found.mutable_data_ptr(), size);
    return found;
  }

  [[nodiscard]] std::string text(const std::string& name) {
    const at::Tensor found = bytes(name);
    return {static_cast<const char*>(found.const_data_ptr()), found.nbytes()};
  }

 private:
  std::size_t file_size_;
  std::istringstream stream_;
  caffe2::serialize::PyTorchStreamReader zip_;
};

std::vector<std::int64_t> whole_numbers(const json& list) {
  std::vector<std::int64_t> numbers;
  for (const json& item : list) numbers.push_back(item.at("as_int"));
  return numbers;
}

// Whether every element lies among the first `stored`, and they are no more than that many.
bool fits(at::IntArrayRef sizes, at::IntArrayRef strides, std::int64_t offset,
          std::uint64_t stored) {
  if (sizes.size() != strides.size() || offset < 0) return false;
  std::uint64_t last = offset;
  std::uint64_t count = 1;
  for (std::size_t d = 0; d < sizes.size(); ++d) {
    const std::uint64_t size = sizes[d];
    std::uint64_t reach = 0;
    if (sizes[d] < 1 || strides[d] < 0 || c10::mul_overflows(count, size, &count) ||
        c10::mul_overflows(size - 1, static_cast<std::uint64_t>(strides[d]), &reach) ||
        c10::add_overflows(last, reach, &last)) {
      return false;
    }
  }
  return last < stored && count <= stored;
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
  const std::int64_t offset = meta.at("storage_offset").at("as_int");
  const at::Tensor bytes = records.bytes(folder + entry.at("path_name").get<std::string>());
  const std::size_t width = c10::elementSize(type);
  if (bytes.nbytes() % width != 0 || !fits(sizes, strides, offset, bytes.nbytes() / width)) {
    throw InputError(fmt::format("{} does not lie within its {} bytes", in_quotes(name),
                                 with_commas(bytes.numel())));
  }
  return bytes.view(type)
      .as_strided(sizes, strides, offset)
      .clone(at::MemoryFormat::Contiguous)
      .requires_grad_(at::isFloatingType(type) && meta.at("requires_grad").get<bool>());
}

void read_tensors(Records& records, const std::string& kind,
                  std::map<std::string, at::Tensor>& tensors) {
  const std::string folder = fmt::format("data/{}/", kind);
  const json index = json::parse(records.text(fmt::format("{}model_{}_config.json", folder, kind)));
  std::map<json, at::Tensor> by_place;
  for (const auto& [name, entry] : index.at("config").items()) {
    at::Tensor& tensor = by_place[entry];
    if (!tensor.defined()) tensor = read_tensor(records, folder, name, entry);
    tensors[name] = tensor;
  }
}

}  // namespace

at::ScalarType scalar_type(int code) {
  static const std::map<int, at::ScalarType> types{
      {1, at::kByte}, {2, at::kChar},  {3, at::kShort},  {4, at::kInt},   {5, at::kLong},
      {6, at::kHalf}, {7, at::kFloat}, {8, at::kDouble}, {12, at::kBool}, {13, at::kBFloat16}};
  if (!types.contains(code)) {
    throw InputError(fmt::format("it has tensors of type {}, which is not supported", code));
  }
  return types.at(code);
}

Contents read_contents(std::string bytes) {
  constexpr std::string_view how_to_export =
      "Write one with torch.export.save(torch.export.export(model.eval(), (x,)), \"network.pt2\")";
  if (!bytes.starts_with("PK")) {
    throw InputError(fmt::format("it is not a .pt2 file. {}", how_to_export));
  }
  Records records(std::move(bytes));
  if (!records.has("models/model.json") || !records.has("data/weights/model_weights_config.json")) {
    throw InputError(
        fmt::format("it holds no exported graph with raw weights, and pickles are never loaded. {}",
                    how_to_export));
  }
  if (records.text("byteorder") != "little") throw InputError("its numbers are big-endian");
  Contents contents{json::parse(records.text("models/model.json"))};
  constexpr int known_schema = 8;
  if (const int schema = contents.model.at("schema_version").at("major"); schema != known_schema) {
    throw InputError(
        fmt::format("its graph has format {}, and only {} is known", schema, known_schema));
  }
  read_tensors(records, "weights", contents.tensors);
  read_tensors(records, "constants", contents.tensors);
  return contents;
}

}  // namespace posterity::posthoc::pt2
