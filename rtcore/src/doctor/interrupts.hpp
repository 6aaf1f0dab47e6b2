#pragma once

#include <takt/machine.hpp>

namespace takt {

/// The device interrupts that land on the cores.
Check check_interrupts(const std::vector<int>& cores);

/// The interrupt threads of network and serial devices that lanes on the cores would keep from running.
Check check_interrupt_threads(const std::vector<int>& cores);

}  // namespace takt
