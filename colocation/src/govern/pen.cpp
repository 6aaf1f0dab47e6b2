#include "govern/pen.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "govern/resctrl.hpp"
#include "govern/spread.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt::colocation {
namespace {

constexpr int kQuotaPeriod = 10'000;  // Microseconds; the kernel's least quota is a tenth of it.
constexpr const char* kResctrl = "/sys/fs/resctrl";

Hierarchy hierarchy_with(const std::string& controller) {
  if (std::optional<Hierarchy> found = Hierarchy::with(controller)) return *found;
  throw Error{Error::Kind::machine, fmt::format("no cgroup hierarchy has the {} controller", controller)};
}

}  // namespace

Pen::Pen(pid_t process, std::optional<std::uint64_t> memory, bool is_idle)
    : name_{fmt::format("takt.batch{}", process)},
      freezer_{hierarchy_with("freezer")},
      cpu_{Hierarchy::with("cpu")},
      has_memory_limit_{memory.has_value()},
      is_idle_{is_idle} {
  try {
    if (freezer_.version == 1) {
      make_v1(process, memory);
    } else {
      if (memory) enable_below(hierarchy_with("memory"), freezer_.root, janitor_);
      move_home(freezer_.root);
      if (memory) write_setting(base_ / "memory.max", std::to_string(*memory));
      write_setting(base_ / "cgroup.procs", std::to_string(process));
    }
  } catch (const Error& error) {
    if (::geteuid() == 0) throw;
    throw Error{Error::Kind::machine,
                fmt::format("{}; batch work needs cgroups of its own, so run takt as root", error.what())};
  }
  join_resctrl(process);
}

void Pen::make(const Hierarchy& hierarchy, const fs::path& group, bool is_threaded) {
  const bool has_cpu = cpu_ && cpu_->root == hierarchy.root;
  if (has_cpu && hierarchy.version == 2) enable_below(*cpu_, group.parent_path(), janitor_);
  if (told_.insert(group).second) {
    janitor_.will_undo("batch", hierarchy.version, group);
    janitor_.will_undo("origin", 0, hierarchy.cgroup_of());
  }
  make_cgroup(group);
  if (is_threaded) write_setting(group / "cgroup.type", "threaded");
  if (hierarchy.root == freezer_.root) groups_.insert(group);
  settings_.clear();
  if (has_cpu && is_idle_) set(group / "cpu.idle", "1");
}

void Pen::make_v1(pid_t process, std::optional<std::uint64_t> memory) {
  const auto enter = [&](const Hierarchy& hierarchy) {
    fs::path group = hierarchy.cgroup_of() / name_;
    make(hierarchy, group, false);
    write_setting(group / "cgroup.procs", std::to_string(process));
    return group;
  };
  if (cpu_ && cpu_->version == 1) cpu_group_ = enter(*cpu_);
  if (cpu_group_) write_setting(*cpu_group_ / "cpu.cfs_period_us", std::to_string(kQuotaPeriod));
  if (memory)
    write_setting(enter(hierarchy_with("memory")) / "memory.limit_in_bytes", std::to_string(*memory));
  base_ = enter(freezer_);  // Last, so that it is thawed first.
}

/// A process's threads can only be in the cgroups below one parent.
void Pen::move_home(const fs::path& home) {
  freeze(true);
  const std::vector<pid_t> members = threads();
  const std::set<fs::path> old = std::exchange(groups_, {});
  make(freezer_, base_ = home / name_, !has_memory_limit_);
  for (const pid_t thread : members) std::ignore = write_text(base_ / "cgroup.procs", std::to_string(thread));
  // One that a newborn process has slipped into stays under the freezer.
  for (const fs::path& group : old) {
    if (::rmdir(group.c_str()) != 0 && is_there(group)) groups_.insert(group);
  }
  granted_.clear();
}

void Pen::join_resctrl(pid_t process) {
  const fs::path group = fs::path{kResctrl} / name_;
  if (!is_there(fs::path{kResctrl} / "schemata")) return;
  janitor_.will_undo("resctrl", 0, group);
  if (::mkdir(group.c_str(), 0755) == 0 && !write_text(group / "tasks", std::to_string(process)))
    resctrl_ = group;
}

