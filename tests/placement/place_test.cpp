#include <set>

#include <takt/place.hpp>
#include <takt/replay.hpp>

#include "support/common.hpp"

namespace takt::test {
namespace {

using placement::Assignment;
using placement::Change;
using placement::Cluster;
using placement::Host;
using placement::Placement;
using Entry = placement::Job;

constexpr std::size_t kGiB = std::size_t{1} << 30;

Entry on_gpu(std::string name, std::vector<std::pair<std::string, double>> speed) {
  return {.name = std::move(name), .gpus = 1, .speed = std::move(speed)};
}

std::vector<std::string> hosts_in(const Placement& placement) {
  std::vector<std::string> hosts;
  hosts.reserve(placement.jobs.size());
  for (const Assignment& job : placement.jobs) hosts.push_back(job.host.value_or("-"));
  return hosts;
}

Cluster random_cluster(std::mt19937& random, int hosts, int jobs, bool has_extras) {
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution{least, most}(random); };
  const auto memory = [&](int least, int most) { return static_cast<std::size_t>(draw(least, most)) * kGiB; };
  Cluster cluster;
  for (int i = 0; i < hosts; ++i)
    cluster.hosts.push_back({fmt::format("h{}", i),
                             draw(2, 12),
                             memory(8, 32),
                             {{"a", draw(0, 3)}, {"b", draw(0, 2)}},
                             {i % 2 == 0 ? "even" : "odd"}});
  for (int i = 0; i < jobs; ++i) {
    Entry& job = cluster.jobs.emplace_back(Entry{.name = fmt::format("j{}", i),
                                                 .cores = draw(1, 10) / 2.0,
                                                 .memory = memory(0, 12),
                                                 .gpus = draw(0, 2)});
    if (job.gpus > 0) job.speed = {{"a", draw(1, 9)}, {"b", draw(0, 9)}};
    if (!has_extras) continue;
    job.pressure = draw(0, 2) / 4.0;
    job.sensitivity = draw(0, 2) / 10.0;
    if (draw(0, 4) == 0) job.hosts = {"even"};
    if (draw(0, 4) == 0)
      job.scaling = {{0.5, kGiB, 1}, {2, 4 * kGiB, 2}, {6, 4 * kGiB, 3}, {6, 16 * kGiB, 4}};
    if (job.scaling.empty() && draw(0, 9) == 0)
      job.tasks = set_of({periodic("t", draw(1, 7) * 1ms, 10ms), periodic("u", draw(1, 7) * 1ms, 10ms)});
  }
  return cluster;
}

void expect_within_host(const Cluster& cluster, const Placement& placement, std::size_t index) {
  const Host& host = cluster.hosts[index];
  double cores = 0;
  std::size_t memory = 0;
  std::set<int> gpus;
  std::set<int> task_cores;
  for (const placement::Program& program : placement.programs) {
    if (program.host != index) continue;
    EXPECT_EQ(analyze(parse(to_yaml(program.set))).verdict, Verdict::schedulable);
    for (const int core : program.set.platform.cores)
      EXPECT_TRUE(core < host.cores && task_cores.insert(core).second);
  }
  for (std::size_t i = 0; const Assignment& job : placement.jobs) {
    const Entry& wanted = cluster.jobs[i++];
    if (job.host != host.name) continue;
    cores += wanted.tasks ? 0 : job.cores;
    memory += job.memory;
    EXPECT_TRUE(!wanted.scaling.empty() || wanted.tasks ||
                (job.cores == wanted.cores && job.memory == wanted.memory));
    EXPECT_TRUE(wanted.hosts.empty() || wanted.hosts == host.labels);
    EXPECT_EQ(job.gpus.size(), wanted.gpus);
    for (const int gpu : job.gpus) {
      EXPECT_TRUE(gpus.insert(gpu).second && gpu < host.gpus[0].second + host.gpus[1].second);
      EXPECT_EQ(job.gpu_type, gpu < host.gpus[0].second ? "a" : "b");
    }
  }
  EXPECT_LE(cores + static_cast<double>(task_cores.size()), host.cores);
  EXPECT_LE(memory, host.memory);
}

double best_of_all_placements(Cluster& cluster, std::size_t index = 0) {
  if (index == cluster.jobs.size()) return 0;
  const Entry& job = cluster.jobs[index];
  double best = best_of_all_placements(cluster, index + 1);
  for (Host& host : cluster.hosts) {
    for (std::size_t type = 0; type < (job.gpus > 0 ? 2 : 1); ++type) {
      const Host before = host;
      const double speed =
          job.gpus > 0 ? job.speed[type].second / std::max(job.speed[0].second, job.speed[1].second) : 1;
      host.cores -= static_cast<int>(2 * job.cores);
      host.gpus[type].second -= job.gpus;
      host.memory = before.memory.value_or(0) - job.memory;
      if (host.cores >= 0 && host.gpus[type].second >= 0 && job.memory <= before.memory)
        best = std::max(best, speed + best_of_all_placements(cluster, index + 1));
      host = before;
    }
  }
  return best;
}

TEST(Place, SumOfSpeedsIsThatOfBruteForce) {
  std::mt19937 random{1};
  for (int round = 0; round < 60; ++round) {
    Cluster cluster = random_cluster(random, 3, 6, false);
    const Placement placement = place(cluster);
    double sum = 0;
    for (const Assignment& job : placement.jobs) sum += job.speed;
    for (Host& host : cluster.hosts) host.cores *= 2;
    ASSERT_NEAR(sum, best_of_all_placements(cluster), 1e-6) << round;
    EXPECT_TRUE(placement.is_optimal);
  }
}

TEST(Place, NoDimensionOfAnyHostIsExceededAfreshOrAfterChanges) {
  std::mt19937 random{2};
  for (int round = 0; round < 24; ++round) {
    Cluster cluster = random_cluster(random, 1 + round / 2, 3 * round, true);
    const Placement first = place(cluster, {.effort = 30'000});
    for (Host& host : cluster.hosts) host.cores = std::max(host.cores - static_cast<int>(random() % 3), 1);
    std::erase_if(cluster.jobs, [&](const Entry&) { return random() % 8 == 0; });
    const Placement second = place(cluster, {&first, 30'000});
    for (std::size_t host = 0; host < cluster.hosts.size(); ++host) expect_within_host(cluster, second, host);
  }
}

TEST(Place, FlowAloneFindsTheGlobalOptimumWhereGreedWouldNot) {
  Cluster cluster;
  for (int i = 0; i < 40; ++i) {
    cluster.hosts.push_back({fmt::format("fast{}", i), 4, {}, {{"v100", 1}}});
    cluster.hosts.push_back({fmt::format("slow{}", i), 4, {}, {{"k80", 1}}});
    cluster.jobs.push_back(on_gpu(fmt::format("easy{}", i), {{"v100", 100}, {"k80", 90}}));
  }
  for (int i = 0; i < 40; ++i)
    cluster.jobs.push_back(on_gpu(fmt::format("picky{}", i), {{"v100", 10}, {"k80", 1}}));
  const Placement nothing;
  for (const Placement* from : {&nothing, static_cast<const Placement*>(nullptr)}) {
    for (const Assignment& job : place(cluster, {from, 0}).jobs)
      EXPECT_EQ(job.gpu_type, job.job.starts_with("picky") ? "v100" : "k80");
  }
}

TEST(Place, MovesAndPreemptsOnlyWhereTheGainBeatsTheCost) {
  for (const std::int64_t effort : {0, 10'000}) {
    Cluster cluster{
        {{"slow", 8, {}, {{"k80", 2}}}},
        {on_gpu("little", {{"v100", 100}, {"k80", 95}}), on_gpu("much", {{"v100", 10}, {"k80", 5}})}};
    const Placement first = place(cluster);
    cluster.hosts.push_back({"fast", 8, {}, {{"v100", 2}}});
    const Placement second = place(cluster, {&first, effort});
    EXPECT_THAT(hosts_in(second), ElementsAre("slow", "fast"));
    EXPECT_EQ(second.jobs[0].gpus, first.jobs[0].gpus);
    EXPECT_EQ(second.jobs[1].change, Change::move);

    cluster = {{{"only", 8, {}, {{"k80", 1}}}}, {on_gpu("old", {})}};
    const Placement running = place(cluster);
    cluster.jobs.insert(cluster.jobs.begin(), on_gpu("new", {}));
    cluster.jobs[0].waited = 30min;
    EXPECT_THAT(hosts_in(place(cluster, {&running, effort})), ElementsAre("-", "only"));
    cluster.jobs[0].waited = 2h;
    EXPECT_EQ(place(cluster, {&running, effort}).jobs[1].change, Change::preempt);
  }
}

TEST(Place, KeepsPressureFromTheSensitiveAndHeedsPreferences) {
  Cluster cluster{{{"a", 2}, {"b", 2}},
                  {{.name = "loud", .pressure = 1},
                   {.name = "delicate", .sensitivity = 0.3},
                   {.name = "louder", .prefer = {"b"}, .pressure = 2},
                   {.name = "fine", .sensitivity = 0.2}}};
  EXPECT_THAT(hosts_in(place(cluster)), ElementsAre("b", "a", "b", "a"));
}

TEST(Place, TaskSetsShareCoresOnlyWhereTheAnalysisAdmitsIt) {
  const auto tasks = [](std::string name, Duration wcet, Duration deadline) {
    return Entry{.name = std::move(name), .tasks = set_of({periodic("control", wcet, 10ms, deadline)})};
  };
  Cluster cluster{{{"small", 1}},
                  {{.name = "batch"},
                   tasks("arm", 2ms, 3ms),
                   tasks("base", 2ms, 10ms),
                   tasks("grip", 2ms, 3ms),
                   tasks("hopeless", 4ms, 3ms)}};
  const Placement placement = place(cluster);
  EXPECT_THAT(hosts_in(placement), ElementsAre("-", "small", "small", "-", "-"));
  EXPECT_THAT(placement.jobs[3].why, HasSubstr("beside those that are placed"));
  EXPECT_THAT(placement.jobs[4].why, HasSubstr("not schedulable on any host"));
  ASSERT_EQ(placement.programs.size(), 1);
  EXPECT_EQ(placement.programs[0].set.tasks[1].name, "base.control");

  // Two programs can't share a core.
  cluster.jobs = {tasks("arm", 1ms, 10ms), tasks("base", 1ms, 10ms)};
  cluster.jobs[0].command = {"arm"};
  EXPECT_FALSE(places_all_that_must_run(cluster, place(cluster)));
}

TEST(Place, EachJobGetsTheLeastForItsBestSpeedAndNeverLessThanItsShare) {
  const auto scaling = [](std::string name, std::vector<placement::Size> sizes) {
    return Entry{.name = std::move(name), .gpus = 1, .scaling = std::move(sizes)};
  };
  const std::vector<placement::Size> hungry{{1, kGiB, 1}, {4, kGiB, 4}, {7, kGiB, 6}, {8, kGiB, 6}};
  const std::vector<placement::Size> modest{{1, kGiB, 5}, {4, 4 * kGiB, 5}};
  Cluster cluster{
      {{"a", 8, 8 * kGiB, {{"g", 2}}}, {"b", 8, 8 * kGiB, {{"g", 2}}}},
      {scaling("h1", hungry), scaling("h2", hungry), scaling("m1", modest), scaling("m2", modest)}};
  const auto cores_in = [](const Placement& placement) {
    std::multiset<double> cores;
    for (const Assignment& job : placement.jobs) cores.insert(job.cores);
    return cores;
  };
  EXPECT_THAT(cores_in(place(cluster)), ElementsAre(1, 1, 7, 7));
  cluster.jobs[2].scaling = hungry;
  EXPECT_THAT(cores_in(place(cluster)), ElementsAre(1, 4, 4, 7));
}

TEST(Replay, EachPolicyDoesWhatItShouldOnATraceWorkedByHand) {
  Cluster cluster{{{"a", 8, {}, {{"g", 1}}}},
                  {{.name = "long", .gpus = 1, .work = 10h, .model = "x"},
                   {.name = "short", .gpus = 1, .arrives = 1h, .work = 1h, .model = "y"}},
                  {{"g", {"y", "x"}, {0.5, 0.9}}}};
  const auto runs = replay(cluster, {.resume = 0s}).runs;
  EXPECT_THAT(runs[0].completions,
              ElementsAre(testing::DoubleNear(36'000, 1), testing::DoubleNear(36'000, 1)));
  EXPECT_NEAR(runs[0].feedback, (60 + 9 * 3600 + 60) / 2.0, 1);
  EXPECT_NEAR(runs[0].throughput, 1, 1e-6);
  EXPECT_NEAR(runs[2].feedback, 60, 1);
  EXPECT_LT(runs[2].completions[0], 3 * 3600);
  EXPECT_NEAR(runs[2].makespan, 11 * 3600, 1);
  // Packed for two hours, in which the long one loses a tenth.
  EXPECT_THAT(runs[3].completions, ElementsAre(testing::DoubleNear(7200, 1), testing::DoubleNear(36'720, 1)));
  EXPECT_NEAR(runs[3].throughput, 11 / 10.2, 1e-4);
  cluster.jobs[1].gpus = 2;
  EXPECT_THAT(error_from([&] { replay(cluster); }),
              HasSubstr("\"short\" could never run: no host that it may use has 2 GPUs"));
}

}  // namespace
}  // namespace takt::test
