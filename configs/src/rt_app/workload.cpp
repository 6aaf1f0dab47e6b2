#include "rt_app/workload.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include <takt/error.hpp>
#include <takt/task_set.hpp>

#include "encoding.hpp"
#include "quantity.hpp"

namespace takt::rt_app {
namespace {

/// Without its comments, rt-app's dialect is YAML: that allows trailing commas and keys with no value.
std::string blank_comments(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '"') {
      for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\' ? 1U : 0U;
    } else if (const bool block = text.compare(at, 2, "/*") == 0; block || text.compare(at, 2, "//") == 0) {
      const std::size_t close = std::min(text.find(block ? "*/" : "\n", at + 2), text.size());
      for (const std::size_t end = std::min(close + (block ? 2 : 0), text.size()); at < end; ++at) {
        if (text[at] != '\n') text[at] = ' ';
      }
      --at;
    } else if (text[at] == '\t') {
      text[at] = ' ';
    }
  }
  return text;
}

using Entries = std::vector<std::pair<std::string_view, const YamlNode*>>;

Entries list_entries(const YamlNode& map) {
  Entries entries;
  for (std::size_t index = 0; map.kind == YamlNode::Kind::map && index + 1 < map.children.size(); index += 2)
    entries.emplace_back(map.children[index]->text, map.children[index + 1]);
  return entries;
}

/// The last, if `key` is repeated.
const YamlNode* find_value(const YamlNode& map, std::string_view key) {
  const YamlNode* last = nullptr;
  for (const auto& [name, value] : list_entries(map)) last = name == key ? value : last;
  return last;
}

std::string get_text(const YamlNode& map, std::string_view key, std::string_view default_text = {}) {
  const YamlNode* value = find_value(map, key);
  return value != nullptr ? value->text : std::string{default_text};
}

std::string name_wait_queue(std::string_view kind, std::string_view name) {
  return fmt::format("{} \"{}\"", kind, name);
}

class ThreadReader {
 public:
  ThreadReader(std::string_view origin, std::set<std::string>& mutexes)
      : origin_{origin}, mutexes_{mutexes} {}

  Thread read_thread(std::string_view name, const YamlNode& block, std::string_view default_policy) && {
    require_object(block, name);
    thread_.name = name;
    thread_.instance_count = std::max(get_integer(block, "instance", 1), 0);
    thread_.delay = get_duration(block, "delay");
    read_reservation(block, get_text(block, "policy", default_policy));
    if (const YamlNode* phases = find_value(block, "phases")) {
      read_phases(block, *phases);
    } else {
      // "loop" is then that of the only phase.
      if (const int loop_count = get_integer(block, "loop", -1); loop_count > 0)
        thread_.loop_count = loop_count;
      thread_.phases.push_back({.events = read_events(block, true), .cpus = read_cpus(block)});
    }
    if (!ignored_keys_.empty())
      thread_.differences.notes.insert(fmt::format("not carried over: {}", fmt::join(ignored_keys_, ", ")));
    return std::move(thread_);
  }

 private:
  [[noreturn]] void fail(const YamlNode& value, std::string_view key, std::string_view cause) const {
    throw Error{Error::Kind::input,
                locate(origin_, value.position, fmt::format("\"{}\" {}", excerpt(key), cause))};
  }

  void require_object(const YamlNode& value, std::string_view key) const {
    if (value.kind != YamlNode::Kind::map) fail(value, key, "must be an object");
  }

  [[nodiscard]] const std::string& to_name(const YamlNode& value, std::string_view key) const {
    if (value.kind != YamlNode::Kind::scalar) fail(value, key, "must be a string");
    return value.text;
  }

  [[nodiscard]] int to_integer(const YamlNode& value, std::string_view key) const {
    try {
      return read_integer(value.text);
    } catch (const BadValue& error) {
      fail(value, key, error.what());
    }
  }

  [[nodiscard]] Duration to_microseconds(const YamlNode& value, std::string_view key) const {
    return std::chrono::microseconds{std::max(to_integer(value, key), 0)};
  }

  [[nodiscard]] int get_integer(const YamlNode& map, std::string_view key, int default_value) const {
    const YamlNode* value = find_value(map, key);
    return value != nullptr ? to_integer(*value, key) : default_value;
  }

  [[nodiscard]] Duration get_duration(const YamlNode& map, std::string_view key,
                                      Duration default_value = {}) const {
    const YamlNode* value = find_value(map, key);
    const Duration duration = value != nullptr ? to_microseconds(*value, key) : Duration{};
    return duration > Duration{} ? duration : default_value;
  }

