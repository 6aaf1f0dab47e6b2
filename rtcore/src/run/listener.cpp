#include "run/listener.hpp"

#include "observe/tracepoints.hpp"

namespace takt {

using namespace std::chrono_literals;

Listener::Listener(Stage& stage, const Lane& lane, detail::JobQueue& queue)
    : stage_{stage}, lane_{lane}, queue_{queue}, bell_{stage.program->post->bells[lane.tasks.front()]} {
  for (std::size_t slot = 0; slot < lane.tasks.size(); ++slot) {
    const std::size_t task = lane.tasks[slot];
    stage.program->post->bell_of[task] = lane.tasks.front();
    for (const int descriptor : stage.program->bindings[task].descriptors)
      watches_.push_back({slot, descriptor});
  }
  if (watches_.empty()) return;
  polled_.resize(watches_.size());
  polled_.push_back({bell_.descriptor(), POLLIN, 0});
}

void Listener::prepare_to_wait() noexcept {
  if (!watches_.empty()) run_delay_.open();
}

bool Listener::choose_descriptors() noexcept {
  bool any = false;
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    const auto [slot, descriptor] = watches_[i];
    polled_[i] = {queue_.awaits_event(slot) ? descriptor : -1, POLLIN, 0};
    any = any || polled_[i].fd >= 0;
  }
  return any;
}

/// The event is dated as early within that range as the task's period and jitter make likely.
void Listener::post_readable(Duration earliest, Duration latest) noexcept {
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    Watch& watch = watches_[i];
    detail::Mailbox& mailbox = stage_.program->post->mailboxes[lane_.tasks[watch.slot]];
    if ((polled_[i].revents & POLLNVAL) != 0) {
      watch.descriptor = -1;  // It was closed, and its number may come to mean something else.
    } else if (polled_[i].revents != 0) {
      mailbox.post(stage_.epoch +
                   std::min(std::max(earliest, queue_.get_expected_event(watch.slot)), latest));
    }
  }
}

void Listener::tell_queue(Duration now) noexcept {
  last_look_ = now;
  queue_.collect(now);
  while (const auto task = queue_.expire(std::min(now, stage_.end))) {
    TAKT_TRACE(timeout, stage_.id, *task, stage_.program->ledgers[*task].last_timeout.get());
    if (stage_.set().tasks[*task].on_miss == OnMiss::stop) stage_.program->stop.request();
  }
}

/// A descriptor may have turned readable at any time since the last look.
void Listener::look(Duration now) noexcept {
  if (choose_descriptors() && ::poll(polled_.data(), watches_.size(), 0) > 0) post_readable(last_look_, now);
  tell_queue(now);
}

Duration Listener::arm(Duration now) noexcept {
  polls_ = choose_descriptors();
  bell_.arm(polls_ ? detail::Doorbell::Way::descriptor : detail::Doorbell::Way::futex);
  queue_.collect(now);
  if (polls_) choose_descriptors();
  return std::min({queue_.next_release() - lane_.lead, queue_.next_timeout(), stage_.end});
}

void Listener::sleep(Duration until, bool may_be_preempted) noexcept {
  const TimePoint time = stage_.epoch + until;
  if (!polls_) return bell_.sleep(time);
  run_delay_.before_sleep(may_be_preempted);
  const timespec left = to_timespec(TimePoint{std::max(time - Clock::now(), 0ns)});
  has_readable_ = ::ppoll(polled_.data(), polled_.size(), until < kNever / 4 ? &left : nullptr, nullptr) > 0;
}

void Listener::disarm(Duration now, bool may_have_waited) noexcept {
  bell_.disarm();
  if (std::exchange(has_readable_, false)) {
    // The delay includes any preemption up to its reading, so the clock is read after it.
    const Duration delay = may_have_waited ? run_delay_.since_waking() : 0ns;
    const Duration woken = delay > 0ns ? std::min(Clock::now() - stage_.epoch - delay, now) : now;
    post_readable(woken, woken);
    if (polled_.back().revents != 0) bell_.drain();
  }
  tell_queue(now);
}

}  // namespace takt
