#include <takt/colocate.hpp>

#include "command.hpp"
#include "user_option.hpp"

namespace takt::cli {

void add_colocate(Command command) {
  struct Arguments {
    colocation::ColocateOptions options;
    std::optional<std::string> memory;
    UserOption user;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add_rest("COMMAND", arguments->options.command, "The program and its arguments, after --");
  command.add("--cores", arguments->options.cores, "The only cores that it may get, such as 0,1");
  command.add("--memory", arguments->memory, "The most memory that it may use, such as 4GiB");
  arguments->user.add_to(command);
  command.on_run([arguments] {
    colocation::ColocateOptions& options = arguments->options;
    if (arguments->memory) options.memory = parse_size(*arguments->memory);
    options.user = arguments->user.get_user();
    options.relays_signals = true;
    options.on_note = [](const std::string& note) { std::cerr << "takt: " + note + '\n'; };
    const colocation::Colocated result = colocation::colocate(options);
    std::cerr << "takt: " << result;
    return result.status;
  });
}

}  // namespace takt::cli