  [[nodiscard]] std::set<int> read_cpus(const YamlNode& block) const {
    std::set<int> cpus;
    const YamlNode* list = find_value(block, "cpus");
    if (list == nullptr) return cpus;
    if (list->kind != YamlNode::Kind::list) fail(*list, "cpus", "must be a list, like [0, 1]");
    for (const YamlNode* item : list->children) {
      const int cpu = to_integer(*item, "cpus");
      if (cpu < 0 || cpu >= kMostCores)
        fail(*item, "cpus", fmt::format("must be from 0 to {}", kMostCores - 1));
      cpus.insert(cpu);
    }
    return cpus;
  }

  void read_reservation(const YamlNode& block, std::string_view policy) {
    const bool is_enforced = policy == "SCHED_DEADLINE";
    // Those without "dl-" are the older spellings. With no runtime, only the deadline is of use.
    const Duration runtime =
        get_duration(block, "dl-runtime", is_enforced ? get_duration(block, "runtime") : Duration{});
    thread_.legacy_period = find_value(block, "exec") == nullptr ? get_duration(block, "period") : Duration{};
    const Duration period = get_duration(block, "dl-period", get_duration(block, "period"));
    const Duration deadline = get_duration(block, "dl-deadline", get_duration(block, "deadline"));
    if (is_enforced) {
      const Duration full_period = period > Duration{} ? period : runtime;
      thread_.reservation = {runtime, full_period, deadline > Duration{} ? deadline : full_period,
                             runtime > Duration{}};
    } else if (policy.empty()) {
      thread_.reservation = {runtime, period, deadline, false};
    } else if (runtime > Duration{}) {
      ignored_keys_.emplace("dl-runtime (the policy is not SCHED_DEADLINE)");
    }
  }

  void read_phases(const YamlNode& block, const YamlNode& phases) {
    require_object(phases, "phases");
    if (const int loop_count = get_integer(block, "loop", -1); loop_count >= 0)
      thread_.loop_count = loop_count;
    if (thread_.loop_count == 0) thread_.instance_count = 0;
    for (const auto& [key, value] : list_entries(block)) {
      if (!is_setting(key, true))
        ignored_keys_.insert(excerpt(key));  // rt-app runs no event beside "phases".
    }
    const std::set<int> thread_cpus = read_cpus(block);
    for (const auto& [name, phase_block] : list_entries(phases)) {
      require_object(*phase_block, name);
      if (thread_.has_endless_phase()) {
        ignored_keys_.emplace("the phases after an endless one (they never run)");
        break;
      }
      Phase phase{.events = read_events(*phase_block, false), .cpus = read_cpus(*phase_block)};
      if (phase.cpus.empty()) phase.cpus = thread_cpus;
      // rt-app counts an iteration before it compares the count with "loop", so 0 is endless too.
      const int loop_count = get_integer(*phase_block, "loop", 1);
      phase.loop_count = loop_count > 0 ? std::optional{loop_count} : std::nullopt;
      thread_.phases.push_back(std::move(phase));
    }
  }

  static bool is_setting(std::string_view key, bool is_thread) {
    static const std::set<std::string_view> kThreadSettings{
        "instance", "delay", "phases", "deadline", "dl-runtime", "dl-period", "dl-deadline"};
    return key == "loop" || key == "cpus" || key == "period" || (is_thread && kThreadSettings.contains(key));
  }

  /// rt-app knows an event by the start of its key, so "run0" and a second "run" are both runs.
  std::vector<Event> read_events(const YamlNode& block, bool is_thread) {
    std::vector<Event> events;
    for (const auto& [key, value] : list_entries(block)) {
      if (is_setting(key, is_thread) || (key == "sleep" && (value->text == "true" || value->text == "false")))
        continue;
      if (key.starts_with("mem") || key.starts_with("iorun")) {
        add_load_change(fmt::format("the CPU time of \"{}\" is unknown, and is left out", excerpt(key)));
      } else if (key.starts_with("fork")) {
        add_load_change(
            fmt::format("the threads that it forks from \"{}\" are left out", excerpt(value->text)));
      } else if (key == "lock_order" || key == "resources" || key.starts_with("dl-")) {
        add_load_change(
            fmt::format("\"{}\" is not carried over{}", excerpt(key), is_thread ? "" : " from a phase"));
      } else if (!read_timed_event(key, *value, events) && !read_synchronization_event(key, *value, events)) {
        ignored_keys_.insert(excerpt(key));
      }
    }
    // The grammar before 1.0 has "exec" and "period".
    if (const Duration period = get_duration(block, "period");
        period > Duration{} && find_value(block, "exec") != nullptr)
      events.push_back({Event::Kind::timer, period, "unique"});
    return events;
  }

