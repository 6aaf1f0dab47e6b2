#pragma once

#include <vector>

#include "linux/file.hpp"

/// Who else is using a core for real-time work.
namespace takt {

/// The machine refuses because another program has what this one needs. No other scheduler would help.
class Taken : public Error {
 public:
  explicit Taken(const std::string& message) : Error{Kind::machine, message} {}
};

/// As "process 12 (name)".
std::string describe_process(pid_t process);

/// Describes each SCHED_DEADLINE thread that could run on one of `cores`. With `partitioned`, those that are
/// elsewhere will stay there.
std::vector<std::string> deadline_threads_on(const std::vector<int>& cores, bool partitioned);

}  // namespace takt
