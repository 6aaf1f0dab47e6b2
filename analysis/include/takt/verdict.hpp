#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace takt {

enum class Verdict { schedulable, unschedulable, unknown };

constexpr std::array<std::string_view, 3> words(Verdict /*type*/) {
  return {"schedulable", "unschedulable", "unknown"};
}

/// A bound on an analysis's work. It counts steps, not seconds, so that a verdict is the same on every
/// machine. The default is worth about a second.
class Effort {
 public:
  static constexpr std::int64_t kDefault = 300'000'000;

  Effort() = default;
  explicit Effort(std::int64_t steps) : left_{steps} {}

  /// False once the effort is used up.
  bool spend(std::size_t steps) { return (left_ -= static_cast<std::int64_t>(steps)) > 0; }
  [[nodiscard]] bool is_spent() const { return left_ <= 0; }
  [[nodiscard]] std::int64_t left() const { return left_; }

 private:
  std::int64_t left_ = kDefault;
};

}  // namespace takt
