#include "record/lttng_session.hpp"

#include <fmt/format.h>
#include <lttng/lttng.h>
#include <sys/wait.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <random>
#include <thread>

#include <takt/span.hpp>

#include "linux/launch.hpp"
#include "owned.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kChannel = "takt";

void check(int result, std::string_view action) {
  if (result < 0)
    throw Error{Error::Kind::machine, fmt::format("LTTng cannot {}: {}", action, ::lttng_strerror(result))};
}

template <class Condition>
bool within(Duration time, Condition holds) {
  for (const TimePoint limit = Clock::now() + time; !holds(); std::this_thread::sleep_for(5ms)) {
    if (Clock::now() > limit) return false;
  }
  return true;
}

}  // namespace

LttngSession::LttngSession(const fs::path& folder, bool in_memory, std::size_t buffer)
    : name_{fmt::format("takt-{}-{:x}", ::getpid(), std::random_device{}())} {
  try {
    janitor_.emplace("", std::span<const Descriptor>{});
    if (!within(20s, [&] { return has_daemon(); }))
      throw Error{Error::Kind::machine, "lttng-sessiond did not start; run it by hand to see why"};
    if (daemon_ == 0) janitor_->will_undo("session", 0, name_);
    janitor_->seal();
    create(folder, in_memory, buffer);
  } catch (...) {
    remove();
    throw;
  }
}

/// A new daemon gives up if another is just starting, which then serves, or has not quite ended.
bool LttngSession::has_daemon() {
  if (::lttng_session_daemon_alive() == 1) return true;
  if (daemon_ == 0) {
    start_daemon();
    if (janitor_) janitor_->will_undo("session", daemon_, name_);
  } else if (::waitpid(daemon_, nullptr, WNOHANG) != 0) {
    daemon_ = 0;
    std::this_thread::sleep_for(200ms);
  }
  return false;
}

void LttngSession::start_daemon() {
  Launch launch;
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) launch.silence(number);
  launch.close_from(STDERR_FILENO + 1);
  require(launch.start(daemon_, {"lttng-sessiond", "--no-kernel"}, POSIX_SPAWN_SETSID),
          "start lttng-sessiond (install lttng-tools)");
}

void LttngSession::create(const fs::path& folder, bool in_memory, std::size_t buffer) {
  const auto description =
      owned(in_memory ? ::lttng_session_descriptor_snapshot_create(name_.c_str())
                      : ::lttng_session_descriptor_local_create(name_.c_str(), folder.c_str()),
            ::lttng_session_descriptor_destroy);
  const lttng_error_code created = ::lttng_create_session_ext(description.get());
  check(created == LTTNG_OK ? 0 : -created, "create a session");
  lttng_domain domain{};
  domain.type = LTTNG_DOMAIN_UST;
  domain.buf_type = LTTNG_BUFFER_PER_UID;
  const auto handle = owned(::lttng_create_handle(name_.c_str(), &domain), ::lttng_destroy_handle);
  const auto channel = owned(::lttng_channel_create(&domain), ::lttng_channel_destroy);
  kChannel.copy(channel->name, kChannel.size());
  channel->attr.overwrite = in_memory ? 1 : 0;
  channel->attr.num_subbuf = 8;
  channel->attr.subbuf_size = std::bit_ceil(buffer / channel->attr.num_subbuf);
  // Otherwise the lane that fills a packet has to wake the consumer.
  channel->attr.read_timer_interval = in_memory ? 1'000'000 : 20'000;
  // So that little is lost if the machine goes down.
  channel->attr.switch_timer_interval = in_memory ? 0 : 1'000'000;
  check(::lttng_enable_channel(handle.get(), channel.get()), "make its buffers");
  check(::lttng_track_pid(handle.get(), ::getpid()), "choose this process");

  const auto events = owned(::lttng_event_create(), ::lttng_event_destroy);
  events->type = LTTNG_EVENT_TRACEPOINT;
  events->loglevel = -1;
  std::string_view{"takt:*"}.copy(events->name, sizeof events->name);
  check(::lttng_enable_event(handle.get(), events.get(), channel->name), "enable takt's events");
  check(::lttng_start_tracing(name_.c_str()), "start");
  // With a new daemon the process registers by itself, and the daemon answers only once that is complete.
  if (!within(20s, is_traced))
    throw Error{Error::Kind::machine, "this process did not register with LTTng's session daemon"};
  lttng_event* listed = nullptr;
  ::lttng_list_tracepoints(handle.get(), &listed);
  std::free(listed);
}

void LttngSession::snapshot(const fs::path& folder) const {
  const auto output = owned(::lttng_snapshot_output_create(), ::lttng_snapshot_output_destroy);
  check(::lttng_snapshot_output_set_local_path(folder.c_str(), output.get()), "use that folder");
  check(::lttng_snapshot_record(name_.c_str(), output.get(), 0), "save the flight recorder");
}

void LttngSession::stop() const { check(::lttng_stop_tracing(name_.c_str()), "finish the trace"); }

void LttngSession::remove() noexcept {
  lttng_session* sessions = nullptr;
  const bool is_in_use = daemon_ != 0 && ::lttng_list_sessions(&sessions) > 1;
  std::free(sessions);
  janitor_.reset();
  if (daemon_ != 0 && !is_in_use) within(10s, [&] { return ::waitpid(daemon_, nullptr, WNOHANG) != 0; });
}

}  // namespace takt
