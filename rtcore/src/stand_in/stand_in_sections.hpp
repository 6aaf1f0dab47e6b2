#pragma once

#include <takt/executor.hpp>
#include <takt/locks.hpp>

namespace takt {

/// The lock sections of a stand-in job.
class StandInSections {
 public:
  StandInSections(const Executor& executor, const std::vector<Section>& sections, Duration room) {
    if (sections.empty()) return;
    const std::vector<std::string> names = lock_names(executor.tasks());
    for (const std::string& name : names) mutexes_.push_back(&executor.mutex(name));
    steps_ = lock_steps(sections, names, room);
    length_ = length_of(steps_);
  }

  [[nodiscard]] Duration length() const { return length_; }

  template <class Burn>
  void run(Burn burn) const {
    run_from(steps_.begin(), burn);
  }

 private:
  /// Up to the end of the section around `step`, which it returns.
  template <class Burn>
  std::vector<LockStep>::const_iterator run_from(std::vector<LockStep>::const_iterator step,
                                                 Burn& burn) const {
    for (; step != steps_.end() && step->takes; ++step) {
      const std::scoped_lock guard{*mutexes_[step->lock]};
      burn(step->then);
      step = run_from(step + 1, burn);
    }
    return step;
  }

  std::vector<Mutex*> mutexes_;
  std::vector<LockStep> steps_;
  Duration length_{};
};

}  // namespace takt
