#include "linux/run_delay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <charconv>

namespace takt {

void RunDelay::open() noexcept {
  file_ = Descriptor{::open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC)};
  before_ = read();  // The first reading makes the kernel allocate.
}

RunDelay::Totals RunDelay::read() const noexcept {
  std::array<char, 80> text{};
  if (!file_ || ::pread(file_.get(), text.data(), text.size() - 4, 0) <= 0) return {};
  std::array<std::int64_t, 3> numbers{};
  const char* next = text.data();
  for (std::int64_t& number : numbers) next = std::from_chars(next, text.end(), number).ptr + 1;
  return {numbers[1], numbers[2]};
}

Duration RunDelay::since_waking() const noexcept {
  const Totals now = read();
  const bool is_ambiguous = may_be_preempted_ && now.turns != before_.turns + 1;
  // A reading that failed has no turns.
  if (is_ambiguous || before_.turns == 0 || now.turns <= before_.turns) return {};
  return Duration{now.waited - before_.waited};
}

}  // namespace takt
