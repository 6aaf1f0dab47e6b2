#pragma once

#include <fmt/format.h>

#include <bit>
#include <optional>
#include <vector>

namespace takt::placement {

/// Numbers names in the order in which they are added. They must outlive it. With a hundred thousand names,
/// std::unordered_map would take longer than solving the flow.
class NameIndex {
 public:
  explicit NameIndex(std::size_t most) : slots_(std::bit_ceil(2 * most + 1)) { names_.reserve(most); }

  /// False if it was there; it then takes a number all the same.
  bool add(std::string_view name) {
    std::uint32_t& slot = slots_[slot_of(name)];
    names_.push_back(name);
    if (slot != 0) return false;
    slot = static_cast<std::uint32_t>(names_.size());
    return true;
  }

  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const {
    const std::uint32_t slot = slots_[slot_of(name)];
    return slot == 0 ? std::nullopt : std::optional<std::size_t>{slot - 1};
  }

 private:
  [[nodiscard]] std::size_t slot_of(std::string_view name) const {
    for (std::size_t at = std::hash<std::string_view>{}(name);; ++at) {
      at &= slots_.size() - 1;
      if (slots_[at] == 0 || names_[slots_[at] - 1] == name) return at;
    }
  }

  std::vector<std::uint32_t> slots_;
  std::vector<std::string_view> names_;
};

/// A name that is safe as a file's or a systemd unit's, and differs for different texts.
inline std::string escaped_name(std::string_view text) {
  constexpr std::size_t kLongest = 160;
  std::string name;
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a, which is the same on every machine.
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
                          c == '_' || c == '-' || (c == '.' && !name.empty());
    name += is_plain ? std::string{c} : fmt::format("\\x{:02x}", byte);
    hash = (hash ^ byte) * 0x100000001b3;
  }
  return name.size() <= kLongest ? name : fmt::format("{}_{:016x}", name.substr(0, kLongest), hash);
}

}  // namespace takt::placement
