#pragma once

#include <optional>
#include <vector>

#include <takt/plan.hpp>

/// The rules of a server's lane. They are told the time, counted from the start of the run.
namespace takt::detail {

/// Each wake-up is charged to the job that it lands on, so beside a job a server may not wake for every post.
class WakePacer {
 public:
  explicit WakePacer(Duration gap) : gap_{gap} {}

  void woke(Duration now) noexcept { allowed_ = now + gap_; }

  /// If a task on its core is in a job, an idle server sleeps until this, whatever is posted.
  [[nodiscard]] Duration allowed() const noexcept { return allowed_; }

 private:
  Duration gap_;
  Duration allowed_{};
};

/// A budget that is filled up at each multiple of its period, where the kernel keeps none.
class PeriodicBudget {
 public:
  PeriodicBudget(Duration budget, Duration period, Duration most_debt = kNever)
      : budget_{budget}, period_{period}, most_debt_{most_debt}, credit_{budget}, next_refill_{period} {}

  [[nodiscard]] Duration credit() const noexcept { return credit_; }
  [[nodiscard]] Duration next_refill() const noexcept { return next_refill_; }

  /// When there is credit again, once there is none.
  [[nodiscard]] Duration paid_off() const noexcept { return next_refill_ + period_ * (-credit_ / budget_); }

  void charge(Duration used) noexcept { credit_ = std::max(credit_ - used, -most_debt_); }

  void refill(Duration now) noexcept {
    if (now < next_refill_) return;
    const std::int64_t periods = (now - next_refill_) / period_ + 1;
    next_refill_ += period_ * periods;
    credit_ = std::min(credit_ + budget_ * periods, budget_);
  }

 private:
  Duration budget_;
  Duration period_;
  Duration most_debt_;
  Duration credit_;
  Duration next_refill_;
};

/// The budget by which a server holds itself back between jobs. It has none where the kernel does that, or
/// where it reclaims.
std::optional<PeriodicBudget> own_budget(const ServerSpec& server, const Plan& plan);

/// A server's stand-in jobs: Poisson arrivals into its bounded queue. Only the constructor allocates.
class Arrivals {
 public:
  struct Job {
    Duration posted{};
    Duration work{};
  };

  /// Nothing arrives at a server with no `load`.
  Arrivals(const ServerSpec& server, std::uint64_t seed, std::size_t index);

  /// When the first job that is not yet admitted arrives.
  [[nodiscard]] Duration next() const noexcept { return next_; }

  /// Queues or refuses all that has arrived by `now`.
  void admit(Duration now) noexcept;

  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] std::uint64_t refused() const noexcept { return refused_; }

  /// A job keeps its place until it ends.
  [[nodiscard]] const Job& front() const noexcept { return jobs_[head_]; }
  void pop() noexcept {
    head_ = (head_ + 1) % jobs_.size();
    --size_;
  }

 private:
  void draw_next() noexcept;

  Duration gap_{};
  Work work_{};
  std::uint64_t seed_;
  std::uint64_t stream_;
  std::uint64_t drawn_ = 0;
  Duration next_ = kNever;
  std::vector<Job> jobs_;
  std::size_t head_ = 0;
  std::size_t size_ = 0;
  std::uint64_t refused_ = 0;
};

}  // namespace takt::detail
