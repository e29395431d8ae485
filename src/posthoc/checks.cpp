#include "posthoc/checks.h"

#include <ATen/DeviceAccelerator.h>
#include <ATen/ops/linalg_cholesky_ex.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

namespace posterity::posthoc {
namespace {

/// The machine's memory, or less where a container or `ulimit -v` says so.
double host_memory() {
  double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGE_SIZE);
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    if (double limit = 0; std::ifstream(path) >> limit) bytes = std::min(bytes, limit);
  }
  rlimit limit{};
  getrlimit(RLIMIT_AS, &limit);
  return std::min(bytes, static_cast<double>(limit.rlim_cur));
}

std::string size_text(double bytes) {
  return bytes < 1e12 ? fmt::format("{:.1f} GB", bytes / 1e9)
                      : fmt::format("{:.1f} TB", bytes / 1e12);
}

[[noreturn]] void refuse_shape(const at::Tensor& targets, const at::Tensor& outputs,
                               std::string_view expected) {
  throw InputError(
      fmt::format("The targets have shape ({}) and the network's outputs ({}). Expected {}.",
                  fmt::join(targets.sizes(), ", "), fmt::join(outputs.sizes(), ", "), expected));
}

at::Tensor checked_labels(const at::Tensor& targets, const at::Tensor& outputs) {
  const std::int64_t classes = outputs.size(1);
  if (classes < 2) {
    throw InputError(
        "Reward modelling is fitted on pairs, for which the network gives two rewards.");
  }
  if (targets.dim() > 1 && targets.size(-1) == classes && targets.numel() == outputs.numel()) {
    const at::Tensor rows = targets.reshape(outputs.sizes());
    const bool one_hot = rows.eq(1).sum(1).eq(1).all().item<bool>() &&
                         rows.count_nonzero().item<std::int64_t>() == rows.size(0);
    if (one_hot) return rows.eq(1).to(at::kLong).argmax(1);
  }
  if (targets.numel() != outputs.size(0)) {
    refuse_shape(targets, outputs, "a label for each row or token, or one-hot rows");
  }
  const at::Tensor flat = targets.flatten();
  at::Tensor labels = flat.to(at::kLong);
  const at::Tensor wrong = labels.ne(flat) | labels.lt(0) | labels.ge(classes);
  if (wrong.any().item<bool>()) {
    throw InputError(fmt::format("Found the label {}. With {} outputs, labels are 0 to {}.",
                                 flat.masked_select(wrong)[0].item<double>(), classes,
                                 classes - 1));
  }
  return labels;
}

}  // namespace

void require_finite(const at::Tensor& values, std::string_view what) {
  if (!values.is_floating_point()) return;
  // A sum is the quickest test, though large finite values can overflow it.
  const at::Tensor plain = values.detach();
  if (std::isfinite(plain.sum().item<double>()) || plain.isfinite().all().item<bool>()) return;
  throw InputError(fmt::format(
      "Found {} in {}.", plain.isnan().any().item<bool>() ? "NaN" : "an infinite value", what));
}

void require_positive(double value, std::string_view option) {
  if (std::isfinite(value) && value > 0) return;
  throw InputError(fmt::format("{} must be above zero and finite, found {}.", option, value));
}

void require_memory(double bytes, at::Device device, std::string_view what,
                    std::string_view advice) {
  static const double host = host_memory();
  const double limit =
      device.is_cpu() ? host : at::accelerator::getMemoryInfo(device.index()).second;
  if (bytes <= limit) return;
  throw InputError(fmt::format("{} needs {} of memory, and there is {}. {}", what, size_text(bytes),
                               size_text(limit), advice));
}

at::Tensor checked_targets(const at::Tensor& targets, const at::Tensor& outputs,
                           Likelihood likelihood) {
  require_finite(targets, "the targets");
  const at::Tensor moved = targets.detach().to(outputs.device());
  if (likelihood == Likelihood::classification) return checked_labels(moved, outputs);
  const bool by_token =
      moved.dim() > 1 && (moved.size(-1) == outputs.size(1) || outputs.size(1) == 1);
  if (moved.dim() == 0 || moved.numel() != outputs.numel() ||
      (moved.size(0) != outputs.size(0) && !by_token)) {
    refuse_shape(moved, outputs, "the same shape");
  }
  return moved.reshape(outputs.sizes()).to(outputs.scalar_type());
}

at::Tensor cholesky(const at::Tensor& matrix, std::string_view what) {
  require_finite(matrix, what);
  auto [factor, failures] = at::linalg_cholesky_ex(matrix);
  if (failures.any().item<bool>()) {
    throw InputError(fmt::format("Cannot factorise {}: it is not positive definite.", what));
  }
  return factor;
}

}  // namespace posterity::posthoc
