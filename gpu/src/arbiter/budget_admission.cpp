#include "arbiter/budget_admission.hpp"

#include <fmt/format.h>

namespace takt::gpu {
namespace {

struct NamedBudget {
  const ConnectRequest* client;
  const BudgetRequest* request;
};

/// Empty if all waits are allowed.
std::string find_excess_wait(const std::vector<NamedBudget>& budgets, const GpuPlatform& platform) {
  std::vector<GpuClaim> claims;
  claims.reserve(budgets.size());
  for (const NamedBudget& budget : budgets) claims.push_back(budget.request->claim);
  for (std::size_t index = 0; const auto& [client, request] : budgets) {
    const GpuWait wait = gpu_wait(claims, index++, platform);
    if (wait.time <= request->allowed.time && wait.sleeps <= request->allowed.sleeps) continue;
    const bool is_too_long = wait.time > request->allowed.time;
    return fmt::format(
        "{} of {} could have to wait {}, and has room for {}", request->name.get(), client->program.get(),
        is_too_long ? to_short_string(round_up(wait.time)) : fmt::format("{} times a job", wait.sleeps),
        is_too_long ? to_short_string(request->allowed.time) : std::to_string(request->allowed.sleeps));
  }
  return "";
}

}  // namespace

BudgetAdmission test_budgets(const std::vector<const ConnectRequest*>& clients, GpuPlatform platform) {
  std::vector<NamedBudget> budgets;
  const ConnectRequest* slowest = nullptr;
  std::size_t time_sliced_count = 0;
  for (const ConnectRequest* client : clients) {
    for (const BudgetRequest& request : client->budgets()) budgets.push_back({client, &request});
    if (!client->is_time_sliced()) continue;
    ++time_sliced_count;
    if (slowest == nullptr || client->time_slice > slowest->time_slice) slowest = client;
  }
  platform.preemption = 0ns;
  if (budgets.size() > kMaxReservationCount)
    return {fmt::format("a GPU can have {} budgets", kMaxReservationCount)};
  if (const std::string excess = find_excess_wait(budgets, platform); !excess.empty())
    return {fmt::format("with {} budgets on the GPU and other requests of up to {}, {}", budgets.size(),
                        to_string(platform.longest_request), excess)};
  if (budgets.empty() || slowest == nullptr) return {.platform = platform};
  if (slowest->time_slice >= kNever)
    return {fmt::format(
        "{} has no budget, and its kernels cannot be preempted (under MPS, or on a GPU older than "
        "Pascal), so it cannot share the GPU with budgets",
        slowest->program.get())};

  const Duration context_cost = slowest->time_slice + platform.overhead;
  BudgetAdmission admission{.max_context_count = 0};
  while (admission.max_context_count < time_sliced_count) {
    platform.preemption += context_cost;
    const std::string excess = find_excess_wait(budgets, platform);
    if (!excess.empty() && admission.max_context_count == 0)
      return {fmt::format(
          "beside the {} time slices of {}, which has no budget, {}; a task file provides for them "
          "with platform.gpu.preemption: {}",
          to_string(slowest->time_slice), slowest->program.get(), excess, to_string(context_cost))};
    if (!excess.empty()) break;
    admission = {.max_context_count = admission.max_context_count + 1, .platform = platform};
  }
  return admission;
}

}  // namespace takt::gpu
