#include "command.hpp"

namespace takt::cli {

void add_import(Command command) {
  const auto file = std::make_shared<std::string>();
  command.add("FILE", *file, "The rt-app workload");
  command.on_run([file] {
    const Import imported = import_rt_app(*file);
    std::cout << to_yaml(imported.set);
    for (const std::string& note : imported.notes) std::cerr << "takt: " << note << '\n';
    return imported.changes_load ? kNotShown : kFine;
  });
}

}  // namespace takt::cli
