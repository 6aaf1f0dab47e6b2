#pragma once

#include <memory>
#include <optional>
#include <string>

#include <takt/time.hpp>

#include "linux/file.hpp"

namespace takt {

/// Writes to a descriptor in the background, one write at a time, so that its caller never blocks.
class Writer {
 public:
  Writer() = default;
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  /// Gives up on a write that is still under way.
  virtual ~Writer() = default;

  /// Begins to write `bytes` from `offset` on, to where the last write ended: `position` in a file of the
  /// caller's own, and otherwise -1. After a short write, io_uring does not move a file's own position.
  virtual void start(std::shared_ptr<const std::string> bytes, std::size_t offset, std::int64_t position) = 0;

  /// How many bytes it took, or minus errno. Empty if it has not ended within `patience`.
  virtual std::optional<long> result(Duration patience) = 0;
};

/// Through io_uring, or where the kernel denies that, on a thread of its own.
std::unique_ptr<Writer> make_writer(std::shared_ptr<const Descriptor> file);

}  // namespace takt
