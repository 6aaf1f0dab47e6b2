#pragma once

#include <functional>

#include "linux/file.hpp"
#include "run/stage.hpp"

namespace takt {

/// Keeps a run's board up to date while someone reads it. It runs on the supervisor.
/// Where it can't be set up, there is no board.
class Poster {
 public:
  explicit Poster(const Stage& stage);

  /// Lets in the readers that are this user or root, and posts for them. Returns when the next post is due.
  TimePoint serve(const std::function<Report()>& snapshot);

 private:
  void post(const Report& report);

  const Stage& stage_;
  Descriptor listener_;
  Descriptor memory_;
  std::vector<Descriptor> readers_;
  std::int64_t sequence_ = 0;
  TimePoint due_;
};

}  // namespace takt
