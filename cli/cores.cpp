#include <fmt/format.h>
#include <fmt/ranges.h>

#include "command.hpp"

namespace takt::cli {
namespace {

struct CoresArguments {
  std::vector<int> cores;
  std::optional<std::string> user;
  bool json = false;
};

int list(const CoresArguments& arguments) {
  const std::string cores = fmt::format("{}", fmt::join(reserved_cores(), ", "));
  std::cout << (arguments.json  ? R"({"reserved": [)" + cores + "]}"
                : cores.empty() ? "no cores are reserved"
                                : "reserved: " + cores)
            << '\n';
  return kFine;
}

}  // namespace

void add_cores(Command command) {
  const auto arguments = std::make_shared<CoresArguments>();
  command.require_subcommand();
  Command reserve =
      command.subcommand("reserve", "Give each core a partition that lasts until it is released");
  Command release = command.subcommand("release", "Give reserved cores back to the system");
  Command show = command.subcommand("list", "Show the reserved cores");
  for (Command* each : {&reserve, &release, &show})
    each->add("--json", arguments->json, "Print one JSON object");

  reserve.add("CORES", arguments->cores, "Such as 2,3");
  reserve.add("--user", arguments->user,
              "Let this user's programs in; cgroup v2 needs that for any but root");
  reserve.on_run([arguments] {
    if (arguments->cores.empty()) throw Error{Error::Kind::input, "name the cores to reserve, such as 2,3"};
    reserve_cores(arguments->cores, arguments->user);
    return list(*arguments);
  });
  release.add("CORES", arguments->cores, "Default: all");
  release.on_run([arguments] {
    release_cores(arguments->cores);
    return list(*arguments);
  });
  show.on_run([arguments] { return list(*arguments); });
}

}  // namespace takt::cli
