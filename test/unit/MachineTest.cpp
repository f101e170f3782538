#include "runtime/Machine.h"
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>
#include <unistd.h>

namespace {

/// A made-up /proc and /sys.
class Groups : public testing::Test {
protected:
  ~Groups() override { std::filesystem::remove_all(root); }

  void write(const std::string &name, const std::string &text) {
    std::filesystem::path path = root + name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << text << '\n';
  }
  int64_t cores() { return twGroupCores(root.c_str()); }
  int64_t bytes() { return twGroupBytes(root.c_str()); }

  std::string root = testing::TempDir() + "groups" + std::to_string(getpid());
};

TEST_F(Groups, TheTightestOfTheNestedGroupsHolds) {
  EXPECT_EQ(cores(), INT64_MAX);
  write("/proc/self/cgroup", "0::/pods/one/app");
  write("/proc/self/mountinfo",
        "22 1 0:5 / /dev rw - devtmpfs udev rw\n"
        "30 22 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw");
  write("/sys/fs/cgroup/pods/one/app/cpu.max", "max 100000");
  write("/sys/fs/cgroup/pods/one/app/memory.max", "max");
  EXPECT_EQ(cores(), INT64_MAX);
  EXPECT_EQ(bytes(), INT64_MAX);
  write("/sys/fs/cgroup/pods/one/cpu.max", "250000 100000");
  write("/sys/fs/cgroup/pods/cpu.max", "800000 100000");
  write("/sys/fs/cgroup/pods/two/cpu.max", "1000 100000");
  write("/sys/fs/cgroup/pods/one/memory.max", "9000000000");
  write("/sys/fs/cgroup/memory.max", "5000000000");
  EXPECT_EQ(cores(), 3);
  EXPECT_EQ(bytes(), 5000000000);
}

TEST_F(Groups, AContainerSeesItsPartOfTheOlderHierarchies) {
  write("/proc/self/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/docker/a/job\n"
                             "3:memory:/docker/a\n0::/");
  write("/proc/self/mountinfo",
        "31 22 0:27 /docker/a /groups/set rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 /docker/a /groups/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
        "33 22 0:29 /docker/a /groups/memory rw - cgroup cgroup rw,memory");
  for (auto [folder, quota] : {std::pair("/groups/cpu/job/", "-1"),
                               {"/groups/cpu/", "200000"},
                               {"/groups/set/", "1000"}}) {
    write(folder + std::string("cpu.cfs_quota_us"), quota);
    write(folder + std::string("cpu.cfs_period_us"), "100000");
  }
  write("/groups/memory/memory.limit_in_bytes", "1048576");
  EXPECT_EQ(cores(), 2);
  EXPECT_EQ(bytes(), 1048576);
}

} // namespace
