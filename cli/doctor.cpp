#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "command.hpp"

namespace takt::cli {
namespace {

using namespace std::chrono_literals;

struct DoctorArguments {
  std::vector<int> cores;
  std::optional<Duration> duration;
  bool measures = false;
  bool json = false;
};

void print_json(const Diagnosis& diagnosis, const std::optional<Measurement>& measured) {
  using Json = nlohmann::ordered_json;
  Json json{{"cores", diagnosis.cores}, {"schedulers", Json::array()}};
  for (const Scheduler scheduler : diagnosis.schedulers) json["schedulers"].push_back(word(scheduler));
  for (const auto& [name, status, finding, fix] : diagnosis.checks) {
    json["checks"].push_back({{"name", name}, {"status", word(status)}, {"finding", finding}, {"fix", fix}});
  }
  if (measured)
    json["platform"] = {{"latency_ns", measured->latency.count()},
                        {"overhead_ns", measured->overhead.count()}};
  std::cout << json.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

void print_text(const Diagnosis& diagnosis, const std::optional<Measurement>& measured) {
  std::cout << fmt::format("checked for core {}\n\n", fmt::join(diagnosis.cores, ", "));
  for (const auto& [name, status, finding, fix] : diagnosis.checks) {
    std::cout << fmt::format("{:8} {:12} {}\n", word(status), name, finding);
    if (!fix.empty()) std::cout << fmt::format("{:21} fix: {}\n", "", fix);
  }
  if (!measured) return;
  std::cout << fmt::format(
      "\n# From {} wake-ups under {}: the longest delay was {}, and the mean cost {}.\n"
      "platform:\n  latency: {}\n  overhead: {}\n",
      measured->wakeups, word(measured->scheduler), to_short_string(measured->longest_delay),
      to_short_string(measured->mean_cost), to_string(measured->latency), to_string(measured->overhead));
}

int run(const DoctorArguments& arguments) {
  const Diagnosis diagnosis = diagnose(arguments.cores);
  std::optional<Measurement> measured;
  if ((arguments.measures || arguments.duration) && !diagnosis.schedulers.empty()) {
    const Duration duration = arguments.duration.value_or(5s);
    std::cerr << "takt: measuring for " << to_string(duration) << "; load the machine as it will be in use\n";
    measured = measure_platform(duration, arguments.cores);
  }
  (arguments.json ? print_json : print_text)(diagnosis, measured);
  return diagnosis.schedulers.empty() ? kMachineRefuses : kFine;
}

}  // namespace

void add_doctor(Command command) {
  const auto arguments = std::make_shared<DoctorArguments>();
  command.add("--cores", arguments->cores, "The cores to check; default: the one that a run would choose");
  command.add("--measure", arguments->measures, "Measure latency and overhead, and print the platform block");
  command.add("--for", arguments->duration, "How long to measure (5s)");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] { return run(*arguments); });
}

}  // namespace takt::cli
