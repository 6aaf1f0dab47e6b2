#include "observe/tracepoints.hpp"

#include <lttng/urcu/urcu-ust.h>
#include <lttng/ust-thread.h>

#include <takt/detail/locker.hpp>
#include <takt/span.hpp>

#include "locks/lock_user.hpp"

namespace takt {

void prepare_for_tracing() noexcept {
  lttng_ust_init_thread();
  lttng_ust_urcu_register_thread();
}

bool is_traced() noexcept { return TAKT_IS_TRACED(plan); }

Span::Span(std::string_view name) noexcept {
  constexpr std::size_t kLongestName = 200;
  if (const LockUser* user = detail::this_locker.user)
    TAKT_TRACE(span_begin, user->run, user->lane, name.substr(0, kLongestName));
}

Span::~Span() {
  if (const LockUser* user = detail::this_locker.user) TAKT_TRACE(span_end, user->run, user->lane);
}

}  // namespace takt
