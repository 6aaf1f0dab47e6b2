#pragma once

#include <sys/mount.h>

#include "linux/file.hpp"
#include "support/common.hpp"

namespace takt::test {

inline constexpr const char* kRoot = "/sys/fs/cgroup";
inline constexpr const char* kService = "/sys/fs/cgroup/system.slice/robot.service";

/// For a guest that has made no cgroup yet. There is no way back.
inline void switch_to_cgroup_v1() {
  if (is_there("/sys/fs/cgroup/cpuset.mems")) return;
  ASSERT_EQ(::umount(kRoot), 0);
  for (const std::string controller : {"cpuset", "cpu", "freezer"}) {
    const std::string folder = controller == "cpuset" ? kRoot : "/run/" + controller;
    fs::create_directories(folder);
    ASSERT_TRUE(
        eventually([&] { return ::mount("none", folder.c_str(), "cgroup", 0, controller.c_str()) == 0; }));
  }
}

}  // namespace takt::test
