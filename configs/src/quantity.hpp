#pragma once

#include <optional>
#include <stdexcept>
#include <string_view>

#include <takt/time.hpp>

/// Numbers with units, as people type them.
namespace takt {

/// Its text goes on from the value: "has no unit; write 200us or 200ms".
class BadValue : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

Duration read_duration(std::string_view text, Duration most = kLongestDuration);

/// The exact rate of a time that is written as a fraction, such as "1/30 s". Empty for any other time.
std::optional<double> read_fractional_period_as_hertz(std::string_view text);

double read_hertz(std::string_view text);

/// The period of a rate, to the nearest nanosecond.
Duration read_rate(std::string_view text);

std::size_t read_size(std::string_view text);
int read_integer(std::string_view text);

/// With no unit, and not negative.
double read_number(std::string_view text);

std::string lower_case(std::string_view text);

}  // namespace takt
