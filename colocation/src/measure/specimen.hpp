#pragma once

#include "host/janitor.hpp"
#include "linux/child.hpp"

namespace takt::colocation {

/// Collects what commands write as errors.
class ErrorLog {
 public:
  ErrorLog();
  [[nodiscard]] int descriptor() const { return file_.get(); }
  void clear() const;

  /// Says that `program` has ended, and gives its last words.
  [[nodiscard]] std::string describe(const std::string& program, int status) const;

 private:
  Descriptor file_;
};

/// A held command that runs only to be measured. It is killed with all that it started, however this process
/// ends.
class Specimen {
 public:
  /// The `folder` is made for it, and removed after it.
  explicit Specimen(const std::vector<std::string>& words, const fs::path& folder = {});

  /// Asks it to end, and gives it some seconds.
  void end() const;

  ErrorLog errors;
  Child child;

 private:
  Janitor janitor_{{}, {}};  ///< After the child, so that it acts while the group's number is still taken.
};

}  // namespace takt::colocation
