#include "exact_sum.hpp"

#include <boost/multiprecision/cpp_int.hpp>

#include <numeric>

namespace takt {

std::strong_ordering compare_with_one(const std::vector<Fraction>& fractions) {
  using Big =
      boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
  Big numerator = 0;
  Big denominator = 1;
  for (const auto& [part, whole] : fractions) {
    // Growing only to the least common multiple keeps the usual, harmonic periods small.
    const auto common = std::gcd(static_cast<Duration::rep>(denominator % whole.count()), whole.count());
    const auto growth = whole.count() / common;
    numerator = numerator * growth + denominator / common * part.count();
    denominator *= growth;
  }
  return numerator.compare(denominator) <=> 0;
}

}  // namespace takt
