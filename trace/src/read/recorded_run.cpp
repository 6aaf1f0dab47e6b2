#include "read/recorded_run.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <takt/locks.hpp>
#include <takt/task_file.hpp>

#include "observe/tracepoints.hpp"

namespace takt {
namespace {

using Kind = TraceEvent::Kind;

/// The pieces of a description come in order, but some may be lost, and those of two may be mixed.
class RunFinder {
 public:
  RunFinder(const std::string& name, std::size_t number) : name_{name}, number_{number} {}

  /// False once it has all.
  bool take(const TraceEvent& event) {
    has_events_ = true;
    if (event.kind == Kind::plan && std::ranges::count(ids_, event.run) == 0) ids_.push_back(event.run);
    if (number_ - 1 >= ids_.size() || event.run != ids_[number_ - 1]) return true;
    Plan& plan = run_.plan;
    if (event.kind == Kind::plan) take_head(event);
    if (event.kind == Kind::plan_file && event.count(0) == file_.size()) file_ += event.text;
    if (event.kind == Kind::plan_lane && event.count(0) == plan.lanes.size() && event.count(0) < lanes_) {
      plan.lanes.push_back(
          {.name = std::string{event.text},
           .core = event.numbers[1] >= 0 ? std::optional{static_cast<int>(event.numbers[1])} : std::nullopt,
           .reservation = {event.time(3), event.time(4), event.time(5)},
           .priority = static_cast<int>(event.numbers[6])});
      run_.threads.push_back(event.numbers[2]);
    }
    if (event.kind == Kind::plan_task && event.count(0) == plan.tasks.size() &&
        event.count(1) < plan.lanes.size()) {
      plan.lanes[event.count(1)].tasks.push_back(plan.tasks.size());
      plan.lanes[event.count(1)].allowance = event.time(3);
      plan.tasks.push_back(
          {event.count(1), event.numbers[2] >= 0 ? std::optional{event.time(2)} : std::nullopt});
    }
    return !is_whole();
  }

  RecordedRun finish(const EventStream& stream) && {
    if (stream.is_cut_off && !is_whole())
      fail("it is cut off or damaged before the run's plan, so nothing in it can be read");
    if (!has_events_)
      fail("it has no events of takt's. Was the provider enabled, as by `lttng enable-event -u 'takt:*'`?");
    if (!ids_.empty() && number_ - 1 >= ids_.size())
      fail(fmt::format("there is no run {}; it has {}", number_, ids_.size()));
    if (!is_whole())
      fail("it does not hold the run's plan, which is repeated every second; record for longer");
    run_.set = parse(file_, name_ + " (its task file)");
    run_.locks = lock_names(run_.set);
    Plan& plan = run_.plan;
    if (plan.tasks.size() - run_.set.tasks.size() > 1 || plan.lanes.size() < run_.set.servers.size())
      fail("its plan does not fit its task file");
    // The servers' lanes come last.
    for (std::size_t lane = plan.lanes.size() - run_.set.servers.size(); lane < plan.lanes.size(); ++lane) {
      plan.lanes[lane].server = plan.servers.size();
      plan.servers.push_back({lane});
    }
    return std::move(run_);
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw Error{Error::Kind::input, fmt::format("{}: {}", name_, cause)};
  }

  void take_head(const TraceEvent& event) {
    if (event.numbers[0] != kTraceVersion)
      fail(fmt::format("it has version {} of the format, and this takt reads {}; use a newer one",
                       event.numbers[0], kTraceVersion));
    const auto schedulers = words(Scheduler{});
    const auto scheduler = std::ranges::find(schedulers, event.text);
    if (scheduler == schedulers.end()) fail("its plan names no known scheduler");
    if (event.time(1) < Duration{} || event.time(1) > kNever / 8) fail("its plan is damaged");
    run_.id = event.run;
    run_.epoch = event.time(1);
    run_.plan.admitted = event.numbers[2] != 0;
    run_.plan.scheduler = static_cast<Scheduler>(scheduler - schedulers.begin());
    lanes_ = event.count(3);
    tasks_ = event.count(4);
    file_size_ = event.count(5);
  }

  [[nodiscard]] bool is_whole() const {
    return lanes_ > 0 && run_.plan.lanes.size() == lanes_ && run_.plan.tasks.size() == tasks_ &&
           file_.size() == file_size_;
  }

  const std::string& name_;
  std::size_t number_;
  bool has_events_ = false;
  std::vector<std::int64_t> ids_;
  RecordedRun run_;
  std::string file_;
  std::uint64_t lanes_ = 0;
  std::uint64_t tasks_ = 0;
  std::uint64_t file_size_ = 0;
};

}  // namespace

RecordedRun find_run(const EventStream& stream, std::size_t number) {
  RunFinder finder{stream.name, number};
  stream.play(
      {[&](const TraceEvent& event) { return finder.take(event); }, [](std::uint64_t, std::uint64_t) {}});
  return std::move(finder).finish(stream);
}

}  // namespace takt
