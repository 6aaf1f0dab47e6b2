#pragma once

#include <stdexcept>
#include <string>

namespace takt {

/// Everything that takt throws. The message names the cause and, where there is one, the fix.
class Error : public std::runtime_error {
 public:
  enum class Kind {
    input,          ///< A file, a task set or a call is wrong.
    unschedulable,  ///< The analysis does not admit the tasks.
    machine,        ///< The machine refuses, or allows no scheduler that passes.
    task,           ///< A task's own code threw; that exception is nested in this one.
    deadlock,       ///< A lock or resource could never have been had; see `Deadlock`.
  };

  Error(Kind kind, const std::string& message) : std::runtime_error{message}, kind_{kind} {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace takt
