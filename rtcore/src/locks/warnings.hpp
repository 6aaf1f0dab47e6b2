#pragma once

#include <fmt/format.h>

#include <array>
#include <vector>

#include <takt/deadlock.hpp>

/// The process's lock warnings, on their way to its handler and to reports.
namespace takt::warnings {

using Line = std::array<char, 480>;

/// Safe on a lane, once `count` has been called. Elsewhere it is published at once.
void add(const Line& line) noexcept;

template <class... Args>
// NOLINTNEXTLINE(bugprone-exception-escape): the format is checked when it is compiled.
void add(fmt::format_string<Args...> format, Args&&... args) noexcept {
  Line line{};
  fmt::vformat_to_n(line.data(), line.size() - 1, format, fmt::make_format_args(args...));
  add(line);
}

void add(LockWarning warning);

/// Calls the handler for those that lanes have added.
void publish() noexcept;

/// How many have been published, and the last of them from that number on.
std::uint64_t count();
std::vector<LockWarning> since(std::uint64_t count);

}  // namespace takt::warnings
