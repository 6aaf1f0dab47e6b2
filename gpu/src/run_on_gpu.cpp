#include <fmt/ranges.h>

#include <cmath>
#include <random>

#include "device/layer_directory.hpp"
#include "linux/child.hpp"
#include "linux/procfs.hpp"
#include "migration_controller.hpp"

namespace takt {
namespace gpu {
namespace {

layer::Settings settings_of(const GpuCommand& command) {
  const auto demand = [](bool holds, const char* message) {
    if (!holds) throw Error{Error::Kind::input, message};
  };
  check(command.arbiter);
  demand(!command.words.empty(), "there is no command to run");
  demand(command.weight >= 1e-3 && command.weight <= 1e3, "the weight must be between 0.001 and 1000");
  demand(command.budget.has_value() == command.period.has_value(),
         "a budget needs a period, and a period a budget");
  const Duration budget = command.budget.value_or(0ns);
  const Duration period = command.period.value_or(0ns);
  demand(!command.budget || (budget > 0ns && budget <= period && period <= kLongestDuration),
         "the budget must be more than 0, and at most the period");
  demand(command.speeds.empty() || command.speeds.size() == command.devices.size(),
         "there must be one speed for each device");
  demand(std::ranges::all_of(command.speeds, [](double speed) { return speed > 0 && speed < 1e15; }),
         "speeds must be above 0");
  demand(!command.budget || (command.devices.size() < 2 && !command.is_iterative),
         "a command with a budget neither takes turns nor moves");
  const auto limit = [](std::optional<std::uint64_t> most) {
    return static_cast<std::int64_t>(std::min<std::uint64_t>(most.value_or(UINT64_MAX), INT64_MAX));
  };
  return {std::int64_t{std::random_device{}()} + 1,
          std::llround(command.weight * 1e6),
          command.arbiter.kill_after.value_or(kNever),
          budget,
          period,
          limit(command.memory),
          limit(command.contexts),
          limit(command.streams),
          command.is_iterative ? 1 : 0};
}

std::string prepend_to_variable(const char* name, const fs::path& path) {
  const char* value = ::secure_getenv(name);
  return path.string() + (value != nullptr && *value != 0 ? std::string{":"} + value : "");
}

/// An index, since some programs parse the variable as numbers. It counts within this process's own list.
std::string select_visible_device(const DeviceInfo& device) {
  const char* visible = ::secure_getenv("CUDA_VISIBLE_DEVICES");
  const std::vector<std::string> entries = split(visible != nullptr ? visible : "", ',');
  return device.index < entries.size() ? entries[device.index] : std::to_string(device.index);
}

std::vector<std::string> environment_for(const layer::Settings& settings, const DeviceInfo& device,
                                         const LayerDirectory& directory) {
  std::map<std::string, std::string> changed{
      {"LD_LIBRARY_PATH", prepend_to_variable("LD_LIBRARY_PATH", directory.get_path())},
      {"LD_PRELOAD", prepend_to_variable("LD_PRELOAD", directory.get_path() / layer::kPreloadName)},
      {layer::kArbiterVariable, device.address},
      {layer::kDriverVariable, directory.get_driver_path()},
      {layer::kDirectoryVariable, directory.get_path()},
      {layer::kSettingsVariable,
       fmt::format("{}", fmt::join(std::bit_cast<layer::Settings::Numbers>(settings), " "))}};
  // The layer takes all of a program's work to be for one device.
  if (device.device_count > 1) changed["CUDA_VISIBLE_DEVICES"] = select_visible_device(device);
  std::vector<std::string> all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const std::string text = *entry; !changed.contains(text.substr(0, text.find('='))))
      all.push_back(text);
  }
  for (const auto& [name, value] : changed) all.push_back(fmt::format("{}={}", name, value));
  return all;
}

}  // namespace
}  // namespace gpu

int run_on_gpu(const GpuCommand& command) {
  gpu::layer::Settings settings = gpu::settings_of(command);
  const Relay relay;  // Before the driver starts its threads.
  gpu::MigrationController migration{command, settings.command_id};
  settings.is_preemptible = migration.device().is_preemptible ? 1 : 0;
  // The program takes its slot only when it first launches, and by then a refusal is too late to stop it.
  gpu::FailoverConnection{migration.device().address, settings.make_connect_request(gpu::kShortTimeSlice),
                          migration.options()}
      .join();
  const gpu::LayerDirectory directory;
  for (bool is_told_to_end = false;;) {
    const Child child{command.words,
                      {.environment = gpu::environment_for(settings, migration.device(), directory)}};
    std::optional<int> status;
    while (!(status = child.status())) {
      migration.look(directory.get_path());
      is_told_to_end = asks_to_end(relay.pass_to(
                           child, std::chrono::milliseconds{command.devices.size() > 1 ? 50 : 1000})) ||
                       is_told_to_end;
    }
    if (is_told_to_end || !migration.complete_migration(directory.get_path())) return *status;
  }
}

}  // namespace takt
