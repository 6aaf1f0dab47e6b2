#include <fmt/format.h>

#include <takt/time.hpp>

namespace takt {
namespace {

Duration third_digit(Duration duration) {
  Duration step{1};
  while (std::chrono::abs(duration) / step >= 1000) step *= 10;
  return step;
}

}  // namespace

std::string to_string(Duration duration) {
  if (duration < Duration::zero()) return "-" + to_string(-duration);
  const auto count = duration.count();
  if (count == 0) return "0";
  if (count < 1000) return fmt::format("{}ns", count);
  const auto with_unit = [count](Duration::rep scale, int digits, const char* unit) {
    std::string text = fmt::format("{}.{:0{}}", count / scale, count % scale, digits);
    text.erase(text.find_last_not_of('0') + 1);
    if (text.back() == '.') text.pop_back();
    return text + unit;
  };
  if (count < 1'000'000) return with_unit(1000, 3, "us");
  if (count < 1'000'000'000) return with_unit(1'000'000, 6, "ms");
  return with_unit(1'000'000'000, 9, "s");
}

std::string to_short_string(Duration duration) {
  if (duration < Duration::zero()) return "-" + to_short_string(-duration);
  return to_string(round_down(duration + third_digit(duration) / 2));
}

Duration round_down(Duration duration) { return duration - duration % third_digit(duration); }

Duration round_up(Duration duration) {
  const Duration down = round_down(duration);
  return down == duration ? duration : down + third_digit(duration);
}

}  // namespace takt
