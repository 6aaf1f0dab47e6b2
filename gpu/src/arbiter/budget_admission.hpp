#pragma once

#include <vector>

#include "protocol/protocol.hpp"

namespace takt::gpu {

/// Whether the budgets of some clients hold beside each other and beside the programs without a budget.
struct BudgetAdmission {
  /// Empty if every task waits no longer and no more often than its plan allows.
  std::string failure{};
  /// How many time-sliced clients may have work on the device at once.
  std::size_t max_context_count = kMaxClientCount;
  /// Its `preemption` is what that many cost.
  GpuPlatform platform{};
};

BudgetAdmission test_budgets(const std::vector<const ConnectRequest*>& clients, GpuPlatform platform);

}  // namespace takt::gpu
