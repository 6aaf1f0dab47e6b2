#pragma once

#include <fmt/ranges.h>

#include <takt/task_set.hpp>

#include "block_reader.hpp"

/// The kinds of value that all of takt's YAML files have. Each `read` throws `BadValue`.
namespace takt {

inline const std::string& text_of(const YamlNode& value) {
  if (value.kind != YamlNode::Kind::scalar)
    throw BadValue{"must be a single value, not a list or a block of keys"};
  return value.text;
}

inline void read(const YamlNode& value, std::string& text) { text = text_of(value); }
inline void read(const YamlNode& value, Duration& duration) { duration = read_duration(text_of(value)); }
inline void read(const YamlNode& value, int& number) { number = read_integer(text_of(value)); }
inline void read(const YamlNode& value, std::size_t& bytes) { bytes = read_size(text_of(value)); }

inline void read(const YamlNode& value, bool& flag) {
  const std::string text = lower_case(text_of(value));
  flag = text == "true" || text == "yes" || text == "on";
  if (!flag && text != "false" && text != "no" && text != "off") throw BadValue{"must be true or false"};
}

inline void read(const YamlNode& value, std::vector<std::string>& names) {
  if (value.kind != YamlNode::Kind::list)
    throw BadValue{"must be a list of names; write it like [sense, act]"};
  for (const YamlNode* name : value.children) names.push_back(text_of(*name));
}

template <class Enum>
  requires std::is_enum_v<Enum>
void read(const YamlNode& value, Enum& choice) {
  const auto canonical = [](std::string_view text) {
    std::string lower = lower_case(text);
    std::ranges::replace(lower, '-', '_');
    return lower;
  };
  const auto known = words(choice);
  const auto found = std::ranges::find(known, canonical(text_of(value)), canonical);
  if (found == known.end()) {
    const auto match = find_close_match(value.text, known);
    throw BadValue{fmt::format("is not one of {}{}", fmt::join(known, ", "),
                               match ? fmt::format("; did you mean {}?", *match) : "")};
  }
  choice = static_cast<Enum>(found - known.begin());
}

}  // namespace takt
