#include <nlohmann/json.hpp>

#include <set>

#include <takt/locks.hpp>

#include "support/profiles.hpp"
#include "support/scenario.hpp"

namespace takt::test {
namespace {

void cap_lock_sections(std::vector<Section>& sections, const std::string& lock, Duration max_length) {
  for (Section& section : sections) {
    if (section.lock == lock) section.length = std::min(section.length, max_length);
    cap_lock_sections(section.inner, lock, max_length);
  }
}

/// A remedy as a user reads it, without its `task_file`. A value besides the named one is changed only if the
/// description says so.
struct DescribedEdit {
  std::string kind;
  std::string name;
  std::string description;
  Duration value;

  [[nodiscard]] bool mentions(const char* text) const { return description.find(text) != std::string::npos; }

  void edit_sections(std::vector<Section>& sections) const {
    if (kind != "section") return;
    cap_lock_sections(sections, name, value);
    for (Section& section : sections) {
      if (mentions("those inside them") && section.lock == name) cap_sections(section.inner, value);
    }
  }

  void edit_task(Task& task) const {
    edit_sections(task.locks);
    if (task.name != name) return;
    if (kind.starts_with("wcet")) task.wcet = value;
    if (kind == "wcet_and_sections") cap_sections(task.locks, value);
    if (kind == "period") task.period = value;
    if (kind == "deadline") task.deadline = value;
    if (!task.gpu) return;
    if (kind == "gpu_budget") task.gpu->budget = value;
    if (kind == "gpu_request" || mentions("its longest_request")) task.gpu->longest_request = value;
    if (mentions("remove its requests")) task.gpu->requests.reset();
  }
};

/// Empty for the kinds of remedy that have no `value_ns`.
std::optional<TaskSet> apply_described_edit(TaskSet set, const nlohmann::json& remedy) {
  if (remedy["value_ns"].is_null()) return std::nullopt;
  const DescribedEdit edit{remedy["kind"], remedy["task"], remedy["description"],
                           Duration{remedy["value_ns"].get<std::int64_t>()}};
  for (Task& task : set.tasks) edit.edit_task(task);
  for (ServerSpec& server : set.servers) {
    edit.edit_sections(server.locks);
    if (edit.kind == "budget" && server.name == edit.name) server.budget = edit.value;
  }
  for (Chain& chain : set.chains) {
    if (edit.kind == "chain_deadline" && chain.name == edit.name) chain.deadline = edit.value;
  }
  return set;
}

/// Returns the kind of each remedy.
std::vector<std::string> expect_remedies_pass(const TaskSet& set, const AnalysisOptions& options = {}) {
  std::vector<std::string> kinds;
  const nlohmann::json analysis = nlohmann::json::parse(to_json(examine(set, options)));
  for (const nlohmann::json& remedy : analysis["remedies"]) {
    SCOPED_TRACE(remedy["description"].get<std::string>() + " in\n" + to_yaml(set));
    kinds.push_back(remedy["kind"]);
    std::vector edited_sets{parse(remedy["task_file"].get<std::string>())};
    if (const std::optional<TaskSet> edited = apply_described_edit(set, remedy))
      edited_sets.push_back(parse(to_yaml(*edited)));
    for (const TaskSet& edited : edited_sets) {
      const Plan plan = analyze(edited, options);
      EXPECT_TRUE(plan.admitted);
      EXPECT_EQ(word(plan.scheduler), remedy["scheduler"].get<std::string>());
    }
  }
  return kinds;
}

/// A set from the guarantee's generator, pushed past its limit of admission in one of several ways.
std::optional<TaskSet> make_refused_set(std::uint64_t seed) {
  const std::optional<Scenario> scenario =
      make_scenario(seed, {.scheduler = seed % 2 == 0 ? Scheduler::deadline : Scheduler::fifo,
                           .cores = seed % 7 == 0 ? 2 : 1,
                           .gpu = seed % 5 == 0});
  if (!scenario) return std::nullopt;
  std::mt19937_64 random{seed};
  TaskSet set = scenario->set;
  if (random() % 3 > 0) set.platform.scheduler = Scheduler::automatic;
  const int percent = 100 + static_cast<int>(random() % 40);
  for (Task& task : set.tasks) {
    task.wcet = task.wcet * percent / 100;
    if (!task.locks.empty() && random() % 3 == 0) task.locks[0].length = task.wcet;
    if (task.gpu) task.gpu->budget = task.gpu->budget * percent / 100;
    if (task.is_event() && random() % 2 == 0) task.timeout = 2 * task.period;
  }
  for (std::size_t index = 0; index < set.chains.size(); ++index) {
    const std::optional<Duration> reaction = scenario->plan.chains[index].reaction;
    if (!reaction || random() % 2 == 0) continue;
    set.tasks = scenario->set.tasks;
    set.chains[index].deadline = *reaction * 9 / 10;
  }
  return analyze(set).admitted ? std::nullopt : std::optional{set};
}

TEST(Remedies, EveryRemedyOfARandomSetLoadsAndPassesUnderItsScheduler) {
  const char* const seed_variable = ::secure_getenv("TAKT_SEEDS");
  const std::uint64_t seed_count = seed_variable != nullptr ? std::stoull(seed_variable)
                                   : kIsSanitized           ? 8
                                                            : 150;
  std::multiset<std::string> kinds;
  for (std::uint64_t seed = 1; seed <= seed_count; ++seed) {
    SCOPED_TRACE(seed);
    const std::optional<TaskSet> set = make_refused_set(seed);
    if (!set) continue;
    for (const std::string& kind : expect_remedies_pass(*set, {.ideal = seed % 11 == 0})) kinds.insert(kind);
  }
  std::cout << kinds.size() << " remedies were applied.\n";
  EXPECT_GT(kinds.size(), seed_count / 2);
  if (seed_count < 150) return;
  EXPECT_THAT(kinds, testing::IsSupersetOf({"wcet", "wcet_and_sections", "period", "deadline", "all_wcets",
                                            "section", "cores", "budget"}));
}

TEST(Remedies, GpuRemediesStateTheirEditsOfTheOtherGpuKeys) {
  const TaskSet set = parse(R"(tasks:
  - {name: urgent, period: 20ms, wcet: 1ms, gpu: {budget: 2ms}}
  - {name: long, period: 200ms, wcet: 1ms, gpu: {budget: 60ms, longest_request: 60ms, requests: 1}})");
  EXPECT_THAT(expect_remedies_pass(set), AllOf(Contains("gpu_budget"), Contains("gpu_request")));
}

TEST(Remedies, WcetBelowASectionSaysThatTheSectionIsCutToo) {
  const TaskSet set = parse(R"(tasks:
  - {name: a, period: 10ms, wcet: 6ms, locks: {state: 5ms}}
  - {name: b, period: 10ms, wcet: 5ms, locks: {state: 20us}})");
  EXPECT_THAT(expect_remedies_pass(set), AllOf(Contains("wcet_and_sections"), Contains("all_wcets")));
  for (const Remedy& remedy : examine(set).advice.remedies) {
    EXPECT_EQ(remedy.changed.tasks[0].locks != set.tasks[0].locks,
              remedy.description.find("sections on lock state") != std::string::npos)
        << remedy.description;
  }
}

TEST(Remedies, TaskFileIsGivenForUpTo200Tasks) {
  TaskSet set;
  for (int index = 0; index < 200; ++index) set.tasks.push_back(periodic(std::to_string(index), 1ms, 150ms));
  const auto get_task_file = [&] {
    return nlohmann::json::parse(to_json(examine(set, {.ideal = true})))["remedies"].at(0).at("task_file");
  };
  EXPECT_EQ(parse(get_task_file().get<std::string>()).tasks.size(), 200);
  set.tasks.push_back(periodic("last", 1ms, 150ms));
  EXPECT_TRUE(get_task_file().is_null());
}

TEST(Remedies, BesideNeighboursTheyEditTheDeclaredTimes) {
  const TaskSet set = set_of({periodic("a", 3ms, 10ms), periodic("b", 4ms, 10ms)});
  const std::vector neighbours{neighbour_with(only(Resource::l2, 0.5))};
  const std::vector<Remedy> remedies = colocation::analyze_beside(set, neighbours).analysis.advice.remedies;
  EXPECT_THAT(remedies, Contains(testing::Field(&Remedy::description, HasSubstr("wcet of b from 4ms"))));
  for (const Remedy& remedy : remedies)
    EXPECT_TRUE(colocation::analyze_beside(remedy.changed, neighbours).analysis.plan.admitted)
        << remedy.description;
}

}  // namespace
}  // namespace takt::test
