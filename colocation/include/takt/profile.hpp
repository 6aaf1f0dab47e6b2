#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include <takt/task_set.hpp>
#include <takt/user.hpp>

/// Measures what neighbours cost a program, and what it costs them; see docs/colocation.md. Link
/// `takt::colocation`. Nothing here is for a lane.
namespace takt::colocation {

enum class Resource { cpu, l1, l2, l3, memory, tlb, syscall, disk, network, smt };
inline constexpr std::size_t kResources = 10;
constexpr std::array<std::string_view, kResources> words(Resource /*type*/) {
  return {"cpu", "l1", "l2", "l3", "memory", "tlb", "syscall", "disk", "network", "smt"};
}

/// For each resource, how much longer the reporter's probe takes: 0.5 is half as long again.
using Pressure = std::array<double, kResources>;

/// With its 95% confidence interval.
struct Estimate {
  double value = 0;
  double low = 0;
  double high = 0;
  bool operator==(const Estimate&) const = default;
};

struct Hardware {
  std::string processor{};
  int cores = 0;
  std::array<std::size_t, 3> caches{};  ///< Bytes of data, for each level.
  bool operator==(const Hardware&) const = default;
};

Hardware this_hardware();

/// Of one task's jobs or one command's runs, within one window.
struct Timing {
  double mean = 0;  ///< Nanoseconds: CPU time for a task, and elapsed time for a command.
  double tail = 0;  ///< The longest.
  double load = 0;  ///< Jobs a second.
  double cpi = 0;   ///< Cycles per instruction; zero without counters.
  bool operator==(const Timing&) const = default;
};

struct Dose {
  Resource source = Resource::cpu;
  double strength = 1;  ///< Up to 1.
  auto operator<=>(const Dose&) const = default;
};

/// A fraction of a second of measurement.
struct Window {
  std::optional<Dose> dose{};
  std::array<double, kResources> reading{};      ///< The reporter's times, or zero where it has none.
  int cores = 0;                                 ///< That the program could use.
  std::vector<std::optional<Timing>> timings{};  ///< For each subject.
  bool operator==(const Window&) const = default;
};

/// A command's speed, relative to its best, with some cores and all memory, or the other way round.
struct Scaling {
  std::vector<std::pair<std::uint64_t, double>> cores{};
  std::vector<std::pair<std::uint64_t, double>> memory{};
  bool operator==(const Scaling&) const = default;
};

struct Profile {
  Hardware hardware{};
  std::vector<std::string> command{};
  bool has_tasks = false;   ///< Its subjects are a takt program's tasks, and not the command as a whole.
  bool is_history = false;  ///< Nothing was injected. Otherwise quiet windows and doses take turns.
  std::vector<std::string> subjects{};
  std::vector<Window> windows{};
  std::optional<std::array<Estimate, kResources>> pressure{};  ///< What it causes.
  Scaling scaling{};
  std::vector<std::string> notes{};
  bool operator==(const Profile&) const = default;
};

inline constexpr std::size_t kMostSubjects = 1000;

struct ProfileOptions {
  /// It is run many times over, with no input and its output dropped, unless it turns out to be a takt
  /// program: that is run once, and ended. Without one, the executors that are running are profiled.
  std::vector<std::string> command{};
  Duration duration = std::chrono::seconds{90};  ///< At most, once each source has been tried twice.
  std::vector<Resource> sources{};               ///< Default: all.
  bool is_history = false;                       ///< Inject nothing, and only watch.
  std::filesystem::path disk = "/var/tmp";       ///< A folder on the disk to press on.
  std::function<void(double done, const std::string& what)> on_progress{};
  std::optional<User> user{};  ///< Who runs the command. Default: this process's user.
};

/// Its sensitivity to each source, and the pressure that it causes. Injection needs stress-ng. A source
/// that fails is left out, with a note; it throws if all of them fail.
Profile profile(const ProfileOptions& options);

/// Only the pressure that the command causes, which takes seconds.
Profile measure_pressure(const ProfileOptions& options);

/// Only its speed against cores and memory, from about eight runs. It needs what `colocate` needs.
Profile measure_scaling(const ProfileOptions& options);

/// What was measured, for messages.
std::string name_of(const Profile& profile);

/// Adds what `earlier` has and `later` does not replace: its history, or other kinds of measurement. Throws
/// if they are of different commands or hardware.
Profile merge(const Profile& earlier, Profile later);

Profile load_profile(const std::filesystem::path& file);

/// The file's text, which also has the fitted curves for other programs to read.
std::string to_json(const Profile& profile);
std::string to_html(const Profile& profile);
std::ostream& operator<<(std::ostream& out, const Profile& profile);

}  // namespace takt::colocation
