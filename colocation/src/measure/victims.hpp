#pragma once

#include <memory>

#include <takt/profile.hpp>

#include "govern/sites.hpp"

namespace takt::colocation {

/// What is being timed.
class Victim {
 public:
  Victim() = default;
  Victim(const Victim&) = delete;
  Victim& operator=(const Victim&) = delete;
  virtual ~Victim() = default;

  /// Times each subject for a moment. Empty if the victim has ended.
  virtual std::optional<Window> measure() = 0;

  std::vector<std::string> subjects;
  std::vector<Site> sites;
  bool has_tasks = false;
};

/// Starts the command to find out what it is: a takt program, or one that ends. Null if it is neither within
/// `timeout`. With no command, the executors that are running.
std::unique_ptr<Victim> find_victim(const ProfileOptions& options, Duration timeout);

}  // namespace takt::colocation
