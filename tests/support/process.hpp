#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <vector>

namespace takt::test {

/// A folder that is removed with the object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ / name; }

  /// Returns the file's path.
  [[nodiscard]] std::string write(const std::string& name, const std::string& text) const;

 private:
  std::filesystem::path folder_;
};

struct Outcome {
  int status = 0;  ///< 128 + the signal if it was killed.
  std::string out;
  std::string err;
};

/// A child process. It is killed with the object, unless it has been waited for.
class Process {
 public:
  explicit Process(std::vector<std::string> command);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] std::string errors_so_far() const;
  Outcome wait();
  Outcome stop(int signal);

 private:
  Scratch scratch_;
  pid_t id_ = 0;
};

inline Outcome run(std::vector<std::string> command) { return Process{std::move(command)}.wait(); }

bool is_installed(const std::string& program);
std::string contents(const std::filesystem::path& file);

}  // namespace takt::test
