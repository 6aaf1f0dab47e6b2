#include <takt/trace.hpp>

#include "command.hpp"

namespace takt::cli {
namespace {

struct TraceArguments {
  std::string folder;
  std::optional<std::string> html;
  std::optional<std::string> perfetto;
  std::uint64_t run = 1;
  bool suggest = false;
  bool fail_on_miss = false;
  bool json = false;
};

std::vector<OutputFile> list_trace_outputs(const TraceArguments& arguments, const TraceReport& trace) {
  std::vector<OutputFile> outputs;
  if (arguments.perfetto) {
    outputs.push_back(
        {*arguments.perfetto,
         make_prefix_kind("a Perfetto export from takt", R"({"displayTimeUnit":"ns","traceEvents":[)"),
         [&arguments](std::ostream& out) { read_trace(arguments.folder, {arguments.run, &out}); }});
  }
  if (arguments.html)
    outputs.push_back(make_text_output(*arguments.html, get_page_kind(),
                                       to_html(trace, arguments.folder, {arguments.run})));
  return outputs;
}

int run(const TraceArguments& arguments) {
  if (arguments.suggest && arguments.json)
    throw Error{Error::Kind::input, "--suggest prints a task file, so it takes no --json"};
  for (const std::optional<std::string>& file : {arguments.html, arguments.perfetto}) {
    // Every file beside `metadata` is taken for a stream.
    if (std::error_code absent;
        file &&
        std::filesystem::is_regular_file(std::filesystem::path{*file}.replace_filename("metadata"), absent))
      throw Error{Error::Kind::input,
                  *file + ": that would damage the trace in its folder; write it elsewhere"};
  }
  const TraceReport trace = read_trace(arguments.folder, {arguments.run});
  write_output_files(list_trace_outputs(arguments, trace));
  if (arguments.suggest) {
    std::cout << to_suggestion(trace);
  } else {
    print(trace, arguments.json);
  }
  return arguments.fail_on_miss && !trace.report.is_clean() ? kNotShown : kFine;
}

}  // namespace

void add_trace(Command command) {
  const auto arguments = std::make_shared<TraceArguments>();
  command.add("DIR", arguments->folder, "The trace's folder");
  command.add("--run", arguments->run, "Which run, if it has several (1)");
  command.add("--html", arguments->html, "Also write a page with the timeline at the worst miss");
  command.add("--perfetto", arguments->perfetto, "Also write a file that ui.perfetto.dev opens");
  command.add("--suggest", arguments->suggest, "Print the task file with the times that were measured");
  command.add("--fail-on-miss", arguments->fail_on_miss, "Exit with 1 if it has a miss or a skip");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] { return run(*arguments); });
}

}  // namespace takt::cli
