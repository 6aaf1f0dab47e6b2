#pragma once

/// Everything that a program needs to load, analyse, simulate and run a task set.

#include <takt/advice.hpp>
#include <takt/clock.hpp>
#include <takt/condition_variable.hpp>
#include <takt/error.hpp>
#include <takt/executor.hpp>
#include <takt/latest.hpp>
#include <takt/locks.hpp>
#include <takt/machine.hpp>
#include <takt/plan.hpp>
#include <takt/print.hpp>
#include <takt/queue.hpp>
#include <takt/resources.hpp>
#include <takt/simulate.hpp>
#include <takt/span.hpp>
#include <takt/task_file.hpp>

// So that `std::cout << report` needs nothing more.
#include <iostream>
