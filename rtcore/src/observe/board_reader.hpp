#pragma once

#include <takt/status.hpp>

#include "linux/file.hpp"

namespace takt {

/// Up to its first NUL, and safe to print. Another process wrote it.
std::string printable(std::string_view raw);

/// False if it was being written, or makes no sense.
bool read_board(const Descriptor& memory, ExecutorStatus& status);

}  // namespace takt
