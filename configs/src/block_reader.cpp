#include "block_reader.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <unordered_map>

#include <takt/error.hpp>

namespace takt {
namespace {

/// Levenshtein's, with a swap of neighbours counted as one edit.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (std::size_t i = 1; i <= a.size(); ++i) {
    std::swap(older, last);
    std::swap(last, row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], older[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> find_close_match(std::string_view text,
                                                 std::span<const std::string_view> candidates) {
  const std::string typed = lower_case(excerpt(text));
  std::optional<std::string_view> match;
  std::size_t min_distance = SIZE_MAX;
  for (const std::string_view candidate : candidates) {
    const std::size_t distance = edit_distance(typed, candidate);
    const bool has_suffix = typed.starts_with(std::string{candidate} + '_');
    const bool is_close = has_suffix || 3 * distance <= std::max(typed.size(), candidate.size());
    if (!is_close || distance >= min_distance) continue;
    match = candidate;
    min_distance = distance;
  }
  return match;
}

const Entry* Block::find(std::string_view name) const {
  const auto found =
      std::ranges::find(entries, name, [](const Entry& entry) { return std::string_view{entry.key->text}; });
  return found == entries.end() ? nullptr : &*found;
}

Block BlockReader::block_of(const YamlNode& node, std::string_view expected) {
  if (node.kind == YamlNode::Kind::map) return {node.position, entries_of(node)};
  fail(node.position, std::string{expected});
  return {.position = node.position, .entries = {}, .bad = true};
}

/// A map's entries, its own first and then those that it merges and does not override.
std::vector<Entry> BlockReader::entries_of(const YamlNode& map) {
  std::vector<Entry> entries;
  std::unordered_map<std::string_view, Position> seen;
  std::vector<const YamlNode*> sources;
  for (std::size_t i = 0; i + 1 < map.children.size(); i += 2) {
    const YamlNode& key = *map.children[i];
    const YamlNode& value = *map.children[i + 1];
    if (key.kind != YamlNode::Kind::scalar) {
      fail(key.position, "a key must be a plain word; check for a stray comma, colon or bracket");
    } else if (const auto [first, is_new] = seen.emplace(key.text, key.position); !is_new) {
      fail(key.position, fmt::format("the key \"{}\" is repeated from line {}; remove one", excerpt(key.text),
                                     first->second.line));
    } else if (key.text == "<<") {
      sources = value.kind == YamlNode::Kind::list ? value.children : std::vector{&value};
    } else {
      entries.push_back({&key, &value});
    }
  }
  for (const YamlNode* source : sources) {
    if (source->kind != YamlNode::Kind::map) {
      fail(source->position,
           "\"<<\" merges blocks of keys, and this is not one; write it like \"<<: *defaults\"");
      continue;
    }
    for (const Entry& entry : entries_of(*source)) {
      if (seen.emplace(entry.key->text, entry.key->position).second)
        entries.push_back({entry.key, entry.value, true});
    }
  }
  return entries;
}

void BlockReader::read_value(Entry& entry, const std::function<void()>& read) {
  const std::string name = excerpt(entry.key->text);
  entry.bad = true;
  if (entry.value->kind == YamlNode::Kind::null)
    return fail(entry.key->position,
                fmt::format("\"{}\" has no value; give it one, or remove the key", name));
  try {
    read();
    entry.bad = false;
  } catch (const BadValue& error) {
    const bool is_scalar = entry.value->kind == YamlNode::Kind::scalar;
    fail(entry.value->position,
         fmt::format("\"{}{}\" {}", name, is_scalar ? ": " + excerpt(entry.value->text) : "", error.what()));
  }
}

void BlockReader::fail(Position position, std::string message) {
  if (!has_given_up()) errors_.emplace(position, std::move(message));
}

void BlockReader::fail_unknown(Entry& entry, std::span<const std::string_view> known) {
  entry.bad = true;
  if (has_given_up()) return;
  const YamlNode& key = *entry.key;
  const bool lacks_space = key.text.find(':') != std::string::npos;
  const std::optional<std::string_view> match = find_close_match(key.text, known);
  fail(key.position, fmt::format("unknown key \"{}\"; {}", excerpt(key.text),
                                 lacks_space ? "put a space after the colon"
                                 : match     ? fmt::format("did you mean \"{}\"?", *match)
                                             : fmt::format("the valid keys are {}", fmt::join(known, ", "))));
}

void BlockReader::finish() const {
  if (errors_.empty()) return;
  std::string message;
  for (const auto& [position, text] : errors_)
    message += (message.empty() ? "" : "\n") + locate(origin_, position, text);
  if (has_given_up()) message += fmt::format("\n{}: there may be more errors after these", origin_);
  throw Error{Error::Kind::input, message};
}

}  // namespace takt
