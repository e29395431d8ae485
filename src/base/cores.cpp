#include "base/cores.h"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#include "base/context.h"

namespace posterity {
namespace {

int allowed_cores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

// Version 2 has both numbers in one file, or "max" for no limit. Version 1 has two files, and -1.
double quota_of_group(const std::filesystem::path& folder) {
  long long time = 0;
  long long period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> time >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> time;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  return time > 0 && period > 0 ? static_cast<double>(time) / static_cast<double>(period)
                                : HUGE_VAL;
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  double least = HUGE_VAL;
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is like "4:cpu,cpuacct:/jobs/7", with no controller in version 2.
  for (std::string line; std::getline(groups, line);) {
    const std::size_t first = line.find(':') + 1;
    const std::size_t second = line.find(':', first);
    if (second == line.npos) continue;
    const std::string controllers = line.substr(first, second - first);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == line.npos) continue;
    // A container may be told its path on the host, and yet see its own group at the top.
    std::filesystem::path folder = root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu");
    least = std::min(least, quota_of_group(folder));
    for (const auto& name : std::filesystem::path(line.substr(second + 1)).relative_path())
      least = std::min(least, quota_of_group(folder /= name));
  }
  if (least > max_threads) return std::nullopt;
  return static_cast<int>(std::ceil(least));
}

int default_threads() {
  static const int quota = cpu_quota("/").value_or(max_threads);
  const int threads = std::min(allowed_cores(), quota);
  // It may be a list, whose first entry is for the outermost level.
  const char* const text = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const long wanted = text == nullptr ? 0 : std::strtol(text, nullptr, 10);
  return wanted > 0 && wanted < threads ? static_cast<int>(wanted) : threads;
}

}  // namespace posterity
