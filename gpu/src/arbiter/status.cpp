#include <fmt/format.h>

#include <ostream>
#include <thread>

#include <takt/table.hpp>

#include "cells.hpp"
#include "device/device.hpp"
#include "device/layer_directory.hpp"
#include "json.hpp"
#include "linux/procfs.hpp"
#include "protocol/arbiter_connection.hpp"

namespace takt {
namespace gpu {
namespace {

std::uint64_t nanoseconds_of(Duration time) { return static_cast<std::uint64_t>(time.count()); }

std::string turn_of(const SharedStateMapping& mapping, std::size_t client_index) {
  const Progress own = mapping.get_client_state(client_index).progress.get();
  if (own.execution_state != ExecutionState::running)
    return own.execution_state == ExecutionState::evicted ? "waits on the host" : "waits";
  int running = 0;
  for_each_client(mapping.get_arbiter_state().connected_mask & ~mapping.get_arbiter_state().suspend_mask,
                  [&](std::size_t other) {
                    running += mapping.get_client_state(other).progress.get().iterations > 0 ? 1 : 0;
                  });
  return own.iterations == 0 ? "" : running > 1 ? "packed" : "alone";
}

std::string describe_delay(DelayReason reason) {
  switch (reason) {
    case DelayReason::share:
      return "another command has had less of its share";
    case DelayReason::other_work:
      return "another command's work is still on the device";
    case DelayReason::queue_depth:
      return "its own earlier work is still queued";
    case DelayReason::job:
      return "a job with a budget has the device, or is about to";
    case DelayReason::context_limit:
      return "the budgets bear no further program on the device at once";
    case DelayReason::request_too_long:
      return "its request is above longest_request and fits in no gap between jobs";
    case DelayReason::budget:
      return "its budget is used up";
    case DelayReason::urgent_request:
      return "a request with an earlier deadline is on the device";
    case DelayReason::iteration_turn:
      return "another iterative job has its turn";
    case DelayReason::device_memory:
      return "it needs device memory that others hold";
    default:
      return "";
  }
}

/// `use` and `delayed` are nanoseconds so far. `delay_reason` is empty unless it has been held since `start`.
std::vector<GpuStatus::Client> read_clients(const SharedStateMapping& mapping, Duration start) {
  std::vector<GpuStatus::Client> clients;
  for_each_client(mapping.get_arbiter_state().connected_mask, [&](std::size_t client_index) {
    const ClientSlot& granted = mapping.get_arbiter_state().slots[client_index];
    const ClientState& part = mapping.get_client_state(client_index);
    const RequestLimitViolations overlong = part.overlong.get();
    // What is still queued has not been used yet.
    const Duration queued = std::max(validate_timestamp(part.busy_until, now() + 10s) - now(), 0ns);
    GpuStatus::Client& client = clients.emplace_back(GpuStatus::Client{
        static_cast<int>(granted.process), granted.connect_request.program.get(),
        granted.connect_request.weight, static_cast<double>(part.used) - static_cast<double>(queued.count()),
        part.requests, overlong.count, validate_timestamp(overlong.longest, kLongestDuration),
        overlong.kernel.get()});
    client.iterations = part.progress.get().iterations;
    client.turn = turn_of(mapping, client_index);
    client.delayed = static_cast<double>(part.delay_time);
    if (part.delayed_until.load() >= start) client.delay_reason = describe_delay(part.delay_reason);
    for (std::size_t index = 0; const BudgetRequest& terms : granted.connect_request.budgets()) {
      const GpuReport counts = part.turns[index++].report.get();
      client.budgets.push_back({terms.name.get(), terms.claim.budget, terms.claim.period,
                                static_cast<double>(nanoseconds_of(counts.used)), counts});
    }
  });
  return clients;
}

void turn_into_shares(GpuStatus::Client& client, const std::vector<GpuStatus::Client>& earlier,
                      Duration time) {
  const auto found = std::ranges::find_if(earlier, [&](const auto& other) {
    return other.process == client.process && other.budgets.size() == client.budgets.size();
  });
  const auto share = [&](double after, double before) {
    return std::clamp((after - before) / static_cast<double>(time.count()), 0.0, 1.0);
  };
  client.use = share(client.use, found != earlier.end() ? found->use : 0);
  client.delayed = share(client.delayed, found != earlier.end() ? found->delayed : 0);
  for (std::size_t i = 0; i < client.budgets.size(); ++i)
    client.budgets[i].use = share(client.budgets[i].use, found != earlier.end() ? found->budgets[i].use : 0);
}

std::optional<std::vector<GpuStatus::Outsider>> find_outsiders(
    const DeviceInfo& device, const std::vector<GpuStatus::Client>& clients) {
  const auto listed = capture_command_output(fmt::format(
      "nvidia-smi --id={} --query-compute-apps=pid,name --format=csv,noheader 2>/dev/null", device.uuid));
  if (!listed) return std::nullopt;
  std::vector<GpuStatus::Outsider> outsiders;
  std::size_t listed_client_count = 0;
  for (const std::string& line : split(*listed, '\n')) {
    const std::optional<int> process = leading_number(line);
    const bool is_client = process && std::ranges::count(clients, *process, &GpuStatus::Client::process) > 0;
    listed_client_count += is_client ? 1 : 0;
    if (process && !is_client)
      outsiders.push_back(
          {*process, FixedString<256>::of(std::string_view{line}.substr(line.find(' ') + 1)).get()});
  }
  // On Jetson it lists no processes, and in a container none or under other ids. The arbiter sees the id 0
  // for a client in another container.
  const bool is_reliable = (clients.empty() ? !outsiders.empty() : listed_client_count > 0) &&
                           std::ranges::count(clients, 0, &GpuStatus::Client::process) == 0;
  return is_reliable ? std::optional{outsiders} : std::nullopt;
}

}  // namespace
}  // namespace gpu

GpuStatus gpu_status(const std::string& device, Duration over) {
  const gpu::DeviceInfo identity = gpu::open_cuda(device, false)->identity();
  gpu::ArbiterConnection connection{identity.address, {.needs_slot = 0}};
  if (const gpu::ConnectResponse response = connection.join();
      response.answer != gpu::ConnectResponse::kAccepted) {
    const std::string reason = response.reason.get();
    throw Error{Error::Kind::machine,
                reason.empty() ? fmt::format("GPU {} has no arbiter; start one with `takt gpu serve`", device)
                               : "the GPU's arbiter refuses: " + reason};
  }
  const Duration start = gpu::now();
  const std::vector<GpuStatus::Client> earlier = gpu::read_clients(connection.get_mapping(), start);
  std::this_thread::sleep_for(over);
  GpuStatus status{identity.name, connection.get_mapping().get_arbiter_state().policy,
                   connection.get_mapping().get_platform(),
                   gpu::read_clients(connection.get_mapping(), start)};
  for (GpuStatus::Client& client : status.clients) gpu::turn_into_shares(client, earlier, gpu::now() - start);
  status.outsiders = gpu::find_outsiders(identity, status.clients);
  return status;
}

std::ostream& operator<<(std::ostream& out, const GpuStatus& status) {
  out << fmt::format("{}, shared by {}, with requests of up to {}\n", status.device, word(status.policy),
                     to_string(status.platform.longest_request));
  Table budgets{
      2, {{"program", "task", "process", "budget", "use", "requests", "overruns", "overlong", "postponed"}}};
  Table others{1, {{"without a budget", "process", "weight", "use", "requests"}}};
  std::string notes;
  for (const GpuStatus::Client& client : status.clients) {
    for (const auto& [name, budget, period, use, counts] : client.budgets)
      budgets.rows.push_back({client.program, name, std::to_string(client.process), cell(budget),
                              percent(use), cell(counts.requests), cell(counts.overruns),
                              cell(counts.overlong), cell(counts.postponed)});
    if (client.budgets.empty())
      others.rows.push_back({client.program, std::to_string(client.process),
                             fmt::format("{:g}", client.weight), percent(client.use), cell(client.requests)});
    if (!client.turn.empty())
      notes += fmt::format("{} ({}) has done {} iterations; now: {}\n", client.program, client.process,
                           client.iterations, client.turn);
    if (!client.delay_reason.empty())
      notes += fmt::format("{} ({}) was delayed for {} of the time, lately because {}.\n", client.program,
                           client.process, percent(client.delayed), client.delay_reason);
    if (client.overlong > 0)
      notes += fmt::format("{} ({}) has made a request of at least {}: {}\n", client.program, client.process,
                           cell(client.longest), client.kernel);
  }
  for (const Table& table : {budgets, others}) {
    if (table.rows.size() > 1) out << '\n' << table;
  }
  if (status.clients.empty()) notes += "It has no clients.\n";
  if (!status.outsiders)
    notes += "Unknown whether other programs use it: nvidia-smi does not list its processes.\n";
  for (const auto& [process, program] : status.outsiders.value_or(std::vector<GpuStatus::Outsider>{}))
    notes += fmt::format("{} ({}) uses it outside the arbiter, so no deadline on it is guaranteed.\n",
                         program, process);
  return out << (notes.empty() ? "" : "\n") << notes;
}

std::string to_json(const GpuStatus& status) {
  Json json{{"device", status.device},
            {"policy", word(status.policy)},
            {"longest_request_ns", status.platform.longest_request.count()},
            {"clients", Json::array()},
            {"outsiders", nullptr}};
  for (const GpuStatus::Client& client : status.clients) {
    Json budgets = Json::array();
    for (const auto& [name, budget, period, use, counts] : client.budgets) {
      budgets.push_back(
          {{"name", name}, {"budget_ns", budget.count()}, {"period_ns", period.count()}, {"use", use}});
      budgets.back().update(json_of(counts));
    }
    json["clients"].push_back(
        {{"pid", client.process},
         {"iterations", client.iterations},
         {"turn", client.turn.empty() ? Json{} : Json(client.turn)},
         {"program", client.program},
         {"weight", client.weight},
         {"use", client.use},
         {"requests", client.requests},
         {"delayed", client.delayed},
         {"delay_reason", client.delay_reason.empty() ? Json{} : Json(client.delay_reason)},
         {"overlong", client.overlong},
         {"longest_ns", client.longest.count()},
         {"kernel", client.kernel},
         {"budgets", budgets}});
  }
  if (status.outsiders) {
    json["outsiders"] = Json::array();
    for (const auto& [process, program] : *status.outsiders)
      json["outsiders"].push_back({{"pid", process}, {"program", program}});
  }
  return dump(json);
}

}  // namespace takt
