#include "solve/tell.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "solve/shares.hpp"

namespace takt::placement {
namespace {

class Teller {
 public:
  explicit Teller(Layout& layout) : layout_{layout}, problem_{layout.problem}, empty_{problem_, 0} {}

  void tell(Placement& placement) {
    placement.jobs.resize(problem_.items.size());
    for (std::size_t job = 0; Assignment & assignment : placement.jobs) {
      const Problem::Item& item = problem_.items[job];
      const Spot spot = layout_.spot_of(job);
      const bool has_run = item.before != nullptr && item.before->host;
      assignment.job = problem_.cluster.jobs[job].name;
      if (spot == kNowhere) {
        assignment.change = has_run ? Change::preempt : Change::none;
        assignment.why = why_it_waits(job);
      } else {
        assignment.change = spot == item.previous ? Change::none : has_run ? Change::move : Change::start;
        assignment.host = problem_.cluster.hosts[problem_.pools[spot].host].name;
        assignment.gpu_type = problem_.types[problem_.pools[spot].type];
        assignment.speed = problem_.speed_on(job, problem_.pools[spot].type);
        assignment.why = why_there(job, assignment);
      }
      ++job;
    }
    for (std::uint32_t host = 0; host < problem_.machines.size(); ++host) tell_host(host, placement);
  }

 private:
  std::string why_it_waits(std::size_t job) {
    const Problem::Item& item = problem_.items[job];
    if (item.speeds.empty()) return "no host has a type of GPU that it can use";
    bool is_allowed = false;
    bool has_gpus = false;
    bool has_room = false;
    for (const auto& [type, speed] : item.speeds) {
      for (const Spot spot : problem_.pools_of_type[type]) {
        const Pool& pool = problem_.pools[spot];
        if (!problem_.is_in(item.allowed, pool.host)) continue;
        is_allowed = true;
        has_gpus = has_gpus || pool.gpus >= item.gpus;
        has_room =
            has_room || (pool.gpus >= item.gpus &&
                         problem_.floor(job, pool.host).amount.fits_in(problem_.machines[pool.host].amount));
        if (!empty_.fits(job, spot)) continue;
        if (layout_.fits(job, spot)) return "it would slow its neighbours by more than it gains";
        return item.is_real_time ? "its tasks are not schedulable beside those that are placed"
                                 : "the hosts that could take it are full of jobs that gain as much or more";
      }
    }
    if (!is_allowed)
      return item.allowed != 0 ? "none of the hosts that it names can run it" : "there are no hosts";
    if (!has_gpus) return fmt::format("no host that it may use has {} GPUs of one type", item.gpus);
    return has_room ? "its tasks are not schedulable on any host; `takt analyze` says why"
                    : "no host that it may use has enough cores and memory";
  }

  [[nodiscard]] std::string why_there(std::size_t job, const Assignment& assignment) const {
    const Problem::Item& item = problem_.items[job];
    const Spot spot = layout_.spot_of(job);
    if (assignment.change == Change::none) return "it stays";
    if (item.is_real_time) return "its tasks are schedulable there";
    if (item.preferred != 0 && problem_.is_in(item.preferred, problem_.pools[spot].host))
      return "it prefers this host";
    if (std::ranges::any_of(item.speeds, [&](const auto& entry) { return entry.second > assignment.speed; }))
      return "faster GPUs gain others more, or have no room for it";
    if (item.speeds.size() > 1 && !problem_.cluster.jobs[job].speed.empty()) return "its fastest GPU";
    return item.sensitivity > 0 || item.pressure > 0 ? "it fits with least interference" : "it fits there";
  }

  void tell_host(std::uint32_t host, Placement& placement) {
    const Layout::Load& load = layout_.load_of(host);
    const Shares shares = share_out(layout_, host);
    for (std::size_t place = 0; const std::size_t job : load.jobs) {
      const auto& [amount, speed] = shares.options[place++];
      Assignment& assignment = placement.jobs[job];
      assignment.cores = static_cast<double>(amount.cores) / 1000;
      assignment.memory = static_cast<std::size_t>(amount.memory);
      assignment.speed *= speed;
      if (speed < 1) assignment.why += "; the host has too little left for its best speed";
    }
    number_gpus(host, placement);
    const std::vector<Program>* programs = load.task_cores > 0 ? layout_.programs_on(host) : nullptr;
    if (programs == nullptr) return;
    for (const Program& program : *programs) {
      placement.programs.emplace_back(program).host = host;
      for (const std::size_t job : program.jobs)
        placement.jobs[job].cores = static_cast<double>(program.set.platform.cores.size());
    }
  }

  /// A job that stays keeps its GPUs.
  void number_gpus(std::uint32_t host, Placement& placement) {
    taken_.assign(static_cast<std::size_t>(problem_.machines[host].gpus), false);
    for (const bool keeps : {true, false}) {
      for (const std::size_t job : layout_.load_of(host).jobs) {
        const Problem::Item& item = problem_.items[job];
        const Pool& pool = problem_.pools[layout_.spot_of(job)];
        std::vector<int>& gpus = placement.jobs[job].gpus;
        const auto take = [&](int gpu) {
          if (gpu < pool.first_gpu || gpu >= pool.first_gpu + pool.gpus || std::ssize(gpus) == item.gpus ||
              taken_[static_cast<std::size_t>(gpu)])
            return;
          taken_[static_cast<std::size_t>(gpus.emplace_back(gpu))] = true;
        };
        if (keeps && layout_.spot_of(job) == item.previous) std::ranges::for_each(item.before->gpus, take);
        for (int gpu = pool.first_gpu;
             !keeps && gpu < pool.first_gpu + pool.gpus && std::ssize(gpus) < item.gpus; ++gpu)
          take(gpu);
      }
    }
  }

  Layout& layout_;
  const Problem& problem_;
  Layout empty_;
  std::vector<bool> taken_;
};

}  // namespace

void tell(Layout& layout, Placement& placement) { Teller{layout}.tell(placement); }

}  // namespace takt::placement
