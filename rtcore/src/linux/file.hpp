#pragma once

#include <unistd.h>

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>
#include <tuple>
#include <utility>
#include <vector>

#include <takt/error.hpp>

namespace takt {

namespace fs = std::filesystem;

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{std::exchange(other.number_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (number_ >= 0) ::close(number_);
  }

  /// Not valid if that fails, with the cause in errno.
  static Descriptor open(const fs::path& path, int flags);

  [[nodiscard]] int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

/// errno, if a system call's `result` says that it failed.
std::error_code error_of(long result) noexcept;

/// Throws "cannot `action`: cause" as the machine's refusal.
void require(std::error_code error, const std::string& action);

/// A file of /proc or /sys without its last newline. Empty if it can't be read.
std::string read_text(const fs::path& path);
std::error_code write_text(const fs::path& path, std::string_view text);

/// The names in a folder. Empty if it can't be read.
std::vector<std::string> list_folder(const fs::path& path);

/// Like `fs::exists`, but false where permission is denied.
bool is_there(const fs::path& path);

/// The number that `text` starts with.
std::optional<int> leading_number(std::string_view text);

}  // namespace takt
