#pragma once

#include "linux/file.hpp"
#include "support/common.hpp"

namespace takt::test {

inline constexpr const char* kRtRuntimeSetting = "/proc/sys/kernel/sched_rt_runtime_us";

/// Writes a file of /proc or /sys, and restores its value on destruction.
class ScopedSetting {
 public:
  ScopedSetting(fs::path file, const std::string& value)
      : file_{std::move(file)}, previous_{read_text(file_)} {
    EXPECT_EQ(write_text(file_, value), std::error_code{}) << file_;
  }
  ScopedSetting(const ScopedSetting&) = delete;
  ScopedSetting& operator=(const ScopedSetting&) = delete;
  ~ScopedSetting() { EXPECT_EQ(write_text(file_, previous_), std::error_code{}) << file_; }

 private:
  fs::path file_;
  std::string previous_;
};

}  // namespace takt::test
