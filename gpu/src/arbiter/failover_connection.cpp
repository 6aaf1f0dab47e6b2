#include "arbiter/failover_connection.hpp"

namespace takt::gpu {

FailoverConnection::FailoverConnection(const std::string& address, const ConnectRequest& connect_request,
                                       ArbiterOptions options)
    : address_{address}, options_{std::move(options)}, connection_{address, connect_request} {}

ConnectResponse FailoverConnection::try_to_join(bool may_serve) {
  if (Listener listener = may_serve && !arbiter_ ? listen_as_arbiter(address_) : Listener{}; listener.socket)
    arbiter_.emplace(std::move(listener), options_, true);
  return connection_.join();
}

void FailoverConnection::join(std::function<void(const std::string& trouble)> look) {
  ConnectResponse response = try_to_join(true);
  // The process that has the lock may be just starting or ending.
  for (const Duration timeout_at = now() + 3s;
       response.answer != ConnectResponse::kAccepted && response.reason.get().empty() && now() < timeout_at;
       response = try_to_join(true))
    WaitCondition{now() + 2ms}.sleep();
  if (const std::string reason = response.reason.get(); response.answer != ConnectResponse::kAccepted) {
    throw Error{
        response.answer == ConnectResponse::kDoesNotFit ? Error::Kind::unschedulable : Error::Kind::machine,
        reason.empty() ? "the GPU's arbiter does not answer" : "the GPU's arbiter refuses: " + reason};
  }
  keeper_.emplace(Thread::kSmallStack, [this, look = std::move(look)] {
    Thread::set_name("takt-gpu");
    while (!is_leaving_) {
      std::string trouble;
      try {
        if (!connection_.watch(50ms) && !is_leaving_) {
          const ConnectResponse again = try_to_join(get_mapping().get_arbiter_state().is_embedded);
          const std::string reason = again.reason.get();
          if (again.answer != ConnectResponse::kAccepted)
            trouble = reason.empty() ? "The GPU had no arbiter for a while."
                                     : "The GPU's new arbiter refused this process: " + reason + '.';
        }
      } catch (const std::exception& error) {
        trouble = error.what();
      }
      if (look) look(trouble);
    }
  });
}

void FailoverConnection::leave() noexcept {
  is_leaving_ = true;
  keeper_.reset();
  connection_.leave();
  arbiter_.reset();
}

}  // namespace takt::gpu
