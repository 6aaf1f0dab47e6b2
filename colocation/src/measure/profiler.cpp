#include <fmt/format.h>

#include <thread>

#include "linux/scheduling.hpp"
#include "measure/injector.hpp"
#include "measure/reporter.hpp"
#include "measure/sampler.hpp"
#include "measure/victims.hpp"
#include "model/observations.hpp"
#include "model/statistics.hpp"
#include "user_command.hpp"

namespace takt::colocation {
namespace {

using namespace std::chrono_literals;

using Pressures = std::array<Estimate, kResources>;

/// Stands for the measured program in windows that are compared with quiet ones.
constexpr Dose kItself{};

class Progress {
 public:
  Progress(const ProfileOptions& options, Duration length) : options_{options}, length_{length} {}

  [[nodiscard]] double done() const {
    return static_cast<double>((Clock::now() - start_).count()) /
           static_cast<double>(std::max(length_, 1ns).count());
  }
  void tell(const std::string& what) const {
    if (options_.on_progress) options_.on_progress(std::min(done(), 1.0), what);
  }

 private:
  const ProfileOptions& options_;
  Duration length_;
  TimePoint start_ = Clock::now();
};

/// The command runs over and over, as batch work would, and is stopped for every other reading.
void measure_command_pressure(const ProfileOptions& options, Reporter& reporter, const Progress& progress,
                              Duration length, Profile& profile) {
  require_program(options.command.at(0));
  std::vector<std::string> words{"/bin/sh", "-c", R"(while :; do "$@" || exit; done)", "sh"};
  words.insert(words.end(), options.command.begin(), options.command.end());
  Specimen loop{make_user_command(words, options.user)};
  require(set_idle(loop.child.id()), "lower the command's priority");
  std::vector<Window> windows{{.reading = reporter.read()}};
  loop.child.release();
  for (const TimePoint end = Clock::now() + length; Clock::now() < end || windows.size() < 9;) {
    progress.tell("the pressure that it causes");
    loop.child.send(SIGCONT);
    std::this_thread::sleep_for(60ms);
    windows.push_back({kItself, reporter.read()});
    loop.child.send(SIGSTOP);
    std::this_thread::sleep_for(5ms);
    windows.push_back({.reading = reporter.read()});
    if (const std::optional<int> status = loop.child.status())
      throw Error{Error::Kind::input, loop.errors.describe(options.command[0], *status)};
  }
  loop.end();
  profile.pressure = pressure_by_dose(windows)[kItself];

  constexpr double kMaxBusyShare = 0.75;
  std::vector<double> busy_shares;
  for (const Window& window : windows) {
    if (!window.dose) busy_shares.push_back(window.reading[static_cast<std::size_t>(Resource::cpu)] - 1);
  }
  if (const double busy_share = median(busy_shares); busy_share > kMaxBusyShare)
    profile.notes.push_back(
        fmt::format("other work kept {:.0f}% of the cores busy and the command ran only in idle time, so its "
                    "pressure is underestimated; measure it on an idle machine",
                    100 * busy_share));
}

/// A takt program can't be stopped, so its quiet windows are compared with readings from after its end.
Pressures pressure_of_tasks(const std::vector<Window>& during, Reporter& reporter) {
  std::vector<Window> after(12);
  for (Window& window : after) window.reading = reporter.read();
  Pressures pressure{};
  for (std::size_t r = 0; r < kResources; ++r) {
    const auto logs_of = [&](const std::vector<Window>& windows) {
      std::vector<double> logs;
      for (const Window& window : windows) {
        if (!window.dose && window.reading[r] > 0) logs.push_back(std::log(window.reading[r]));
      }
      return logs;
    };
    std::vector<double> logs = logs_of(after);
    const double running = median(logs_of(during));
    for (double& log : logs) log = running - log;
    pressure[r] = as_pressure(estimate_ratio(logs, deviation(logs_of(during))));
  }
  return pressure;
}

class Profiler {
 public:
  Profiler(const ProfileOptions& options, Victim& victim, Reporter& reporter, Profile& profile)
      : options_{options}, victim_{victim}, reporter_{reporter}, profile_{profile} {}

