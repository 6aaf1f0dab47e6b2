// What a program sees of the driver under the layer.

#include "gpu/process_fixture.hpp"

namespace takt::test {
namespace {

TEST_F(GpuProcesses, LimitsAreRefusedWithTheDriversOwnError) {
  const auto got =
      result_of(run(under({"--memory", "3MiB", "--streams", "3", "--contexts", "1"}, {"limits"})));
  // It has one stream already.
  EXPECT_EQ((std::array<double, 4>{got["mebibytes"], got["total"], got["streams"], got["contexts"]}),
            (std::array<double, 4>{3, 3, 2, 1}));
  for (const std::string what : {"mebibytes", "streams", "contexts"}) {
    EXPECT_EQ(got[what + "_error"], 2);
    EXPECT_EQ(got[what + "_again"], 0);
  }
  EXPECT_EQ(result_of(run(under({}, {"limits"})))["mebibytes"], 8);
}

TEST_F(GpuProcesses, LayerPassesUnknownCallsAndBringsNothingElse) {
  EXPECT_EQ(result_of(run(under({}, {"future"})))["sum"], 84);
  const auto of_layer = [&](const std::string& script) {
    return run(takt({"gpu", "run", "--", "sh", "-c", "layer=${LD_LIBRARY_PATH%%:*}/libcuda.so.1; " + script}))
        .out;
  };
  EXPECT_EQ(of_layer("nm -D --defined-only $layer | cut -d' ' -f3 | cut -c1-2 | uniq"), "cu\n");
  EXPECT_EQ(of_layer("LC_ALL=C nm -D --defined-only -j ${LD_PRELOAD%%:*}"),
            "__asan_default_options\ncuInit\ndlopen\n");
  EXPECT_EQ(
      of_layer("readelf -d $layer | grep NEEDED | grep -o '\\[.*' | grep -vE 'libc.so|libm.so|ld-linux'"),
      "[libtakt-driver.so]\n");
}

TEST_F(GpuProcesses, LayerExportsNoCallThatTheDriverLacks) {
  EXPECT_EQ(result_of(run(under({}, {"future"})))["has_cuda_13_call"], 0);
}

TEST_F(GpuProcesses, MemoryLimitFollowsMappingsAndLeavesOutHostMemory) {
  const auto used = result_of(run(under({"--memory", "6MiB"}, {"virtual_memory"})));
  EXPECT_EQ((std::array<double, 4>{used["released"], used["unmapped"], used["on_host"], used["total"]}),
            (std::array<double, 4>{4, 0, 0, 6}));
}

TEST_F(GpuProcesses, StreamsThatWaitHoldUpNoLaunch) {
  const auto competitor = start(under({}, {"greedy", "batch=5", "sleeps=1"}));
  for (const Words& options : {Words{}, Words{"--budget", "300ms", "--period", "1s"}})
    EXPECT_EQ(result_of(run(under(options, {"host_flag", "sleeps=1"})))["rounds"], 3);
  EXPECT_EQ(result_of(run(under({}, {"overtake", "sleeps=1"})))["has_overtaken"], 1);
  competitor->stop(SIGTERM);
}

TEST_F(GpuProcesses, EstimatesFollowArgumentsGraphUpdatesAndBatchSizes) {
  const auto program = start(under({}, {"varying_lengths", "sleeps=1", "lingers=1"}));
  const double used = static_cast<double>(account().second / 1us);
  EXPECT_THAT(used / result_of(program->stop(SIGINT))["total_us"].get<double>(),
              AllOf(testing::Gt(0.7), testing::Lt(1.3)));
}

TEST_F(GpuProcesses, LaunchBoundProgramIsCountedInFull) {
  const auto program = start(under({}, {"cost", "sleeps=1", "lingers=1"}));
  const auto [requests, used] = account();
  EXPECT_EQ(requests, 30'001);
  EXPECT_THAT(used, AllOf(testing::Gt(30'000 * 5us), testing::Lt(30'000 * 20us)));
  program->stop(SIGINT);
}

TEST_F(GpuProcesses, EventsBelongToTheStreamsContextAndEndWithIt) {
  for (const char* scenario : {"other_contexts", "green_contexts"}) {
    const auto program = start(under({}, {scenario, "lingers=1"}));
    ASSERT_THAT(program->errors_so_far(), HasSubstr("ready"));
    EXPECT_GT(account().second, 3 * 4ms) << scenario;
    EXPECT_EQ(program->stop(SIGINT).status, 0);
  }
}

TEST_F(GpuProcesses, EventsThatOnlyMarkCompletionHaveNoTiming) {
  const auto competitor = start(under({}, {"greedy", "batch=5", "sleeps=1"}));
  // It records about 300 of them, and 100 with timing, of which the last few have not been read yet.
  EXPECT_LT(result_of(run(under({}, {"timestamps", "sleeps=1"})))["count"], 30);
  competitor->stop(SIGTERM);
}

TEST_F(GpuProcesses, DriverLoadedByAbsolutePathIsScheduled) {
  const auto program =
      start(Words{"env", std::string{"CUDA_DRIVER_PATH="} + TAKT_FAKE_CUDA + "/libcuda.so.1"} +
            under({}, {"idle"}));
  EXPECT_EQ(count_clients(), 1);
  program->stop(SIGINT);
}

TEST_F(GpuProcesses, DriverBoundByRpathIsAnErrorAndRunpathsStillWork) {
  const auto compile = [&](const std::string& name, const std::string& source, const Words& options) {
    const Outcome outcome =
        run(Words{"cc", "-o", scratch.path(name), scratch.write(name + ".c", source)} + options);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return scratch.path(name);
  };
  const auto run_linked = [&](const std::string& tags) {
    return run(takt({"gpu", "run", "--",
                     compile("linked", "int cuInit(unsigned); int main(void) { return cuInit(0) != 0; }",
                             {TAKT_FAKE_CUDA "/libcuda.so.1", "-Wl," + tags + ",-rpath," TAKT_FAKE_CUDA})}));
  };
  EXPECT_EQ(run_linked("--enable-new-dtags").status, 0);
  const Outcome bypassing = run_linked("--disable-new-dtags");
  EXPECT_EQ(bypassing.status, 1);
  EXPECT_THAT(bypassing.err, HasSubstr("through DT_RPATH"));

  compile("libplugin.so", "int answer = 42;", {"-shared"});
  const std::string loader =
      compile("loader", "#include <dlfcn.h>\nint main(void) { return !dlopen(\"libplugin.so\", RTLD_NOW); }",
              {"-Wl,--enable-new-dtags,-rpath,$ORIGIN"});
  EXPECT_EQ(run(takt({"gpu", "run", "--", loader})).status, 0);
}

TEST_F(GpuProcesses, LayerLoadsWhereTheTemporaryDirectoryIsNoexec) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can mount";
  std::filesystem::create_directory(scratch.path("noexec"));
  const Outcome outcome =
      run(with_driver({"TMPDIR=" + scratch.path("noexec"), "unshare", "--mount", "sh", "-c",
                       "mount -t tmpfs -o noexec none $TMPDIR && exec \"$@\"", "sh", TAKT_COMMAND, "gpu",
                       "run", "--memory", "3MiB", "--", TAKT_GPU_CLIENT, "limits"}));
  EXPECT_EQ(result_of(outcome)["mebibytes"], 3);
}

TEST_F(GpuProcesses, CommandSeesItsDeviceByIndex) {
  const auto get_visible_devices = [&](const Words& variables) {
    return run(with_driver(
                   Words{"TAKT_FAKE_GPU=" + scratch.path("a:") + scratch.path("b:") + scratch.path("c")} +
                   variables +
                   Words{TAKT_COMMAND, "gpu", "run", "--device", "1", "--", "printenv",
                         "CUDA_VISIBLE_DEVICES"}))
        .out;
  };
  EXPECT_EQ(get_visible_devices({}), "1\n");
  EXPECT_EQ(get_visible_devices({"CUDA_VISIBLE_DEVICES=0,2"}), "2\n");
}

}  // namespace
}  // namespace takt::test
