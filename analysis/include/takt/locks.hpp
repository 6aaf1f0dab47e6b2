#pragma once

#include <algorithm>

#include <takt/task_set.hpp>

/// What a task set declares of its locks. A lock's number is its place in `lock_names`. The set must have no
/// `problems`.
namespace takt {

/// In the order in which the file first mentions them.
std::vector<std::string> lock_names(const TaskSet& set);

/// All sections of one task or server on one lock.
struct LockUse {
  std::size_t lock = 0;
  Duration longest{};
  std::int64_t times = 0;
  bool is_nested = false;  ///< In some other section.
};

std::vector<LockUse> lock_uses(const std::vector<Section>& sections, const std::vector<std::string>& names);

/// Shortens the sections that are longer than `most`.
inline void cap_sections(std::vector<Section>& sections, Duration most) {
  for (Section& section : sections)
    cap_sections(section.inner, section.length = std::min(section.length, most));
}

/// Someone takes `inner` while it holds `outer`.
struct Nesting {
  std::size_t outer = 0;
  std::size_t inner = 0;
  std::string by{};
};

struct LockOrder {
  std::vector<std::size_t> locks{};  ///< No deadlock is possible if each is taken before the later ones.
  std::vector<Nesting> kept{};
  std::vector<Nesting> against{};  ///< Each closes a cycle. Empty if the declared nesting has none.
};

LockOrder order_locks(const TaskSet& set);

/// One sentence that names the cycle which `against` closes, and the way out.
std::string explain(const std::vector<std::string>& names, const LockOrder& order, const Nesting& against);

/// A stand-in job takes or leaves a lock, and then computes.
struct LockStep {
  std::size_t lock = 0;
  bool takes = false;
  Duration then{};
};

/// The sections one after another, as many as fit in `room`.
std::vector<LockStep> lock_steps(const std::vector<Section>& sections, const std::vector<std::string>& names,
                                 Duration room);
Duration length_of(const std::vector<LockStep>& steps);

}  // namespace takt
