// An exported network, which then runs on three rows.
#include <ATen/ops/ones.h>
#include <c10/core/CPUAllocator.h>

#include "fuzz/targets/json_mutation.h"
#include "io/zip/zip.h"
#include "posterity/posthoc/exported.h"

namespace posterity::fuzz {
namespace {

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

std::string mutate(std::string_view bytes, Mutation& mutation) {
  Random& random = mutation.random;
  const std::string graph = "n/models/model.json";
  const std::string weights = "n/data/weights/model_weights_config.json";
  const ZipReader zip(bytes);
  std::map<std::string, std::string> records;
  for (const auto& [name, record] : zip.records()) {
    const std::string inner = name.substr(name.find('/') + 1);
    const bool is_read = inner.starts_with("models/") || inner.starts_with("data/weights/") ||
                         inner.starts_with("data/constants/") || inner == "byteorder";
    if (is_read && !record.is_compressed) records["n/" + inner] = zip.read(name);
  }

  std::string& text = records.at(random.chance(0.8) ? graph : weights);
  if (random.chance(0.05)) {
    mutation.scramble(any_of(records, random)->second);
    return zip_of({records.begin(), records.end()}, false);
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
  return zip_of({records.begin(), records.end()}, false);
}

}  // namespace

const Target pt2{run, mutate};

}  // namespace posterity::fuzz