std::vector<Site> Pen::reach(std::vector<Site> sites) {
  std::optional<fs::path> home;
  std::erase_if(sites, [&](const Site& site) {
    if (!site.is_walled()) return false;
    // Stopping a service kills all that is in its cgroup.
    const fs::path parent = site.partition.parent_path();
    if (has_memory_limit_ || (parent.extension() == ".service" && parent != freezer_.cgroup_of()))
      return true;
    return parent != home.emplace(home.value_or(parent));
  });
  if (freezer_.version == 1) return sites;
  std::erase_if(groups_, [](const fs::path& group) { return !is_there(group); });
  try {
    if (base_ != home.value_or(freezer_.root) / name_) move_home(home.value_or(freezer_.root));
    for (const Site& site : sites) {
      if (!groups_.contains(group_at(site))) make(freezer_, group_at(site), true);
    }
  } catch (const Error&) {
    // Its executor has just ended.
    std::erase_if(sites, [](const Site& site) { return site.is_walled(); });
  }
  return sites;
}

fs::path Pen::group_at(const Site& site) const { return site.is_walled() ? site.partition / name_ : base_; }

/// A cgroup goes with its partition, so a write may fail at any time.
void Pen::set(const fs::path& file, const std::string& text) {
  if (std::exchange(settings_[file], text) != text) std::ignore = write_text(file, text);
}

void Pen::freeze(bool is_frozen) {
  if (freezer_.version == 1) return set(base_ / "freezer.state", is_frozen ? "FROZEN" : "THAWED");
  for (const fs::path& group : groups_) set(group / "cgroup.freeze", is_frozen ? "1" : "0");
}

void Pen::set_quota(const fs::path& group, std::optional<double> cores) {
  // Each new quota forgives what the work has overrun, so it changes in steps.
  const long quota = std::max(static_cast<long>(cores.value_or(0) * 20), 2L) * kQuotaPeriod / 20;
  if (cpu_group_) return set(*cpu_group_ / "cpu.cfs_quota_us", std::to_string(cores ? quota : -1));
  set(group / "cpu.max", fmt::format("{} {}", cores ? std::to_string(quota) : "max", kQuotaPeriod));
}

void Pen::allow(const std::vector<Site>& sites, double cores) {
  if (cores <= 0 || sites.empty()) return freeze(true);
  const double whole = std::min(std::ceil(cores), static_cast<double>(sites.size()));
  const std::vector<Site> granted(sites.begin(), sites.begin() + static_cast<std::ptrdiff_t>(whole));
  const fs::path last = group_at(granted.back());
  for (const fs::path& group : groups_) {
    const double share = group == base_ ? cores : cores - (whole - 1);
    set_quota(group, group == last && cores < whole ? std::optional{share} : std::nullopt);
  }
  if (resctrl_)
    set(*resctrl_ / "schemata", scale_schemata(read_text(fs::path{kResctrl} / "schemata"),
                                               cores / static_cast<double>(sites.size())));
  if (granted != granted_) {
    granted_ = granted;
    balance();
    for (const pid_t thread : threads()) std::ignore = set_affinity(cores_at(granted_), thread);
  }
  freeze(false);
}

std::vector<pid_t> Pen::threads() const {
  std::vector<pid_t> all;
  for (const fs::path& group : groups_) {
    for (const std::string& line :
         split(read_text(group / (freezer_.version == 1 ? "tasks" : "cgroup.threads")), '\n')) {
      // Zero is one from another namespace, and would mean this thread.
      if (const int thread = leading_number(line).value_or(0); thread > 0) all.push_back(thread);
    }
  }
  return all;
}

std::size_t Pen::balance() {
  std::vector<Runner> runners;
  for (const pid_t thread : threads()) {
    const ThreadStatus status = status_of({thread, thread});
    if (status.alive) runners.push_back({thread, status.core, status.runnable});
  }
  for (const auto& [thread, index] : spread(runners, granted_)) {
    const Site& site = granted_[index];
    if (groups_.size() > 1)
      std::ignore = write_text(group_at(site) / "cgroup.threads", std::to_string(thread));
    // It stays there, while the program still sees all the cores that it has.
    std::ignore = set_affinity({&site.core, 1}, thread);
    std::ignore = set_affinity(cores_at(granted_), thread);
  }
  return runners.size();
}

}  // namespace takt::colocation
