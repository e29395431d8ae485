// A saved post-hoc fit, which is put back on its network and then answers for three rows.
#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include "fuzz/targets/tensor_mutation.h"
#include "posterity/posthoc/exported.h"
#include "posthoc/recipes.h"
#include "posthoc/tensor_files.h"

namespace posterity::fuzz {
namespace {

using posthoc::Archive, posthoc::Covariance;

void require_all(const at::Tensor& holds, const char* promise) {
  require(holds.all().item<bool>(), promise);
}

void run(std::string_view bytes) {
  static const posthoc::Network network = posthoc::read_exported(POSTERITY_FUZZ_NETWORK).network;
  const Archive archive = posthoc::read_archive(as_file(bytes));
  const bool is_for_table = archive.tensors.contains("input_scale");
  const auto posterior = posthoc::restore(is_for_table ? posthoc::Network() : network, archive);
  posthoc::Inputs rows(at::tensor({0.2F, 0.7F, 0.8F, 0.3F, 0.5F, 0.6F}).view({3, 2}));
  if (is_for_table) rows.extra["outputs"] = rows.x.slice(1, 0, 1);

  if (posterior->task().likelihood == posthoc::Likelihood::classification) {
    require_all(posterior->probabilities(rows, {}, {.count = 2}).ge(0),
                "the classes have probabilities");
  } else {
    const auto [mean, variance] = posterior->predict(rows, Covariance::diagonal);
    require_all(mean.eq(mean), "a mean is a number");
    require_all(variance.ge(0), "no variance is negative");
  }
  const Covariance form = bytes.size() % 16 == 0 ? Covariance::joint : Covariance::full;
  require(posterior->sample(rows, {.count = 2, .covariance = form}).size(0) == 2,
          "there are draws");
  std::ignore = posthoc::encode_archive(posterior->archive());
}

at::Tensor resized(const at::Tensor& tensor, std::int64_t dimension, std::int64_t extent) {
  const at::Tensor longer = at::cat({tensor, tensor}, dimension);
  return longer.slice(dimension, 0, extent);
}

/// Everywhere at once, so that the entries still agree with each other.
void change_extent(Archive& archive, std::int64_t from, std::int64_t to, Random& random) {
  for (auto& [name, tensor] : archive.tensors) {
    for (std::int64_t d = 0; d < tensor.dim(); ++d) {
      if (tensor.size(d) == from && random.chance(0.9)) tensor = resized(tensor, d, to);
    }
  }
  for (auto& [name, text] : archive.texts) {
    if (text == std::to_string(from) && random.chance(0.5)) text = std::to_string(to);
  }
}

void mutate_tensor(Archive& archive, Random& random) {
  const auto entry = any_of(archive.tensors, random);
  at::Tensor& tensor = entry->second;
  const at::ScalarType type = tensor.scalar_type();
  const double number = random.chance(0.02) ? NAN : awkward_number(1, random).get<double>();
  const std::int64_t dimension = tensor.dim() == 0 ? -1 : random.below(tensor.dim());
  if (random.chance(0.05)) {
    archive.tensors.erase(entry);
  } else if (random.chance(0.1)) {
    tensor = tensor.to(std::array{at::kFloat, at::kDouble, at::kLong}[random.below(3)]);
  } else if (random.chance(0.1) || tensor.numel() == 0) {
    tensor = random.chance(0.5) ? tensor.unsqueeze(0) : any_of(archive.tensors, random)->second;
  } else if (dimension >= 0 && random.chance(0.3)) {
    const std::int64_t extent = random.below(tensor.size(dimension) + 3);
    if (random.chance(0.5)) return change_extent(archive, tensor.size(dimension), extent, random);
    tensor = resized(tensor, dimension, extent);
  } else {
    at::Tensor values = tensor.to(at::kDouble).clone();
    at::Tensor part = random.chance(0.5) ? values : values.view(-1)[random.below(values.numel())];
    random.chance(0.5) ? part.fill_(number) : part.mul_(number);
    tensor = values.to(type);
  }
}

std::string mutate(std::string_view bytes, Mutation& mutation) {
  Random& random = mutation.random;
  if (random.chance(0.05)) return mutate_header(bytes, mutation);
  Archive archive = posthoc::read_archive(as_file(bytes));
  archive.texts.erase("checksum");
  if (archive.texts.empty() || archive.tensors.empty())
    throw InputError("nothing is left to change");
  random.chance(0.5) ? mutate_entry(archive.texts, mutation) : mutate_tensor(archive, random);
  return posthoc::encode_archive(archive);
}

}  // namespace

const Target posterior{run, mutate};

}  // namespace posterity::fuzz
