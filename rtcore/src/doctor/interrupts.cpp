#include "doctor/interrupts.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "host/topology.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

bool overlaps(const std::vector<int>& a, const std::vector<int>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

std::string move_command(const std::vector<int>& cores, const std::vector<int>& interrupts) {
  std::vector<int> others = online_cores();
  std::erase_if(others, [&](int core) { return std::ranges::count(cores, core) > 0; });
  if (others.empty()) return "leave a core for interrupts";
  return fmt::format(
      "for n in {}; do echo {} | sudo tee /proc/irq/$n/smp_affinity_list; done  # and stop irqbalance",
      fmt::join(interrupts, " "), format_core_list(others));
}

/// A device's interrupts are listed on it or on the controller above it, as for virtio and USB.
std::map<int, std::string> network_and_serial_interrupts() {
  std::map<int, std::string> owners;
  for (const fs::path kind : {"/sys/class/net", "/sys/class/tty"}) {
    for (const std::string& name : list_folder(kind)) {
      std::error_code error;
      fs::path folder = fs::canonical(kind / name, error);
      for (bool found = false; !found && folder.has_relative_path(); folder = folder.parent_path()) {
        std::vector<std::string> numbers = list_folder(folder / "msi_irqs");
        if (numbers.empty()) numbers.push_back(read_text(folder / "irq"));
        for (const std::string& text : numbers) {
          const int number = leading_number(text).value_or(0);
          if (number > 0) owners.emplace(number, name);
          found = found || number > 0;
        }
      }
    }
  }
  return owners;
}

}  // namespace

Check check_interrupts(const std::vector<int>& cores) {
  std::vector<int> landing;
  for (const std::string& name : list_folder("/proc/irq")) {
    const auto number = leading_number(name);
    if (!number || read_text("/sys/kernel/irq/" + name + "/actions").empty()) continue;
    if (overlaps(parse_core_list(read_text("/proc/irq/" + name + "/effective_affinity_list")), cores)) {
      landing.push_back(*number);
    }
  }
  if (landing.empty()) return {"interrupts", Check::Status::ok, "no device interrupt lands on these cores"};
  std::ranges::sort(landing);
  return {"interrupts", Check::Status::warning,
          fmt::format("device interrupts {} land on these cores, and are charged to the running job",
                      fmt::join(landing, ", ")),
          move_command(cores, landing)};
}

Check check_interrupt_threads(const std::vector<int>& cores) {
  const std::map<int, std::string> owners = network_and_serial_interrupts();
  std::vector<std::string> names;
  std::vector<int> numbers;
  for (const ThreadId id : all_threads()) {
    if (id.process != id.thread) continue;
    const std::string name = read_text(fmt::format("/proc/{}/comm", id.process));
    if (!name.starts_with("irq/") || !overlaps(affinity(id.thread), cores)) continue;
    const int number = leading_number(name.substr(4)).value_or(0);
    // Devices that are not on PCI list no interrupt, but name theirs after the interface.
    const std::string device = name.substr(name.find('-') + 1);
    const auto owner = owners.find(number);
    if (owner == owners.end() && !is_there("/sys/class/net/" + device)) continue;
    names.push_back(fmt::format("{} (for {}, priority {})", name,
                                owner != owners.end() ? owner->second : device,
                                policy_of(id.thread).priority));
    numbers.push_back(number);
  }
  if (names.empty()) {
    return {"irq threads", Check::Status::ok,
            "lanes outrank no interrupt thread of a network or serial device"};
  }
  return {"irq threads", Check::Status::warning,
          fmt::format("lanes would outrank {}, so a job's I/O can wait for every other lane",
                      fmt::join(names, ", ")),
          move_command(cores, numbers)};
}

}  // namespace takt