  bool read_timed_event(std::string_view key, const YamlNode& value, std::vector<Event>& events) {
    if (key.starts_with("run") || key == "exec" || key.starts_with("sleep")) {
      if (const Duration duration = to_microseconds(value, key); duration > Duration{})
        events.push_back({key.starts_with("sleep") ? Event::Kind::sleep : Event::Kind::run, duration});
    } else if (key.starts_with("timer")) {
      require_object(value, key);
      if (const Duration period = get_duration(value, "period"); period > Duration{})
        events.push_back({Event::Kind::timer, period, get_text(value, "ref")});
      if (get_text(value, "mode").starts_with("absolute")) thread_.has_absolute_timer = true;
    } else if (key.starts_with("yield")) {
      events.push_back({Event::Kind::yield});
    } else {
      return false;
    }
    return true;
  }

  bool read_synchronization_event(std::string_view key, const YamlNode& value, std::vector<Event>& events) {
    using Kind = Event::Kind;
    const auto add_queue_event = [&](Kind kind, std::string_view queue_kind,
                                     std::string_view name) -> Event& {
      return events.emplace_back(Event{.kind = kind, .resource = name_wait_queue(queue_kind, name)});
    };
    if (key.starts_with("lock") || key.starts_with("unlock")) {
      if (const std::string& mutex = to_name(value, key);
          mutexes_.size() < kMostLocks || mutexes_.contains(mutex)) {
        mutexes_.insert(mutex);
        events.push_back({.kind = key.starts_with("lock") ? Kind::lock : Kind::unlock, .resource = mutex});
      } else {
        add_load_change(fmt::format("mutexes beyond the first {} are left out", kMostLocks));
      }
    } else if (key.starts_with("wait") || key.starts_with("sync")) {
      require_object(value, key);
      const std::string condition = get_text(value, "ref", "unknown");
      if (key.starts_with("sync")) add_queue_event(Kind::wake_one, "condition", condition);
      add_queue_event(Kind::wait, "condition", condition).mutex = get_text(value, "mutex", "unknown");
    } else if (key.starts_with("suspend")) {
      add_queue_event(Kind::wait, "condition", value.text).is_suspend = true;
    } else if (key.starts_with("signal") || key.starts_with("broad") || key.starts_with("resume")) {
      add_queue_event(key.starts_with("signal") ? Kind::wake_one : Kind::wake_all, "condition",
                      to_name(value, key));
    } else if (key.starts_with("sem_post") || key.starts_with("sem_wait")) {
      add_queue_event(key.starts_with("sem_post") ? Kind::wake_one : Kind::wait, "semaphore",
                      to_name(value, key));
    } else if (key.starts_with("barrier")) {
      add_queue_event(Kind::wake_all, "barrier", to_name(value, key));
      add_queue_event(Kind::wait, "barrier", value.text);
    } else {
      return false;
    }
    return true;
  }

  void add_load_change(std::string text) { thread_.differences.load_changes.insert(std::move(text)); }

  std::string_view origin_;
  std::set<std::string>& mutexes_;
  Thread thread_;
  std::set<std::string> ignored_keys_;
};

/// rt-app 1.0 suspends on the condition that the event names, and later versions on the thread's own name. A
/// workload is taken to be written for the version under which something resumes the thread.
void resolve_suspend_conditions(std::vector<Thread>& threads) {
  std::set<std::string> woken_queues;
  for (const Thread& thread : threads) {
    for (const Phase& phase : thread.phases) {
      for (const Event& event : phase.events) {
        if (is_wake_event(event)) woken_queues.insert(event.resource);
      }
    }
  }
  for (Thread& thread : threads) {
    for (Phase& phase : thread.phases) {
      for (Event& event : phase.events) {
        if (event.is_suspend && !woken_queues.contains(event.resource))
          event.resource = name_wait_queue("condition", thread.name);
      }
    }
  }
}

}  // namespace

std::vector<const Event*> list_steady_events(const Thread& thread, Event::Kind kind) {
  std::vector<const Event*> events;
  for (const Phase& phase :
       std::span{thread.phases}.last(thread.has_endless_phase() ? 1 : thread.phases.size())) {
    for (const Event& event : phase.events) {
      if (event.kind == kind) events.push_back(&event);
    }
  }
  return events;
}

bool has_steady_event(const Thread& thread, Event::Kind kind) {
  return !list_steady_events(thread, kind).empty();
}

Workload read_workload(const std::filesystem::path& file) {
  const std::string origin = file.string();
  const YamlTree tree{blank_comments(decode_text(read_file(file), origin)), origin};
  const YamlNode* global = find_value(tree.root(), "global");
  const std::string default_policy = global != nullptr ? get_text(*global, "default_policy") : "";
  Workload workload;
  std::set<std::string> mutexes;
  for (const auto& [section, value] : list_entries(tree.root())) {
    if (section != "tasks") {
      workload.ignored_sections.push_back(excerpt(section));
      continue;
    }
    for (const auto& [name, block] : list_entries(*value))
      workload.threads.push_back(ThreadReader{origin, mutexes}.read_thread(name, *block, default_policy));
  }
  resolve_suspend_conditions(workload.threads);
  return workload;
}

}  // namespace takt::rt_app
