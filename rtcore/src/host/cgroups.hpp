#pragma once

#include "linux/file.hpp"

namespace takt {

/// The cgroup hierarchy that has some controller.
struct Hierarchy {
  /// The freezer counts as one under cgroup v2 too, where every cgroup has it.
  static std::optional<Hierarchy> with(const std::string& controller);

  /// The cgroup of a thread, given its folder in /proc.
  [[nodiscard]] fs::path cgroup_of(const fs::path& thread = "/proc/self") const;

  /// From the root down to `group`.
  [[nodiscard]] std::vector<fs::path> path_to(const fs::path& group) const;

  /// The child cgroup that shows that takt turned the controller on in `group`.
  [[nodiscard]] fs::path get_marker(const fs::path& group) const {
    return group / ("takt.enabled." + controller);
  }

  std::string controller{};
  int version = 2;
  fs::path root{};
};

class Janitor;

/// These throw the machine's refusal.
void write_setting(const fs::path& file, const std::string& text);
void make_cgroup(const fs::path& group);

/// Under cgroup v2, turns the controller on for the children of `group`, and leaves a marker wherever it was
/// off.
void enable_controller(const Hierarchy& hierarchy, const fs::path& group);

/// The same, until takt has no more use for the controller.
void enable_below(const Hierarchy& hierarchy, const fs::path& group, Janitor& janitor);

}  // namespace takt
