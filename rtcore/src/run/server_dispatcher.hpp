#pragma once

#include "run/program.hpp"

namespace takt {

/// Calls one server's service, deals with what it throws, and keeps its account. A lane does that in real
/// time, and `step` in simulated time.
class ServerDispatcher {
 public:
  /// A service must be attached.
  ServerDispatcher(const TaskSet& set, std::size_t index, Program& program, Failures& failures)
      : server_{set.servers[index]},
        index_{index},
        service_{program.services[index]},
        program_{program},
        failures_{failures} {
    service_->ending = false;
  }

  [[nodiscard]] const ServerSpec& server() const { return server_; }
  [[nodiscard]] std::size_t index() const { return index_; }
  [[nodiscard]] Service& service() const { return *service_; }

  /// False if it threw, after which the server runs no more.
  template <class Work>
  bool attempt(Work work) noexcept {
    try {
      if (!failed_) work(*service_);
    } catch (...) {
      failed_ = true;
      failures_.keep_from_server(index_, server_.on_error == OnError::stop);
      if (server_.on_error == OnError::stop) program_.stop.request();
    }
    return !failed_;
  }

  void record(const Service::Served& job, TimePoint end) noexcept {
    ledger_.record(end - job.posted, end > job.deadline);
  }

  [[nodiscard]] ServerReport read(std::vector<std::string>& notes) const {
    ServerReport report = ledger_.read(server_);
    service_->describe(report, notes);
    return report;
  }

 private:
  const ServerSpec& server_;
  std::size_t index_;
  std::shared_ptr<Service> service_;
  Program& program_;
  Failures& failures_;
  detail::ServerLedger ledger_;
  bool failed_ = false;
};

}  // namespace takt
