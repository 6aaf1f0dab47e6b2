// The arbiter and its clients.

#include "gpu/process_fixture.hpp"

namespace takt::test {
namespace {

TEST_F(GpuProcesses, EveryRouteIsSeenAndCharged) {
  const auto arbiter = serve();
  for (const std::string per_thread : {"0", "1"}) {
    const auto program = start(under({}, {"routes", "per_thread=" + per_thread}));
    const auto [requests, used] = account();
    // The copies to the host are not work for the device.
    EXPECT_EQ(requests, 51);
    EXPECT_GT(used, 50 * 290us);
    EXPECT_EQ(program->stop(SIGINT).status, 0);
  }
}

TEST_F(GpuProcesses, CaptureSucceedsAndEachLaunchOfTheGraphIsCharged) {
  const auto program = start(under({}, {"graph"}));
  ASSERT_THAT(program->errors_so_far(), HasSubstr("ready"));
  const auto [requests, used] = account();
  EXPECT_EQ(requests, 22);
  EXPECT_GT(used, 30ms + 20 * 450us);
  program->stop(SIGINT);
}

TEST_F(GpuProcesses, ForkedWorkerNeitherGivesUpItsParentsPlaceNorKeepsIt) {
  const auto arbiter = serve();
  const auto program = start(under({}, {"forks", fmt::format("parent={}", arbiter->id())}));
  const auto clients = status()["clients"];
  ASSERT_EQ(clients.size(), 1);
  EXPECT_EQ(clients[0]["requests"], 2);
  ::kill(clients[0]["pid"].get<pid_t>(), SIGKILL);
  EXPECT_EQ(program->wait().status, 128 + SIGKILL);
  EXPECT_EQ(count_clients(), 0);
}

TEST_F(GpuProcesses, NobodyHangsWhenTheArbiterDiesAndAllRejoin) {
  auto arbiter = serve({"--policy", "timeslice"});
  const auto first = start(under({}, {"greedy", "sleeps=1"}));
  const auto second = start(under({}, {"greedy", "sleeps=1"}));
  const auto third = start(under({}, {"greedy", "sleeps=1"}));
  Process tasks{takt({"run", task_file("detect", "1ms"), "--json"})};
  ASSERT_TRUE(eventually([&] { return count_clients() == 4; }));
  arbiter->stop(SIGKILL);
  EXPECT_GT(result_of(third->stop(SIGINT))["share"], 0);
  arbiter = serve();
  EXPECT_TRUE(eventually([&] { return count_clients() == 3; }));
  EXPECT_GT(result_of(tasks.stop(SIGINT))["tasks"][0]["gpu"]["requests"], 0);
  EXPECT_TRUE(makes_progress());
  EXPECT_EQ(first->stop(SIGINT).status + second->stop(SIGINT).status, 0);
}

TEST_F(GpuProcesses, AnotherProgramTakesOverAnEmbeddedArbiter) {
  const auto first = start(under({}, {"greedy", "sleeps=1"}));
  const auto second = start(under({}, {"greedy", "sleeps=1"}));
  first->stop(SIGINT);
  EXPECT_TRUE(eventually([&] { return run(takt({"gpu", "status", "--for", "1ms"})).status == 0; }));
  EXPECT_TRUE(makes_progress());
  second->stop(SIGINT);
}

TEST_F(GpuProcesses, ClientThatScribblesOnItsPartHarmsNobody) {
  const auto arbiter = serve();
  gpu::ConnectRequest connect_request{.count = 1};
  connect_request.terms[0] = {{}, {1ms, 1ms, 1, 1s, 1s}, {kNever, INT64_MAX}};
  gpu::ArbiterConnection with_budget{address(), connect_request};
  gpu::ArbiterConnection without{address(), {}};
  ASSERT_EQ(with_budget.join().answer, gpu::ConnectResponse::kAccepted);
  ASSERT_EQ(without.join().answer, gpu::ConnectResponse::kAccepted);
  const std::jthread scribbler{[&](const std::stop_token& stop) {
    std::mt19937_64 random{1};
    for (; !stop.stop_requested(); std::this_thread::sleep_for(1ms)) {
      for (const gpu::ArbiterConnection* connection : {&with_budget, &without})
        std::ranges::generate(
            std::span{reinterpret_cast<std::uint64_t*>(&connection->get_mapping().get_own_state()),
                      sizeof(gpu::ClientState) / 8},
            std::ref(random));
    }
  }};
  EXPECT_GT(result_of(run(under({}, {"greedy", "sleeps=1", "for=300000"})))["share"], 0.1);
  EXPECT_EQ(result_of(run(takt(
                {"run", task_file("detect", "1ms"), "--json", "--for", "300ms"})))["tasks"][0]["unfinished"],
            0);
  EXPECT_EQ(count_clients(), 2);
  EXPECT_EQ(run(takt({"gpu", "status", "--for", "1ms"})).status, 0);
  EXPECT_EQ(arbiter->stop(SIGINT).status, 0);
}

TEST_F(GpuProcesses, BudgetThatDoesNotFitIsRefusedUntilTheOtherHasGone) {
  const auto first = start(under({"--budget", "2ms", "--period", "10ms"}, {"greedy", "sleeps=1"}));
  EXPECT_EQ(run(under({"--budget", "2ms", "--period", "100ms"}, {"future"})).status, 0);
  const Outcome refused = run(takt({"run", task_file("map", "9ms"), "--for", "10ms"}));
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err,
              AllOf(HasSubstr("the program of gpu_client could have to wait"), HasSubstr("room for 10ms")));
  EXPECT_EQ(run(under({"--budget", "9ms", "--period", "100ms"}, {"future"})).status, 1);
  EXPECT_LT(result_of(first->stop(SIGINT))["share"], 0.25);
  EXPECT_EQ(run(takt({"run", task_file("map", "9ms"), "--for", "10ms"})).status, 0);
}

TEST_F(GpuProcesses, OnlyTheOwnerOrTheNamedGroupMayConnect) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  namespace fs = std::filesystem;
  fs::permissions(scratch.path(""), fs::perms::all);
  fs::copy(TAKT_COMMAND, scratch.path("takt"));
  fs::copy(TAKT_FAKE_CUDA "/libcuda.so.1", scratch.path("libcuda.so.1"));
  const auto as_other = [&](const std::string& group) {
    return run(with_driver({"LD_LIBRARY_PATH=" + scratch.path(""), "setpriv", "--reuid=65534",
                            "--regid=65534", group, scratch.path("takt"), "gpu", "status", "--for", "1ms"}));
  };
  auto arbiter = serve();
  EXPECT_THAT(as_other("--groups=44").err, HasSubstr("belongs to another user"));
  arbiter->stop(SIGINT);
  arbiter = serve({"--group", "video"});
  EXPECT_EQ(as_other("--clear-groups").status, 3);
  EXPECT_EQ(as_other("--groups=video").status, 0);
}

