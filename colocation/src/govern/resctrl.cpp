#include "govern/resctrl.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <utility>

#include "linux/procfs.hpp"

namespace takt::colocation {
namespace {

std::string scale_value(std::string_view text, bool is_mask, double level) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  std::uint64_t whole = 0;
  std::from_chars(text.data(), text.data() + text.size(), whole, is_mask ? 16 : 10);
  if (!is_mask) return std::to_string(std::llround(static_cast<double>(whole) * std::max(level, 0.1)));
  // Intel wants the ways in one piece, and some processors at least two.
  const int all = std::popcount(whole);
  const int ways = std::min(std::max(static_cast<int>(0.75 * level * all), 2), all);
  return fmt::format("{:x}", whole == 0 ? 0 : ((std::uint64_t{1} << ways) - 1) << std::countr_zero(whole));
}

}  // namespace

std::string scale_schemata(const std::string& whole, double level) {
  std::string scaled;
  for (const std::string& line : split(whole, '\n')) {  // "   L3:0=7ff;1=7ff"
    const std::size_t start = line.find_first_not_of(' ');
    const std::size_t colon = line.find(':');
    if (colon == std::string::npos) continue;
    const std::string name = line.substr(start, colon - start);
    char separator = ':';
    scaled += name;
    for (const std::string& domain : split(line.substr(colon + 1), ';')) {
      const std::size_t value = domain.find('=') + 1;
      scaled += std::exchange(separator, ';') + domain.substr(0, value) +
                scale_value(domain.substr(value), name.starts_with('L'), level);
    }
    scaled += '\n';
  }
  return scaled;
}

}  // namespace takt::colocation
