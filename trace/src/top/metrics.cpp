#include <boost/crc.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include <takt/top.hpp>

#include "json.hpp"

namespace takt {
namespace {

Json json_of(const ExecutorStatus& executor) {
  const auto core = [](std::optional<int> number) { return number ? Json(*number) : Json(nullptr); };
  Json json{{"pid", executor.process},
            {"program", executor.program},
            {"run", executor.run},
            {"scheduler", word(executor.scheduler)},
            {"duration_ns", executor.duration.count()},
            {"tasks", Json::array()},
            {"servers", Json::array()},
            {"locks", Json::array()}};
  for (const auto& [counts, deadline, wcet, cpu, rate, gpu_budget, detail] : executor.tasks) {
    json["tasks"].push_back({{"name", counts.name},
                             {"core", core(counts.core)},
                             {"rate", rate},
                             {"released", counts.released},
                             {"completed", counts.completed},
                             {"skipped", counts.skipped},
                             {"missed", counts.missed},
                             {"overruns", counts.overruns},
                             {"deadline_ns", deadline.count()},
                             {"wcet_ns", wcet ? Json(wcet->count()) : Json(nullptr)},
                             {"longest_cpu_ns", cpu.count()},
                             {"p99_response_ns", counts.response.p99.count()},
                             {"slack_ns", (deadline - counts.response.max).count()}});
    if (counts.gpu)
      json["tasks"].back().update({{"gpu_budget_ns", gpu_budget.count()},
                                   {"longest_gpu_ns", counts.gpu->longest_job.count()},
                                   {"gpu_ns", counts.gpu->used.count()},
                                   {"gpu_postponed", counts.gpu->postponed}});
  }
  for (const auto& [counts, budget, period, rate, use] : executor.servers) {
    json["servers"].push_back({{"name", counts.name},
                               {"core", core(counts.core)},
                               {"rate", rate},
                               {"budget_use", use},
                               {"completed", counts.completed},
                               {"refused", counts.refused},
                               {"queued", counts.unfinished},
                               {"cpu_ns", counts.cpu.count()},
                               {"p99_response_ns", counts.response.p99.count()}});
  }
  for (const LockReport& lock : executor.locks) json["locks"].push_back(takt::json_of(lock));
  return json;
}

std::string label(const std::string& text) {
  // As JSON spells a string that has no control characters, with any bad UTF-8 replaced.
  return dump(text);
}

/// Labels that are the same in each run of one program with one set of task and server names.
std::string format_stable_labels(const ExecutorStatus& executor) {
  std::set<std::string> names;
  for (const TaskStatus& task : executor.tasks) names.insert(task.counts.name);
  for (const ServerStatus& server : executor.servers) names.insert(server.counts.name);
  boost::crc_32_type checksum;
  for (const std::string& name : names) checksum.process_bytes(name.c_str(), name.size() + 1);
  return fmt::format(R"(program={},task_set="{:08x}")", label(executor.program), checksum.checksum());
}

std::set<std::optional<int>> collect_executor_cores(const ExecutorStatus* executor) {
  std::set<std::optional<int>> cores;
  for (const TaskStatus& task : executor->tasks) cores.insert(task.counts.core);
  for (const ServerStatus& server : executor->servers) cores.insert(server.counts.core);
  return cores;
}

/// The samples of a metric have to stand together, under its type.
class Metrics {
 public:
  void add(std::string_view kind, const std::string& labels, const Json& row) {
    for (const auto& [key, value] : row.items()) {
      // Prometheus works out rates by itself.
      if (!value.is_number() || key == "core" || key == "rate" || key == "budget_use") continue;
      const bool is_time = key.ends_with("_ns");
      const bool is_counter = is_time ? key == "cpu_ns" || key == "gpu_ns" : key != "queued";
      const std::string name =
          fmt::format("takt_{}_{}{}", kind, is_time ? key.substr(0, key.size() - 3) + "_seconds" : key,
                      is_counter ? "_total" : "");
      add_sample(name, is_counter, fmt::format("{{{},{}={}}}", labels, kind, label(row["name"])),
                 value.get<double>() / (is_time ? 1e9 : 1));
    }
  }

  void add_sample(const std::string& name, bool is_counter, std::string_view labels, double value) {
    std::string& samples = text_[name];
    if (samples.empty()) samples = fmt::format("# TYPE {} {}\n", name, is_counter ? "counter" : "gauge");
    samples += fmt::format("{}{} {}\n", name, labels, value);
  }

  [[nodiscard]] std::string text() const {
    std::string all;
    for (const auto& [name, samples] : text_) all += samples;
    return all;
  }

 private:
  std::map<std::string, std::string> text_;
};

}  // namespace

std::string to_json(const std::vector<ExecutorStatus>& executors) {
  Json list = Json::array();
  for (const ExecutorStatus& executor : executors) list.push_back(json_of(executor));
  return dump({{"executors", list}});
}

std::string to_prometheus(const std::vector<ExecutorStatus>& executors) {
  Metrics metrics;
  metrics.add_sample("takt_executors", false, "", static_cast<double>(executors.size()));
  // Replicas are numbered by their cores, which a restart keeps, unlike the order of process ids.
  std::vector<const ExecutorStatus*> sorted;
  sorted.reserve(executors.size());
  for (const ExecutorStatus& executor : executors) sorted.push_back(&executor);
  std::ranges::stable_sort(sorted, {}, collect_executor_cores);
  std::map<std::string, int> replica_counts;
  for (const ExecutorStatus* executor : sorted) {
    std::string labels = format_stable_labels(*executor);
    labels += fmt::format(R"(,replica="{}")", replica_counts[labels]++);
    metrics.add_sample("takt_executor_process_id", false, '{' + labels + '}', executor->process);
    metrics.add_sample("takt_executor_uptime_seconds", false, '{' + labels + '}',
                       std::chrono::duration<double>{executor->duration}.count());
    const Json json = json_of(*executor);
    for (const std::string kind : {"task", "server", "lock"}) {
      for (const Json& row : json[kind + 's']) metrics.add(kind, labels, row);
    }
  }
  return metrics.text();
}

}  // namespace takt
