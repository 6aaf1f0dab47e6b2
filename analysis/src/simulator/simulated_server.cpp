#include "simulator/simulated_server.hpp"

namespace takt {

SimulatedServer::SimulatedServer(World& world, const Lane& lane, std::size_t index)
    : world_{world},
      index_{index},
      arrivals_{world.set.servers[index], world.options.seed, index},
      pacer_{lane.wake_gap} {
  if (const auto& load = world.set.servers[index].load)
    lock_steps_ =
        lock_steps(world.set.servers[index].locks, world.locks.names(), load->work.value_or(Work{}).least);
  if (world.options.policy == Policy::edf) budget_ = detail::own_budget(world.set.servers[index], world.plan);
}

Step SimulatedServer::step(Duration now, bool beside_job) {
  if (Duration done{}; !sections_.is_done()) return sections_.next(world_.rules, done, kNever);
  arrivals_.admit(std::min(now, world_.end - 1ns));
  if (std::exchange(in_job_, false)) {
    ledger_.record(now - arrivals_.front().posted, false);
    arrivals_.pop();
    return {Step::Kind::next_job};
  }
  if (now >= world_.end) return {Step::Kind::exit};
  if (budget_) {
    budget_->refill(now);
    if (budget_->credit() <= 0ns) return {Step::Kind::idle, budget_->paid_off()};
  }
  if (overhead_ > 0ns || arrivals_.size() > 0) {
    in_job_ = arrivals_.size() > 0;
    if (in_job_) sections_.begin(lock_steps_);
    const Duration work =
        in_job_ ? world_.rules.dispatch() + arrivals_.front().work - length_of(lock_steps_) : 0ns;
    return {Step::Kind::compute, std::exchange(overhead_, 0ns) + work};
  }
  if (arrivals_.next() >= world_.end) return {Step::Kind::exit};
  return {Step::Kind::idle, beside_job && now < pacer_.allowed() ? pacer_.allowed() : arrivals_.next()};
}

void SimulatedServer::woke(Duration now) {
  pacer_.woke(now);
  overhead_ = world_.rules.overhead;
}

void SimulatedServer::ran(Duration from, Duration to, Duration used) {
  if (budget_) budget_->charge(used);
  cpu_ += std::clamp(world_.end - from, 0ns, used);
  if (world_.options.timeline != nullptr) world_.add_slice(world_.set.tasks.size() + index_, from, to);
}

void SimulatedServer::cut_off() {
  arrivals_.admit(world_.end - 1ns);
  ServerReport& report = world_.servers[index_] = ledger_.read(world_.set.servers[index_]);
  report.core = world_.plan.lanes[world_.plan.servers[index_].lane].core;
  report.unfinished = arrivals_.size();
  report.refused = arrivals_.refused();
  report.cpu = cpu_;
}

}  // namespace takt
