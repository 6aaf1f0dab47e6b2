#include <nlohmann/json.hpp>
#include <yaml-cpp/yaml.h>

#include <takt/place.hpp>

#include "linux/file.hpp"
#include "support/process.hpp"
#include "support/profiles.hpp"

namespace takt::test {
namespace {

class PlaceCommand : public testing::Test {
 protected:
  Outcome place(const std::string& text, std::vector<std::string> options = {}) {
    options.insert(options.begin(), {TAKT_COMMAND, "place", scratch_.write("cluster.yaml", text)});
    return run(options);
  }

  Scratch scratch_;
  std::string out_ = scratch_.path("out");
};

TEST_F(PlaceCommand, SampleIsPlacedAndEachHostsTaskFilePasses) {
  const Outcome outcome =
      run({TAKT_COMMAND, "place", source_path("configs/samples/lab/cluster.yaml"), "--json", "--out", out_});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, contents(out_ + "/placement.json"));
  const nlohmann::json jobs = nlohmann::json::parse(outcome.out)["jobs"];
  EXPECT_EQ(jobs[0]["host"], "vehicle");
  EXPECT_EQ(jobs[3]["gpu_type"], "v100");
  EXPECT_EQ(run({TAKT_COMMAND, "analyze", out_ + "/vehicle/tasks.yaml"}).status, 0);
  const Outcome replayed =
      run({TAKT_COMMAND, "place", "--replay", source_path("configs/samples/lab/arrivals.yaml"), "--html",
           scratch_.path("page")});
  EXPECT_THAT(replayed.out, HasSubstr("packing")) << replayed.err;
  EXPECT_THAT(contents(scratch_.path("page")), HasSubstr("Jobs in the system"));
}

TEST_F(PlaceCommand, MovedJobLeavesNoUnitBehindAndNoOtherFileIsTouched) {
  const std::string jobs = "jobs: [{name: j, command: [sleep, 1], cores: 2}]\n";
  ASSERT_EQ(place(jobs + "hosts: [{name: a, cores: 2}]", {"--out", out_}).status, 0);
  std::ignore = scratch_.write("out/a/notes.service", "mine");
  EXPECT_THAT(place(jobs + "hosts: [{name: b, cores: 4}, {name: a, cores: 2}]", {"--from", out_}).out,
              HasSubstr("it stays"));
  EXPECT_THAT(
      place(jobs + "hosts: [{name: b, cores: 4}, {name: a, cores: 1}]", {"--from", out_, "--out", out_}).out,
      HasSubstr(" move "));
  EXPECT_THAT(list_folder(out_ + "/a"), ElementsAre("notes.service"));
  std::ignore = scratch_.write("out/b/takt-j.service", "edited");
  EXPECT_THAT(place(jobs + "hosts: [{name: b, cores: 4}]", {"--out", out_}).err,
              HasSubstr("is not a file from takt place"));
  EXPECT_EQ(contents(out_ + "/b/takt-j.service"), "edited");
}

TEST_F(PlaceCommand, UnitsPassSystemdWhateverTheyHold) {
  if (!is_installed("systemd-analyze")) GTEST_SKIP() << "systemd-analyze is not installed";
  const std::vector<std::string> texts{
      "plain", "a b",         "../up", "%n $HOME ${X} $$",   "\"'\\", ";", "line\nUser=root",
      "-@!+:", "\u00fcber\t", "a=b",   std::string(300, '/')};
  YAML::Node cluster;
  cluster["hosts"].push_back(YAML::Load("{name: ../.., cores: 64, gpus: 1}"));
  for (const std::string& text : texts) {
    YAML::Node job;
    job["name"] = text;
    job["directory"] = "/" + text;
    job["command"] = std::vector<std::string>{text, "", text};
    if (text.size() % 2 == 0) job["tasks"] = source_path("configs/samples/robot.yaml");
    cluster["jobs"].push_back(job);
  }
  cluster["jobs"].push_back(
      YAML::Load("{name: shared, user: daemon, tasks: " + source_path("configs/samples/robot.yaml") + "}"));
  ASSERT_EQ(place(YAML::Dump(cluster), {"--out", out_}).status, 0);
  ASSERT_THAT(list_folder(out_), ElementsAre(R"(\x2e.\x2f..)", "placement.json"));
  std::vector<std::string> command{"env", "SYSTEMD_LOG_LEVEL=debug", "systemd-analyze", "verify", "--man=no"};
  for (const fs::path& file : fs::directory_iterator{out_ + R"(/\x2e.\x2f..)"}) {
    if (file.extension() == ".service") command.push_back(file);
  }
  EXPECT_EQ(command.size(), 5 + texts.size() + 1);
  // What systemd has understood, as it quotes it. It takes "$$" for "$" only when it runs the command.
  EXPECT_THAT(run(command).out, AllOf(HasSubstr(R"("line\nUser=root" "" "line\nUser=root")"),
                                      HasSubstr(R"(%n \$\$HOME \$\${X})"), Not(HasSubstr("User: root"))));
  command[1] = "SYSTEMD_LOG_LEVEL=info";
  const Outcome verified = run(command);
  EXPECT_EQ(verified.status, 0);
  EXPECT_THAT(verified.err, Not(HasSubstr("takt")));
}

TEST_F(PlaceCommand, FailedWriteLeavesTheOldPlacementWholeAndTheRetryWorks) {
  const auto read_output_files = [&] {
    std::map<fs::path, std::string> files;
    for (const fs::path& file : fs::recursive_directory_iterator{out_})
      files[file] = fs::is_directory(file) ? "" : contents(file);
    return files;
  };
  ASSERT_EQ(
      place("hosts: [{name: a, cores: 4}]\njobs: [{name: j, command: [sleep, 1]}]", {"--out", out_}).status,
      0);
  const auto old_files = read_output_files();
  const std::string cluster = fmt::format(
      "hosts: [{{name: b, cores: 4}}]\njobs: [{{name: j, command: [sleep, 2]}}, {{name: k, command: [echo, "
      "{}]}}]",
      std::string(2000, 'x'));
  // The limit on file size admits the unit of j, but not that of k.
  const Outcome outcome = run(
      {"prlimit", "--fsize=1000", TAKT_COMMAND, "place", scratch_.write("new.yaml", cluster), "--out", out_});
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("takt-k.service"));
  EXPECT_EQ(read_output_files(), old_files);

