#include "linux/procfs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "linux/file.hpp"

namespace takt {
namespace {

std::vector<pid_t> numbers_in(const fs::path& folder) {
  std::vector<pid_t> numbers;
  for (const std::string& name : list_folder(folder)) {
    if (const auto number = leading_number(name)) numbers.push_back(*number);
  }
  return numbers;
}

}  // namespace

std::vector<pid_t> threads_of(pid_t process) { return numbers_in(fmt::format("/proc/{}/task", process)); }

std::vector<ThreadId> all_threads() {
  std::vector<ThreadId> threads;
  for (const pid_t process : numbers_in("/proc")) {
    for (const pid_t thread : threads_of(process)) threads.push_back({process, thread});
  }
  return threads;
}

ThreadStatus status_of(ThreadId id) {
  // proc_pid_stat(5): the name is in brackets and may hold anything; the state is field 3 and the core
  // field 39.
  constexpr std::size_t kCoreField = 39 - 3;
  const std::string text = read_text(fmt::format("/proc/{}/task/{}/stat", id.process, id.thread));
  const std::size_t open = text.find('(');
  const std::size_t close = text.rfind(')');
  if (close == std::string::npos) return {};
  const std::vector<std::string> fields = split(text.substr(close + 1));
  if (fields.size() <= kCoreField) return {};
  return {text.substr(open + 1, close - open - 1), fields[0] != "Z", fields[0] == "R",
          leading_number(fields[kCoreField]).value_or(-1)};
}

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> words;
  std::istringstream stream{text};
  for (std::string word; std::getline(stream, word, separator);) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

std::vector<int> parse_core_list(const std::string& text) {
  std::vector<int> cores;
  for (const std::string& range : split(text, ',')) {
    const int last = leading_number(range.substr(range.find('-') + 1)).value_or(-1);
    for (int core = leading_number(range).value_or(0); core <= last; ++core) cores.push_back(core);
  }
  return cores;
}

std::string format_core_list(const std::vector<int>& cores) {
  return fmt::format("{}", fmt::join(cores, ","));
}

}  // namespace takt
