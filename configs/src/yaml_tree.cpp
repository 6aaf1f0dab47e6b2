#include "yaml_tree.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <map>
#include <sstream>

#include <takt/error.hpp>

#include "encoding.hpp"

namespace takt {
namespace {

constexpr int kDeepest = 32;
constexpr std::size_t kMostExpanded = 2'000'000;

Position position_of(const YAML::Mark& mark) {
  return {std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1};
}

class Builder final : public YAML::EventHandler {
 public:
  Builder(std::deque<YamlNode>& nodes, std::string_view origin) : nodes_{nodes}, origin_{origin} {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override { finished_ = true; }

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!finished_) close(open(YamlNode::Kind::null, mark, "", anchor));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    YamlNode& node = open(YamlNode::Kind::scalar, mark, tag, anchor);
    node.text = text;
    close(node);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    YamlNode& node = *anchors_.at(anchor);
    if (std::ranges::count(open_, &node) > 0)
      fail(mark, "this alias is inside the value that it names; remove it");
    node.aliased = true;
    attach(node, position_of(mark));
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::list, mark, tag, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(YamlNode::Kind::map, mark, tag, anchor);
  }
  void OnSequenceEnd() override { close(*open_.back()); }
  void OnMapEnd() override { close(*open_.back()); }

 private:
  [[noreturn]] void fail(Position position, std::string_view message) const {
    throw Error{Error::Kind::input, locate(origin_, position, message)};
  }
  [[noreturn]] void fail(const YAML::Mark& mark, std::string_view message) const {
    fail(position_of(mark), message);
  }

  void check_depth(int depth, Position position) const {
    if (std::ssize(open_) + depth > kDeepest)
      fail(position, fmt::format("values are nested more than {} deep", kDeepest));
  }

  YamlNode& open(YamlNode::Kind kind, const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor) {
    if (finished_) fail(mark, "a second document starts here; put everything in one");
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      fail(mark, fmt::format("takt does not know the tag {}; remove it", excerpt(tag)));
    }
    check_depth(1, position_of(mark));
    YamlNode& node = nodes_.emplace_back(YamlNode{.kind = kind, .position = position_of(mark)});
    if (anchor != YAML::NullAnchor) anchors_[anchor] = &node;
    open_.push_back(&node);
    return node;
  }

  void close(YamlNode& node) {
    open_.pop_back();
    // A long text costs each of its aliases time too.
    node.expanded_size += node.text.size() / 64;
    attach(node, node.position);
  }

  void attach(const YamlNode& node, Position position) {
    if (open_.empty()) return;
    check_depth(node.depth, position);
    YamlNode& parent = *open_.back();
    parent.children.push_back(&node);
    parent.depth = std::max(parent.depth, node.depth + 1);
    parent.expanded_size += node.expanded_size;
    if (parent.expanded_size > kMostExpanded) {
      fail(position,
           fmt::format("with its aliases expanded, the file has more than {} values", kMostExpanded));
    }
  }

  std::deque<YamlNode>& nodes_;
  std::string_view origin_;
  std::vector<YamlNode*> open_;
  std::map<YAML::anchor_t, YamlNode*> anchors_;
  bool finished_ = false;
};

/// yaml-cpp reads to the end of a bracket before it reports the start, which for megabytes of them takes
/// seconds.
void refuse_endless_brackets(std::string_view text, std::string_view origin) {
  constexpr int kMostUnclosed = 1000;
  int unclosed = 0;
  Position position;
  for (const char c : text) {
    if (c == '[' || c == '{') ++unclosed;
    if ((c == ']' || c == '}') && unclosed > 0) --unclosed;
    if (unclosed > kMostUnclosed) {
      throw Error{Error::Kind::input,
                  locate(origin, position, fmt::format("values are nested more than {} deep", kDeepest))};
    }
    position = c == '\n' ? Position{position.line + 1, 1} : Position{position.line, position.column + 1};
  }
}

/// YAML ends a line at a lone carriage return too, but yaml-cpp does not.
std::string with_line_feeds(std::string lines) {
  for (std::size_t at = lines.find('\r'); at != std::string::npos; at = lines.find('\r', at + 1)) {
    if (lines[at + 1] != '\n') lines[at] = '\n';
  }
  return lines;
}

const char* likely_fix(std::string_view text) {
  const auto has = [&](std::string_view part) { return text.find(part) != std::string_view::npos; };
  if (has("```")) return "remove the Markdown fence around it";
  if (has("\u00a0")) return "replace the no-break spaces with plain ones";
  if (has("\n\t")) return "indent with spaces, not tabs";
  return "check the indentation, brackets and quotes up to here";
}

}  // namespace

YamlTree::YamlTree(std::string_view bytes, std::string_view origin) {
  const std::string text = with_line_feeds(decode_text(bytes, origin));
  refuse_endless_brackets(text, origin);
  std::istringstream stream{text};
  Builder builder{nodes_, origin};
  try {
    YAML::Parser parser{stream};
    // Empty documents may follow. The bound is there because yaml-cpp 0.7 finds no end of them after a stray
    // comma.
    constexpr int kMostDocuments = 8;
    for (int count = 0; parser.HandleNextDocument(builder); ++count) {
      if (count == kMostDocuments)
        throw YAML::ParserException{YAML::Mark{}, "a comma stands outside any brackets"};
    }
  } catch (const YAML::Exception& error) {
    const std::string message =
        fmt::format("this is not valid YAML ({}); {}", excerpt(error.msg), likely_fix(text));
    throw Error{Error::Kind::input, locate(origin, position_of(error.mark), message)};
  }
  if (nodes_.empty()) nodes_.emplace_back();
}

bool holds_used_anchors(const YamlNode& node) {
  if (node.aliased) return true;
  const std::size_t step = node.kind == YamlNode::Kind::map ? 2 : 1;
  for (std::size_t i = step - 1; i < node.children.size(); i += step) {
    if (node.children[i]->aliased) return true;
  }
  return false;
}

std::string locate(std::string_view origin, Position position, std::string_view message) {
  return fmt::format("{}:{}:{}: {}", origin, position.line, position.column, message);
}

std::string read_file(const std::filesystem::path& file, std::size_t limit) {
  std::ifstream stream{file, std::ios::binary};
  std::string text;
  for (std::array<char, 1 << 16> chunk{}; stream && text.size() <= limit;) {
    stream.read(chunk.data(), chunk.size());
    text.append(chunk.data(), static_cast<std::size_t>(stream.gcount()));
  }
  if (!stream.is_open() || stream.bad()) {
    throw Error{Error::Kind::input, fmt::format("{}: cannot read the file: {}", file.string(),
                                                std::generic_category().message(errno))};
  }
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  std::string shown{text.substr(0, kLongest)};
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text.size() > kLongest ? shown + "..." : shown;
}

}  // namespace takt
