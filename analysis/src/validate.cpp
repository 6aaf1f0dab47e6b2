#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include <takt/error.hpp>
#include <takt/task_set.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

constexpr std::size_t kLongestName = 200;
constexpr std::size_t kLeastStack = std::size_t{64} << 10;
constexpr std::size_t kMostStack = std::size_t{1} << 30;
constexpr Duration kLongestCost = 1s;
constexpr int kLongestQueue = 1 << 20;
constexpr std::size_t kLongestChain = 100;
constexpr int kMostTimes = 10'000;
constexpr int kMostRequests = 1000;

using Part = Problem::Part;

bool has_control_character(const std::string& text) {
  return std::ranges::any_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

class Checker {
 public:
  explicit Checker(const TaskSet& set) : set_{set} {}

  std::vector<Problem> run() && {
    require(!set_.tasks.empty() || !set_.servers.empty(), "tasks", "there are no tasks; list at least one");
    check_count("tasks", set_.tasks.size(), kMostTasks);
    check_count("servers", set_.servers.size(), kMostServers);
    check_count("chains", set_.chains.size(), kMostChains);
    part_ = Part::platform;
    check_platform(set_.platform);
    check_each(Part::task, set_.tasks, &Checker::check_task);
    check_each(Part::server, set_.servers, &Checker::check_server);
    check_each(Part::chain, set_.chains, &Checker::check_chain);
    return std::move(problems_);
  }

 private:
  template <class... Args>
  void require(bool holds, const char* key, fmt::format_string<Args...> format, Args&&... args) {
    if (!holds) problems_.push_back({part_, index_, key, fmt::format(format, std::forward<Args>(args)...)});
  }

  template <class Item>
  void check_each(Part part, const std::vector<Item>& items, void (Checker::*check)(const Item&)) {
    part_ = part;
    for (index_ = 0; index_ < items.size(); ++index_) (this->*check)(items[index_]);
  }

  void check_count(const char* key, std::size_t count, std::size_t most) {
    require(count <= most, key, "there are {} {}; the limit is {}", count, key, most);
  }

  void check_range(const char* key, Duration value, Duration least, Duration most = kLongestDuration) {
    const std::string_view name = std::string_view{key}.substr(std::string_view{key}.rfind('\n') + 1);
    require(value >= least, key, "{} must {}", name, least > 0ns ? "be more than 0" : "not be negative");
    if (value > most) require(false, key, "{} is above the limit of {}", name, to_string(most));
  }

  void check_core(const char* key, int core) {
    require(core >= 0 && core < kMostCores, key, "core {} is not between 0 and {}", core, kMostCores - 1);
  }

  void check_platform(const Platform& platform) {
    check_range("latency", platform.latency, 0ns, kLongestCost);
    check_range("overhead", platform.overhead, 0ns, kLongestCost);
    check_range("gpu\nlongest_request", platform.gpu.longest_request, 1ns, kLongestCost);
    check_range("gpu\noverhead", platform.gpu.overhead, 0ns, kLongestCost);
    check_range("gpu\npreemption", platform.gpu.preemption, 0ns, kLongestCost);
    for (const int core : platform.cores) {
      check_core("cores", core);
      require(listed_.insert(core).second, "cores", "core {} is listed twice; remove one", core);
    }
    if (platform.core_count) {
      const int count = *platform.core_count;
      const std::size_t named = named_cores(set_).size();
      require(platform.cores.empty(), "cores", "give either a list of cores or their number, not both");
      require(count >= 1 && count <= kMostCores, "cores",
              "a number says how many cores, from 1 to {}; to name a core, write [{}]", kMostCores, count);
      require(count < 1 || std::cmp_less_equal(named, count), "cores",
              "the tasks name {} cores, but the platform has {}; raise it", named, count);
    }
    require(platform.scheduler != Scheduler::global || platform.cores.empty(), "cores",
            "the global scheduler does not pin; say how many cores instead of which");
    if (const auto& range = platform.priorities) {
      require(range->lowest >= 1 && range->lowest < range->highest && range->highest <= 99, "priorities",
              "priorities must be [lowest, highest] within 1 to 99, and span at least two levels");
    }
  }

  void check_text(const char* key, const std::string& text) {
    require(text.size() <= kLongestName, key, "{} is longer than {} bytes; shorten it", key, kLongestName);
    require(!has_control_character(text), key, "{} contains a control character; remove it", key);
  }

  void check_name(const std::string& name, const char* kind, std::unordered_set<std::string_view>& taken) {
    require(!name.empty(), "name", "the name is empty; give each {} one", kind);
    check_text("name", name);
    require(name.empty() || taken.insert(name).second, "name",
            "there is already a {} named \"{}\"; rename one", kind, name);
  }

  void check_task(const Task& task) {
    check_name(task.name, "task", tasks_);
    check_text("lane", task.lane);
    check_times(task);
    check_events(task);
    check_thread(task.stack, task.core);
    check_lane(task);
    if (task.gpu) check_gpu(*task.gpu);
    check_sections(task.locks, "locks", task.is_measured() || task.wcet <= 0ns ? kLongestDuration : task.wcet,
                   "the wcet");
  }

  void check_times(const Task& task) {
    check_range("period", task.period, 1ns);
    if (!task.is_measured()) check_range("wcet", task.wcet, 1ns);
    if (task.deadline) check_range("deadline", *task.deadline, 1ns);
    check_range("offset", task.offset, 0ns);
    check_range("lead", task.lead, 0ns);
    check_range("waits", task.waits, 0ns);
    check_range("max_shift", task.max_shift, 0ns);
    require(task.period <= 0ns || task.max_shift <= task.period / 2, "max_shift",
            "max_shift must be at most half the period");
    if (task.work) check_work("work", *task.work);
  }

  void check_gpu(const GpuBudget& gpu) {
    require(++gpu_tasks_ != kMostGpuTasks + 1, "gpu", "at most {} tasks can have a GPU budget",
            kMostGpuTasks);
    check_range("gpu\nbudget", gpu.budget, 1ns);
    if (gpu.longest_request) check_range("gpu\nlongest_request", *gpu.longest_request, 1ns);
    if (std::min(gpu.budget, gpu.piece()) <= 0ns || gpu.budget > kLongestDuration) return;
    require(gpu.piece() <= gpu.budget, "gpu\nlongest_request", "longest_request must be at most the budget");
    const char* key = gpu.requests ? "gpu\nrequests" : "gpu\nlongest_request";
    require(gpu.pieces() >= 1 && gpu.pieces() <= kMostRequests, key,
            "a job makes between 1 and {} requests, and this is {}", kMostRequests, gpu.pieces());
  }

  void check_work(const char* key, const Work& work) {
    check_range(key, work.least, 0ns);
    if (work.most != work.least) check_range(key, work.most, 0ns);
    require(work.least <= work.most, key, "work must be [least, most]; swap the two");
  }

  void check_events(const Task& task) {
    if (!task.is_event()) {
      require(task.jitter == 0ns, "jitter", "jitter is for event tasks; add trigger: event, or remove it");
      require(!task.timeout, "timeout", "timeout is for event tasks; add trigger: event, or remove it");
      return;
    }
    check_range("jitter", task.jitter, 0ns);
    require(task.period <= 0ns || task.jitter < task.period, "jitter", "jitter must be less than the period");
    if (task.timeout) {
      check_range("timeout", *task.timeout, 0ns);
      require(*task.timeout >= task.period, "timeout",
              "timeout must be at least the period, which is the least time between events");
    }
    require(task.lead == 0ns, "lead", "an event can't be foreseen, so there is nothing to lead; remove lead");
    require(task.max_shift == 0ns, "max_shift", "an event task has no releases to shift; remove max_shift");
  }

  void check_server(const ServerSpec& server) {
    check_name(server.name, "server", servers_);
    require(!tasks_.contains(server.name), "name", "there is already a task named \"{}\"; rename one",
            server.name);
    check_range("budget", server.budget, 1ns);
    check_range("period", server.period, 1ns);
    require(server.period <= 0ns || server.budget <= server.period, "budget",
            "the budget must be at most the period, since a server is one thread");
    require(server.queue >= 1 && server.queue <= kLongestQueue, "queue", "queue must be between 1 and {}",
            kLongestQueue);
    check_thread(server.stack, server.core);
    check_sections(server.locks, "locks", kLongestDuration, "the limit");
    if (!server.load) return;
    const auto& [gap, work, response] = *server.load;
    require(gap >= 100ns && gap <= kLongestDuration, "load\nrate",
            "the rate must be between one job in 30 days and 10,000kHz");
    require(work && work->most > 0ns, "load\nwork", "work must be more than 0");
    if (work) check_work("load\nwork", *work);
    if (response) check_range("load\nresponse", *response, 1ns);
  }

  void check_sections(const std::vector<Section>& sections, const std::string& path, Duration most,
                      const char* limit) {
    for (const Section& section : sections) {
      const std::string key = path + '\n' + section.lock;
      const std::string name = section.lock.substr(0, kLongestName);
      const auto expect = [&](bool holds, std::string_view problem) {
        require(holds, key.c_str(), "lock \"{}\" {}", name, problem);
      };
      expect(!name.empty() && name == section.lock && !has_control_character(name),
             "needs a name of up to 200 bytes with no control characters");
      require(!locks_.insert(section.lock).second || locks_.size() != kMostLocks + 1, key.c_str(),
              "a task set can name {} locks; others can be a takt::Mutex with no name in the file",
              kMostLocks);
      expect(section.length > 0ns, "needs the CPU time of its longest section, like 20us");
      if (section.length > most)
        expect(false, fmt::format("is held for longer than {}, {}", limit, to_string(most)));
      expect(section.times >= 1 && section.times <= kMostTimes, "must be taken between 1 and 10,000 times");
      expect(std::ranges::count(held_, section.lock) == 0, "is taken inside itself, which would deadlock");
      held_.push_back(section.lock);
      check_sections(section.inner, key + "\nlocks", section.length > 0ns ? section.length : most,
                     "the section around it");
      held_.pop_back();
    }
  }

  void check_chain(const Chain& chain) {
    check_name(chain.name, "chain", chains_);
    if (chain.deadline) check_range("deadline", *chain.deadline, 1ns);
    require(!chain.tasks.empty() && chain.tasks.size() <= kLongestChain, "tasks",
            "a chain lists 1 to {} tasks, in the order in which the data flows", kLongestChain);
    if (chain.tasks.size() > kLongestChain) return;
    for (auto name = chain.tasks.begin(); name != chain.tasks.end(); ++name) {
      check_text("tasks", *name);
      require(tasks_.contains(*name), "tasks", "there is no task named \"{}\"{}",
              name->substr(0, kLongestName),
              servers_.contains(*name) ? "; a server has no deadline, so it can't be in a chain" : "");
      require(name == chain.tasks.begin() || *name != name[-1], "tasks", "\"{}\" follows itself; remove one",
              name->substr(0, kLongestName));
    }
  }

  void check_thread(std::size_t stack, std::optional<int> core) {
    require(stack >= kLeastStack && stack <= kMostStack, "stack", "stack must be between 64KiB and 1GiB");
    if (!core) return;
    check_core("core", *core);
    require(listed_.empty() || listed_.contains(*core), "core",
            "core {} is not in platform.cores; add it there", *core);
    require(set_.platform.scheduler != Scheduler::global, "core",
            "the global scheduler does not pin; remove core, or choose deadline or fifo");
  }

  void check_lane(const Task& task) {
    if (task.lane.empty()) return;
    auto& [first, core, has_event, shifts] = lanes_.try_emplace(task.lane, NamedLane{&task}).first->second;
    if (!core) core = task.core;
    require(!task.core || task.core == core, "core", "lane \"{}\" is already on core {}; a lane has one core",
            task.lane, core.value_or(0));
    require(first->is_measured() == task.is_measured(), "wcet",
            "a job of unknown length would hold up lane \"{}\"; measure all of its tasks or none", task.lane);
    const bool clashes = task.is_event() ? shifts : has_event && task.max_shift > 0ns;
    require(!clashes, "lane",
            "lane \"{}\" would have both an event task and one with max_shift; separate them", task.lane);
    has_event = has_event || task.is_event();
    shifts = shifts || task.max_shift > 0ns;
  }

  struct NamedLane {
    const Task* first;
    std::optional<int> core{};
    bool has_event = false;
    bool shifts = false;
  };

  const TaskSet& set_;
  Part part_ = Part::set;
  std::size_t index_ = 0;
  std::size_t gpu_tasks_ = 0;
  std::vector<Problem> problems_;
  std::set<int> listed_;
  std::unordered_set<std::string_view> tasks_;
  std::unordered_set<std::string_view> servers_;
  std::unordered_set<std::string_view> chains_;
  std::unordered_set<std::string_view> locks_;
  std::vector<std::string_view> held_;
  std::unordered_map<std::string_view, NamedLane> lanes_;
};

}  // namespace

std::vector<Problem> problems(const TaskSet& set) { return Checker{set}.run(); }

void validate(const TaskSet& set) {
  std::string message;
  for (const Problem& problem : problems(set)) {
    if (!message.empty()) message += '\n';
    if (problem.part == Part::task) message += fmt::format("task \"{}\": ", set.tasks[problem.index].name);
    if (problem.part == Part::server)
      message += fmt::format("server \"{}\": ", set.servers[problem.index].name);
    if (problem.part == Part::chain) message += fmt::format("chain \"{}\": ", set.chains[problem.index].name);
    message += problem.message;
  }
  if (!message.empty()) throw Error{Error::Kind::input, message};
}

}  // namespace takt
