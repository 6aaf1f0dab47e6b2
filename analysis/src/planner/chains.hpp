#pragma once

#include <takt/plan.hpp>

namespace takt {

/// For each task, those that come just before it in some chain, if it is an event task. Their jobs are taken
/// to release it when they end.
std::vector<std::vector<std::size_t>> event_sources(const TaskSet& set);

/// Whether `add_chains` can fail a plan whose cores pass.
bool may_chains_fail(const TaskSet& set);

/// Bounds the chains from the tasks' responses. One that misses its deadline fails the plan.
void add_chains(const TaskSet& set, Plan& plan);

}  // namespace takt
