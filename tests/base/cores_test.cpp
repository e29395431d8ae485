#include "base/cores.h"

#include <gtest/gtest.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <map>

#include "base/context.h"

namespace posterity {
namespace {

namespace fs = std::filesystem;

std::optional<int> quota_with(const std::string& groups, std::map<std::string, std::string> files) {
  const fs::path root = testing::TempDir() + "groups" + std::to_string(getpid());
  files["../../../proc/self/cgroup"] = groups;
  for (const auto& [name, text] : files) {
    const fs::path path = (root / "sys/fs/cgroup" / name).lexically_normal();
    fs::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  const std::optional<int> quota = cpu_quota(root);
  fs::remove_all(root);
  return quota;
}

TEST(Cores, TheQuotaIsThatOfTheTightestGroupRoundedUp) {
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "max 100000"}}), std::nullopt);
  EXPECT_EQ(quota_with("0::/", {{"cpu.max", "50000 100000"}}), 1);
  EXPECT_EQ(
      quota_with("0::/a/b", {{"a/cpu.max", "250000 100000"}, {"a/b/cpu.max", "800000 100000"}}), 3);
  const std::string older = "5:cpuset:/x\n4:cpu,cpuacct:/docker/7";
  EXPECT_EQ(
      quota_with(older, {{"cpu/cpu.cfs_quota_us", "400000"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      4);
  EXPECT_EQ(
      quota_with(older, {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}}),
      std::nullopt);
  EXPECT_EQ(quota_with("nonsense", {}), std::nullopt);
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST(Cores, TheDefaultFollowsTheEnvironmentAndAnOptionOverridesIt) {
  const char* const before = std::getenv("OMP_NUM_THREADS");
  const std::string kept = before == nullptr ? "" : before;
  unsetenv("OMP_NUM_THREADS");
  const int all = Context::threads();
  for (const auto& [text, expected] :
       {std::pair("1", 1), {"1,4", 1}, {"", all}, {"0", all}, {"many", all}, {"9999", all}}) {
    setenv("OMP_NUM_THREADS", text, 1);
    EXPECT_EQ(Context::threads(), expected) << text;
    const Context asked(3);
    EXPECT_EQ(Context::threads(), 3);
  }
  setenv("OMP_NUM_THREADS", kept.c_str(), 1);
}
// NOLINTEND(concurrency-mt-unsafe)

#ifdef __linux__
TEST(Cores, TheDefaultFollowsTheAffinityMask) {
  cpu_set_t before;
  cpu_set_t one;
  sched_getaffinity(0, sizeof before, &before);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(Context::threads(), 1);
  sched_setaffinity(0, sizeof before, &before);
}
#endif

}  // namespace
}  // namespace posterity
