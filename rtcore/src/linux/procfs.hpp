#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace takt {

struct ThreadId {
  pid_t process = 0;
  pid_t thread = 0;
};

struct ThreadStatus {
  std::string name{};
  bool alive = false;
  bool runnable = false;  ///< Throttled counts.
  int core = -1;          ///< Where it last ran.
};

std::vector<pid_t> threads_of(pid_t process);
std::vector<ThreadId> all_threads();
ThreadStatus status_of(ThreadId id);

/// The words of a line.
std::vector<std::string> split(const std::string& text, char separator = ' ');

/// The kernel's form for sets of cores: "0-2,5".
std::vector<int> parse_core_list(const std::string& text);
std::string format_core_list(const std::vector<int>& cores);

}  // namespace takt
