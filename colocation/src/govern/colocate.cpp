#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include <takt/colocate.hpp>

#include "govern/pen.hpp"
#include "host/topology.hpp"
#include "linux/child.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "user_command.hpp"

namespace takt::colocation {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLook = 10ms;  ///< Twice for each post of an executor.

double part_of(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(std::max(whole, 1ns).count());
}

Sign sign_of(const TaskStatus& now, const TaskStatus& before) {
  Sign sign{.missed = now.counts.missed > before.counts.missed};
  if (now.detail.recent_response > 0ns)
    sign.use = std::max(part_of(now.detail.recent_response, now.deadline),
                        part_of(now.detail.recent_cpu, now.detail.cpu_limit.value_or(kNever)));
  return sign;
}

/// Joins the executors' boards, the governor and the cgroups.
class Overseer {
 public:
  Overseer(const ColocateOptions& options, pid_t process)
      : options_{options}, pen_{process, options.memory} {}

  /// A command that is to act on a signal must not be frozen for long.
  void let_run() { free_until_ = Clock::now() + 2s; }

  void look() {
    const TimePoint now = Clock::now();
    const std::vector<ExecutorStatus> executors = top_.sample();
    const auto identity = [](const ExecutorStatus& status) {
      return std::tuple{status.process, status.run, status.tasks.size()};
    };
    if (!governor_ || !std::ranges::equal(executors, last_, {}, identity, identity)) {
      start_over(executors);
    } else if (const std::optional<std::vector<Sign>> signs = read_signs(executors)) {
      const std::uint64_t before = governor_->cutbacks();
      level_ = governor_->update(now - std::exchange(updated_, now), *signs);
      result_.cutbacks += governor_->cutbacks() - before;
    }
    last_ = executors;
    result_.has_seen_executor = result_.has_seen_executor || !executors.empty();

    // It takes a moment to learn whether any executor runs.
    const double allowed = now < started_ + 150ms ? 0 : level_ * static_cast<double>(sites_.size());
    const double cores = now < free_until_ ? std::max(allowed, 0.1) : allowed;
    pen_.allow(sites_, cores);
    if (cores > 0 && now >= balance_at_)
      balance_at_ = now + 15ms + 500us * static_cast<std::int64_t>(pen_.balance());

    const Duration passed = now - started_ - result_.duration;
    result_.duration += passed;
    result_.frozen += cores > 0 ? 0ns : passed;
    result_.cores += (cores - result_.cores) * part_of(passed, result_.duration);
  }

  [[nodiscard]] Colocated result(int status) {
    result_.status = status;
    return result_;
  }

 private:
  void start_over(const std::vector<ExecutorStatus>& executors) {
    std::size_t tasks = 0;
    Duration longest{};
    for (const ExecutorStatus& executor : executors) {
      tasks += executor.tasks.size();
      for (const TaskStatus& task : executor.tasks) longest = std::max(longest, task.detail.period);
    }
    level_ = governor_.emplace(tasks, longest).update(0ns, {});
    updated_ = Clock::now();

    std::vector<Site> wanted = find_sites(options_.cores.empty() ? usual_ : options_.cores, executors);
    const auto is_left_out = [&](const Site& site) {
      return std::ranges::count(options_.cores, site.core) == 0;
    };
    if (!options_.cores.empty()) std::erase_if(wanted, is_left_out);
    sites_ = pen_.reach(wanted);
    if (sites_.size() < wanted.size() && options_.on_note)
      options_.on_note(
          fmt::format("the command keeps off {} of the tasks' cores: under cgroup v2 it can't have both "
                      "those and a memory limit, and "
                      "it enters no other service's cgroup, which `takt cores reserve` makes needless",
                      wanted.size() - sites_.size()));

    // On a core of the tasks, the governor would be held up just when they are in trouble.
    std::vector<Site> free = find_sites(usual_, executors);
    std::erase_if(free, [](const Site& site) { return site.has_tasks; });
    std::ignore = set_affinity(cores_at(free));
  }

  /// Empty if no executor has posted since the last look.
  std::optional<std::vector<Sign>> read_signs(const std::vector<ExecutorStatus>& executors) {
    std::vector<Sign> signs;
    bool has_news = false;
    for (std::size_t e = 0; e < executors.size(); ++e) {
      const bool is_new = executors[e].duration > last_[e].duration;
      has_news = has_news || is_new;
      for (std::size_t i = 0; i < executors[e].tasks.size(); ++i) {
        const TaskStatus& task = executors[e].tasks[i];
        signs.push_back(is_new ? sign_of(task, last_[e].tasks[i]) : Sign{});
        if (signs.back().missed) result_.misses += task.counts.missed - last_[e].tasks[i].counts.missed;
      }
    }
    return has_news ? std::optional{signs} : std::nullopt;
  }

  const ColocateOptions& options_;
  Pen pen_;
  Top top_{true};
  const std::vector<int> usual_ = affinity();
  std::vector<ExecutorStatus> last_;
  std::vector<Site> sites_;
  std::optional<Governor> governor_;
  double level_ = 0;
  TimePoint started_ = Clock::now();
  TimePoint updated_;
  TimePoint balance_at_;
  TimePoint free_until_;
  Colocated result_;
};

/// The calling thread is urgent while this lives, and afterwards as it was.
class Urgency {
 public:
  Urgency() = default;
  Urgency(const Urgency&) = delete;
  Urgency& operator=(const Urgency&) = delete;
  ~Urgency() {
    set_nice(nice_);
    std::ignore = set_affinity(cores_);
  }

 private:
  int nice_ = set_nice(kLeastNice);
  std::vector<int> cores_ = affinity();
};

}  // namespace

Colocated colocate(const ColocateOptions& options) {
  require_online(options.cores, Error::Kind::input);
  std::optional<Relay> relay;
  if (options.relays_signals) relay.emplace();
  Child child{make_user_command(options.command, options.user), {.is_held = true}};
  require(set_idle(child.id()), "give the command the least priority");
  // If memory runs out, the kernel is to end this and not an executor.
  std::ignore = write_text(fmt::format("/proc/{}/oom_score_adj", child.id()), "1000");
  Overseer overseer{options, child.id()};
  const Urgency urgency;
  overseer.look();
  child.release();
  for (bool has_stopped = false;; overseer.look()) {
    int signal = relay ? relay->pass_to(child, kLook) : 0;
    if (const std::optional<int> status = child.wait_for(relay ? 0ns : kLook))
      return overseer.result(*status);
    if (options.stop.stop_requested() && !std::exchange(has_stopped, true)) child.send(signal = SIGTERM);
    if (asks_to_end(signal)) overseer.let_run();
  }
}

std::ostream& operator<<(std::ostream& out, const Colocated& colocated) {
  out << fmt::format("the command ran for {} with {:.2f} cores on average, frozen for {}; ",
                     to_short_string(colocated.duration), colocated.cores, to_short_string(colocated.frozen));
  if (!colocated.has_seen_executor)
    return out
           << "no executor seen, so no task was protected; takt sees only the executors of its own network "
              "namespace\n";
  return out << fmt::format("cutbacks: {}; the tasks' misses: {}\n", colocated.cutbacks, colocated.misses);
}

}  // namespace takt::colocation
