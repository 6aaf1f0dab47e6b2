#pragma once

#include <string_view>

namespace takt {

/// Marks a stretch of a job in traces, from here to the end of its scope. `takt trace` names the longest span
/// of a job that missed. It is safe on a lane, costs nothing without a session, and does nothing on other
/// threads.
class Span {
 public:
  explicit Span(std::string_view name) noexcept;
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span();
};

/// Whether a trace session is recording this process.
bool is_traced() noexcept;

}  // namespace takt
