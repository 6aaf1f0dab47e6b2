#include "simulator/chain_meter.hpp"

#include <utility>

namespace takt {

ChainMeter::ChainMeter(const TaskSet& set) : set_{set}, places_(set.chains.empty() ? 0 : set.tasks.size()) {
  for (const auto& tasks : chain_tasks(set)) {
    for (std::size_t stage = 0; stage < tasks.size(); ++stage)
      places_[tasks[stage]].push_back({chains_.size(), stage});
    Measured& chain = chains_.emplace_back();
    chain.stages.resize(tasks.size());
    for (const std::size_t task : tasks) chain.begins = std::max(chain.begins, set.tasks[task].offset);
  }
}

void ChainMeter::start(std::size_t task, Duration release, Duration now) {
  for (const auto& [index, stage] : places_[task]) {
    Measured& chain = chains_[index];
    Data& held = chain.stages[stage].held;
    if (stage == 0) {
      // The longest wait is that of a change which the last job has just missed.
      const Duration before = std::exchange(chain.last_sample, now);
      held = {now, set_.tasks[task].is_event() ? release : before};
    } else {
      Data& input = chain.stages[stage - 1].written;
      held = {input.sampled, std::exchange(input.change, kNever)};
    }
  }
}

void ChainMeter::finish(std::size_t task, Duration now) {
  for (const auto& [index, stage] : places_[task]) {
    Measured& chain = chains_[index];
    auto& [held, written] = chain.stages[stage];
    written = {held.sampled, std::min(written.change, held.change)};
    if (stage + 1 < chain.stages.size()) continue;
    if (held.sampled != kNever && held.sampled >= chain.begins) chain.age.record(now - held.sampled);
    if (held.change == kNever || held.change < chain.begins) continue;
    chain.reaction.record(now - held.change);
    if (now - held.change > set_.chains[index].deadline.value_or(kNever)) ++chain.missed;
  }
}

std::vector<ChainReport> ChainMeter::read() const {
  std::vector<ChainReport> reports;
  reports.reserve(chains_.size());
  for (const Measured& chain : chains_)
    reports.push_back(
        {set_.chains[reports.size()].name, chain.missed, chain.reaction.read(), chain.age.read()});
  return reports;
}

}  // namespace takt
