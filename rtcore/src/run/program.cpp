#include "run/program.hpp"

#include <fmt/format.h>

namespace takt {

void Failures::keep(std::size_t task, bool fatal) noexcept {
  Slot& slot = slots_[task];
  if (!slot.filled) {
    slot.exception = std::current_exception();
    slot.filled = true;
  }
  std::size_t none = kNone;
  if (fatal) first_fatal_.compare_exchange_strong(none, task);
}

std::string Failures::describe(std::size_t task) const {
  const std::size_t tasks = set_.tasks.size();
  const std::string who = task < tasks    ? fmt::format("task \"{}\"", set_.tasks[task].name)
                          : task == tasks ? "the miss handler"
                                          : fmt::format("server \"{}\"", set_.servers[task - tasks - 1].name);
  try {
    std::rethrow_exception(slots_[task].exception);
  } catch (const std::exception& error) {
    return fmt::format("{} threw: {}", who, error.what());
  } catch (...) {
    return who + " threw something that is not a std::exception";
  }
}

void Failures::rethrow() const {
  const std::size_t task = first_fatal_;
  if (task == kNone) return;
  const std::string message = describe(task);
  try {
    std::rethrow_exception(slots_[task].exception);
  } catch (...) {
    std::throw_with_nested(Error{Error::Kind::task, message});
  }
}

std::vector<std::string> Failures::notes() const {
  std::vector<std::string> notes;
  for (std::size_t task = 0; task < slots_.size(); ++task) {
    if (!slots_[task].filled) continue;
    notes.push_back(fmt::format("{} stopped when {}",
                                task == first_fatal_       ? "The run"
                                : task > set_.tasks.size() ? "A server"
                                                           : "A task",
                                describe(task)));
  }
  return notes;
}

void report_miss(Program& program, Failures& failures, const Task& task, const Miss& miss) noexcept {
  if (task.on_miss == OnMiss::stop) program.stop.request();
  try {
    if (program.on_miss) program.on_miss(miss);
  } catch (...) {
    failures.keep_from_handler();
    program.stop.request();
  }
}

void report_timeout(Program& program, Failures& failures, const Task& task, TimePoint time) noexcept {
  report_miss(program, failures, task,
              {task.name, time - task.timeout.value_or(Duration{}), time, false, true});
}

}  // namespace takt
