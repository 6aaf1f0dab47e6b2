#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <takt/task_set.hpp>

/// Reads and writes task files; docs/task-file.md describes them. Bad input throws an `Error` with one line
/// for each thing that is wrong: file, line, column, cause and fix.
namespace takt {

TaskSet load(const std::filesystem::path& file);

/// `origin` is what errors call the text.
TaskSet parse(std::string_view text, std::string_view origin = "<text>");

/// A task file that `parse` reads back as the same set. It leaves out what has its default.
std::string to_yaml(const TaskSet& set);

/// As in a task file: "200us", "0.2 ms".
Duration parse_duration(std::string_view text);

/// Likewise a number of bytes, such as "4GiB".
std::size_t parse_size(std::string_view text);

struct Import {
  TaskSet set{};
  std::vector<std::string> notes{};  ///< What was left out or approximated.
  /// Whether one of `notes` is about CPU time, a rate or blocking, so that a verdict on `set` does not hold
  /// for the workload.
  bool changes_load = false;
};

/// The threads of an rt-app workload that have a rate. Throws if it has none.
Import import_rt_app(const std::filesystem::path& file);

}  // namespace takt
