#include <takt/interference.hpp>

#include "command.hpp"

namespace takt::cli {

void add_analyze(Command command) {
  struct Arguments {
    std::string file;
    std::optional<std::string> html;
    bool ideal = false;
    bool json = false;
    std::vector<std::string> beside;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add("FILE", arguments->file, "The task file");
  command.add("--ideal", arguments->ideal,
              "Judge the textbook model: preemptive EDF with no latency or overhead");
  command.add("--beside", arguments->beside,
              "Raise each wcet for this profile: the tasks' own, or a neighbour's. Repeat it");
  command.add("--html", arguments->html, "Also write a self-contained page to this file");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] {
    const auto judge = [&](const auto& result, const Analysis& analysis) {
      if (arguments->html)
        write_output_files(
            {make_text_output(*arguments->html, get_page_kind(), to_html(analysis, arguments->file))});
      print(result, arguments->json);
      return analysis.plan.verdict == Verdict::schedulable ? kFine : kNotShown;
    };
    const TaskSet set = load(arguments->file);
    if (arguments->beside.empty()) {
      const Analysis analysis = examine(set, {.ideal = arguments->ideal});
      return judge(analysis, analysis);
    }
    std::vector<colocation::Profile> profiles(arguments->beside.size());
    std::ranges::transform(arguments->beside, profiles.begin(), colocation::load_profile);
    const colocation::Beside beside = colocation::analyze_beside(set, profiles, {.ideal = arguments->ideal});
    return judge(beside, beside.analysis);
  });
}

}  // namespace takt::cli
