#include <fcntl.h>

#include <mutex>

#include <takt/server.hpp>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "linux/file.hpp"

namespace takt {

namespace asio = boost::asio;

/// The lane sleeps inside Asio, where a post reaches it through the doorbell's descriptor.
class AsioService final : public Service {
 public:
  explicit AsioService(const ServerSpec& server)
      : spec{server}, jobs{static_cast<std::size_t>(server.queue)} {
    const int copy = ::fcntl(bell.descriptor(), F_DUPFD_CLOEXEC, 0);
    require(error_of(copy), "open an eventfd (see ulimit -n)");
    ringing_.assign(copy);
    listen();
  }

  void begin(TimePoint /*epoch*/, TimePoint /*end*/) override {}

  std::optional<Served> run_job(TimePoint /*now*/) override { return jobs.run_next(); }

  bool poll() override { return io.poll_one() > 0; }

  void wait(TimePoint limit) override {
    bell.arm(detail::Doorbell::Way::descriptor);
    // The executor decides when a server ends, whatever its handlers call.
    if (!jobs.has_job() && !ending &&
        (limit < TimePoint{kNever} ? io.run_one_until(limit) : io.run_one()) == 0)
      io.restart();
    bell.disarm();
  }

  void wake() noexcept override { bell.ring(); }

  void describe(ServerReport& report, std::vector<std::string>& notes) const override {
    report.unfinished = jobs.unfinished();
    report.refused = jobs.refused();
    const std::scoped_lock guard{mutex_};
    for (const auto& describer : describers_) describer(notes);
  }

  void add(std::function<void(std::vector<std::string>&)> describer) {
    const std::scoped_lock guard{mutex_};
    describers_.push_back(std::move(describer));
  }

  const ServerSpec spec;
  asio::io_context io{1};
  detail::JobPool jobs;  ///< After `io`, since a job may own a socket.
  detail::Doorbell bell;

 private:
  void listen() {
    ringing_.async_read_some(
        asio::buffer(&rings_, sizeof rings_),
        [this](const boost::system::error_code& /*error*/, std::size_t /*size*/) { listen(); });
  }

  asio::posix::stream_descriptor ringing_{io};
  std::uint64_t rings_ = 0;
  mutable std::mutex mutex_;
  std::vector<std::function<void(std::vector<std::string>&)>> describers_;
};

Server::Server(Executor& executor, std::string_view name)
    : service_{std::make_shared<AsioService>(executor.server(name))},
      jobs_{&service_->jobs},
      bell_{&service_->bell} {
  executor.attach(name, service_);
}

Server::~Server() {
  if (service_->executor != nullptr) service_->executor->detach(*service_);
}

asio::io_context& Server::context() noexcept { return service_->io; }

bool Server::cancelled() const noexcept { return service_->ending; }

const ServerSpec& Server::spec() const noexcept { return service_->spec; }

void Server::add_to_reports(std::function<void(std::vector<std::string>& notes)> describe) {
  service_->add(std::move(describe));
}

}  // namespace takt