TEST_F(GpuProcesses, LongRequestsRunBesideBudgetsAndAreKilledOnlyIfAsked) {
  Process tasks{takt({"run", task_file("detect", "1ms")})};
  ASSERT_TRUE(eventually([&] { return tasks.errors_so_far().ends_with('\n'); }));
  const auto program = start(under({}, {"greedy", "kernel=200000", "batch=1", "sleeps=1"}));
  ASSERT_TRUE(eventually([&] { return status()["clients"][1]["longest_ns"] > 100'000'000; }));
  EXPECT_EQ(status()["clients"][1]["kernel"], "takt_occupy");
  EXPECT_TRUE(eventually([&] { return status()["clients"][1]["requests"] > 4; }));
  EXPECT_THAT(tasks.stop(SIGINT).out, Not(HasSubstr("gpu_client")));
  EXPECT_EQ(program->stop(SIGINT).status, 0);

  const Outcome killed =
      run(under({"--kill-after", "100ms"}, {"greedy", "kernel=3600000000", "batch=1", "sleeps=1"}));
  EXPECT_EQ(killed.status, 128 + SIGKILL);
  EXPECT_THAT(killed.err, HasSubstr("takt_occupy; killed it"));
}

TEST_F(GpuProcesses, LongKernelsRunBesideAnIdleBudget) {
  const auto holder = start(under({"--budget", "2ms", "--period", "10ms"}, {"idle"}));
  EXPECT_GT(result_of(run(under({}, {"greedy", "kernel=2000", "batch=5", "for=50000", "sleeps=1"})))["share"],
            0);
  holder->stop(SIGINT);
}

