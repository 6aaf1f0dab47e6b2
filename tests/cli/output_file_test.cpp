#include "linux/output_file.hpp"

#include <sys/stat.h>

#include "linux/file.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

class OutputFiles : public testing::Test {
 protected:
  [[nodiscard]] OutputFile make_output(const std::string& name, const std::string& text) const {
    return make_text_output(scratch_.path(name), make_prefix_kind("a note", "note:"), text);
  }

  [[nodiscard]] std::vector<std::string> list_names() const { return list_folder(scratch_.path("")); }

  Scratch scratch_;
  std::string robot_ = source_path("configs/samples/robot.yaml");
  std::string trace_ = source_path("tests/data/stored/version1.trace");
};

TEST_F(OutputFiles, ReplacementKeepsModeAndFollowsLinks) {
  const std::string old_file = scratch_.write("old", "note: old");
  ASSERT_EQ(::chmod(old_file.c_str(), 0640), 0);
  fs::create_symlink("old", scratch_.path("link"));
  fs::create_symlink("new", scratch_.path("dangling"));
  std::ignore = scratch_.write("empty", "");
  const std::string long_text = "note:" + std::string(200'000, 'x');
  write_output_files(
      {make_output("link", long_text), make_output("dangling", "note: 2"), make_output("empty", "note: 3")});
  EXPECT_EQ(contents(old_file), long_text);
  EXPECT_EQ(fs::status(old_file).permissions(), fs::perms{0640});
  EXPECT_EQ(contents(scratch_.path("new")), "note: 2");
  EXPECT_EQ(contents(scratch_.path("empty")), "note: 3");
  EXPECT_TRUE(fs::is_symlink(scratch_.path("link")) && fs::is_symlink(scratch_.path("dangling")));
  EXPECT_THAT(list_names(), ElementsAre("dangling", "empty", "link", "new", "old"));
}

TEST_F(OutputFiles, OneFailureChangesNoFile) {
  std::ignore = scratch_.write("first", "note: old");
  std::ignore = scratch_.write("foreign", "other text");
  fs::create_symlink("loop", scratch_.path("loop"));
  OutputFile throwing = make_output("last", "");
  throwing.write = [](std::ostream& out) {
    out << "note: half" << std::flush;
    throw Error{Error::Kind::input, "source is corrupt"};
  };
  const std::vector<std::pair<OutputFile, std::string>> cases{
      {make_output("foreign", "note:"), "foreign: the existing file is not a note"},
      {make_output("./first", "note:"), "two outputs have this path"},
      {make_output("a", "note:"), "it is a directory"},
      {make_output("loop", "note:"), "Too many levels of symbolic links"},
      {make_output("/dev/full", "note:"), "No space left on device"},
      {throwing, "source is corrupt"}};
  for (const auto& failure : cases) {
    const std::vector files{make_output("first", "note: new"), make_output("a/b/c", "note:"), failure.first};
    EXPECT_THAT(error_from([&] { write_output_files(files, MissingDirectories::create); }),
                HasSubstr(failure.second));
    EXPECT_EQ(contents(scratch_.path("first")), "note: old");
    EXPECT_EQ(contents(scratch_.path("foreign")), "other text");
    EXPECT_THAT(list_names(), ElementsAre("first", "foreign", "loop"));
  }
}

TEST_F(OutputFiles, CommandsReplaceOnlyAFileOfTheSameKind) {
  const std::string page = scratch_.path("page");
  const std::string timeline = scratch_.path("timeline");
  ASSERT_EQ(run({TAKT_COMMAND, "trace", trace_, "--html", page, "--perfetto", timeline}).status, 0);
  const std::vector<std::string> files{
      page, timeline, scratch_.write("tasks.yaml", contents(robot_)),
      scratch_.write("profile", contents(source_path("tests/data/stored/version1.profile"))),
      scratch_.write("index.html", "<!doctype html>\n<title>Home</title>")};
  const std::vector<std::vector<std::string>> commands{
      {TAKT_COMMAND, "analyze", robot_, "--html"},
      {TAKT_COMMAND, "simulate", robot_, "--for", "10ms", "--html"},
      {TAKT_COMMAND, "trace", trace_, "--html"},
      {TAKT_COMMAND, "trace", trace_, "--perfetto"}};
  for (std::vector<std::string> command : commands) {
    const std::string& same_kind = command.back() == "--html" ? page : timeline;
    command.emplace_back();
    for (const std::string& file : files) {
      const std::string before = contents(file);
      command.back() = file;
      EXPECT_EQ(run(command).status, file == same_kind ? 0 : 2) << testing::PrintToString(command);
      EXPECT_TRUE(file == same_kind || contents(file) == before) << testing::PrintToString(command);
    }
  }
}

TEST_F(OutputFiles, FailedWriteLeavesTheOldFileComplete) {
  for (const std::string option : {"--html", "--perfetto"}) {
    const std::string file = scratch_.path("output");
    ASSERT_EQ(run({TAKT_COMMAND, "trace", trace_, option, file}).status, 0);
    const std::string before = contents(file);
    EXPECT_THAT(run({"prlimit", "--fsize=500", TAKT_COMMAND, "trace", trace_, option, file}).err,
                HasSubstr("File too large"));
    EXPECT_EQ(contents(file), before);
    EXPECT_THAT(list_names(), ElementsAre("output"));
    fs::remove(file);
  }
}

TEST_F(OutputFiles, PipeIsWrittenDirectly) {
  EXPECT_THAT(run({"sh", "-c", R"("$0" analyze "$1" --html /dev/stdout | cat)", TAKT_COMMAND, robot_}).out,
              AllOf(testing::StartsWith("<!doctype html>"), HasSubstr("schedulable")));
}

}  // namespace
}  // namespace takt::test
