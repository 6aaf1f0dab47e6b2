#include "quantity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>
#include <utility>

#include <takt/error.hpp>
#include <takt/task_file.hpp>

#include "yaml_tree.hpp"

namespace takt {
namespace {

struct Unit {
  std::string_view spellings;  ///< In lower case, each between spaces.
  double scale;
};

// Micro is the micro sign, or the Greek mu that looks the same.
constexpr std::array kTimeUnits{
    Unit{" ns nsec nsecs nanos nanosec nanosecs nanosecond nanoseconds ", 1},
    Unit{" us usec usecs \u00b5s \u00b5sec \u00b5secs \u03bcs \u03bcsec \u03bcsecs micros microsec microsecs "
         "microsecond microseconds ",
         1e3},
    Unit{" ms msec msecs millis millisec millisecs millisecond milliseconds ", 1e6},
    Unit{" s sec secs second seconds ", 1e9},
    Unit{" min mins minute minutes ", 60e9},
    Unit{" h hr hrs hour hours ", 3600e9},
    Unit{" d day days ", 86400e9}};
constexpr std::array kRateUnits{Unit{" hz hertz fps /s /sec /second ", 1}, Unit{" khz kilohertz ", 1e3}};
constexpr std::array kSizeUnits{
    Unit{" b byte bytes ", 1},  Unit{" kib ki k ", 0x1p10}, Unit{" mib mi m ", 0x1p20},
    Unit{" gib gi g ", 0x1p30}, Unit{" tib ti t ", 0x1p40}, Unit{" kb ", 1e3},
    Unit{" mb ", 1e6},          Unit{" gb ", 1e9},          Unit{" tb ", 1e12}};

// Word processors put a no-break or thin space before a unit, and between groups of digits.
constexpr std::array<std::string_view, 5> kSpaces{" ", "\t", "\u00a0", "\u202f", "\u2009"};

struct Quantity {
  double number = 0;
  bool is_fraction = false;
  std::string digits;
  std::string unit;

