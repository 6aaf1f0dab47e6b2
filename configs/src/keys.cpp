#include "keys.hpp"

#include <fmt/format.h>
#include <yaml-cpp/stlemitter.h>

#include <algorithm>

#include "values.hpp"

namespace takt {
namespace {

using takt::read;

std::pair<const YamlNode&, const YamlNode&> pair_of(const YamlNode& value, std::string_view example) {
  if (value.kind != YamlNode::Kind::list || value.children.size() != 2) {
    throw BadValue{fmt::format("must be a list of two; write it like {}", example)};
  }
  return {*value.children[0], *value.children[1]};
}

void read(const YamlNode& value, Work& work) {
  if (value.kind == YamlNode::Kind::scalar) {
    work.least = work.most = read_duration(value.text);
    return;
  }
  const auto [least, most] = pair_of(value, "[400us, 900us]");
  read(least, work.least);
  read(most, work.most);
}

void read(const YamlNode& value, Priorities& priorities) {
  const auto [lowest, highest] = pair_of(value, "[10, 80]");
  read(lowest, priorities.lowest);
  read(highest, priorities.highest);
}

template <class T>
void read(const YamlNode& value, std::optional<T>& optional) {
  T found{};
  read(value, found);
  optional = found;
}

void write(YAML::Emitter& out, const std::string& text) { out << text; }
void write(YAML::Emitter& out, Duration duration) {
  out << (duration == measure ? "measure" : to_string(duration));
}
void write(YAML::Emitter& out, int number) { out << number; }
void write(YAML::Emitter& out, bool flag) { out << flag; }
void write(YAML::Emitter& out, std::size_t bytes) {
  out << (bytes % 1024 == 0 ? fmt::format("{}KiB", bytes / 1024) : fmt::format("{}B", bytes));
}
void write(YAML::Emitter& out, const Priorities& range) {
  out << YAML::Flow << std::vector{range.lowest, range.highest};
}

void write(YAML::Emitter& out, const Work& work) {
  if (work.least == work.most) return write(out, work.most);
  out << YAML::Flow << std::vector{to_string(work.least), to_string(work.most)};
}

void write(YAML::Emitter& out, const std::vector<std::string>& names) { out << YAML::Flow << names; }
void write(YAML::Emitter& out, const ServerLoad& load) { write_block(out << YAML::Flow, load_keys(), load); }
void write(YAML::Emitter& out, const GpuBudget& gpu) { write_block(out << YAML::Flow, gpu_keys(), gpu); }
void write(YAML::Emitter& out, const GpuPlatform& gpu) {
  write_block(out << YAML::Flow, gpu_platform_keys(), gpu);
}

void write(YAML::Emitter& out, const std::vector<Section>& sections) {
  out << YAML::Flow << YAML::BeginMap;
  for (const Section& section : sections) {
    out << YAML::Key << section.lock << YAML::Value;
    if (section.times == 1 && section.inner.empty()) {
      write(out, section.length);
    } else {
      write_block(out, section_keys(), section);
    }
  }
  out << YAML::EndMap;
}

template <class Enum>
  requires std::is_enum_v<Enum>
void write(YAML::Emitter& out, Enum choice) {
  out << std::string{word(choice)};
}

template <class T>
void write(YAML::Emitter& out, const std::optional<T>& optional) {
  if (optional) write(out, *optional);
}

template <class Owner, auto Member>
void write_member(std::string_view name, const Owner& owner, YAML::Emitter& out) {
  static const Owner kDefaults{};
  if (owner.*Member != kDefaults.*Member)
    write(out << YAML::Key << std::string{name} << YAML::Value, owner.*Member);
}

template <class Owner, auto Member>
constexpr Key<Owner> key(std::string_view name) {
  return {name,
          [](BlockReader& /*reader*/, Entry& entry, Owner& owner) { read(*entry.value, owner.*Member); },
          write_member<Owner, Member>};
}

void read_cores(BlockReader& /*reader*/, Entry& entry, Platform& platform) {
  const YamlNode& value = *entry.value;
  if (value.kind == YamlNode::Kind::scalar) {
    try {
      return read(value, platform.core_count);
    } catch (const BadValue&) {
      throw BadValue{"must be how many cores, like 2, or a list of which, like [2, 3]"};
    }
  }
  if (value.kind != YamlNode::Kind::list || value.children.empty())
    throw BadValue{"must list at least one core, like [2, 3]"};
  for (const YamlNode* core : value.children) platform.cores.push_back(read_integer(text_of(*core)));
}

void write_cores(std::string_view name, const Platform& platform, YAML::Emitter& out) {
  if (!platform.cores.empty())
    out << YAML::Key << std::string{name} << YAML::Value << YAML::Flow << platform.cores;
  if (platform.core_count) out << YAML::Key << std::string{name} << YAML::Value << *platform.core_count;
}

void read_wcet(BlockReader& /*reader*/, Entry& entry, Task& task) {
  task.wcet = lower_case(text_of(*entry.value)) == "measure" ? measure : read_duration(entry.value->text);
}

void read_period(BlockReader& /*reader*/, Entry& entry, Task& task) {
  read(*entry.value, task.period);
  if (const auto hertz = read_fractional_period_as_hertz(entry.value->text)) task.set_rate(*hertz);
}

void write_period(std::string_view name, const Task& task, YAML::Emitter& out) {
  if (task.get_exact_period().is_whole()) write_member<Task, &Task::period>(name, task, out);
}

void read_task_rate(BlockReader& /*reader*/, Entry& entry, Task& task) {
  task.set_rate(read_hertz(text_of(*entry.value)));
}

void write_task_rate(std::string_view name, const Task& task, YAML::Emitter& out) {
  if (const ExactPeriod period = task.get_exact_period(); !period.is_whole())
    out << YAML::Key << std::string{name} << YAML::Value << fmt::format("{}Hz", period.get_hertz());
}

void read_load_rate(BlockReader& /*reader*/, Entry& entry, ServerLoad& load) {
  load.gap = read_rate(text_of(*entry.value));
}

void write_rate(std::string_view name, const ServerLoad& load, YAML::Emitter& out) {
  out << YAML::Key << std::string{name} << YAML::Value
      << fmt::format("{}Hz", 1e9 / static_cast<double>(load.gap.count()));
}

template <class Owner, auto Member>
void read_sections(BlockReader& reader, Entry& entry, Owner& owner) {
  entry.inner =
      reader.block_of(*entry.value, "locks must give each lock's longest section, like {state: 20us}");
  for (Entry& lock : entry.inner.entries) {
    Section& section = (owner.*Member).emplace_back(Section{lock.key->text});
    reader.read_value(lock, [&] {
      if (lock.value->kind != YamlNode::Kind::map) return read(*lock.value, section.length);
      lock.inner = reader.block_of(*lock.value, "");
      reader.read_keys(lock.inner, section_keys(), section);
    });
    lock.bad = lock.bad || std::ranges::any_of(lock.inner.entries, &Entry::bad);
  }
}

template <class Owner, auto Member>
constexpr Key<Owner> sections_key() {
  return {"locks", read_sections<Owner, Member>, write_member<Owner, Member>};
}

void read_load(BlockReader& reader, Entry& entry, ServerSpec& server) {
  entry.inner = reader.block_of(*entry.value, "load must be a block of keys, like {rate: 100Hz, work: 1ms}");
  reader.read_keys(entry.inner, load_keys(), server.load.emplace());
}

void read_gpu(BlockReader& reader, Entry& entry, Task& task) {
  entry.inner = reader.block_of(*entry.value, "gpu must be a block of keys, like {budget: 8ms}");
  reader.read_keys(entry.inner, gpu_keys(), task.gpu.emplace());
}

void read_gpu(BlockReader& reader, Entry& entry, Platform& platform) {
  entry.inner = reader.block_of(*entry.value, "gpu must be a block of keys, like {longest_request: 1ms}");
  reader.read_keys(entry.inner, gpu_platform_keys(), platform.gpu);
}

}  // namespace

std::span<const Key<Platform>> platform_keys() {
  static const std::array kKeys{Key<Platform>{"cores", read_cores, write_cores},
                                key<Platform, &Platform::scheduler>("scheduler"),
                                key<Platform, &Platform::lanes>("lanes"),
                                key<Platform, &Platform::latency>("latency"),
                                key<Platform, &Platform::overhead>("overhead"),
                                key<Platform, &Platform::priorities>("priorities"),
                                key<Platform, &Platform::lock_memory>("lock_memory"),
                                Key<Platform>{"gpu", read_gpu, write_member<Platform, &Platform::gpu>}};
  return kKeys;
}

std::span<const Key<Task>> task_keys() {
  static const std::array kKeys{key<Task, &Task::name>("name"),
                                key<Task, &Task::trigger>("trigger"),
                                Key<Task>{"period", read_period, write_period},
                                Key<Task>{"rate", read_task_rate, write_task_rate},
                                key<Task, &Task::jitter>("jitter"),
                                key<Task, &Task::timeout>("timeout"),
                                Key<Task>{"wcet", read_wcet, write_member<Task, &Task::wcet>},
                                key<Task, &Task::deadline>("deadline"),
                                key<Task, &Task::offset>("offset"),
                                key<Task, &Task::core>("core"),
                                key<Task, &Task::lane>("lane"),
                                key<Task, &Task::lead>("lead"),
                                key<Task, &Task::waits>("waits"),
                                sections_key<Task, &Task::locks>(),
                                Key<Task>{"gpu", read_gpu, write_member<Task, &Task::gpu>},
                                key<Task, &Task::max_shift>("max_shift"),
                                key<Task, &Task::on_miss>("on_miss"),
                                key<Task, &Task::on_error>("on_error"),
                                key<Task, &Task::enabled>("enabled"),
                                key<Task, &Task::reclaim>("reclaim"),
                                key<Task, &Task::flush_to_zero>("flush_to_zero"),
                                key<Task, &Task::stack>("stack"),
                                key<Task, &Task::work>("work")};
  return kKeys;
}

std::span<const Key<ServerSpec>> server_keys() {
  using Spec = ServerSpec;
  static const std::array kKeys{
      key<Spec, &Spec::name>("name"),         key<Spec, &Spec::budget>("budget"),
      key<Spec, &Spec::period>("period"),     key<Spec, &Spec::core>("core"),
      key<Spec, &Spec::reclaim>("reclaim"),   key<Spec, &Spec::queue>("queue"),
      key<Spec, &Spec::on_error>("on_error"), key<Spec, &Spec::stack>("stack"),
      sections_key<Spec, &Spec::locks>(),     Key<Spec>{"load", read_load, write_member<Spec, &Spec::load>}};
  return kKeys;
}

std::span<const Key<ServerLoad>> load_keys() {
  static const std::array kKeys{Key<ServerLoad>{"rate", read_load_rate, write_rate},
                                key<ServerLoad, &ServerLoad::work>("work"),
                                key<ServerLoad, &ServerLoad::response>("response")};
  return kKeys;
}

std::span<const Key<GpuBudget>> gpu_keys() {
  static const std::array kKeys{key<GpuBudget, &GpuBudget::budget>("budget"),
                                key<GpuBudget, &GpuBudget::longest_request>("longest_request"),
                                key<GpuBudget, &GpuBudget::requests>("requests")};
  return kKeys;
}

std::span<const Key<GpuPlatform>> gpu_platform_keys() {
  static const std::array kKeys{key<GpuPlatform, &GpuPlatform::longest_request>("longest_request"),
                                key<GpuPlatform, &GpuPlatform::overhead>("overhead"),
                                key<GpuPlatform, &GpuPlatform::preemption>("preemption")};
  return kKeys;
}

std::span<const Key<Section>> section_keys() {
  static const std::array kKeys{key<Section, &Section::length>("section"),
                                key<Section, &Section::times>("times"),
                                sections_key<Section, &Section::inner>()};
  return kKeys;
}

std::span<const Key<Chain>> chain_keys() {
  static const std::array kKeys{key<Chain, &Chain::name>("name"), key<Chain, &Chain::tasks>("tasks"),
                                key<Chain, &Chain::deadline>("deadline")};
  return kKeys;
}

}  // namespace takt
