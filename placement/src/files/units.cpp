// The rules for quoting are those of systemd.syntax(7) and of "Command lines" in systemd.service(5).

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <takt/place.hpp>
#include <takt/task_file.hpp>

#include "names.hpp"

namespace takt::placement {
namespace {

constexpr std::string_view kInstalled = "/etc/takt/";

std::string unit_word(const std::string& word) {
  std::string text = "\"";
  for (const char c : word) {
    if (c == '%' || c == '$') text += c;
    if (c == '"' || c == '\\') text += '\\';
    const auto byte = static_cast<unsigned char>(c);
    text += byte < ' ' || byte > '~' ? fmt::format("\\x{:02x}", byte) : std::string{c};
  }
  return text + '"';
}

/// systemd gives meaning to a command's first word, and can't take every folder's name. A fixed line of shell
/// can.
std::string start_line(const std::string& directory, std::vector<std::string> words) {
  words.insert(words.begin(), {"-c", R"(cd "$0" && exec "$@")", directory.empty() ? "." : directory});
  std::ranges::transform(words, words.begin(), unit_word);
  return fmt::format("ExecStart=/bin/sh {}\n", fmt::join(words, " "));
}

struct Unit {
  const Job& job;
  std::vector<std::string> command;
  std::vector<int> gpus;
  std::size_t memory;
  std::string settings;  ///< Lines for its kind.

  [[nodiscard]] std::string text(const std::string& description, const Host& host) const {
    std::string lines =
        fmt::format("{}[Unit]\nDescription={}\n\n[Service]\nType=exec\n", kMark, description) +
        start_line(job.directory, command);
    if (!job.user.empty()) lines += fmt::format("User={}\n", job.user);
    if (memory > 0) lines += fmt::format("MemoryMax={}\n", memory);
    if (!host.gpus.empty())
      lines += fmt::format("Environment=CUDA_DEVICE_ORDER=PCI_BUS_ID CUDA_VISIBLE_DEVICES={}\n",
                           fmt::join(gpus, ","));
    // A batch job is not run again at each boot.
    return lines + settings +
           (job.tasks || job.kind == Kind::service
                ? "Restart=on-failure\n\n[Install]\nWantedBy=multi-user.target\n"
                : "");
  }
};

/// Only root can partition cores, so that is done for a job with a `user`; "+" runs a line as root. With "-"
/// the program starts even if that fails, and itself chooses among the schedulers that are left to it.
std::string make_reservation_lines(const Job& job, const Program& program, const Host& host) {
  const Platform& platform = program.set.platform;
  const bool is_pinned = !platform.cores.empty() && platform.scheduler != Scheduler::none;
  // `takt cores reserve` refuses to take every core.
  if (job.user.empty() || job.user == "root" || !is_pinned || std::ssize(platform.cores) >= host.cores)
    return "";
  return fmt::format(
      "ExecStartPre=-+takt cores reserve {0} --user {1}\nExecStopPost=-+takt cores release {0}\n",
      fmt::join(platform.cores, ","), unit_word(job.user));
}

void add_program(const Cluster& cluster, const Placement& placement, const Program& program,
                 std::map<std::filesystem::path, std::string>& files) {
  const Host& host = cluster.hosts[program.host];
  const Job& first = cluster.jobs[program.jobs.front()];
  const bool is_shared = first.command.empty();
  const std::string name = is_shared ? "takt" : "takt-" + escaped_name(first.name);
  const std::string file = is_shared ? "tasks.yaml" : name + ".yaml";
  const std::string installed = std::string{kInstalled} + file;
  Unit unit{first,
            is_shared ? std::vector<std::string>{"takt", "run", installed} : first.command,
            {},
            0,
            // Without Delegate=cpuset, `systemctl daemon-reload` turns that controller off, and so destroys
            // the partitions of the tasks' cores.
            fmt::format("Environment={}\nDelegate=cpuset\nAmbientCapabilities=CAP_SYS_NICE "
                        "CAP_IPC_LOCK\nLimitMEMLOCK=infinity\nLimitRTTIME=infinity\nOOMScoreAdjust=-900\n{}",
                        unit_word("TAKT_TASKS=" + installed), make_reservation_lines(first, program, host))};
  // Its memory is planned for, but no limit is set: reaching one would stall the tasks.
  for (const std::size_t job : program.jobs)
    std::ranges::copy(placement.jobs[job].gpus, std::back_inserter(unit.gpus));
  const std::filesystem::path folder = escaped_name(host.name);
  files[folder / file] = std::string{kMark} + to_yaml(program.set);
  files[folder / (name + ".service")] =
      unit.text(is_shared ? "takt tasks with stand-in jobs" : "takt job " + escaped_name(first.name), host);
}

}  // namespace

std::map<std::filesystem::path, std::string> files_for(const Cluster& cluster, const Placement& placement) {
  std::map<std::filesystem::path, std::string> files;
  std::map<std::string_view, std::pair<const Host*, std::vector<int>>>
      hosts;  // With the cores that tasks have.
  for (const Host& host : cluster.hosts) hosts[host.name].first = &host;
  for (const Program& program : placement.programs) {
    add_program(cluster, placement, program, files);
    std::ranges::copy(program.set.platform.cores,
                      std::back_inserter(hosts[cluster.hosts[program.host].name].second));
  }
  for (std::size_t index = 0; const Assignment& assignment : placement.jobs) {
    const Job& job = cluster.jobs[index++];
    if (!assignment.host || job.tasks || job.command.empty()) continue;
    const auto& [host, taken] = hosts.at(*assignment.host);
    Unit unit{job, job.command, assignment.gpus, assignment.memory,
              fmt::format("CPUWeight={}\n", std::clamp(std::lround(100 * assignment.cores), 1L, 10'000L))};
    std::vector<int> cores;
    for (int core = 0; core < host->cores && !taken.empty(); ++core) {
      if (std::ranges::count(taken, core) == 0) cores.push_back(core);
    }
    if (!cores.empty()) unit.settings += fmt::format("CPUAffinity={}\n", fmt::join(cores, " "));
    const std::string name = escaped_name(job.name);
    files[std::filesystem::path{escaped_name(host->name)} / ("takt-" + name + ".service")] =
        unit.text("takt job " + name, *host);
  }
  return files;
}

}  // namespace takt::placement