  void watch(const Progress& progress) {
    while (progress.done() < 1 && measure(std::nullopt)) progress.tell("watching");
  }

  /// Until that `share` of the time has passed.
  void inject(const Progress& progress, double share) {
    Injector injector{profile_.hardware, victim_.sites, options_.disk};
    std::vector<Resource> sources;
    for (std::size_t r = 0; r < kResources; ++r) {
      const auto source = static_cast<Resource>(r);
      if (!options_.sources.empty() && std::ranges::count(options_.sources, source) == 0) continue;
      if (injector.has(source))
        sources.push_back(source);
      else
        profile_.notes.push_back(fmt::format("this machine has no place for the {} source", word(source)));
    }
    bool is_alive = measure(std::nullopt);
    while (is_alive && (find_first_round_dose(profile_, sources) || progress.done() < share)) {
      const std::optional<Dose> dose = next_dose(profile_, sources);
      if (!dose) return;
      progress.tell(fmt::format("{} at {:.0f}%", word(dose->source), 100 * dose->strength));
      if (const std::optional<std::string> error = injector.apply(*dose, [&] { is_alive = measure(dose); })) {
        std::erase(sources, dose->source);
        if (sources.empty()) throw Error{Error::Kind::machine, "no source of pressure works: " + *error};
        discard_source(dose->source, *error);
        continue;
      }
      is_alive = is_alive && measure(std::nullopt);
    }
    if (!is_alive) profile_.notes.emplace_back("the program ended before the profile was done");
  }

 private:
  /// When stress-ng stopped working is not known, so none of the source's windows is kept.
  void discard_source(Resource source, const std::string& error) {
    std::erase_if(profile_.windows,
                  [&](const Window& window) { return window.dose && window.dose->source == source; });
    profile_.notes.push_back(fmt::format("the {} source is left out: {}", word(source), error));
  }

  bool measure(std::optional<Dose> dose) {
    std::optional<Window> window = victim_.measure();
    if (!window) return false;
    window->dose = dose;
    window->reading = reporter_.read();
    profile_.windows.push_back(std::move(*window));
    return true;
  }

  const ProfileOptions& options_;
  Victim& victim_;
  Reporter& reporter_;
  Profile& profile_;
};

}  // namespace

Profile measure_pressure(const ProfileOptions& options) {
  if (options.command.empty()) throw Error{Error::Kind::input, "there is no command to run"};
  Profile result{this_hardware(), options.command};
  Reporter reporter{result.hardware, affinity().front()};
  measure_command_pressure(options, reporter, {options, options.duration}, options.duration, result);
  return result;
}

Profile profile(const ProfileOptions& options) {
  const Progress progress{options, options.duration};
  const Duration for_pressure = options.duration / 12;
  const Duration timeout = std::max<Duration>(options.duration / 4, 5s);
  Profile result{this_hardware(), options.command};
  result.is_history = options.is_history;
  progress.tell("starting");
  std::unique_ptr<Victim> victim = find_victim(options, timeout);
  // The first site has no tasks, if any is without.
  Reporter reporter{result.hardware,
                    victim && !victim->sites.empty() ? victim->sites[0].core : affinity().front()};
  if (victim) {
    result.has_tasks = victim->has_tasks;
    result.subjects = victim->subjects;
    Profiler profiler{options, *victim, reporter, result};
    options.is_history ? profiler.watch(progress) : profiler.inject(progress, result.has_tasks ? 0.98 : 0.9);
    victim.reset();
  } else {
    result.notes.push_back(
        fmt::format("the command did not end within {}, so only its pressure is measured; to time it, give "
                    "it less work or the profile more time",
                    to_short_string(timeout)));
  }
  if (options.command.empty()) return result;
  if (result.has_tasks) {
    result.pressure = pressure_of_tasks(result.windows, reporter);
  } else {
    measure_command_pressure(options, reporter, progress, for_pressure, result);
  }
  return result;
}

}  // namespace takt::colocation
