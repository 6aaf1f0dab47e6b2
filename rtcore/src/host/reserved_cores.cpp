#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include <takt/machine.hpp>

#include "host/core_locks.hpp"
#include "host/cpusets.hpp"
#include "host/kernel_settings.hpp"
#include "host/stale_state.hpp"
#include "host/topology.hpp"
#include "linux/procfs.hpp"

namespace takt {
namespace {

Cpusets require_cpusets() {
  auto cpusets = Cpusets::find();
  if (!cpusets) throw Error{Error::Kind::machine, "no cgroup hierarchy has the cpuset controller"};
  require(error_of(::access(cpusets->root().c_str(), W_OK)),
          fmt::format("change {} (run this as root)", cpusets->root().string()));
  return *cpusets;
}

uid_t user_id(const std::string& name) {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  ::getpwnam_r(name.c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found != nullptr) return found->pw_uid;
  if (const auto number = leading_number(name); number && std::to_string(*number) == name)
    return static_cast<uid_t>(*number);
  throw Error{Error::Kind::input, fmt::format("there is no user named \"{}\"", name)};
}

void give(const fs::path& file, uid_t user) {
  require(error_of(::chown(file.c_str(), user, static_cast<gid_t>(-1))),
          "change the owner of " + file.string());
}

void lock_all(std::vector<int>& cores, CoreLocks& locks) {
  std::ranges::sort(cores);
  cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  for (const int core : cores) locks.lock_core(core);
}

/// The files that a program needs to run on a reserved core with deep idle states off.
void give_access(const Cpusets& cpusets, int core, uid_t user) {
  for (const fs::path& file : cpusets.doors(core)) give(file, user);
  if (is_there(kIdleLatencyDevice)) give(kIdleLatencyDevice, user);
}

/// Also those whose partition is no longer in effect.
std::vector<int> list_kept_cores() {
  const auto cpusets = Cpusets::find();
  return cpusets ? cpusets->kept_cores() : std::vector<int>{};
}

}  // namespace

void reserve_cores(const std::vector<int>& cores, const std::optional<std::string>& user) {
  require_online(cores, Error::Kind::input);
  std::vector<int> left = online_cores();
  for (const int core : cores) std::erase(left, core);
  for (const int core : list_kept_cores()) std::erase(left, core);
  if (left.empty())
    throw Error{Error::Kind::input, "at least one core has to stay with the rest of the system"};
  const uid_t owner = user ? user_id(*user) : 0;

  const Cpusets cpusets = require_cpusets();
  std::vector<int> wanted = cores;
  remove_stale_state();
  CoreLocks locks;
  lock_all(wanted, locks);
  Janitor janitor{cpusets.root(), locks.get_descriptors()};
  const Descriptor lock = cpusets.lock();
  for (const int core : wanted) cpusets.keep(core, janitor);
  for (const int core : user ? wanted : std::vector<int>{}) give_access(cpusets, core, owner);
  janitor.keep();
}

void release_cores(std::vector<int> cores) {
  const std::vector<int> reserved = list_kept_cores();
  if (cores.empty()) cores = reserved;
  for (const int core : cores) {
    if (std::ranges::count(reserved, core) == 0)
      throw Error{Error::Kind::input, fmt::format("core {} is not reserved", core)};
  }
  if (cores.empty()) return;
  const Cpusets cpusets = require_cpusets();
  CoreLocks locks;
  lock_all(cores, locks);
  if (cores.size() == reserved.size()) give_access(cpusets, cores.front(), 0);
  Janitor janitor{cpusets.root(), locks.get_descriptors()};
  for (const int core : cores) cpusets.release(core, janitor);
}

std::vector<int> reserved_cores() {
  const auto cpusets = Cpusets::find();
  if (!cpusets) return {};
  std::vector<int> cores = cpusets->kept_cores();
  std::erase_if(cores, [&](int core) { return cpusets->find_fault(core).has_value(); });
  return cores;
}

}  // namespace takt
