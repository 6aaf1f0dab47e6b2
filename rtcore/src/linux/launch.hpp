#pragma once

#include <fcntl.h>
#include <spawn.h>

#include <optional>
#include <string>
#include <system_error>
#include <vector>

namespace takt {

/// Starts a program with no signal blocked, and without the fork that would write-protect an executor's
/// memory. The steps on its descriptors are taken in the order of the calls.
class Launch {
 public:
  Launch() { ::posix_spawn_file_actions_init(&files_); }
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;
  ~Launch() { ::posix_spawn_file_actions_destroy(&files_); }

  void give(int ours, int theirs) { ::posix_spawn_file_actions_adddup2(&files_, ours, theirs); }
  void silence(int number) { ::posix_spawn_file_actions_addopen(&files_, number, "/dev/null", O_RDWR, 0); }
  void close(int number) { ::posix_spawn_file_actions_addclose(&files_, number); }
  void close_from(int number) { ::posix_spawn_file_actions_addclosefrom_np(&files_, number); }

  /// `flags` are posix_spawn's. The environment is by default this process's.
  [[nodiscard]] std::error_code start(pid_t& process, std::vector<std::string> words, int flags,
                                      std::optional<std::vector<std::string>> environment = {}) const;

 private:
  posix_spawn_file_actions_t files_{};
};

}  // namespace takt
