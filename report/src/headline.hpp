#pragma once

#include <takt/print.hpp>

/// The sentences that the table and the page share.
namespace takt {

std::string headline(const Analysis& analysis);

/// A failed test of a plan is only sufficient, so it reads "not admitted"; the textbook model's is exact.
inline std::string format_verdict(Verdict verdict, bool is_ideal) {
  return verdict == Verdict::unschedulable && !is_ideal ? "not admitted" : std::string{word(verdict)};
}

/// Empty unless `Advice::causes` has any.
std::string describe_causes(const Analysis& analysis);

/// Empty for a set that fails.
std::string describe_room(const Analysis& analysis);

}  // namespace takt