TEST_F(GpuProcesses, ProgramWhoseTimeSlicesABudgetCannotBearIsRefused) {
  const auto holder = start(under({"--budget", "4ms", "--period", "10ms"}, {"idle"}));
  const auto run_with_quirk = [&](const std::string& quirk) {
    return run(Words{"env", "TAKT_FAKE_QUIRK=" + quirk} + under({}, {"future"}));
  };
  EXPECT_EQ(run_with_quirk("").status, 0);
  const Outcome fixed_slice = run_with_quirk("fixed-slice");
  EXPECT_EQ(fixed_slice.status, 1);
  EXPECT_THAT(fixed_slice.err,
              AllOf(HasSubstr("cannot use the GPU"), HasSubstr("platform.gpu.preemption: 2.4ms")));
  EXPECT_THAT(run_with_quirk("mps").err, HasSubstr("cannot be preempted"));
  holder->stop(SIGINT);
  for (const char* quirk : {"fixed-slice", "mps"}) EXPECT_EQ(run_with_quirk(quirk).status, 0);
}

TEST_F(GpuProcesses, StatusShowsWhyAProgramIsDelayed) {
  const auto program =
      start(under({"--budget", "1ms", "--period", "100ms"}, {"greedy", "batch=1", "sleeps=1"}));
  EXPECT_TRUE(eventually([&] {
    const auto client = status("100ms")["clients"][0];
    return client["delay_reason"] == "its budget is used up" && client["delayed"] > 0.5;
  }));
  EXPECT_THAT(run(takt({"gpu", "status", "--for", "100ms"})).out, HasSubstr("was delayed for"));
  program->stop(SIGINT);
}

TEST_F(GpuProcesses, ContainersThatShareTheSocketDirectoryHaveOneArbiter) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can make namespaces";
  const Words budget{"--budget", "60ms", "--period", "100ms"};
  const Words in_container{"unshare", "--net", "--ipc", "--mount"};
  const auto first = start(in_container + under(budget, {"idle"}));
  const Outcome second = run(in_container + under(budget, {"future"}));
  EXPECT_EQ(second.status, 1);
  EXPECT_THAT(second.err, HasSubstr("with 2 budgets on the GPU"));
  first->stop(SIGINT);
}

TEST_F(GpuProcesses, StatusListsProgramsOutsideTheArbiterOrSaysThatItCannot) {
  const auto program = start(under({}, {"graph"}));
  const int inside = status()["clients"][0]["pid"];
  const std::string tool = scratch.write(
      "nvidia-smi", fmt::format("#!/bin/sh\necho '{}, gpu_client'; echo '7, /usr/bin/a game'", inside));
  std::filesystem::permissions(tool, std::filesystem::perms::owner_all);
  const Outcome shown =
      run(with_driver({"PATH=" + scratch.path(""), TAKT_COMMAND, "gpu", "status", "--for", "1ms"}));
  EXPECT_THAT(shown.out, AllOf(HasSubstr("simulated"), HasSubstr("/usr/bin/a game (7) uses it outside"),
                               Not(HasSubstr(fmt::format("({}) uses", inside)))));
  std::ignore = scratch.write("nvidia-smi", "#!/bin/sh\n");
  EXPECT_THAT(
      run(with_driver({"PATH=" + scratch.path(""), TAKT_COMMAND, "gpu", "status", "--for", "1ms"})).out,
      HasSubstr("Unknown whether other programs use it"));
  program->stop(SIGINT);
}

