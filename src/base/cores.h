// How many threads this process should run at once.
#pragma once

#include <filesystem>
#include <optional>

namespace posterity {

/// The cores' worth of time, rounded up, that the tightest control group around this process
/// allows. `root` stands for "/".
[[nodiscard]] std::optional<int> cpu_quota(const std::filesystem::path& root);

/// The least of the cores in the affinity mask, the quota, and OMP_NUM_THREADS, which is how
/// joblib, Dask and torchrun tell a worker its share.
[[nodiscard]] int default_threads();

}  // namespace posterity
