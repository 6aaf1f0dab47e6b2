#include <cmath>

#include <takt/task_set.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

constexpr std::int64_t kNanosecondsPerSecond = 1'000'000'000;

/// The period of the simplest fraction that equals `hertz` to the precision of a double, found as a
/// convergent of its continued fraction. So 29.97 is 2997/100, and 1.0 / 3 is 1/3.
ExactPeriod find_simplest_period(double hertz) {
  constexpr double kRelativeTolerance = 5e-16;
  constexpr int kMantissaBits = 53;
  int exponent = 0;
  Wide dividend = static_cast<std::int64_t>(std::ldexp(std::frexp(hertz, &exponent), kMantissaBits));
  Wide divisor = Wide{1} << (kMantissaBits - exponent);
  std::pair<Wide, Wide> previous{0, 1};
  std::pair<Wide, Wide> current{1, 0};  // Releases, and the seconds that they take.
  while (divisor != 0) {
    const Wide term = dividend / divisor;
    dividend = std::exchange(divisor, dividend % divisor);
    const std::pair next{term * current.first + previous.first, term * current.second + previous.second};
    if (std::max(next.first, next.second) > kNanosecondsPerSecond) break;
    previous = std::exchange(current, next);
    const double value = static_cast<double>(current.first) / static_cast<double>(current.second);
    if (std::abs(value - hertz) <= hertz * kRelativeTolerance) break;
  }
  const auto count = static_cast<std::int64_t>(current.first);
  const std::int64_t span = static_cast<std::int64_t>(current.second) * kNanosecondsPerSecond;
  const std::int64_t common = std::gcd(span, count);
  return {Duration{span / common}, count / common};
}

}  // namespace

double ExactPeriod::get_hertz() const {
  const std::int64_t common = std::gcd(span.count(), kNanosecondsPerSecond);
  const std::int64_t releases = count * (kNanosecondsPerSecond / common);
  const std::int64_t seconds = span.count() / common;
  return static_cast<double>(releases) / static_cast<double>(seconds);
}

Duration ExactPeriod::get_release_time(std::int64_t index) const noexcept {
  return saturate((Wide{span.count()} * index + count / 2) / count);
}

std::int64_t ExactPeriod::count_releases_before(Duration time) const noexcept {
  if (time <= 0ns) return 0;
  return static_cast<std::int64_t>((Wide{time.count()} * count - count / 2 + span.count() - 1) /
                                   span.count());
}

ExactPeriod get_common_divisor(const ExactPeriod& a, const ExactPeriod& b) {
  const std::int64_t span = std::gcd(a.span.count(), b.span.count());
  const Wide count = Wide{a.count / std::gcd(a.count, b.count)} * b.count;
  if (span != 0 && count > span) return {1ns};
  return {Duration{span}, static_cast<std::int64_t>(count)};
}

void Task::set_rate(double hertz) {
  rate.reset();
  const double nanoseconds = kNanosecondsPerSecond / hertz;
  // `problems` reports a period that is out of range.
  period = nanoseconds > 0
               ? Duration{std::llround(std::min(nanoseconds, static_cast<double>(kNever.count())))}
               : 0ns;
  if (period <= 1ns || period > kLongestDuration) return;
  const ExactPeriod exact = find_simplest_period(hertz);
  if (!exact.is_whole() && exact.round_to_nearest() == period) rate = exact;
}

}  // namespace takt
