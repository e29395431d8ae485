// An exported network, which then runs on three rows.
#include <ATen/ops/ones.h>
#include <c10/core/CPUAllocator.h>

#include "fuzz/targets/json_mutation.h"
#include "posterity/posthoc/exported.h"
#include "posthoc/pt2/zip.h"

namespace posterity::fuzz {
namespace {

using posthoc::pt2::crc32, posthoc::pt2::Zip;

/// A graph is a program, and may ask for tensors of any size. While this lives, libtorch fails on
/// large ones as it would on a small machine. Posterity's own allocations get no such cover.
class SmallMachine final : public c10::Allocator {
 public:
  SmallMachine() { c10::SetCPUAllocator(this); }
  ~SmallMachine() override { c10::SetCPUAllocator(usual_); }

  c10::DataPtr allocate(std::size_t bytes) override {
    TORCH_CHECK(bytes <= 1'000'000, "not enough memory");
    return usual_->allocate(bytes);
  }
  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return usual_->raw_deleter(); }
  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  c10::Allocator* usual_ = c10::GetCPUAllocator();
};

void run(std::string_view bytes) {
  const SmallMachine machine;
  const posthoc::ExportedNetwork read = posthoc::read_exported(as_file(bytes));
  std::vector<std::int64_t> shape{3};
  double cells = 3;
  for (const std::int64_t size : read.row_shape) {
    cells *= static_cast<double>(shape.emplace_back(size < 0 ? 4 : size));
  }
  if (cells > 10'000) return;
  const posthoc::Network& network = read.network;
  require(network.forward(at::ones(shape), network.weights, posthoc::Mode::evaluation).defined(),
          "the network gives a tensor");
}

void put(std::string& bytes, std::uint64_t value, std::size_t width) {
  bytes.append(reinterpret_cast<const char*>(&value), width);
}

std::string zip_of(const std::map<std::string, std::string>& records) {
  std::string file;
  std::string directory;
  for (const auto& [name, bytes] : records) {
    std::string shared(10, '\0');  // Versions, flags, no compression, and a date.
    put(shared, crc32(bytes), 4), put(shared, bytes.size(), 4), put(shared, bytes.size(), 4);
    put(shared, name.size() + 2, 4);
    directory.append("PK\1\2  ").append(shared).append(10, '\0');
    put(directory, file.size(), 4);
    directory.append("n/").append(name);
    file.append("PK\3\4").append(shared).append("n/").append(name).append(bytes);
  }
  std::string end("PK\5\6\0\0\0\0", 8);
  put(end, records.size(), 2), put(end, records.size(), 2), put(end, directory.size(), 4);
  put(end, file.size(), 6);
  return file + directory + end;
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  Random& random = mutation.random;
  const std::string graph = "models/model.json";
  const std::string weights = "data/weights/model_weights_config.json";
  Zip zip(bytes);
  std::map<std::string, std::string> records;
  const auto keep = [&](const std::string& name) {
    if (zip.has(name)) records[name] = zip.read(name);
  };
  keep(graph), keep(weights), keep("byteorder"), keep("data/constants/model_constants_config.json");
  for (int i = 0; i < 20; ++i) keep("data/weights/weight_" + std::to_string(i));

  std::string& text = records.at(random.chance(0.8) ? graph : weights);
  if (random.chance(0.05)) {
    mutation.scramble(any_of(records, random)->second);
    return zip_of(records);
  }
  nlohmann::json document = parse_json(text, "it");
  nlohmann::json* part = &document;
  if (document.contains("graph_module") && random.chance(0.7)) {
    part = &document["graph_module"].at("graph").at("nodes");
    // Most of a node is notes that nothing reads.
    for (nlohmann::json& node : *part) node.erase("metadata");
  }
  mutate_json(*part, mutation);
  text = text_of(document);
  return zip_of(records);
}

}  // namespace

const Target pt2{run, mutate};

}  // namespace posterity::fuzz
