#pragma once

#include "host/janitor.hpp"

namespace takt::gpu {

/// A temporary directory in which takt's CUDA layer is libcuda.so.1. The layer is carried inside the library,
/// so that no program has to find it. The directory goes with this object, however the process ends.
class LayerDirectory {
 public:
  /// Throws if there is no driver, or no directory from which a library can be loaded.
  LayerDirectory();

  [[nodiscard]] const fs::path& get_path() const { return path_; }
  [[nodiscard]] const fs::path& get_driver_path() const { return driver_; }

 private:
  fs::path driver_;
  fs::path path_;
  std::optional<Janitor> janitor_;
};

/// What a shell command prints; empty if it fails.
std::optional<std::string> capture_command_output(const std::string& command);

}  // namespace takt::gpu
