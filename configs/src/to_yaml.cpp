#include <takt/task_file.hpp>

#include "keys.hpp"

namespace takt {
namespace {

template <class Item>
void write_list(YAML::Emitter& out, const char* name, std::span<const Key<Item>> keys,
                const std::vector<Item>& items) {
  if (items.empty()) return;
  out << YAML::Key << name << YAML::Value << YAML::BeginSeq;
  for (const Item& item : items) write_block(out, keys, item);
  out << YAML::EndSeq;
}

}  // namespace

std::string to_yaml(const TaskSet& set) {
  YAML::Emitter out;
  out << YAML::BeginMap;
  if (set.platform != Platform{})
    write_block(out << YAML::Key << "platform" << YAML::Value, platform_keys(), set.platform);
  write_list(out, "tasks", task_keys(), set.tasks);
  write_list(out, "servers", server_keys(), set.servers);
  write_list(out, "chains", chain_keys(), set.chains);
  out << YAML::EndMap;
  return std::string{out.c_str()} + '\n';
}

}  // namespace takt
