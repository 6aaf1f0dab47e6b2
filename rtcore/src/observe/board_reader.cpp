#include "observe/board_reader.hpp"

#include <algorithm>

#include "observe/board.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

std::string text_of(const board::Name& name) { return printable(std::string_view{name.data(), name.size()}); }
std::optional<int> core_of(std::int64_t core) {
  return core >= 0 && core < kMostCores ? std::optional{static_cast<int>(core)} : std::nullopt;
}
std::uint64_t count_of(std::int64_t count) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(count, 0));
}
Duration time_of(std::int64_t time) { return std::clamp(Duration{time}, 0ns, kNever); }

template <class Row>
bool read_rows(const Descriptor& memory, off_t& offset, std::int64_t count, std::size_t most,
               std::vector<Row>& rows) {
  if (count < 0 || std::cmp_greater(count, most)) return false;
  rows.resize(static_cast<std::size_t>(count));
  const auto size = static_cast<off_t>(rows.size() * sizeof(Row));
  return ::pread(memory.get(), rows.data(), rows.size() * sizeof(Row),
                 std::exchange(offset, offset + size)) == size;
}

}  // namespace

std::string printable(std::string_view raw) {
  std::string text{raw.substr(0, raw.find('\0'))};
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

bool read_board(const Descriptor& memory, ExecutorStatus& status) {
  std::vector<board::Head> before;
  std::vector<board::Head> after;
  std::vector<board::TaskRow> tasks;
  std::vector<board::ServerRow> servers;
  std::vector<board::LockRow> locks;
  off_t offset = 0;
  off_t again = 0;
  if (!read_rows(memory, offset, 1, 1, before)) return false;
  const board::Head& head = before[0];
  if (head.version != board::kVersion || head.sequence % 2 != 0 ||
      count_of(head.scheduler) >= words(Scheduler{}).size() ||
      !read_rows(memory, offset, head.tasks, kMostTasks, tasks) ||
      !read_rows(memory, offset, head.servers, kMostServers, servers) ||
      !read_rows(memory, offset, head.locks, kMostLocks, locks) || !read_rows(memory, again, 1, 1, after) ||
      after[0].sequence != head.sequence)
    return false;

  status.scheduler = static_cast<Scheduler>(count_of(head.scheduler));
  status.duration = time_of(head.duration);
  for (const board::TaskRow& row : tasks) {
    TaskStatus& task = status.tasks.emplace_back();
    task.counts = {.name = text_of(row.name),
                   .core = core_of(row.core),
                   .released = count_of(row.released),
                   .completed = count_of(row.completed),
                   .skipped = count_of(row.skipped),
                   .missed = count_of(row.missed),
                   .overruns = count_of(row.overruns)};
    task.counts.response.p99 = time_of(row.p99);
    task.counts.response.max = time_of(row.longest);
    task.deadline = time_of(row.deadline);
    task.longest_cpu = time_of(row.longest_cpu);
    if (row.wcet > 0) task.wcet = time_of(row.wcet);
    task.gpu_budget = time_of(row.gpu_budget);
    task.detail.period = time_of(row.period);
    if (row.cpu_limit > 0) task.detail.cpu_limit = time_of(row.cpu_limit);
    task.detail.thread = static_cast<int>(std::clamp<std::int64_t>(row.thread, 0, INT32_MAX));
    task.detail.timed_jobs = count_of(row.timed_jobs);
    task.detail.timed_cpu = time_of(row.timed_cpu);
    task.detail.recent_cpu = time_of(row.recent_cpu);
    task.detail.recent_response = time_of(row.recent_response);
    if (row.gpu_budget > 0)
      task.counts.gpu = {.postponed = count_of(row.gpu_postponed),
                         .used = time_of(row.gpu_used),
                         .longest_job = time_of(row.gpu_longest)};
  }
  for (const board::ServerRow& row : servers) {
    ServerStatus& server = status.servers.emplace_back();
    server.counts = {text_of(row.name),        core_of(row.core),     count_of(row.completed),
                     count_of(row.unfinished), count_of(row.refused), 0,
                     time_of(row.cpu)};
    server.counts.response.p99 = time_of(row.p99);
    server.budget = std::max(time_of(row.budget), 1ns);
    server.period = time_of(row.period);
  }
  for (const board::LockRow& row : locks)
    status.locks.push_back({text_of(row.name), count_of(row.taken), count_of(row.overlong),
                            count_of(row.undeclared), time_of(row.longest_hold), time_of(row.longest_wait)});
  return true;
}

}  // namespace takt
