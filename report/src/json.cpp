#include "json.hpp"

#include <takt/task_file.hpp>

#include "blocking.hpp"

namespace takt {
namespace {

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

Json or_null(const std::optional<Duration>& value) { return value ? Json(value->count()) : Json(nullptr); }

Json json_of(const Reservation& reservation) {
  return {{"runtime_ns", reservation.runtime.count()},
          {"deadline_ns", reservation.deadline.count()},
          {"period_ns", reservation.period.count()}};
}

Json json_of(const Distribution& times) {
  return {{"p50", times.p50.count()},
          {"p99", times.p99.count()},
          {"max", times.max.count()},
          {"mean", times.mean.count()}};
}

template <class Range, class Convert>
Json list_of(const Range& range, Convert convert) {
  Json list = Json::array();
  for (const auto& item : range) list.push_back(convert(item));
  return list;
}

Json names_of(const TaskSet& set, const std::vector<std::size_t>& tasks) {
  return list_of(tasks, [&](std::size_t task) { return set.tasks[task].name; });
}

Json task_json(const Analysis& analysis, std::size_t index) {
  const Task& task = analysis.set.tasks[index];
  const TaskPlan& planned = analysis.plan.tasks[index];
  const TaskAdvice& advice = analysis.advice.tasks[index];
  const Lane& lane = analysis.plan.lanes[planned.lane];
  Json json;
  json["name"] = task.name;
  json["core"] = or_null(lane.core);
  json["lane"] = lane.name;
  json["response_ns"] = or_null(planned.response);
  json["period_ns"] = task.period.count();
  json["deadline_ns"] = task.relative_deadline().count();
  json["wcet_ns"] = task.is_measured() ? Json(nullptr) : Json(task.wcet.count());
  json["slack_ns"] = or_null(advice.slack);
  json["max_wcet_ns"] = or_null(advice.max_wcet);
  if (task.gpu && planned.gpu)
    json["gpu"] = {{"budget_ns", task.gpu->budget.count()},
                   {"longest_request_ns", task.gpu->piece().count()},
                   {"requests", task.gpu->pieces()},
                   {"wait_ns", planned.response ? Json(planned.gpu->time.count()) : Json(nullptr)}};
  json["depends_on"] = advice.depends_on;
  return json;
}

Json server_json(const Analysis& analysis, std::size_t index) {
  const ServerSpec& server = analysis.set.servers[index];
  const auto& [forecast, budget, notes] = analysis.advice.servers[index];
  Json json{{"name", server.name},
            {"core", or_null(analysis.plan.lanes[analysis.plan.servers[index].lane].core)},
            {"budget_ns", server.budget.count()},
            {"period_ns", server.period.count()},
            {"forecast", nullptr},
            {"proposed_budget_ns", or_null(budget)},
            {"notes", notes}};
  if (!forecast) return json;
  json["forecast"] = {{"load", forecast->load},
                      {"mean_response_ns", forecast->mean.count()},
                      {"p99_response_ns", forecast->p99.count()},
                      {"refused_share", forecast->refused}};
  return json;
}

Json chain_json(const Analysis& analysis, std::size_t index) {
  const Chain& chain = analysis.set.chains[index];
  const auto& [reaction, age, verdict] = analysis.plan.chains[index];
  return {{"name", chain.name},
          {"tasks", chain.tasks},
          {"verdict", word(verdict)},
          {"deadline_ns", or_null(chain.deadline)},
          {"reaction_ns", or_null(reaction)},
          {"age_ns", or_null(age)}};
}

Json lock_json(const Analysis& analysis, std::size_t index) {
  const LockPlan& lock = analysis.plan.locks[index];
  const Json holders = list_of(lock.holders, [&](const LockPlan::Holder& holder) {
    const auto [lanes, more] = blocked_by(analysis.plan, index, holder);
    return Json{{"name", name_of(analysis, holder)},
                {"section_ns", holder.section.count()},
                {"blocks", lanes},
                {"blocks_more", more},
                {"blocking_ns", or_null(holder.blocks)},
                {"spin_ns", holder.spin.count()}};
  });
  return {{"name", lock.name}, {"spans_cores", lock.spans_cores}, {"holders", holders}};
}

Json list_each(const Analysis& analysis, std::size_t count, Json (*convert)(const Analysis&, std::size_t)) {
  Json list = Json::array();
  for (std::size_t index = 0; index < count; ++index) list.push_back(convert(analysis, index));
  return list;
}

Json lane_json(const Analysis& analysis, const Lane& lane) {
  Json json;
  json["name"] = lane.name;
  json["core"] = or_null(lane.core);
  json["tasks"] = names_of(analysis.set, lane.tasks);
  json["reservation"] = lane.reservation.period.count() > 0 ? json_of(lane.reservation) : Json(nullptr);
  json["priority"] = lane.priority > 0 ? Json(lane.priority) : Json(nullptr);
  return json;
}

Json make_remedy_json(const Remedy& remedy) {
  constexpr std::size_t kMaxTaskFileTaskCount = 200;
  const bool has_task_file = remedy.changed.tasks.size() <= kMaxTaskFileTaskCount;
  return {{"kind", word(remedy.kind)},
          {"task", or_null(remedy.task)},
          {"value_ns", or_null(remedy.value)},
          {"description", remedy.description},
          {"scheduler", word(remedy.scheduler)},
          {"task_file", has_task_file ? Json(to_yaml(remedy.changed)) : Json(nullptr)}};
}

}  // namespace

std::string dump(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const Analysis& analysis) {
  const Plan& plan = analysis.plan;
  Json json{{"verdict", word(plan.verdict)}, {"scheduler", word(plan.scheduler)}, {"ideal", plan.ideal}};
  json["cores"] = list_of(plan.cores, [](const CorePlan& core) {
    return Json{{"core", core.core}, {"utilization", core.utilization}, {"reserved", core.reserved}};
  });
  json["tasks"] = list_each(analysis, plan.tasks.size(), task_json);
  json["servers"] = list_each(analysis, plan.servers.size(), server_json);
  json["chains"] = list_each(analysis, plan.chains.size(), chain_json);
  json["locks"] = list_each(analysis, plan.locks.size(), lock_json);
  json["lock_order"] = analysis.advice.lock_order;
  json["lock_cycles"] = analysis.advice.lock_cycles;
  json["lanes"] = list_of(plan.lanes, [&](const Lane& lane) { return lane_json(analysis, lane); });
  json["watchdogs"] = list_of(plan.watchdogs, [](const Watchdog& watchdog) {
    return Json{{"core", or_null(watchdog.core)}, {"reservation", json_of(watchdog.reservation)}};
  });
  json["overloads"] = list_of(plan.overloads, [&](const Overload& overload) {
    return Json{
        {"core", or_null(overload.core)},
        {"interval_ns", overload.interval.count()},
        {"demand_ns", overload.demand.count()},
        {"supply_ns", overload.supply.count()},
        {"tasks", names_of(analysis.set, overload.tasks)},
        {"servers", list_of(overload.servers, [&](std::size_t i) { return analysis.set.servers[i].name; })},
        {"chain", overload.chain ? Json(analysis.set.chains[*overload.chain].name) : Json(nullptr)},
        {"gpu", overload.is_on_gpu},
        {"message", explain(analysis.set, overload)}};
  });
  json["scale"] = or_null(analysis.advice.scale);
  json["fewest_cores"] = or_null(analysis.advice.fewest_cores);
  const std::optional<Verdict> ideal_verdict = analysis.advice.ideal_verdict;
  json["ideal_verdict"] = ideal_verdict ? Json(word(*ideal_verdict)) : Json(nullptr);
  json["causes"] = list_of(analysis.advice.causes, [](RefusalCause cause) { return word(cause); });
  json["remedies"] = list_of(analysis.advice.remedies, make_remedy_json);
  return json;
}

Json json_of(const LockReport& lock) {
  return {{"name", lock.name},
          {"taken", lock.taken},
          {"overlong", lock.overlong},
          {"undeclared", lock.undeclared},
          {"longest_hold_ns", lock.longest_hold.count()},
          {"longest_wait_ns", lock.longest_wait.count()}};
}

Json json_of(const GpuReport& gpu) {
  return {{"requests", gpu.requests},
          {"postponed", gpu.postponed},
          {"overlong", gpu.overlong},
          {"overruns", gpu.overruns},
          {"used_ns", gpu.used.count()},
          {"longest_job_ns", gpu.longest_job.count()},
          {"longest_request_ns", gpu.longest_request.count()},
          {"longest_wait_ns", gpu.longest_wait.count()},
          {"most_requests", gpu.most_requests}};
}

Json json_of(const Report& report) {
  Json json{{"scheduler", word(report.scheduler)},
            {"simulated", report.simulated},
            {"duration_ns", report.duration.count()}};
  if (report.cpu) json["cpu_ns"] = report.cpu->count();
  json["tasks"] = list_of(report.tasks, [](const TaskReport& task) {
    Json entry{{"name", task.name},
               {"core", or_null(task.core)},
               {"released", task.released},
               {"completed", task.completed},
               {"skipped", task.skipped},
               {"unfinished", task.unfinished},
               {"missed", task.missed},
               {"overruns", task.overruns},
               {"undeclared_sleeps", task.undeclared_sleeps},
               {"deferred", task.deferred},
               {"merged", task.merged},
               {"timeouts", task.timeouts},
               {"latency_ns", json_of(task.latency)},
               {"response_ns", json_of(task.response)}};
    if (task.suggested_wcet) entry["suggested_wcet_ns"] = task.suggested_wcet->count();
    if (task.gpu) entry["gpu"] = json_of(*task.gpu);
    return entry;
  });
  json["servers"] = list_of(report.servers, [](const ServerReport& server) {
    return Json{{"name", server.name},           {"core", or_null(server.core)},
                {"completed", server.completed}, {"unfinished", server.unfinished},
                {"refused", server.refused},     {"late", server.late},
                {"cpu_ns", server.cpu.count()},  {"response_ns", json_of(server.response)}};
  });
  json["chains"] = list_of(report.chains, [](const ChainReport& chain) {
    return Json{{"name", chain.name},
                {"missed", chain.missed},
                {"reaction_ns", json_of(chain.reaction)},
                {"age_ns", json_of(chain.age)}};
  });
  json["locks"] = list_of(report.locks, [](const LockReport& lock) { return json_of(lock); });
  json["gpu"] = report.gpu.empty() ? Json(nullptr) : Json(report.gpu);
  json["deadlocks"] = report.deadlocks;
  json["notes"] = report.notes;
  return json;
}

Json json_of(const Sweep& sweep) {
  Json json{{"simulated", true},
            {"scheduler", word(sweep.scheduler)},
            {"planned_utilization", sweep.planned_utilization},
            {"knee_utilization", sweep.points.at(sweep.knee).utilization}};
  json["points"] = list_of(sweep.points, [](const SweepPoint& point) {
    return Json{{"utilization", point.utilization},
                {"verdict", word(point.verdict)},
                {"mean_response_ns", point.mean_response.count()},
                {"p99_response_ns", point.p99_response.count()},
                {"late_share", point.late_share}};
  });
  return json;
}

std::string to_json(const Analysis& analysis) { return dump(json_of(analysis)); }
std::string to_json(const Report& report) { return dump(json_of(report)); }
std::string to_json(const Sweep& sweep) { return dump(json_of(sweep)); }

std::string to_json(const std::vector<PolicyRun>& runs) {
  Json json;
  json["policies"] = list_of(runs, [](const PolicyRun& run) {
    Json entry{{"policy", word(run.policy)}};
    entry.update(json_of(run.report));
    return entry;
  });
  return dump(json);
}

}  // namespace takt
