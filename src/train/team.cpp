#include "train/team.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/full.h>

namespace posterity {

double average_gradients(const Team& team, const Parameters& parameters, double loss) {
  if (team.size == 1) return loss;
  std::vector<at::Tensor> parts;
  for (const auto& [name, leaf] : parameters.leaves()) parts.push_back(leaf.grad().view(-1));
  parts.push_back(at::full({1}, loss, parts[0].options()));
  const at::Tensor all = at::cat(parts);
  team.sum(all);
  all.div_(team.size);
  std::int64_t first = 0;
  for (const at::Tensor& part : parts) {
    part.copy_(all.narrow(0, first, part.numel()));
    first += part.numel();
  }
  return parts.back().item<double>();
}

std::string broadcast(const Team& team, const std::string& bytes, at::Device device) {
  if (team.size == 1) return bytes;
  std::string shared = team.rank == 0 ? bytes : "";
  const at::Tensor length =
      at::full({1}, std::ssize(shared), at::TensorOptions(at::kLong).device(device));
  team.sum(length);
  shared.resize(length.item<std::int64_t>());
  if (shared.empty()) return shared;
  const at::Tensor local = at::from_blob(shared.data(), {std::ssize(shared)}, at::kByte);
  const at::Tensor sent = local.to(device);
  team.sum(sent);
  local.copy_(sent);
  return shared;
}

}  // namespace posterity
