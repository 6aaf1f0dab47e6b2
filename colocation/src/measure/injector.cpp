#include "measure/injector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "host/topology.hpp"
#include "linux/scheduling.hpp"
#include "measure/reporter.hpp"

namespace takt::colocation {
namespace {

using namespace std::chrono_literals;

bool is_cache(Resource source) { return source >= Resource::l1 && source <= Resource::l3; }

void signal_all(const std::deque<Specimen>& crew, int signal) {
  for (const Specimen& member : crew) member.child.send(signal);
}

std::string describe_failure(const Specimen& stressor, Resource source, int status) {
  return stressor.errors.describe(fmt::format("stress-ng, as the {} source,", word(source)), status);
}

}  // namespace

Injector::Injector(Hardware hardware, std::vector<Site> sites, fs::path disk)
    : hardware_{std::move(hardware)}, sites_{std::move(sites)}, disk_{std::move(disk)} {
  try {
    require_program("stress-ng");
  } catch (const Error&) {
    throw Error{Error::Kind::machine,
                "injecting pressure needs stress-ng; install it, or only watch with --history"};
  }
}

/// A sibling is a thread beside a lower one of its core, or beside the tasks. The CPU source keeps off the
/// siblings.
std::vector<Site> Injector::sites_for(Resource source) const {
  std::vector<Site> chosen = sites_;
  if (source != Resource::cpu && source != Resource::smt) return chosen;
  std::erase_if(chosen, [&](const Site& site) {
    const bool is_sibling = !site.has_tasks && std::ranges::any_of(siblings_of(site.core), [&](int other) {
      const auto found = std::ranges::find(sites_, other, &Site::core);
      return found != sites_.end() && (found->has_tasks || other < site.core);
    });
    return is_sibling != (source == Resource::smt);
  });
  return chosen;
}

std::vector<std::string> Injector::options_for(const Dose& dose, std::size_t workers, std::size_t all) const {
  const std::string count = std::to_string(workers);
  const auto sweeping = [&](std::size_t bytes) -> std::vector<std::string> {
    const double part = static_cast<double>(bytes) * dose.strength;
    return {"--memrate", count, "--memrate-bytes", fmt::format("{:.0f}K", std::max(part / 1024, 4.0))};
  };
  switch (dose.source) {
    case Resource::l1:
      return sweeping(2 * cache_size(hardware_, 1));
    case Resource::l2:
      return sweeping(2 * cache_size(hardware_, 2));
    case Resource::l3:
      return sweeping(cache_size(hardware_, 3) / all);
    case Resource::memory:
      return sweeping(4 * cache_size(hardware_, 3) / all + 4 * cache_size(hardware_, 2));
    case Resource::tlb:
      return {"--tlb-shootdown", "1"};
    case Resource::syscall:
      return {"--null", count};
    case Resource::disk:
      return {"--hdd", "1", "--hdd-bytes", "16M", "--hdd-opts", "fdatasync"};
    case Resource::network: {
      // stress-ng 0.13 has no --udp-if. It binds the wildcard address, and sending to that also uses
      // loopback.
      const std::string port = std::to_string(loopback_socket().second);
      std::vector<std::string> options{"--udp", "1", "--udp-port", port, "--udp-if", "lo"};
      if (check_options(dose.source, options)) options.resize(options.size() - 2);
      return options;
    }
    case Resource::cpu:
    case Resource::smt:
      break;
  }
  return {"--cpu", count, "--cpu-method", "int64"};
}

/// A dry run, at this process's priority: under SCHED_IDLE on a busy machine, stress-ng could take many
/// windows to reject an option.
std::optional<std::string> Injector::check_options(Resource source, std::vector<std::string> options) const {
  const fs::path directory = unused_path(disk_, "takt-");
  options.insert(options.begin(), {"stress-ng", "--dry-run", "--temp-path", directory});
  Specimen dry_run{options, directory};
  dry_run.child.release();
  const int status = dry_run.child.wait_for(5s).value_or(0);
  return status == 0 ? std::nullopt : std::optional{describe_failure(dry_run, source, status)};
}

/// One program for each core with tasks, to which the kernel moves nothing, and one for all the others.
void Injector::start(const Dose& dose, std::deque<Specimen>& crew) const {
  const std::vector<Site> sites = sites_for(dose.source);
  std::map<int, std::vector<Site>> teams;
  for (const Site& site : sites) teams[site.has_tasks ? site.core : -1].push_back(site);
  for (const auto& [key, team] : teams) {
    const fs::path folder = unused_path(disk_, "takt-");
    std::vector<std::string> words = options_for(dose, team.size(), sites.size());
    words.insert(words.begin(), {"stress-ng", "--timeout", "0", "--temp-path", folder});
    Child& child = crew.emplace_back(words, folder).child;
    require(set_idle(child.id()), "lower the priority of stress-ng");
    if (key < 0 ? static_cast<bool>(set_affinity(cores_at(team), child.id())) : !put_on(team[0], child.id()))
      throw Error{Error::Kind::machine,
                  fmt::format("cannot put pressure on core {}; run takt as root", team[0].core)};
    child.release();
  }
  std::this_thread::sleep_for(dose.source == Resource::memory ? 400ms : 120ms);
}

std::optional<std::string> Injector::apply(const Dose& dose, const std::function<void()>& meanwhile) {
  const Dose kind{dose.source, is_cache(dose.source) ? dose.strength : 1};
  std::deque<Specimen>& crew = crews_[kind];
  if (crew.empty()) {
    if (std::optional<std::string> error = check_options(dose.source, options_for(kind, 1, sites_.size())))
      return error;
    start(kind, crew);
  }
  {
    // The cycle is no multiple of a usual period.
    const auto cycle = 7300us;
    const std::jthread switcher{[&, share = dose.strength / kind.strength](const std::stop_token& stop) {
      do {
        signal_all(crew, SIGCONT);
        std::this_thread::sleep_for(cycle * share);
        if (share < 1) signal_all(crew, SIGSTOP);
        std::this_thread::sleep_for(cycle * (1 - share));
      } while (!stop.stop_requested());
      signal_all(crew, SIGSTOP);
    }};
    std::this_thread::sleep_for(5ms);
    meanwhile();
  }
  for (const Specimen& member : crew) {
    if (const std::optional<int> status = member.child.status())
      return describe_failure(member, dose.source, *status);
  }
  return std::nullopt;
}

}  // namespace takt::colocation
