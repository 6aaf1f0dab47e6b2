#include "host/cpusets.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "linux/procfs.hpp"

namespace takt {
namespace {

constexpr std::string_view kPartitionPrefix = "takt.core";

/// A child cgroup with this prefix shows that takt added that core to its parent's cpuset.cpus.exclusive.
constexpr std::string_view kExclusivePrefix = "takt.exclusive";

/// The N of a `name` that is exactly `prefix` and N.
std::optional<int> parse_core_suffix(const std::string& name, std::string_view prefix) {
  const auto core = name.starts_with(prefix) ? leading_number(name.substr(prefix.size())) : std::nullopt;
  return core && name == fmt::format("{}{}", prefix, *core) ? core : std::nullopt;
}

std::vector<int> read_exclusive_cores(const fs::path& group) {
  return parse_core_list(read_text(group / "cpuset.cpus.exclusive"));
}

}  // namespace

std::optional<Cpusets> Cpusets::find() {
  const std::optional<Hierarchy> hierarchy = Hierarchy::with("cpuset");
  if (!hierarchy || (hierarchy->version == 1 && !is_there(hierarchy->root / "cpuset.cpus")))
    return std::nullopt;
  Cpusets found;
  found.version_ = hierarchy->version;
  found.root_ = found.home_ = hierarchy->root;
  found.own_ = hierarchy->version == 2 ? hierarchy->cgroup_of() : hierarchy->root;
  return found;
}

Descriptor Cpusets::lock() const {
  Descriptor folder = Descriptor::open(root_, O_RDONLY | O_DIRECTORY);
  while (::flock(folder.get(), LOCK_EX) < 0 && errno == EINTR) {
  }
  return folder;
}

fs::path Cpusets::kept_folder(int core) const {
  return root_ / fmt::format("{}{}.kept", kPartitionPrefix, core);
}

fs::path Cpusets::folder_of(int core) const {
  return is_there(kept_folder(core)) ? kept_folder(core)
                                     : home_ / fmt::format("{}{}", kPartitionPrefix, core);
}

std::vector<int> Cpusets::kept_cores() const {
  std::vector<int> cores;
  for (const int core : parse_core_list(read_text("/sys/devices/system/cpu/present"))) {
    if (is_there(kept_folder(core))) cores.push_back(core);
  }
  return cores;
}

/// A thread can only join a child of its process's cgroup. Since Linux 6.7 a core can be passed down to any
/// cgroup, so a service stays in its own. Before that a partition's parent had to be one, which leaves the
/// root.
void Cpusets::settle(const std::vector<int>& cores, Janitor& janitor) {
  if (own_ == root_) return;
  const bool uses_kept = std::ranges::any_of(cores, [&](int core) { return is_there(kept_folder(core)); });
  if (!uses_kept) enable_below(hierarchy(), home_, janitor);
  if (!uses_kept && is_there(root_ / "cpuset.cpus.isolated")) {
    home_ = own_;
    // Out of reach of whoever kills the whole service.
    std::ignore = write_text(root_ / "cgroup.procs", std::to_string(janitor.process()));
    return;
  }
  janitor.will_undo("move", ::getpid(), own_);
  write_setting(root_ / "cgroup.procs", std::to_string(::getpid()));
}

bool Cpusets::has_partition(int core) const { return is_there(folder_of(core)); }

fs::path Cpusets::partition_of(pid_t process, int core) const {
  Cpusets theirs = *this;
  theirs.home_ = hierarchy().cgroup_of(fmt::format("/proc/{}", process));
  return version_ == 2 && theirs.has_partition(core) ? theirs.folder_of(core) : fs::path{};
}

void Cpusets::partition(int core, Janitor& janitor) const {
  if (is_there(kept_folder(core))) return keep(core, janitor);
  create_partition(core, folder_of(core), janitor);
}

void Cpusets::keep(int core, Janitor& janitor) const {
  if (!is_there(kept_folder(core))) return create_partition(core, kept_folder(core), janitor);
  if (find_fault(core)) repair_partition(core);
}

std::optional<std::string> Cpusets::find_fault(int core) const {
  const fs::path directory = folder_of(core);
  using Settings = std::vector<std::pair<fs::path, std::string>>;
  const Settings expected_settings = version_ == 1
                                         ? Settings{{directory / "cpuset.cpus", std::to_string(core)},
                                                    {directory / "cpuset.cpu_exclusive", "1"},
                                                    {root_ / "cpuset.sched_load_balance", "0"}}
                                         : Settings{{directory / "cpuset.cpus", std::to_string(core)},
                                                    {directory / "cpuset.cpus.partition", "root"}};
  for (const auto& [file, expected] : expected_settings) {
    if (!is_there(file)) return file.string() + " does not exist";
    const std::string value = read_text(file);
    // A program that has used up its descriptors reads nothing, which shows no fault.
    if (value == expected || (value.empty() && !Descriptor::open(file, O_RDONLY))) continue;
    return fmt::format(R"({} is "{}", not "{}")", file.string(), value, expected);
  }
  return std::nullopt;
}

void Cpusets::repair_partition(int core) const { configure_partition(core, folder_of(core)); }

std::optional<fs::path> Cpusets::restore_process_cgroup() const {
  fs::path current = version_ == 2 ? hierarchy().cgroup_of() : home_;
  if (current == home_ || write_text(home_ / "cgroup.procs", "0")) return std::nullopt;
  return current;
}

std::vector<UndoStep> Cpusets::list_undo_steps() const {
  std::vector<UndoStep> steps;
  std::vector<fs::path> groups{root_};
  for (std::size_t index = 0; index < groups.size(); ++index) {
    const fs::path group = groups[index];
    for (const std::string& name : list_folder(group)) {
      const std::optional<int> partition_core = parse_core_suffix(name, kPartitionPrefix);
      const std::optional<int> core =
          partition_core ? partition_core : parse_core_suffix(name, kExclusivePrefix);
      if (!core) {
        // A partition below the top has its core in cpuset.cpus.exclusive of every ancestor.
        if (version_ == 2 && !read_exclusive_cores(group / name).empty()) groups.push_back(group / name);
        continue;
      }
      if (version_ == 1) steps.push_back({"balance", *core, root_});
      for (const fs::path& step : version_ == 2 ? hierarchy().path_to(group) : std::vector<fs::path>{})
        steps.push_back({"controller", *core, hierarchy().get_marker(step)});
      steps.push_back(partition_core ? UndoStep{"partition", *core, group / name}
                                     : UndoStep{"exclusive", *core, group});
    }
  }
  // The partitions have to be removed first, and the janitor goes from the last step to the first.
  std::ranges::stable_partition(steps, [](const UndoStep& step) { return step.name != "partition"; });
  return steps;
}

void Cpusets::release(int core, Janitor& janitor) const {
  janitor.will_undo(version_ == 1 ? "balance" : "controller", core,
                    version_ == 1 ? root_ : hierarchy().get_marker(root_));
  janitor.will_undo("partition", core, kept_folder(core));
}

std::vector<fs::path> Cpusets::doors(int core) const {
  if (version_ == 1) return {};
  return {root_ / "cgroup.procs", kept_folder(core) / "cgroup.threads"};
}

std::error_code Cpusets::join(int core, pid_t thread) const {
  return version_ == 2 && has_partition(core)
             ? write_text(folder_of(core) / "cgroup.threads", std::to_string(thread))
             : std::error_code{};
}

void Cpusets::create_partition(int core, const fs::path& directory, Janitor& janitor) const {
  if (version_ == 1) {
    janitor.will_undo("balance", core, root_);
  } else {
    enable_below(hierarchy(), home_, janitor);
    for (const fs::path& group : hierarchy().path_to(home_)) {
      if (group != root_ && std::ranges::count(read_exclusive_cores(group), core) == 0)
        janitor.will_undo("exclusive", core, group);
    }
  }
  janitor.will_undo("partition", core, directory);
  configure_partition(core, directory);
}

void Cpusets::configure_partition(int core, const fs::path& directory) const {
  if (version_ == 1) return configure_v1(core, directory);
  configure_v2(core, directory);
}

void Cpusets::configure_v1(int core, const fs::path& directory) const {
  const fs::path rest = root_ / "takt.rest";
  const std::string memory = read_text(root_ / "cpuset.mems");
  const bool has_rest = is_there(rest);
  if (has_rest || read_text(root_ / "cpuset.sched_load_balance") == "1") {
    std::vector<int> others = parse_core_list(read_text((has_rest ? rest : root_) / "cpuset.cpus"));
    std::erase(others, core);
    make_cgroup(rest);
    write_setting(rest / "cpuset.mems", memory);
    write_setting(rest / "cpuset.cpus", format_core_list(others));
  }
  make_cgroup(directory);
  write_setting(directory / "cpuset.mems", memory);
  write_setting(directory / "cpuset.cpus", std::to_string(core));
  require(write_text(directory / "cpuset.cpu_exclusive", "1"),
          fmt::format("make core {} exclusive, since another cpuset in {} has it", core, root_.string()));
  write_setting(root_ / "cpuset.sched_load_balance", "0");
}

void Cpusets::configure_v2(int core, const fs::path& directory) const {
  const fs::path parent = directory.parent_path();
  enable_controller(hierarchy(), parent);
  for (const fs::path& group : hierarchy().path_to(parent)) {
    std::vector<int> exclusive = read_exclusive_cores(group);
    if (group == root_ || std::ranges::count(exclusive, core) > 0) continue;
    exclusive.push_back(core);
    make_cgroup(group / fmt::format("{}{}", kExclusivePrefix, core));
    write_setting(group / "cpuset.cpus.exclusive", format_core_list(exclusive));
  }
  make_cgroup(directory);
  write_setting(directory / "cgroup.type", "threaded");
  // An invalid partition becomes valid only by way of "member".
  write_setting(directory / "cpuset.cpus.partition", "member");
  write_setting(directory / "cpuset.cpus", std::to_string(core));
  if (parent != root_) write_setting(directory / "cpuset.cpus.exclusive", std::to_string(core));
  write_setting(directory / "cpuset.cpus.partition", "root");
  // The write succeeds whatever the outcome.
  if (const std::string state = read_text(directory / "cpuset.cpus.partition"); state != "root") {
    throw Error{Error::Kind::machine, fmt::format("the kernel will not set core {} aside: {}", core, state)};
  }
  // At each reload systemd turns off the controllers that no unit asks for, which would destroy the
  // partition. The kernel refuses that (EBUSY) while a child cgroup has the controller on for its own
  // children.
  write_setting(directory / "cgroup.subtree_control", "+cpuset");
}

}  // namespace takt
