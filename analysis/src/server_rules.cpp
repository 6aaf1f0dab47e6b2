#include <cmath>

#include <takt/detail/server_rules.hpp>

#include "draw.hpp"

namespace takt::detail {

std::optional<PeriodicBudget> own_budget(const ServerSpec& server, const Plan& plan) {
  const bool kernel_keeps_it = plan.scheduler != Scheduler::fifo && plan.scheduler != Scheduler::none;
  if (kernel_keeps_it || server.reclaim) return std::nullopt;
  return PeriodicBudget{server.budget, server.period};
}

Arrivals::Arrivals(const ServerSpec& server, std::uint64_t seed, std::size_t index)
    : seed_{seed}, stream_{2 * (kMostTasks + index)} {
  if (!server.load) return;
  gap_ = server.load->gap;
  work_ = server.load->work.value_or(Work{});
  jobs_.resize(static_cast<std::size_t>(server.queue));
  next_ = 0ns;
  draw_next();
}

void Arrivals::draw_next() noexcept {
  constexpr Duration kSteps{Duration::rep{1} << 52};
  const double even = static_cast<double>((draw(kSteps - 1ns, seed_, stream_, ++drawn_) + 1ns).count()) /
                      static_cast<double>(kSteps.count());
  next_ =
      std::min(next_ + Duration{std::llround(-std::log(even) * static_cast<double>(gap_.count()))}, kNever);
}

void Arrivals::admit(Duration now) noexcept {
  for (; next_ <= now && size_ < jobs_.size(); draw_next()) {
    const Duration work = work_.least + draw(work_.most - work_.least, seed_, stream_ + 1, drawn_);
    jobs_[(head_ + size_++) % jobs_.size()] = {next_, work};
  }
  // Arrivals have no memory, so a long stretch of refusals need not be drawn one by one.
  constexpr std::int64_t kManyArrivals = 1000;
  if (next_ <= now && (now - next_) / gap_ > kManyArrivals) {
    const std::int64_t passed = (now - next_) / gap_;
    refused_ += static_cast<std::uint64_t>(passed);
    next_ += gap_ * passed;
  }
  for (; next_ <= now; draw_next()) ++refused_;
}

}  // namespace takt::detail
