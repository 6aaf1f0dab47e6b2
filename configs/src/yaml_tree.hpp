#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <vector>

namespace takt {

inline constexpr std::size_t kLargestFile = std::size_t{4} << 20;

/// Counted from 1.
struct Position {
  int line = 1;
  int column = 1;
  auto operator<=>(const Position&) const = default;
};

/// yaml-cpp's own nodes hide repeated keys and put no bound on aliases, so takt builds these from its events.
struct YamlNode {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  Position position{};
  std::string text{};
  std::vector<const YamlNode*>
      children{};  ///< A map's keys and values in turn. An alias is the node that it names.
  std::size_t expanded_size = 1;
  int depth = 1;
  bool aliased = false;
};

class YamlTree {
 public:
  /// Throws `Error` if `bytes` are not one YAML document within the limits.
  YamlTree(std::string_view bytes, std::string_view origin);

  [[nodiscard]] const YamlNode& root() const { return nodes_.front(); }

 private:
  std::deque<YamlNode> nodes_;
};

/// A key that takt does not know is still of use if it holds values that aliases bring in elsewhere.
bool holds_used_anchors(const YamlNode& node);

/// "origin:line:column: message"
std::string locate(std::string_view origin, Position position, std::string_view message);

/// Throws `Error` if it can't be read. Reads no further than just past the size limit.
std::string read_file(const std::filesystem::path& file, std::size_t limit = kLargestFile);

/// Text from a file, cut short and made safe to print.
std::string excerpt(std::string_view text);

}  // namespace takt
