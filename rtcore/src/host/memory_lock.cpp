#include "host/memory_lock.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <charconv>
#include <mutex>

#include "host/cgroups.hpp"
#include "linux/file.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

/// The lock is the whole process's, and the program may have taken it too.
struct Holders {
  std::mutex mutex;
  int count = 0;
  bool program_locked = false;
} holders;

/// The first number in `text`, or 0.
std::int64_t parse_first_number(std::string_view text) {
  std::int64_t value = 0;
  text.remove_prefix(std::min(text.find_first_of("0123456789"), text.size()));
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

/// The number in the line that starts with `field`, or 0.
std::int64_t read_field(const fs::path& file, std::string_view field) {
  for (const std::string& line : split(read_text(file), '\n')) {
    if (line.starts_with(field)) return parse_first_number(line);
  }
  return 0;
}

std::int64_t status_kib(std::string_view field) { return read_field("/proc/self/status", field); }

/// What populating the locked mappings would allocate. The fields are those of proc_pid_smaps(5).
std::int64_t count_unpopulated_kib() {
  std::int64_t total_kib = 0;
  std::int64_t mapping_kib = 0;
  bool is_anonymous = false;
  for (const std::string& line : split(read_text("/proc/self/smaps"), '\n')) {
    const auto has_text = [&](std::string_view text) { return line.find(text) != std::string::npos; };
    if (line.starts_with("Size:")) {
      mapping_kib = parse_first_number(line);
    } else if (line.starts_with("Rss:")) {
      mapping_kib -= parse_first_number(line);
    } else if (line.starts_with("VmFlags:")) {
      // Anonymous memory that cannot be written maps the shared zero page.
      if (has_text(" lo") && (has_text(" wr") || (has_text(" rd") && !is_anonymous)))
        total_kib += mapping_kib;
    } else if (has_text("-")) {
      is_anonymous = has_text(" 00:00 0");
    }
  }
  return total_kib;
}

struct AvailableMemory {
  std::int64_t kib = 0;
  std::string source;  ///< What sets the bound.
};

AvailableMemory read_available_memory() {
  AvailableMemory least{
      read_field("/proc/meminfo", "MemAvailable:") + read_field("/proc/meminfo", "SwapFree:"),
      "on this machine"};
  const std::optional<Hierarchy> hierarchy = Hierarchy::with("memory");
  if (!hierarchy) return least;
  const bool is_v1 = hierarchy->version == 1;
  for (const fs::path& group : hierarchy->path_to(hierarchy->cgroup_of())) {
    const fs::path limit_file = group / (is_v1 ? "memory.limit_in_bytes" : "memory.max");
    const std::int64_t limit_kib = read_field(limit_file, "") / 1024;
    if (limit_kib == 0) continue;  // "max", or no such file.
    std::int64_t used = read_field(group / (is_v1 ? "memory.usage_in_bytes" : "memory.current"), "");
    for (const char* reclaimable : {"active_file ", "inactive_file "})
      used -= read_field(group / "memory.stat", fmt::format("{}{}", is_v1 ? "total_" : "", reclaimable));
    if (const std::int64_t kib = limit_kib - used / 1024; kib < least.kib)
      least = {kib, "under " + limit_file.string()};
  }
  return least;
}

void require_available_memory() {
  const std::int64_t required_kib = count_unpopulated_kib();
  const AvailableMemory available = read_available_memory();
  if (required_kib <= std::max<std::int64_t>(available.kib, 0)) return;
  throw Error{Error::Kind::machine,
              fmt::format("cannot lock the process's memory: its mappings need {} MiB more, and {} MiB is "
                          "available {}; map less before start(), or accept page faults with "
                          "platform.lock_memory: false",
                          required_kib / 1024, available.kib / 1024, available.source)};
}

void lock_all_memory(int flags) {
  const std::error_code error = error_of(::mlockall(flags));
  if (!error) return;
  rlimit limits{};
  ::getrlimit(RLIMIT_MEMLOCK, &limits);
  throw Error{
      Error::Kind::machine,
      fmt::format("cannot lock the process's {} MiB of memory ({}): the memory-lock limit "
                  "(RLIMIT_MEMLOCK) is {} KiB; {}; or accept page faults with platform.lock_memory: false",
                  status_kib("VmSize") / 1024, error.message(), limits.rlim_max / 1024, MemoryLock::kFix)};
}

}  // namespace

std::optional<std::uint64_t> MemoryLock::limit() {
  rlimit limits{};
  ::getrlimit(RLIMIT_MEMLOCK, &limits);
  if (has_capability(CAP_IPC_LOCK) || limits.rlim_max == RLIM_INFINITY) return std::nullopt;
  return limits.rlim_max;
}

MemoryLock::MemoryLock() {
  const std::scoped_lock guard{holders.mutex};
  if (holders.count == 0) holders.program_locked = status_kib("VmLck") > 0;
  rlimit limits{};
  ::getrlimit(RLIMIT_MEMLOCK, &limits);
  limits.rlim_cur = limits.rlim_max;
  ::setrlimit(RLIMIT_MEMLOCK, &limits);

  // Under a limit, locking future memory too would make some later allocation fail out of the blue.
  const int flags = limit() ? MCL_CURRENT : MCL_CURRENT | MCL_FUTURE;
  // Populating more than fits would end in the OOM killer. MCL_ONFAULT populates nothing, and marks the
  // mappings that the second call will populate.
  lock_all_memory(flags | MCL_ONFAULT);
  try {
    require_available_memory();
    lock_all_memory(flags);
  } catch (...) {
    if (holders.count == 0 && !holders.program_locked) ::munlockall();
    throw;
  }
  ++holders.count;
}

MemoryLock::~MemoryLock() {
  const std::scoped_lock guard{holders.mutex};
  if (--holders.count == 0 && !holders.program_locked) ::munlockall();
}

}  // namespace takt
