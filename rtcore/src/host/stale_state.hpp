#pragma once

namespace takt {

/// Undoes the changes of runs that were killed together with their janitors. It needs root, and otherwise
/// does nothing. A change is stale if no program holds the lock of its core.
void remove_stale_state();

}  // namespace takt
