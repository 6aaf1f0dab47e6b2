#pragma once

#include <takt/mutex.hpp>

/// Which mutexes have been taken inside which, as in the kernel's lockdep. It covers 1,024 at a time, neither
/// allocates nor locks, and costs a load for a pair that it knows.
namespace takt::order {

/// As the task file declares.
void declare(Mutex& outer, Mutex& inner) noexcept;

/// The calling thread is about to wait for `wanted`. Warns the first time that this could close a cycle.
void check(Mutex& wanted) noexcept;

void forget(Mutex& mutex) noexcept;

}  // namespace takt::order
