#include "arbiter/arbiter.hpp"

#include <fmt/format.h>
#include <grp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <csignal>

#include "device/device.hpp"
#include "linux/futex.hpp"
#include "linux/local_socket.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace gpu {
namespace {

constexpr std::size_t kMaxConnectionCount = 4 * kMaxClientCount;

std::int64_t find_group(const std::optional<std::string>& name) {
  if (!name) return -1;
  std::vector<char> buffer(std::size_t{1} << 20);
  group entry{};
  group* found = nullptr;
  ::getgrnam_r(name->c_str(), &entry, buffer.data(), buffer.size(), &found);
  if (found == nullptr) throw Error{Error::Kind::input, fmt::format("there is no group named \"{}\"", *name)};
  return found->gr_gid;
}

}  // namespace

void check(const ArbiterOptions& options) {
  const auto require_range = [](const char* name, Duration value, Duration least, Duration most) {
    if (value < least || value > most)
      throw Error{Error::Kind::input,
                  fmt::format("{} must be between {} and {}", name, to_string(least), to_string(most))};
  };
  require_range("the interval", options.interval, 1ms, 1s);
  require_range("the slice", options.slice, 10ms, 1h);
  require_range("the longest request", options.platform.longest_request, 1ns, 1s);
  require_range("the overhead", options.platform.overhead, 0ns, 1s);
  if (options.kill_after)
    require_range("the time to kill after", *options.kill_after, options.platform.longest_request,
                  kLongestDuration);
}

std::string describe_overlong(const ConnectRequest& client, std::int64_t process,
                              const RequestLimitViolations& overlong, Duration longest_request) {
  return fmt::format("{} ({}) made a GPU request of at least {}, and longest_request is {}: {}",
                     client.program.get(), process,
                     to_short_string(validate_timestamp(overlong.longest, kLongestDuration)),
                     to_string(longest_request), overlong.kernel.get());
}

Arbiter::Arbiter(Listener listener, const ArbiterOptions& options, bool is_embedded)
    : listener_{std::move(listener)},
      options_{options},
      group_{find_group(options.group)},
      clients_{options, group_, is_embedded},
      ending_{::eventfd(0, EFD_CLOEXEC)} {
  require(error_of(ending_.get()), "start the GPU's arbiter");
  thread_.emplace(2 * Thread::kSmallStack, [this] { serve(); });
}

Arbiter::~Arbiter() {
  ::eventfd_write(ending_.get(), 1);
  thread_.reset();
  // First, so that clients which hear of the end find the address free.
  listener_ = {};
}

void Arbiter::serve() {
  Thread::set_name("takt-arbiter");
  set_nice(kLeastNice);
  for (; !await_readable(ending_, 0ms); wait_for_events(due_)) {
    // Those that have left go first, so that their budgets are free for those that come.
    for (const bool greeted : {true, false}) {
      if (!greeted) accept();
      std::erase_if(connections_, [&](Connection& connection) {
        if (connection.is_accepted != greeted || handle_connection(connection)) return false;
        if (connection.client_index) {
          clients_.remove_client(*connection.client_index);
          due_ = 0ns;
        }
        return true;
      });
    }
    if (now() >= due_) due_ = clients_.decide(now());
  }
}

void Arbiter::wait_for_events(Duration until) const {
  std::vector<pollfd> polled{{ending_.get(), POLLIN, 0}, {listener_.socket.get(), POLLIN, 0}};
  for (const Connection& connection : connections_)
    polled.insert(polled.end(), {{connection.socket.get(), POLLIN, 0}, {connection.handle.get(), POLLIN, 0}});
  const timespec limit = to_timespec(TimePoint{std::max(until - now(), 0ns)});
  ::ppoll(polled.data(), polled.size(), &limit, nullptr);
}

void Arbiter::accept() {
  for (std::size_t tries = 0; tries < kMaxClientCount; ++tries) {
    Descriptor socket = accept_from(listener_.socket);
    if (!socket) return;
    const Peer peer = peer_of(socket);
    const bool is_allowed = peer.user == 0 || peer.user == ::geteuid() ||
                            (group_ >= 0 && is_peer_in_group(socket, static_cast<gid_t>(group_)));
    if (is_allowed && connections_.size() < kMaxConnectionCount) {
      connections_.push_back({std::move(socket), now(), peer.process,
                              Descriptor{static_cast<int>(::syscall(SYS_pidfd_open, peer.process, 0))}});
    } else {
      const ConnectResponse refusal{
          .reason = FixedString<496>::of(
              is_allowed
                  ? "it has too many connections"
                  : "it belongs to another user, who can let a group in with `takt gpu serve --group`")};
      ::send(socket.get(), &refusal, sizeof refusal, MSG_NOSIGNAL);
    }
  }
}

/// A client says nothing after its request, so anything more is its end.
bool Arbiter::handle_connection(Connection& connection) {
  const bool is_readable = await_readable(connection.socket, 0ms);
  if (await_readable(connection.handle, 0ms)) return false;
  if (!connection.is_accepted)
    return is_readable ? handle_handshake(connection) : now() < connection.since + 5s;
  if (connection.client_index) enforce_request_limit(connection, *connection.client_index);
  return !is_readable;
}

bool Arbiter::handle_handshake(Connection& connection) {
  ConnectRequest connect_request;
  if (::recv(connection.socket.get(), &connect_request, sizeof connect_request, 0) != sizeof connect_request)
    connect_request.version = -1;
  const ConnectResponse response = clients_.admit(connect_request, connection.process);
  const bool is_accepted = connection.is_accepted = response.answer == ConnectResponse::kAccepted;
  if (is_accepted && connect_request.needs_slot != 0) {
    connection.client_index = response.client_index;
    due_ = std::min(due_, now() + options_.interval);
  }
  ::send(connection.socket.get(), &response, sizeof response, MSG_NOSIGNAL);
  if (is_accepted) send_descriptor(connection.socket, clients_.get_memory());
  return is_accepted;
}

void Arbiter::enforce_request_limit(Connection& connection, std::size_t client_index) {
  const ConnectRequest& client = clients_.get_request(client_index);
  const RequestLimitViolations overlong = clients_.get_client_state(client_index).overlong.get();
  const Duration longest = validate_timestamp(overlong.longest, kLongestDuration);
  const bool kills = !connection.is_killed &&
                     longest > std::min(client.kill_after, options_.kill_after.value_or(kNever)) &&
                     connection.process != ::getpid();
  if (!kills) return;
  std::string line =
      describe_overlong(client, connection.process, overlong, options_.platform.longest_request);
  connection.is_killed = true;
  const std::error_code error =
      error_of(::syscall(SYS_pidfd_send_signal, connection.handle.get(), SIGKILL, nullptr, 0));
  line += error ? "; cannot kill it: " + error.message() : "; killed it";
  if (options_.log) options_.log(line);
}

}  // namespace gpu

struct GpuArbiter::State : gpu::Arbiter {
  using Arbiter::Arbiter;
};

GpuArbiter::GpuArbiter(const ArbiterOptions& options) {
  gpu::check(options);
  gpu::Listener listener = gpu::listen_as_arbiter(gpu::open_cuda(options.device, false)->identity().address);
  if (!listener.socket)
    throw Error{
        Error::Kind::machine,
        fmt::format("GPU {} has an arbiter already; `takt gpu status` shows its clients", options.device)};
  state_ = std::make_unique<State>(std::move(listener), options, false);
}

GpuArbiter::~GpuArbiter() = default;

}  // namespace takt
