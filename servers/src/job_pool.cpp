#include <takt/detail/job_pool.hpp>

namespace takt::detail {

JobPool::JobPool(std::size_t capacity)
    : places_(capacity),
      empty_{capacity},
      filled_{capacity},
      order_{capacity},
      stride_{std::bit_ceil(capacity)} {
  for (std::size_t index = 0; index < capacity; ++index) empty_.push(index);
}

JobPool::~JobPool() {
  while (has_job()) {
    Place& place = places_[order_.pop().id & (stride_ - 1)];
    place.consume(place.job.data(), false);
  }
}

bool JobPool::has_job() noexcept {
  while (const std::optional<std::size_t> index = filled_.pop()) {
    held_.add(1);
    const Duration deadline =
        std::min(places_[*index].times.deadline.time_since_epoch(), kNever - Duration{1});
    order_.push({deadline, (taken_ += stride_) | *index});
  }
  return !order_.empty();
}

std::optional<Service::Served> JobPool::run_next() {
  if (!has_job()) return std::nullopt;
  const std::size_t index = order_.pop().id & (stride_ - 1);
  Place& place = places_[index];
  const Service::Served times = place.times;
  const auto release = [&] {
    empty_.push(index);
    held_.set(held_.get() - 1);
  };
  try {
    place.consume(place.job.data(), true);
  } catch (...) {
    release();
    throw;
  }
  release();
  return times;
}

}  // namespace takt::detail
