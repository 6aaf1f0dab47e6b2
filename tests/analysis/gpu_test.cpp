#include "support/common.hpp"

namespace takt::test {
namespace {

Task on_gpu(std::string name, Duration period, Duration budget, std::optional<Duration> piece = {}) {
  Task task = periodic(std::move(name), 500us, period);
  task.gpu = {budget, piece};
  return task;
}

std::vector<std::string> causes_of(const TaskSet& set, const Plan& plan) {
  std::vector<std::string> causes;
  causes.reserve(plan.overloads.size());
  for (const Overload& overload : plan.overloads) causes.push_back(explain(set, overload));
  return causes;
}

TEST(GpuAnalysis, NamesTheTrueCausesInWaters) {
  const TaskSet set = sample("waters");
  for (const bool ideal : {false, true}) {
    const Plan plan = analyze(set, {.ideal = ideal});
    EXPECT_EQ(plan.verdict, Verdict::unschedulable);
    EXPECT_THAT(causes_of(set, plan), ElementsAre(AllOf(HasSubstr("the GPU"), HasSubstr("154%"),
                                                        HasSubstr("a request of Localization takes 124ms")),
                                                  AllOf(HasSubstr("core 3"), HasSubstr("Planner"),
                                                        HasSubstr("its wcet is above its deadline"))));
  }
}

TEST(GpuAnalysis, RequestThatCannotBePreemptedBlocksAndSplittingItHelps) {
  TaskSet set = set_of({on_gpu("fast", 10ms, 2ms), on_gpu("slow", 100ms, 20ms)});
  const Analysis analysis = examine(set);
  EXPECT_THAT(causes_of(set, analysis.plan),
              ElementsAre(AllOf(HasSubstr("the GPU"), HasSubstr("fast may take"))));
  EXPECT_EQ(analyze(set, {.ideal = true}).verdict, Verdict::unknown);
  EXPECT_GT(simulate(set, analysis.plan).tasks[0].missed, 0);

  const auto remedy = std::ranges::find(analysis.advice.remedies, Remedy::Kind::gpu_request, &Remedy::kind);
  ASSERT_NE(remedy, analysis.advice.remedies.end());
  EXPECT_EQ(remedy->task, "slow");
  EXPECT_TRUE(simulate(remedy->changed, analyze(remedy->changed), {.gpu_background = {1ms}}).is_clean());
}

TEST(GpuAnalysis, ProgramsWithoutABudgetCountOnce) {
  TaskSet set = set_of({on_gpu("a", 10ms, 4ms, 1ms)}, Scheduler::fifo);
  set.platform.gpu = {3ms, 0ns, 0ns};
  EXPECT_EQ(analyze(set).tasks[0].gpu.value_or(GpuWait{}).time, 7ms + kGpuLead);
  set.platform.gpu.longest_request = 6ms;
  EXPECT_FALSE(analyze(set).admitted);
}

TEST(GpuAnalysis, BoundCoversTheTimeSlicesOfLongRequests) {
  TaskSet set = set_of({on_gpu("a", 20ms, 8ms, 1ms)}, Scheduler::fifo);
  const auto simulate_response = [&](std::vector<Duration> background) {
    return simulate(set, analyze(set), {.duration = 1s, .gpu_background = std::move(background)})
        .tasks[0]
        .response.max;
  };
  const Duration response = simulate_response({30ms, 500ms});
  EXPECT_GT(response, simulate_response({}) + 1ms);
  EXPECT_LE(response, analyze(set).tasks[0].response);
  set.platform.gpu.preemption = 2400us;
  EXPECT_FALSE(analyze(set).admitted);
}

TEST(GpuAnalysis, SampleMeetsItsBoundsBesideGreedyPrograms) {
  const TaskSet set = sample("perception");
  const Plan plan = analyze(set);
  ASSERT_EQ(plan.verdict, Verdict::schedulable);
  const Report report = simulate(set, plan, {.duration = 2s, .gpu_background = {1ms, 500us, 20us}});
  EXPECT_EQ(report.gpu, "simulated");
  for (std::size_t i = 0; i < set.tasks.size(); ++i)
    EXPECT_LE(report.tasks[i].response.max, plan.tasks[i].response);
  EXPECT_EQ(report.tasks[2].gpu.value_or(GpuReport{}).used, 10 * 30ms);
  EXPECT_GT(report.tasks[1].response.max, 10ms);
}

TEST(GpuBudget, EarlierDeadlineGoesFirst) {
  TaskSet set =
      set_of({on_gpu("later", 100ms, 10ms, 1ms), on_gpu("sooner", 100ms, 10ms, 1ms)}, Scheduler::fifo);
  set.tasks[1].deadline = 80ms;
  const Report report = simulate(set, analyze(set));
  EXPECT_LT(report.tasks[1].response.max + 500us, report.tasks[0].response.max);
}

TEST(GpuBudget, TaskOverItsBudgetIsPostponedSoThatOthersKeepTheirs) {
  const TaskSet set = set_of({on_gpu("honest", 30ms, 8ms, 4ms), on_gpu("greedy", 10ms, 1ms)});
  const Plan plan = analyze(set);
  ASSERT_TRUE(plan.admitted);
  const Report report = simulate(set, plan, {.duration = 3s, .script = [](SimulatedJob& job) {
                                               if (job.task == 1) job.gpu_requests.assign(50, 1ms);
                                             }});
  EXPECT_EQ(report.tasks[0].missed, 0);
  const GpuReport greedy = report.tasks[1].gpu.value_or(GpuReport{});
  EXPECT_GT(std::min(greedy.postponed, greedy.overruns), 0);
  EXPECT_THAT(greedy.used, AllOf(testing::Gt(280ms), testing::Le(305ms)));
}

TEST(GpuBudget, LongRequestIsChargedToLaterPeriods) {
  const TaskSet set = set_of({on_gpu("a", 10ms, 1ms)});
  const Report report = simulate(
      set, analyze(set), {.duration = 3s, .script = [](SimulatedJob& job) { job.gpu_requests = {5ms}; }});
  const GpuReport seen = report.tasks[0].gpu.value_or(GpuReport{});
  EXPECT_EQ(seen.overlong, seen.requests);
  EXPECT_THAT(seen.used, AllOf(testing::Gt(280ms), testing::Le(315ms)));
}

TEST(GpuKeys, AreReadWrittenAndChecked) {
  const auto with = [](const std::string& gpu) {
    return parse("tasks: [{name: a, period: 33ms, wcet: 2ms, gpu: " + gpu +
                 "}]\nplatform: {gpu: {longest_request: 2ms, preemption: 1ms}}");
  };
  const TaskSet set = with("{budget: 8ms, longest_request: 3ms}");
  EXPECT_EQ(GpuClaim::of(set.tasks[0]).pieces, 3);
  EXPECT_EQ(set.platform.gpu, (GpuPlatform{2ms, 200us, 1ms}));
  EXPECT_EQ(parse(to_yaml(set)), set);
  EXPECT_THAT(error_from([&] { with("8ms"); }), HasSubstr("like {budget: 8ms}"));
  EXPECT_THAT(error_from([&] { with("{}"); }), HasSubstr("has no budget in its gpu"));
  EXPECT_THAT(error_from([&] { with("{budget: 1ms, longest_request: 2ms}"); }),
              HasSubstr("at most the budget"));
  EXPECT_THAT(error_from([&] { with("{budget: 1s, longest_request: 1us}"); }), HasSubstr("1000 requests"));
  EXPECT_THAT(error_from([&] { with("{budget: 1ms, requests: 0}"); }), HasSubstr("1000 requests"));
}

}  // namespace
}  // namespace takt::test
