#include <fmt/format.h>

#include <map>

#include <takt/task_file.hpp>

#include "keys.hpp"

namespace takt {
namespace {

using Part = Problem::Part;

/// How errors speak of one of the file's lists.
struct Listing {
  Part part;
  std::string_view item;
  std::string_view required;
  std::size_t most;
};
constexpr Listing kTasks{Part::task, "task", "name, period and wcet", kMostTasks};
constexpr Listing kServers{Part::server, "server", "name, budget and period", kMostServers};
constexpr Listing kChains{Part::chain, "chain", "name and tasks", kMostChains};

std::string_view describe_missing(Part part, std::string_view key) {
  if (key == "period" && part == Part::task) return R"(period or rate; add one, like "period: 10ms")";
  if (key == "period") return R"(period; add one, like "period: 10ms")";
  if (key == "wcet") return R"(wcet; add its CPU time, like "wcet: 200us", or "wcet: measure")";
  if (key == "budget") return R"(budget; add its CPU time for each period, like "budget: 2ms")";
  if (key == "gpu\nbudget") return R"(budget in its gpu; add the device time of a job, like "budget: 8ms")";
  if (key == "load\nrate") return R"(rate in its load; add one, like "rate: 100Hz")";
  if (key == "load\nwork") return R"(work in its load; add the CPU time of a job, like "work: 1ms")";
  return R"(tasks; list them in the order in which the data flows, like "tasks: [sense, act]")";
}

class Loader {
 public:
  explicit Loader(std::string_view origin) : reader_{origin} {}

  TaskSet load(const YamlNode& root) && {
    Block& block = blocks_[{Part::set, 0}];
    block = reader_.block_of(root, root.kind == YamlNode::Kind::null
                                       ? "the file is empty; it needs a list under \"tasks:\""
                                       : "a task file is a block of keys; put the tasks under \"tasks:\"");
    for (Entry& entry : block.entries) read_part(entry);
    if (!reader_.has_given_up()) {
      for (const Problem& problem : problems(set_)) report(problem);
    }
    reader_.finish();
    return std::move(set_);
  }

 private:
  void read_part(Entry& entry) {
    constexpr std::array<std::string_view, 4> kKnown{"platform", "tasks", "servers", "chains"};
    const std::string& key = entry.key->text;
    if (key == "tasks") return read_list(entry, kTasks, task_keys(), set_.tasks);
    if (key == "servers") return read_list(entry, kServers, server_keys(), set_.servers);
    if (key == "chains") return read_list(entry, kChains, chain_keys(), set_.chains);
    if (key == "platform") {
      if (entry.value->kind == YamlNode::Kind::null) return;
      Block& block = blocks_[{Part::platform, 0}];
      block = reader_.block_of(*entry.value, "platform must be a block of keys, like \"cores: 2\"");
      reader_.read_keys(block, platform_keys(), set_.platform);
    } else if (key != "$schema" && !holds_used_anchors(*entry.value)) {
      reader_.fail_unknown(entry, kKnown);
    }
  }

  template <class Item>
  void read_list(Entry& entry, const Listing& listing, std::span<const Key<Item>> keys,
                 std::vector<Item>& items) {
    const YamlNode& list = *entry.value;
    entry.bad = true;
    if (list.kind != YamlNode::Kind::list && list.kind != YamlNode::Kind::null) {
      return reader_.fail(
          list.position,
          fmt::format("{0}s must be a list; start each {0} with \"- name: ...\"", listing.item));
    }
    if (list.children.size() > listing.most) {
      return reader_.fail(list.position, fmt::format("there are {} {}s; the limit is {}",
                                                     list.children.size(), listing.item, listing.most));
    }
    entry.bad = false;
    const std::string expected =
        fmt::format("a {} must be a block of keys, with {}", listing.item, listing.required);
    for (const YamlNode* node : list.children) {
      Block& block = blocks_[{listing.part, items.size()}] = reader_.block_of(*node, expected);
      if (listing.part == Part::task) choose_period_or_rate(block);
      reader_.read_keys(block, keys, items.emplace_back());
    }
  }

  /// A task's own overrides one that it merges.
  void choose_period_or_rate(Block& block) {
    const Entry* period = block.find("period");
    const Entry* rate = block.find("rate");
    if (period == nullptr || rate == nullptr) return;
    const Entry* later = std::max(period, rate);
    if (period->merged == rate->merged)
      reader_.fail(later->key->position, "a task has either a period or a rate; remove one");
    block.entries.erase(block.entries.begin() + (later - block.entries.data()));
  }

  /// At the value that it is about, unless that has had its error.
  void report(const Problem& problem) {
    const Block& outer = blocks_[{problem.part, problem.part == Part::platform ? 0 : problem.index}];
    const Block* block = &outer;
    std::string_view key = problem.key;
    // A key may itself hold a line break, which is then its problem.
    while (block->find(key) == nullptr && key.find('\n') != std::string_view::npos) {
      const Entry* holder = block->find(key.substr(0, key.find('\n')));
      if (holder == nullptr) return reader_.fail(block->position, problem.message);
      if (holder->bad) return;
      block = &holder->inner;
      key.remove_prefix(key.find('\n') + 1);
    }
    const Entry* entry = block->find(key);
    if (entry == nullptr && key == "period" && problem.part == Part::task) entry = block->find("rate");
    if (entry != nullptr && !entry->bad) {
      reader_.fail(entry->value->kind == YamlNode::Kind::null ? entry->key->position : entry->value->position,
                   problem.message);
    } else if (entry == nullptr && !block->bad) {
      reader_.fail(block->position, report_missing(problem, outer));
    }
  }

  static std::string report_missing(const Problem& problem, const Block& block) {
    if (problem.part == Part::set) return "the key \"tasks\" is missing; list the tasks under it";
    const std::string_view item = (problem.part == Part::task     ? kTasks
                                   : problem.part == Part::server ? kServers
                                                                  : kChains)
                                      .item;
    if (problem.key == "name")
      return fmt::format("this {} has no name; add one, like \"name: control\"", item);
    const Entry* name = block.find("name");
    return fmt::format("{} \"{}\" has no {}", item, name != nullptr ? excerpt(name->value->text) : "",
                       describe_missing(problem.part, problem.key));
  }

  BlockReader reader_;
  TaskSet set_;
  std::map<std::pair<Part, std::size_t>, Block> blocks_;
};

}  // namespace

TaskSet parse(std::string_view text, std::string_view origin) {
  const YamlTree tree{text, origin};
  return Loader{origin}.load(tree.root());
}

TaskSet load(const std::filesystem::path& file) { return parse(read_file(file), file.string()); }

}  // namespace takt