  EXPECT_EQ(place(cluster, {"--out", out_}).status, 0);
  EXPECT_THAT(list_folder(out_ + "/a"), IsEmpty());
  EXPECT_EQ(list_folder(out_ + "/b").size(), 2);
}

TEST_F(PlaceCommand, SystemdReadsTheTaskFilesPathAndDelegatesTheCpuset) {
  if (!is_installed("systemd-analyze")) GTEST_SKIP() << "systemd-analyze is not installed";
  for (const char* name : {"left arm", "50% \"$x\" \\n", "\u00fcber"}) {
    YAML::Node cluster =
        YAML::Load("{hosts: [{name: a, cores: 4}], jobs: [{command: [robot], user: daemon}]}");
    cluster["jobs"][0]["name"] = name;
    cluster["jobs"][0]["tasks"] = source_path("configs/samples/robot.yaml");
    ASSERT_EQ(place(YAML::Dump(cluster), {"--out", out_}).status, 0);
    const std::vector<std::string> files = list_folder(out_ + "/a");
    ASSERT_EQ(files.size(), 2);
    const std::string stem = fs::path{files[0]}.stem();
    EXPECT_THAT(run({"env", "SYSTEMD_LOG_LEVEL=debug", "systemd-analyze", "verify", "--man=no",
                     fmt::format("{}/a/{}.service", out_, stem)})
                    .out,
                AllOf(HasSubstr("Environment: TAKT_TASKS=/etc/takt/" + stem + ".yaml\n"),
                      HasSubstr("DelegateControllers: cpuset\n"),
                      testing::ContainsRegex("takt cores reserve [0-9] --user daemon")));
  }
}

TEST_F(PlaceCommand, ProfileGivesAJobItsSize) {
  colocation::Profile profile = neighbour_with(only(Resource::memory, 0.5));
  profile.scaling = {{{1, 0.4}, {3, 1}, {8, 1}}, {{1 << 28, 0}, {1 << 30, 1}, {1ULL << 34, 1}}};
  std::ignore = scratch_.write("job.profile", to_json(profile));
  const Outcome outcome =
      place("hosts: [{name: a, cores: 8}]\njobs: [{name: j, profile: job.profile}]", {"--json"});
  EXPECT_THAT(outcome.out, HasSubstr(R"("cores":3.0,"memory_bytes":1073741824)")) << outcome.err;
}

TEST_F(PlaceCommand, StoredVersionOneOpens) {
  const Outcome outcome =
      place("hosts: [{name: other, cores: 64}, {name: vehicle, cores: 2}]\njobs: [{name: maps, cores: 2}]",
            {"--json", "--from", source_path("tests/data/stored/version1.placement")});
  EXPECT_THAT(outcome.out, AllOf(HasSubstr(R"("host":"vehicle")"), HasSubstr(R"("change":"none")")))
      << outcome.err;
}

TEST_F(PlaceCommand, EachMistakeIsNamedWithItsPlace) {
  const Outcome outcome = place(R"(hosts:
  - {name: a, cores: 4, memory: 8}
  - {name: a, core: 4}
jobs:
  - {name: j, command: python train.py, speed: {v100: fast}}
  - {name: k, tasks: missing.yaml, hosts: [c]}
pairs:
  - {gpu: v100, models: [a, b], speeds: [0.9, 0.7]}
  - {gpu: v100, models: [b, a], speeds: [0.9, 0.7]}
  - {models: [a, c], speeds: [90, 70]}
)");
  EXPECT_EQ(outcome.status, 2);
  for (const char* message :
       {"yaml:2:33: \"memory: 8\" needs a unit", "yaml:3:12: this name is taken", "did you mean \"cores\"",
        "must be a list of words", "\"v100: fast\" is not a number", "missing.yaml: cannot read the file",
        "yaml:9:41: this pair is listed earlier", "yaml:10:5: a pair needs \"gpu\"",
        "yaml:10:30: a pair needs two \"speeds\""})
    EXPECT_THAT(outcome.err, HasSubstr(message));
  EXPECT_EQ(place("hosts: [{name: a, cores: 1}]\njobs: [{name: s, kind: service, cores: 2}]").status, 1);
  EXPECT_THAT(place("hosts: []", {"--from", scratch_.write("old", "{}")}).err,
              HasSubstr("not a whole placement"));
}

}  // namespace
}  // namespace takt::test
