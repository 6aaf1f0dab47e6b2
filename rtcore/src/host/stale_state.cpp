#include "host/stale_state.hpp"

#include <algorithm>
#include <map>

#include <takt/task_set.hpp>

#include "host/core_locks.hpp"
#include "host/cpusets.hpp"
#include "host/kernel_settings.hpp"
#include "linux/procfs.hpp"

namespace takt {

void remove_stale_state() {
  if (::geteuid() != 0) return;
  const std::optional<Cpusets> cpusets = Cpusets::find();
  std::vector<UndoStep> steps = cpusets ? cpusets->list_undo_steps() : std::vector<UndoStep>{};
  for (const std::string& name : list_folder(kHrtickUserDirectory)) {
    if (const auto number = leading_number(name)) steps.push_back({"hrtick", *number, kHrtickUserDirectory});
  }

  CoreLocks locks;
  std::map<int, bool> is_stale;  // By the step's argument.
  for (const UndoStep& step : steps) {
    if (is_stale.contains(step.argument)) continue;
    const pid_t process = step.argument - kMostCores;
    is_stale[step.argument] =
        process >= 0 ? !status_of({process, process}).alive : locks.try_lock_core(step.argument);
  }
  std::erase_if(steps, [&](const UndoStep& step) { return !is_stale[step.argument]; });
  if (steps.empty()) return;
  Janitor janitor{cpusets ? cpusets->root() : fs::path{}, locks.get_descriptors()};
  for (const auto& [name, argument, path] : steps) janitor.will_undo(name, argument, path);
}

}  // namespace takt
