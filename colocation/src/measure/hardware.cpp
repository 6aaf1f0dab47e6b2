#include <takt/profile.hpp>

#include "host/topology.hpp"
#include "linux/procfs.hpp"

namespace takt::colocation {

Hardware this_hardware() {
  Hardware hardware{.cores = static_cast<int>(online_cores().size())};
  for (const std::string& line : split(read_text("/proc/cpuinfo"), '\n')) {
    // arm64 has only the second.
    if (hardware.processor.empty() && line.starts_with("model name"))
      hardware.processor = line.substr(line.find(':') + 2);
    if (hardware.processor.empty() && line.starts_with("CPU part"))
      hardware.processor = "Arm part " + line.substr(line.find(':') + 2);
  }
  const fs::path caches = core_folder(0) / "cache";
  for (const std::string& name : list_folder(caches)) {
    const int level = leading_number(read_text(caches / name / "level")).value_or(0);
    const int kibibytes = leading_number(read_text(caches / name / "size")).value_or(0);
    if (level >= 1 && level <= 3 && read_text(caches / name / "type") != "Instruction")
      hardware.caches[static_cast<std::size_t>(level - 1)] = static_cast<std::size_t>(kibibytes) << 10;
  }
  return hardware;
}

}  // namespace takt::colocation
