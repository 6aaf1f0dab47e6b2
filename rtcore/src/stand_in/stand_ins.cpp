#include <thread>

#include <takt/clock.hpp>
#include <takt/executor.hpp>

#include "stand_in/stand_in_service.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

class StandIn {
 public:
  StandIn(Executor& executor, std::uint64_t seed, std::size_t index)
      : executor_{&executor},
        task_{executor.tasks().tasks[index]},
        seed_{seed},
        index_{index},
        sections_{executor, task_.locks, task_.is_measured() ? kNever : task_.wcet} {
    if (!task_.is_event()) return;
    event_ = executor.event(task_.name);
    event_->release();
  }

  void operator()(Job& job) {
    // As from a device with a clock of its own. The events that this job was too late for are left out.
    if (event_)
      event_->release(job.release +
                      task_.period * (std::max(get_current_time() - job.release, 0ns) / task_.period + 1));
    const auto burn = [&](Duration length) { burner_.burn(length, [&] { return job.cancelled(); }); };
    const Duration work = std::max(stand_in_work(task_, seed_, index_, job.index) - sections_.length(), 0ns);
    sections_.run(burn);
    if (!task_.may_sleep()) return burn(work);
    burn(work / 2);
    std::this_thread::sleep_for(task_.waits);
    if (task_.gpu && executor_->accelerator() != nullptr) executor_->accelerator()->stand_in(index_);
    burn(work - work / 2);
  }

 private:
  Executor* executor_;
  Task task_;
  std::uint64_t seed_;
  std::size_t index_;
  StandInSections sections_;
  std::optional<Event> event_;
  Burner burner_;
};

bool does_nothing(const Task& task) {
  return !task.may_sleep() && !task.is_event() && task.locks.empty() &&
         (task.work ? task.work->most == 0ns : task.is_measured());
}

}  // namespace

void bind_stand_ins(Executor& executor, std::uint64_t seed) {
  const TaskSet& set = executor.tasks();
  for (std::size_t index = 0; index < set.tasks.size(); ++index) {
    if (does_nothing(set.tasks[index])) {
      executor.on(set.tasks[index].name, [] {});
    } else {
      executor.on(set.tasks[index].name, StandIn{executor, seed, index});
    }
  }
  bind_stand_in_servers(executor, seed);
}

void bind_stand_in_servers(Executor& executor, std::uint64_t seed) {
  const TaskSet& set = executor.tasks();
  for (std::size_t index = 0; index < set.servers.size(); ++index)
    executor.attach(set.servers[index].name,
                    std::make_shared<StandInService>(executor, set.servers[index], seed, index));
}

}  // namespace takt
