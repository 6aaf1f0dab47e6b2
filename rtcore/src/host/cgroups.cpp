#include "host/cgroups.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "host/janitor.hpp"
#include "linux/procfs.hpp"

namespace takt {
namespace {

bool has_word(const std::string& text, const std::string& word, char separator = ' ') {
  return std::ranges::count(split(text, separator), word) > 0;
}

}  // namespace

std::optional<Hierarchy> Hierarchy::with(const std::string& controller) {
  std::optional<Hierarchy> unified;
  for (const std::string& line : split(read_text("/proc/self/mounts"), '\n')) {
    const std::vector<std::string> mount = split(line);  // Source, folder, type, options.
    if (mount.size() < 4) continue;
    const fs::path root = mount[1];
    if (mount[2] == "cgroup" && has_word(mount[3], controller, ',')) return Hierarchy{controller, 1, root};
    if (mount[2] == "cgroup2" && !unified &&
        (controller == "freezer" || has_word(read_text(root / "cgroup.controllers"), controller)))
      unified = Hierarchy{controller, 2, root};
  }
  return unified;
}

fs::path Hierarchy::cgroup_of(const fs::path& thread) const {
  for (const std::string& line : split(read_text(thread / "cgroup"), '\n')) {
    // cgroups(7): "number:controllers:/path".
    const std::size_t names = line.find(':') + 1;
    const std::size_t end = line.find(":/", names);
    if (end == std::string::npos || end + 2 == line.size()) continue;
    const fs::path group = root / line.substr(end + 2);
    const bool is_this =
        version == 2 ? end == names : has_word(line.substr(names, end - names), controller, ',');
    if (is_this && is_there(group)) return group;
  }
  return root;
}

std::vector<fs::path> Hierarchy::path_to(const fs::path& group) const {
  std::vector<fs::path> chain{group};
  while (chain.back() != root) chain.push_back(chain.back().parent_path());
  std::ranges::reverse(chain);
  return chain;
}

void write_setting(const fs::path& file, const std::string& text) {
  require(write_text(file, text + '\n'), fmt::format("write {} to {}", text, file.string()));
}

void make_cgroup(const fs::path& group) {
  const std::error_code error = error_of(::mkdir(group.c_str(), 0755));
  if (error != std::errc::file_exists) require(error, "create " + group.string());
}

void enable_controller(const Hierarchy& hierarchy, const fs::path& group) {
  for (const fs::path& step : hierarchy.path_to(group)) {
    if (has_word(read_text(step / "cgroup.subtree_control"), hierarchy.controller)) continue;
    make_cgroup(hierarchy.get_marker(step));
    write_setting(step / "cgroup.subtree_control", "+" + hierarchy.controller);
  }
}

void enable_below(const Hierarchy& hierarchy, const fs::path& group, Janitor& janitor) {
  for (const fs::path& step : hierarchy.path_to(group))
    janitor.will_undo("controller", 0, hierarchy.get_marker(step));
  enable_controller(hierarchy, group);
}

}  // namespace takt
