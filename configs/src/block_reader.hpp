#pragma once

#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <span>

#include "quantity.hpp"
#include "yaml_tree.hpp"

namespace takt {

struct Entry;

/// A block of keys as the file has it, to say where a problem is.
struct Block {
  Position position{};
  std::vector<Entry> entries;
  bool bad = false;  ///< It has had its error.

  [[nodiscard]] const Entry* find(std::string_view name) const;
};

struct Entry {
  const YamlNode* key = nullptr;
  const YamlNode* value = nullptr;
  bool merged = false;
  bool bad = false;
  Block inner{{}, {}};  ///< If the value is itself a block that has been read.
};

class BlockReader;

/// One key of a file: how to read it into its owner, and how to write it back.
template <class Owner>
struct Key {
  std::string_view name;
  void (*read)(BlockReader& reader, Entry& entry, Owner& owner);  ///< Throws `BadValue`.
  /// Writes the key and its value, unless that is the default.
  void (*write)(std::string_view name, const Owner& owner, YAML::Emitter& out);
};

template <class Owner>
void write_block(YAML::Emitter& out, std::span<const Key<Owner>> keys, const Owner& owner) {
  out << YAML::BeginMap;
  for (const Key<Owner>& key : keys) key.write(key.name, owner, out);
  out << YAML::EndMap;
}

/// Reads blocks of keys by their tables, and gathers the errors of a whole file.
class BlockReader {
 public:
  explicit BlockReader(std::string_view origin) : origin_{origin} {}

  /// With what it merges. `expected` is the error if the node is no block.
  Block block_of(const YamlNode& node, std::string_view expected);

  template <class Owner>
  void read_keys(Block& block, std::span<const Key<Owner>> keys, Owner& owner) {
    for (Entry& entry : block.entries) {
      const auto key = std::ranges::find(keys, entry.key->text, &Key<Owner>::name);
      if (key != keys.end()) {
        read_value(entry, [&] { key->read(*this, entry, owner); });
        continue;
      }
      std::vector<std::string_view> known(keys.size());
      std::ranges::transform(keys, known.begin(), &Key<Owner>::name);
      fail_unknown(entry, known);
    }
  }

  /// Calls `read` if the entry has a value, and notes what it throws.
  void read_value(Entry& entry, const std::function<void()>& read);

  /// An error in a value that many blocks merge is reported once.
  void fail(Position position, std::string message);
  void fail_unknown(Entry& entry, std::span<const std::string_view> known);

  [[nodiscard]] bool has_given_up() const { return errors_.size() > kMostErrors; }

  /// Throws all errors as one `Error`, if there are any.
  void finish() const;

 private:
  static constexpr std::size_t kMostErrors = 200;

  std::vector<Entry> entries_of(const YamlNode& map);

  std::string_view origin_;
  std::set<std::pair<Position, std::string>> errors_;
};

/// The candidate that the fewest edits turn `text` into, among those that need at most one edit for three
/// characters or that `text` extends by a suffix such as "_ms". Empty if there is none.
std::optional<std::string_view> find_close_match(std::string_view text,
                                                 std::span<const std::string_view> candidates);

}  // namespace takt
