#include "host/core_locks.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <thread>

#include <takt/time.hpp>

#include "host/occupants.hpp"
#include "host/topology.hpp"
#include "linux/procfs.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// Empty if the process that took the lock has ended, and its janitor has it now.
/// proc_locks(5): "1: FLOCK ADVISORY WRITE pid major:minor:inode 0 EOF".
std::optional<pid_t> find_lock_holder(const fs::path& directory) {
  struct stat file{};
  ::stat(directory.c_str(), &file);
  const std::string identity =
      fmt::format("{:02x}:{:02x}:{}", major(file.st_dev), minor(file.st_dev), file.st_ino);
  for (const std::string& line : split(read_text("/proc/locks"), '\n')) {
    const std::vector<std::string> fields = split(line);
    if (fields.size() <= 5 || fields[5] != identity) continue;
    const pid_t process = leading_number(fields[4]).value_or(0);
    if (status_of({process, process}).alive) return process;
  }
  return std::nullopt;
}

/// Returns `l_type` as fcntl(2) leaves it. A `length` of 0 means the rest of the file.
int control_byte_range(const Descriptor& file, int command, short type, off_t start, off_t length) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = start;
  range.l_len = length;
  return ::fcntl(file.get(), command, &range) < 0 ? F_UNLCK : range.l_type;
}

}  // namespace

/// Closing is not enough while a child that the program forked has the descriptors too.
CoreLocks::~CoreLocks() {
  for (const Descriptor& file : descriptors_) {
    control_byte_range(file, F_OFD_SETLK, F_UNLCK, 0, 0);
    ::flock(file.get(), LOCK_UN);
  }
}

void CoreLocks::open_namespaces() {
  for (const char* path : {"/proc/self/ns/user", "/proc/self/ns/time"}) {
    if (!is_there(path)) continue;  // Each is a kernel build option.
    Descriptor file = Descriptor::open(path, O_RDONLY);
    require(error_of(file.get()), fmt::format("open {}", path));
    descriptors_.push_back(std::move(file));
  }
  namespace_count_ = descriptors_.size();
}

/// A namespace's file is read-only, which allows only read locks. So a program read-locks byte 2 × `core` to
/// share the core or the next byte to own it, and then looks for others' locks. Of two that race, both may
/// fail, but both cannot succeed.
CoreLocks::Conflict CoreLocks::try_acquire(int core, bool is_shared) {
  if (descriptors_.empty()) open_namespaces();
  Descriptor directory = Descriptor::open(core_folder(core), O_RDONLY | O_DIRECTORY);
  require(error_of(directory.get()), "open " + core_folder(core).string());
  if (::flock(directory.get(), (is_shared ? LOCK_SH : LOCK_EX) | LOCK_NB) < 0 && errno == EWOULDBLOCK)
    return Conflict::same_sysfs;

  const auto namespaces = get_descriptors().first(namespace_count_);
  const off_t shared_byte = off_t{2} * core;
  const off_t exclusive_byte = shared_byte + 1;
  const auto has_other_lock = [](const Descriptor& file, off_t byte) {
    return control_byte_range(file, F_OFD_GETLK, F_WRLCK, byte, 1) != F_UNLCK;
  };
  const bool has_conflict = std::ranges::any_of(namespaces, [&](const Descriptor& file) {
    control_byte_range(file, F_OFD_SETLK, F_RDLCK, is_shared ? shared_byte : exclusive_byte, 1);
    return has_other_lock(file, exclusive_byte) || (!is_shared && has_other_lock(file, shared_byte));
  });
  if (has_conflict) {
    for (const Descriptor& file : namespaces) control_byte_range(file, F_OFD_SETLK, F_UNLCK, shared_byte, 2);
    return Conflict::other_sysfs;
  }
  descriptors_.push_back(std::move(directory));
  return Conflict::none;
}

bool CoreLocks::try_lock_core(int core) { return try_acquire(core, false) == Conflict::none; }

void CoreLocks::lock_core(int core, bool is_shared) {
  for (const TimePoint start = Clock::now();; std::this_thread::sleep_for(10ms)) {
    const Conflict conflict = try_acquire(core, is_shared);
    if (conflict == Conflict::none) return;
    const bool is_in_container = conflict == Conflict::other_sysfs;
    const std::optional<pid_t> holder = is_in_container ? std::nullopt : find_lock_holder(core_folder(core));
    if (Clock::now() < start + (holder || is_in_container ? 1s : 10s)) continue;
    throw Taken{fmt::format("core {} is taken by {}{}; stop it, or choose another core", core,
                            holder ? describe_process(*holder) : "another takt program",
                            is_in_container ? " in a different container or network namespace" : "")};
  }
}

bool is_core_locked(int core) { return !CoreLocks{}.try_lock_core(core); }

}  // namespace takt
