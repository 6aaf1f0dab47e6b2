#include "migration_controller.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "layer/interface.hpp"
namespace takt::gpu {
namespace {

/// A move costs a checkpoint and a start.
constexpr double kWorthMoving = 1.25;
constexpr int kSlicesBetweenMoves = 5;

}  // namespace

MigrationController::MigrationController(const GpuCommand& command, std::int64_t command_id)
    : options_{command.arbiter},
      command_id_{command_id},
      pause_{kSlicesBetweenMoves * command.arbiter.slice} {
  options_.kill_after.reset();  // That is for this command, and not for all who come to share the arbiter.
  for (const std::string& device : command.devices.empty() ? std::vector{options_.device} : command.devices) {
    const double speed = command.speeds.empty() ? 1 : command.speeds[sites_.size()];
    sites_.emplace_back(open_cuda(device, false)->identity(), speed, options_).connection.join();
  }
  here_ = best_site();
  next_try_ = now() + pause_;
}

double MigrationController::expected_speed(std::size_t site) const {
  const ArbiterState& arbiter = sites_[site].connection.get_mapping().get_arbiter_state();
  std::set<std::int64_t> command_ids{command_id_};
  for_each_client(arbiter.connected_mask, [&](std::size_t client_index) {
    command_ids.insert(arbiter.slots[client_index].connect_request.command_id);
  });
  return sites_[site].speed / static_cast<double>(command_ids.size());
}

std::size_t MigrationController::best_site() const {
  std::size_t best = here_;
  for (std::size_t site = 0; site < sites_.size(); ++site)
    best = expected_speed(site) > expected_speed(best) ? site : best;
  return best;
}

std::optional<Progress> MigrationController::own_progress() const {
  const SharedStateMapping& mapping = sites_[here_].connection.get_mapping();
  std::optional<Progress> own;
  for_each_client(mapping.get_arbiter_state().connected_mask, [&](std::size_t client_index) {
    if (mapping.get_arbiter_state().slots[client_index].connect_request.command_id == command_id_ &&
        (!own || own->can_move == 0))
      own = mapping.get_client_state(client_index).progress.get();
  });
  return own;
}

void MigrationController::say(const std::string& line) const {
  if (options_.log) options_.log(line);
}

void MigrationController::look(const fs::path& directory) {
  const std::optional<Progress> own = own_progress();
  std::error_code ignored;
  if (target_device_) {
    // In the order of the renames, so that none is missed.
    if (now() > give_up_at_) fs::remove(directory / layer::kMoveAsked, ignored);
    if (is_there(directory / layer::kMoveAsked) || is_there(directory / layer::kMoveBegun) ||
        is_there(directory / layer::kMoveReady))
      return;
    say("the command could not save itself, and stays where it is");
    target_device_.reset();
    next_try_ = now() + (pause_ = std::min<Duration>(2 * pause_, 1h));
  }
  if (own || now() > give_up_at_) moving_ = {};
  const std::size_t best = best_site();
  if (!own || own->can_move == 0 || now() < next_try_ ||
      expected_speed(best) < kWorthMoving * expected_speed(here_))
    return;
  moving_ = try_lock_directory(get_socket_directory() / "migration");
  if (!moving_ || !std::ofstream{directory / layer::kMoveAsked}) return;
  target_device_ = best;
  give_up_at_ = now() + std::max<Duration>(60 * options_.slice, 1min);
}

bool MigrationController::complete_migration(const fs::path& directory) {
  if (std::error_code ignored; !target_device_ || !fs::remove(directory / layer::kMoveReady, ignored))
    return false;
  here_ = *target_device_;
  target_device_.reset();
  next_try_ = now() + pause_;
  give_up_at_ = now() + 1min;
  say(fmt::format("the command has saved itself, and starts again on {}", device().uuid));
  return true;
}

}  // namespace takt::gpu
