#include <map>

#include <takt/error.hpp>
#include <takt/task_file.hpp>

#include "validate.hpp"
#include "values.hpp"

namespace takt::placement {
namespace {

using takt::read;

void read(const YamlNode& value, double& number) { number = read_number(text_of(value)); }

/// One name may stand without brackets.
template <class Owner, auto Member>
void read_names(BlockReader& /*reader*/, Entry& entry, Owner& owner) {
  if (entry.value->kind == YamlNode::Kind::scalar) return (owner.*Member).push_back(entry.value->text);
  read(*entry.value, owner.*Member);
}

template <class Owner, auto Member>
constexpr Key<Owner> field(std::string_view name) {
  return {name,
          [](BlockReader& /*reader*/, Entry& entry, Owner& owner) { read(*entry.value, owner.*Member); },
          nullptr};
}

template <auto Member>
void read_long_time(BlockReader& /*reader*/, Entry& entry, Job& job) {
  job.*Member = read_duration(text_of(*entry.value), std::chrono::days{3650});
}

template <class Value>
void read_by_type(BlockReader& reader, const YamlNode& node,
                  std::vector<std::pair<std::string, Value>>& values) {
  if (node.kind != YamlNode::Kind::map)
    throw BadValue{"must give a number for each type of GPU, like {v100: 2}"};
  for (Entry& entry : reader.block_of(node, "").entries)
    reader.read_value(entry,
                      [&] { read(*entry.value, values.emplace_back(entry.key->text, Value{}).second); });
}

void read_gpus(BlockReader& reader, Entry& entry, Host& host) {
  if (entry.value->kind == YamlNode::Kind::scalar)
    return read(*entry.value, host.gpus.emplace_back("gpu", 0).second);
  read_by_type(reader, *entry.value, host.gpus);
}

void read_command(BlockReader& /*reader*/, Entry& entry, Job& job) {
  const YamlNode& value = *entry.value;
  if (value.kind == YamlNode::Kind::scalar && value.text.find_first_of(" \t\n") == std::string::npos)
    return job.command.push_back(value.text);
  if (value.kind != YamlNode::Kind::list || value.children.empty())
    throw BadValue{"must be a list of words, like [python, train.py]"};
  for (const YamlNode* word : value.children) {
    if (word->kind != YamlNode::Kind::scalar)
      throw BadValue{"has a word that YAML does not take as text; put it in quotes"};
    job.command.push_back(word->text);
  }
}

template <class Item>
std::vector<Block> read_items(BlockReader& reader, const YamlNode& list, std::span<const Key<Item>> keys,
                              std::vector<Item>& items, const char* example) {
  if (list.kind != YamlNode::Kind::list && list.kind != YamlNode::Kind::null)
    throw BadValue{fmt::format("must be a list; start each item like \"- {}\"", example)};
  std::vector<Block> blocks;
  const std::string expected = fmt::format("this must be a block of keys, like {}", example);
  for (const YamlNode* node : list.children)
    reader.read_keys(blocks.emplace_back(reader.block_of(*node, expected)), keys, items.emplace_back());
  return blocks;
}

void read_scaling(BlockReader& reader, Entry& entry, Job& job) {
  static constexpr std::array kKeys{field<Size, &Size::cores>("cores"), field<Size, &Size::memory>("memory"),
                                    field<Size, &Size::speed>("speed")};
  read_items<Size>(reader, *entry.value, kKeys, job.scaling, "{cores: 4, memory: 8GiB, speed: 1.5}");
}

template <auto Member>
void read_two(BlockReader& /*reader*/, Entry& entry, Pair& pair) {
  if (entry.value->kind != YamlNode::Kind::list || entry.value->children.size() != 2)
    throw BadValue{"must be a list of two"};
  for (std::size_t i = 0; i < 2; ++i) read(*entry.value->children[i], (pair.*Member)[i]);
}

/// These name other files, which are read afterwards.
void check_path(BlockReader& /*reader*/, Entry& entry, Job& /*job*/) { text_of(*entry.value); }

constexpr std::array kHostKeys{field<Host, &Host::name>("name"), field<Host, &Host::cores>("cores"),
                               Key<Host>{"memory",
                                         [](BlockReader& /*reader*/, Entry& entry, Host& host) {
                                           host.memory = read_size(text_of(*entry.value));
                                         },
                                         nullptr},
                               Key<Host>{"gpus", read_gpus, nullptr},
                               Key<Host>{"labels", read_names<Host, &Host::labels>, nullptr}};

constexpr std::array kJobKeys{field<Job, &Job::name>("name"),
                              Key<Job>{"tasks", check_path, nullptr},
                              Key<Job>{"command", read_command, nullptr},
                              field<Job, &Job::kind>("kind"),
                              field<Job, &Job::cores>("cores"),
                              field<Job, &Job::memory>("memory"),
                              field<Job, &Job::gpus>("gpus"),
                              Key<Job>{"speed",
                                       [](BlockReader& reader, Entry& entry, Job& job) {
                                         read_by_type(reader, *entry.value, job.speed);
                                       },
                                       nullptr},
                              Key<Job>{"scaling", read_scaling, nullptr},
                              Key<Job>{"profile", check_path, nullptr},
                              Key<Job>{"hosts", read_names<Job, &Job::hosts>, nullptr},
                              Key<Job>{"prefer", read_names<Job, &Job::prefer>, nullptr},
                              field<Job, &Job::priority>("priority"),
                              Key<Job>{"waited", read_long_time<&Job::waited>, nullptr},
                              field<Job, &Job::move_cost>("move_cost"),
                              field<Job, &Job::pressure>("pressure"),
                              field<Job, &Job::sensitivity>("sensitivity"),
                              field<Job, &Job::directory>("directory"),
                              field<Job, &Job::user>("user"),
                              Key<Job>{"arrives", read_long_time<&Job::arrives>, nullptr},
                              Key<Job>{"work", read_long_time<&Job::work>, nullptr},
                              field<Job, &Job::model>("model")};

constexpr std::array kPairKeys{field<Pair, &Pair::gpu>("gpu"),
                               Key<Pair>{"models", read_two<&Pair::models>, nullptr},
                               Key<Pair>{"speeds", read_two<&Pair::speeds>, nullptr}};

class ClusterLoader {
 public:
  ClusterLoader(const std::filesystem::path& file, const ProfileReader& read_profile)
      : origin_{file.string()}, folder_{file.parent_path()}, read_profile_{read_profile} {}