TEST_F(GpuProcesses, RunPassesWordsSignalsAndStatusAndLeavesNothing) {
  const Outcome echoed =
      run(takt({"gpu", "run", "--", "sh", "-c", "printf %s \"$1\"; exit 7", "sh", "--weight $(x) *"}));
  EXPECT_EQ(std::tie(echoed.status, echoed.out), std::tuple(7, "--weight $(x) *"));
  EXPECT_EQ(start(under({}, {"greedy", "sleeps=1"}))->stop(SIGTERM).status, 128 + SIGTERM);
  EXPECT_EQ(run(takt({"gpu", "run", "--", "no-such-program"})).status, 2);
  EXPECT_EQ(run(under({"--budget", "1ms"}, {"future"})).status, 2);
  start(under({}, {"greedy", "sleeps=1", "for=200000"}))->stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return list_folder(scratch.path("")) == Words{"device", "sockets"}; }));
}

TEST_F(GpuProcesses, JobsAreMarkedFromCAndFromPython) {
  const Words budget{"--budget", "2ms", "--period", "10ms"};
  EXPECT_EQ(result_of(run(under(budget, {"job", "for=30000"})))["marked"], 1);
  EXPECT_EQ(result_of(run(bare({"job", "for=30000"})))["marked"], 0);
  EXPECT_EQ(run({"cc", "-std=c99", "-Wall", "-pedantic", "-Werror", "-fsyntax-only", "-xc",
                 source_path("gpu/include/takt/gpu_job.h")})
                .err,
            "");

  const std::string script = scratch.write("infer.py", R"py(import ctypes, subprocess, sys, takt_gpu
cuda = ctypes.CDLL("libcuda.so.1")
context = ctypes.c_void_p()
cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
cuda.cuCtxSetCurrent(context)
with takt_gpu.job():
    cuda.cuMemcpyDtoH_v2(None, None, ctypes.c_size_t(5_000_000))
subprocess.run(sys.argv[1:] or ["true"], check=True))py");
  const Words python{"env", "PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + source_path("gpu/python"), "python3",
                     script};
  const auto shown = result_of(run(takt(Words{"gpu", "run"} + budget + Words{"--"} + python +
                                        Words{TAKT_COMMAND, "gpu", "status", "--json"})));
  EXPECT_GE(shown["clients"][0]["budgets"][0]["longest_job_ns"], 450'000) << shown;
  EXPECT_EQ(run(with_driver(python)).status, 0);
}

TEST_F(GpuProcesses, MissingGpuIsAnErrorAndNeverASimulation) {
  const std::string file = task_file("detect", "1ms");
  const Outcome no_device = run(
      {"env", std::string{"LD_LIBRARY_PATH="} + TAKT_FAKE_CUDA, TAKT_COMMAND, "run", file, "--for", "10ms"});
  EXPECT_EQ(no_device.status, 3);
  EXPECT_THAT(no_device.err, HasSubstr("no CUDA-capable device"));
  EXPECT_THAT(run(takt({"run", file, "--gpu", "1"})).err, HasSubstr("there is no GPU 1"));
  EXPECT_EQ(run(takt({"run", file, "--gpu", "first"})).status, 2);
  EXPECT_THAT(run(takt({"gpu", "status"})).err, HasSubstr("has no arbiter"));
  EXPECT_EQ(
      result_of(run({TAKT_COMMAND, "run", file, "--for", "10ms", "--json", "--gpu", "simulated"}))["gpu"],
      "simulated");
  const auto arbiter = serve();
  EXPECT_THAT(run(takt({"gpu", "serve"})).err, HasSubstr("has an arbiter already"));
}

#ifdef TAKT_HAS_CUDA
TEST_F(GpuProcesses, ExampleWithAKernelFromNvccRuns) {
  const std::string file = scratch.write(
      "blur.yaml", contents(source_path("examples/blur/blur.yaml")) + "platform: {scheduler: none}\n");
  const Outcome outcome = run(with_driver({TAKT_EXAMPLES "/blur", file, "100ms"}));
  EXPECT_THAT(outcome.out, testing::ContainsRegex("blur +[1-9][0-9]* +[0-9.]+%")) << outcome.err;
}
#endif

}  // namespace
}  // namespace takt::test
