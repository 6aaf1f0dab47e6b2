#include "host/kernel_settings.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <fstream>

#include <takt/task_set.hpp>

#include "linux/procfs.hpp"

namespace takt {

bool is_hrtick_enabled() { return std::ranges::count(split(read_text(kFeaturesFile)), "HRTICK_DL") > 0; }

bool enable_hrtick(Janitor& janitor, std::optional<int> first_core) {
  const fs::path directory = kHrtickUserDirectory;
  if (is_hrtick_enabled() && !is_there(directory)) return true;
  if (read_text(kFeaturesFile).empty()) return false;
  const int name = first_core.value_or(kMostCores + ::getpid());
  janitor.will_undo("hrtick", name, directory);
  ::mkdir(directory.c_str(), 0755);
  return std::ofstream{directory / std::to_string(name)} && !write_text(kFeaturesFile, "HRTICK_DL");
}

Descriptor disable_deep_idle() {
  Descriptor device = Descriptor::open(kIdleLatencyDevice, O_WRONLY);
  const std::int32_t microseconds = 0;
  if (device && ::write(device.get(), &microseconds, sizeof microseconds) < 0) return {};
  return device;
}

}  // namespace takt