  Cluster load(const YamlNode& root) && {
    Block top =
        reader_.block_of(root, R"(a cluster file is a block of keys, with lists under "hosts:" and "jobs:")");
    for (Entry& entry : top.entries) read_part(entry);
    if (!top.bad && top.find("hosts") == nullptr)
      reader_.fail(top.position, "the key \"hosts\" is missing; list the hosts under it");
    for (std::size_t job = 0; job < jobs_.size() && !reader_.has_given_up(); ++job)
      complete(jobs_[job], cluster_.jobs[job]);
    for (const Flaw& flaw : flaws_in(cluster_)) {
      const std::vector<Block>& blocks = flaw.part == Flaw::host  ? hosts_
                                         : flaw.part == Flaw::job ? jobs_
                                                                  : pairs_;
      const Block& block = blocks.at(flaw.index);
      const Entry* entry = block.find(flaw.key);
      if (entry != nullptr ? !entry->bad : !block.bad)
        reader_.fail(entry != nullptr ? entry->value->position : block.position, flaw.message);
    }
    reader_.finish();
    return std::move(cluster_);
  }

 private:
  void read_part(Entry& entry) {
    constexpr std::array<std::string_view, 3> kKnown{"hosts", "jobs", "pairs"};
    const std::string& key = entry.key->text;
    if (std::ranges::count(kKnown, key) == 0)
      return holds_used_anchors(*entry.value) ? void() : reader_.fail_unknown(entry, kKnown);
    if (entry.value->kind == YamlNode::Kind::null) return;
    reader_.read_value(entry, [&] {
      if (key == "hosts")
        hosts_ = read_items<Host>(reader_, *entry.value, kHostKeys, cluster_.hosts, "{name: a, cores: 8}");
      if (key == "jobs")
        jobs_ =
            read_items<Job>(reader_, *entry.value, kJobKeys, cluster_.jobs, "{name: arm, tasks: arm.yaml}");
      if (key == "pairs")
        pairs_ = read_items<Pair>(reader_, *entry.value, kPairKeys, cluster_.pairs,
                                  "{gpu: v100, models: [a, b], speeds: [0.8, 0.7]}");
    });
  }

  void complete(const Block& block, Job& job) {
    const auto with_file = [&](const char* key, const auto& read_it) {
      const Entry* entry = block.find(key);
      try {
        if (entry != nullptr && !entry->bad) read_it(folder_ / entry->value->text);
      } catch (const Error& error) {
        reader_.fail(entry->value->position, error.what());
      }
    };
    with_file("tasks", [&](const std::filesystem::path& file) {
      if (!task_sets_.contains(file)) task_sets_[file] = takt::load(file);
      job.tasks = task_sets_[file];
    });
    with_file("profile", [&](const std::filesystem::path& file) {
      if (!read_profile_)
        throw Error{Error::Kind::input,
                    "this program does not read profiles; give scaling, pressure and sensitivity instead"};
      if (Job figures; !profiles_.contains(file)) {
        read_profile_(file, figures);
        profiles_[file] = figures;
      }
      if (block.find("scaling") == nullptr && !job.tasks) job.scaling = profiles_[file].scaling;
      if (block.find("pressure") == nullptr) job.pressure = profiles_[file].pressure;
      if (block.find("sensitivity") == nullptr) job.sensitivity = profiles_[file].sensitivity;
    });
    if (block.find("gpus") == nullptr &&
        (!job.speed.empty() || (job.tasks && !gpu_tasks(*job.tasks).empty())))
      job.gpus = 1;
  }

  std::string origin_;
  std::filesystem::path folder_;
  const ProfileReader& read_profile_;
  BlockReader reader_{origin_};
  Cluster cluster_;
  std::vector<Block> hosts_;
  std::vector<Block> jobs_;
  std::vector<Block> pairs_;
  std::map<std::filesystem::path, TaskSet> task_sets_;
  std::map<std::filesystem::path, Job> profiles_;
};

}  // namespace

Cluster load_cluster(const std::filesystem::path& file, const ProfileReader& read_profile) {
  const YamlTree tree{read_file(file), file.string()};
  return ClusterLoader{file, read_profile}.load(tree.root());
}

}  // namespace takt::placement
