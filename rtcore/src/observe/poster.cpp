#include "observe/poster.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "linux/local_socket.hpp"
#include "observe/board.hpp"
#include "observe/tracepoints.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostReaders = 16;

template <class Row, class... Values>
void add_row(std::string& rows, std::string_view name, const Values&... values) {
  Row row{{}, field(values)...};
  name.copy(row.name.data(), row.name.size() - 1);
  rows.append(reinterpret_cast<const char*>(&row), sizeof row);
}

/// With its share of the lane's headroom.
Duration cpu_limit(const Task& task, const Lane& lane) {
  if (task.is_measured()) return -1ns;
  const Duration planned = task.wcet + lane.allowance + (task.reclaim ? lane.reclaimed : 0ns);
  if (lane.kind != Lane::Kind::framed || lane.need <= 0ns) return planned;
  return planned +
         std::max(lane.reservation.runtime - lane.need - lane.reclaimed, 0ns) / std::ssize(lane.tasks);
}

}  // namespace

Poster::Poster(const Stage& stage)
    : stage_{stage},
      listener_{listen_at(fmt::format("{}{}-{}", board::kSocketPrefix, ::getpid(), stage.id))},
      memory_{::memfd_create("takt-top", MFD_CLOEXEC)} {
  ::fchmod(memory_.get(), S_IRUSR);
}

TimePoint Poster::serve(const std::function<Report()>& snapshot) {
  std::erase_if(readers_, has_hung_up);
  const std::size_t known = readers_.size();
  for (std::size_t tries = 0; memory_ && tries < kMostReaders; ++tries) {
    Descriptor reader = accept_from(listener_);
    if (!reader) break;
    const uid_t user = peer_of(reader).user;
    if ((user == 0 || user == ::geteuid()) && readers_.size() < kMostReaders)
      readers_.push_back(std::move(reader));
  }
  const bool is_timed =
      std::ranges::any_of(readers_, [](const Descriptor& reader) { return await_readable(reader, 0ms); });
  stage_.is_timed.set(is_timed);
  if (readers_.empty()) return TimePoint::max();
  if (readers_.size() == known && Clock::now() < due_) return due_;
  post(snapshot());
  due_ = Clock::now() + (is_timed ? 20ms : 200ms) + 100us * std::ssize(stage_.set().tasks);
  for (std::size_t i = known; i < readers_.size(); ++i) send_descriptor(readers_[i], memory_);
  return due_;
}

void Poster::post(const Report& report) {
  const TaskSet& set = stage_.set();
  std::string rows;
  for (std::size_t i = 0; const TaskReport& seen : report.tasks) {
    const Task& task = set.tasks[i];
    const Lane& lane = stage_.plan().lanes[stage_.plan().tasks[i].lane];
    detail::Ledger& ledger = stage_.program->ledgers[i++];
    const GpuReport gpu = seen.gpu.value_or(GpuReport{});
    add_row<board::TaskRow>(rows, task.name, seen.core, task.relative_deadline(),
                            task.is_measured() ? -1ns : task.wcet, ledger.longest_cpu.get(), seen.released,
                            seen.completed, seen.skipped, seen.missed, seen.overruns, seen.response.p99,
                            seen.response.max, task.gpu.value_or(GpuBudget{}).budget, gpu.longest_job,
                            gpu.used, gpu.postponed, task.period, cpu_limit(task, lane), ledger.thread.get(),
                            ledger.timed_jobs.get(), ledger.timed_cpu.get(), ledger.recent_cpu.take(),
                            ledger.recent_response.take());
  }
  for (std::size_t i = 0; const ServerReport& seen : report.servers) {
    const ServerSpec& server = set.servers[i++];
    add_row<board::ServerRow>(rows, server.name, seen.core, server.budget, server.period, seen.cpu,
                              seen.completed, seen.unfinished, seen.refused, seen.response.p99);
  }
  for (const LockReport& lock : report.locks)
    add_row<board::LockRow>(rows, lock.name, lock.taken, lock.longest_hold, lock.longest_wait, lock.overlong,
                            lock.undeclared);

  board::Head head{board::kVersion,
                   0,
                   static_cast<std::int64_t>(report.scheduler),
                   report.duration.count(),
                   std::ssize(report.tasks),
                   std::ssize(report.servers),
                   std::ssize(report.locks)};
  const auto write_head = [&] {
    head.sequence = ++sequence_;
    std::ignore = ::pwrite(memory_.get(), &head, sizeof head, 0);
  };
  write_head();
  std::ignore = ::pwrite(memory_.get(), rows.data(), rows.size(), sizeof head);
  write_head();
}

}  // namespace takt
