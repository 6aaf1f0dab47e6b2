#pragma once

#include <functional>
#include <memory>

#include <takt/error.hpp>

namespace takt {

/// Thrown to one thread of a deadlock, the least urgent whose failure ends it, in place of the lock or units
/// that it asked for. It keeps what it holds until it has unwound. The message names each thread, what it
/// holds and what it wants.
class Deadlock : public Error {
 public:
  Deadlock(const std::string& message, std::string graph)
      : Error{Kind::deadlock, message}, graph_{std::make_shared<std::string>(std::move(graph))} {}

  /// The same as a resource-allocation graph, for Graphviz.
  [[nodiscard]] const std::string& graph() const noexcept { return *graph_; }

 private:
  std::shared_ptr<const std::string> graph_;
};

/// A deadlock, locks taken against their order, a holder that overstays, or one that died.
struct LockWarning {
  std::string text{};
  std::string graph{};  ///< For a deadlock.
};

/// Replaces what is done with the whole process's warnings, which by default is to print them on standard
/// error. The handler never runs on a lane. They are in each running executor's report too.
void on_lock_warning(std::function<void(const LockWarning&)> handler);

}  // namespace takt
