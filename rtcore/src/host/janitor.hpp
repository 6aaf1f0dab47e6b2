#pragma once

#include <span>

#include "linux/file.hpp"
#include "linux/futex.hpp"
#include "linux/thread.hpp"

namespace takt {

/// A path in `parent` that nobody can guess, for `Janitor::make_folder`.
fs::path unused_path(const fs::path& parent, std::string_view prefix);

/// A process that undoes takt's changes to the machine when this object is destroyed or the program dies.
/// It is a shell running janitor.sh: a fork would write-protect the program's memory, and a helper binary
/// would have to be installed beside every program.
class Janitor {
 public:
  /// It holds `locks` until it is done, so that the next run waits for it.
  Janitor(const fs::path& cpuset_root, std::span<const Descriptor> locks);
  Janitor(const Janitor&) = delete;
  Janitor& operator=(const Janitor&) = delete;
  ~Janitor();

  /// Call this before making the change. The steps are janitor.sh's.
  void will_undo(std::string_view step, int argument, const fs::path& path);

  /// Makes a folder that only its owner can enter, once the step that removes it is known.
  void make_folder(std::string_view step, int argument, const fs::path& folder);

  /// There are no more steps. From now on the janitor learns of the program's death at once, rather than when
  /// its last throttled thread or forked child has gone.
  void seal();

  /// The changes are to stay.
  void keep() { farewell_ = "keep\n"; }

  [[nodiscard]] pid_t process() const { return process_; }

 private:
  Descriptor socket_;
  pid_t process_ = 0;
  std::string_view farewell_ = "done\n";
  Futex keeper_state_;
  std::optional<Thread> keeper_;
};

}  // namespace takt
