#pragma once

#include "host/janitor.hpp"

namespace takt {

/// A running session of lttng-tools for takt's events in this process.
class LttngSession {
 public:
  /// With `in_memory` nothing is written but by `snapshot`. `buffer` is in bytes for each CPU.
  LttngSession(const fs::path& folder, bool in_memory, std::size_t buffer);
  LttngSession(const LttngSession&) = delete;
  LttngSession& operator=(const LttngSession&) = delete;
  ~LttngSession() { remove(); }

  void snapshot(const fs::path& folder) const;

  /// Waits until all is written.
  void stop() const;

 private:
  bool has_daemon();
  void start_daemon();
  void create(const fs::path& folder, bool in_memory, std::size_t buffer);
  void remove() noexcept;

  std::string name_;
  pid_t daemon_ = 0;
  std::optional<Janitor> janitor_;
};

}  // namespace takt