  [[nodiscard]] std::optional<double> in(std::span<const Unit> units) const {
    const std::string word = ' ' + unit + ' ';
    const auto found = std::ranges::find_if(
        units, [&](const Unit& u) { return u.spellings.find(word) != std::string_view::npos; });
    if (found == units.end() || unit.find(' ') != std::string::npos) return std::nullopt;
    return number * found->scale;
  }
};

std::string_view trim(std::string_view text) {
  for (bool trimmed = true; std::exchange(trimmed, false);) {
    for (const std::string_view space : kSpaces) {
      for (; text.starts_with(space); trimmed = true) text.remove_prefix(space.size());
      for (; text.ends_with(space); trimmed = true) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::size_t count_leading_digits(std::string_view text) {
  return std::min(text.find_first_not_of("0123456789"), text.size());
}

/// "1 000 000", "1'000" and "1_000" as plain digits. A space or apostrophe must come before exactly three.
std::string remove_digit_separators(std::string_view text) {
  text = trim(text);
  if (text.starts_with('+')) text.remove_prefix(1);
  std::string plain{text.substr(0, count_leading_digits(text))};
  text.remove_prefix(plain.size());
  for (const bool is_grouped = !plain.empty() && plain.size() <= 3 && plain[0] != '0'; is_grouped;) {
    const std::string_view group = text.starts_with('\'') ? text.substr(1) : trim(text);
    if (count_leading_digits(group) != 3) break;
    plain += group.substr(0, 3);
    text = group.substr(3);
  }
  plain += text;
  std::erase(plain, '_');
  return plain;
}

/// Removes the number from the start of `text`.
std::optional<double> consume_number(std::string_view& text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || !std::isfinite(number)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

Quantity split(std::string_view text, std::string_view example) {
  const std::string plain = remove_digit_separators(text);
  std::string_view rest = plain;
  const std::optional<double> number = consume_number(rest);
  if (!number) {
    throw BadValue{fmt::format("is not a number{}; write it like {}",
                               example.back() > '9' ? " with a unit" : "", example)};
  }
  Quantity quantity;
  quantity.number = *number;
  if (trim(rest).starts_with('/')) {
    std::string_view after_slash = trim(trim(rest).substr(1));
    if (const std::optional<double> denominator = consume_number(after_slash)) {
      if (*denominator <= 0) throw BadValue{"must have a denominator above 0"};
      quantity.number /= *denominator;
      quantity.is_fraction = true;
      rest = after_slash;
    }
  }
  quantity.digits = excerpt(std::string_view{plain}.substr(0, plain.size() - rest.size()));
  quantity.unit = lower_case(trim(rest));
  if (count_leading_digits(quantity.unit) > 0)
    throw BadValue{"has a space within its number; remove it, or group the digits in threes"};
  if (quantity.unit.starts_with(',')) {
    throw BadValue{
        "has a comma, which could mark decimals or thousands; use a point for decimals and nothing for "
        "thousands"};
  }
  if (quantity.number < 0) throw BadValue{"is negative; remove the sign"};
  return quantity;
}

Duration to_duration(double nanoseconds, Duration most = kLongestDuration) {
  if (nanoseconds > static_cast<double>(most.count()))
    throw BadValue{fmt::format("is beyond the limit of {} days", most / std::chrono::days{1})};
  if (nanoseconds > 0 && nanoseconds < 0.5) throw BadValue{"is below the resolution of 1ns"};
  return Duration{std::llround(nanoseconds)};
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower{text};
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

Duration read_duration(std::string_view text, Duration most) {
  const Quantity quantity = split(text, "200us or 1.5ms");
  if (quantity.unit.empty() && quantity.number == 0) return {};
  if (quantity.unit.empty())
    throw BadValue{fmt::format("has no unit; write {0}us or {0}ms", quantity.digits)};
  if (const auto nanoseconds = quantity.in(kTimeUnits)) return to_duration(*nanoseconds, most);
  if (quantity.in(kRateUnits))
    throw BadValue{"is a rate, not a time; write a time such as 1ms, or use the key rate for the period"};
  throw BadValue{"has an unknown unit; use ns, us, ms, s, min or h"};
}

std::optional<double> read_fractional_period_as_hertz(std::string_view text) {
  const Duration period = read_duration(text);
  const Quantity quantity = split(text, "1/30 s");
  const std::optional<double> nanoseconds = quantity.in(kTimeUnits);
  if (!quantity.is_fraction || !nanoseconds || period == Duration{}) return std::nullopt;
  return 1e9 / *nanoseconds;
}

Duration read_rate(std::string_view text) { return to_duration(1e9 / read_hertz(text)); }

double read_hertz(std::string_view text) {
  const Quantity quantity = split(text, "100Hz or 1kHz");
  if (quantity.unit.empty()) throw BadValue{fmt::format("has no unit; write {}Hz", quantity.digits)};
  if (quantity.in(kTimeUnits)) throw BadValue{"is a time, not a rate; use the key period"};
  const auto hertz = quantity.in(kRateUnits);
  if (!hertz) throw BadValue{"has an unknown unit; use Hz or kHz"};
  if (*hertz == 0)
    throw BadValue{"never releases the task; give a rate above 0, with enabled: false if it is to be off"};
  to_duration(1e9 / *hertz);  // Checks the range.
  return *hertz;
}

std::size_t read_size(std::string_view text) {
  const Quantity quantity = split(text, "256KiB or 8MiB");
  const auto bytes = quantity.in(kSizeUnits);
  if (quantity.unit.empty()) throw BadValue{"needs a unit; use KiB, MiB or GiB"};
  if (!bytes) throw BadValue{"has an unknown unit; use KiB, MiB or GiB"};
  return static_cast<std::size_t>(std::min(*bytes, 0x1p60));
}

double read_number(std::string_view text) {
  const Quantity quantity = split(text, "2 or 0.5");
  if (!quantity.unit.empty()) throw BadValue{"must be a plain number, like 2 or 0.5"};
  return quantity.number;
}

int read_integer(std::string_view text) {
  const std::string plain = remove_digit_separators(text);
  text = plain;
  if (text.ends_with(".0")) text.remove_suffix(2);
  int value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::result_out_of_range) throw BadValue{"is too large"};
  if (error != std::errc{} || end != text.data() + text.size()) throw BadValue{"is not a whole number"};
  return value;
}

namespace {

template <class Read>
auto parse_with(Read read, std::string_view text) {
  try {
    return read(text);
  } catch (const BadValue& error) {
    throw Error{Error::Kind::input, fmt::format("\"{}\" {}", excerpt(text), error.what())};
  }
}

}  // namespace

Duration parse_duration(std::string_view text) {
  return parse_with([](std::string_view time) { return read_duration(time); }, text);
}
std::size_t parse_size(std::string_view text) { return parse_with(read_size, text); }

}  // namespace takt
