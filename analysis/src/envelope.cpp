#include "envelope.hpp"

#include "exact_sum.hpp"

namespace takt {
namespace {

/// Over all intervals from `least` on.
Duration longest_blocking(const Workload& workload, Duration least) {
  Duration longest = blocking(workload, least);
  for (const Blocking& section : workload.sections) longest = std::max(longest, section.length);
  return longest;
}

}  // namespace

Envelope::Envelope(const Workload& workload) : workload_{workload} {
  for (const Load& load : workload.loads) {
    const Share rate = share(load.work, load.period);
    rate_ += rate;
    if (load.deadline < load.period) burst_ += portion(std::min(rate, kWhole), load.period - load.deadline);
    burst_ += load.once;
    first_deadline_ = std::min(first_deadline_, load.deadline);
    last_deadline_ = std::max(last_deadline_, load.deadline);
    longest_period_ = std::max(longest_period_, load.period);
  }
  for (const Interference& source : workload.above) {
    const Share rate = share(source.work, source.period);
    rate_ += rate;
    burst_ += source.work + portion(std::min(rate, kWhole), source.jitter) + source.once;
  }
  burst_ += longest_blocking(workload, first_deadline_);

  // Each share was rounded up by less than one unit, so only a sum this near to 1 needs exact arithmetic.
  if (rate_ >= kWhole + static_cast<Share>(pass_cost(workload))) {
    fullness_ = std::strong_ordering::greater;
  } else if (rate_ >= kWhole) {
    std::vector<Fraction> rates;
    rates.reserve(pass_cost(workload));
    for (const Load& load : workload.loads) rates.push_back({load.work, load.period});
    for (const Interference& source : workload.above) rates.push_back({source.work, source.period});
    fullness_ = compare_with_one(rates);
  }
}

Duration Envelope::crossing(Duration margin) const {
  if (burst_ + margin <= 0ns) return 0ns;
  return rate_ < kWhole ? scale(burst_ + margin, kWhole, kWhole - rate_) : kNever;
}

Duration Envelope::repetition(Effort& effort) const {
  Duration cycle = 1ns;
  for (const Load& load : workload_.loads) cycle = common_multiple(cycle, load.period);
  for (const Interference& source : workload_.above) cycle = common_multiple(cycle, source.period);
  if (std::is_lt(fullness_)) cycle = busy_period(cycle, effort);
  return std::min(cycle + last_deadline_, kNever);
}

/// The longest time without idling, or `limit` if that is shorter. Takes at most half the effort.
Duration Envelope::busy_period(Duration limit, Effort& effort) const {
  const std::int64_t keep = effort.left() / 2;
  const Duration blocked = longest_blocking(workload_, 0ns);
  for (Duration length = 1ns; length < limit && effort.left() > keep;) {
    effort.spend(pass_cost(workload_));
    Duration work = blocked + interference(workload_, length);
    for (const Load& load : workload_.loads) {
      work += load.once + load.work * (ceil_div(length, load.period) + (load.fluid ? 1 : 0));
    }
    if (work <= length) return length;
    length = work;
  }
  return limit;
}

Duration blocking(const Workload& workload, Duration interval) {
  Duration longest = workload.start_delay;
  for (const auto& [length, from, until] : workload.sections) {
    if (from <= interval && interval < until) longest = std::max(longest, length);
  }
  if (workload.preemptive) return longest;
  for (const Load& load : workload.loads) {
    if (load.deadline > interval) longest = std::max(longest, load.work - 1ns);
  }
  return longest;
}

Duration interference(const Workload& workload, Duration interval) {
  Duration total{};
  for (const Interference& source : workload.above) total += source.within(interval);
  return total;
}

}  // namespace takt
