#include <takt/interference.hpp>
#include <takt/place.hpp>
#include <takt/replay.hpp>

#include "command.hpp"

namespace takt::cli {
namespace {

namespace fs = std::filesystem;

void read_job_profile(const fs::path& file, placement::Job& job) {
  const colocation::Profile profile = colocation::load_profile(file);
  std::tie(job.pressure, job.sensitivity) = shared_interference(profile);
  for (const auto& [cores, by_cores] : profile.scaling.cores) {
    for (const auto& [memory, by_memory] : profile.scaling.memory) {
      if (const double speed = std::min(by_cores, by_memory); speed > 0)
        job.scaling.push_back({static_cast<double>(cores), memory, speed});
    }
  }
}

/// Either the whole placement is written, or the old one stays. A unit that is left from an earlier placement
/// would run its job twice, so it is removed. No other file is touched.
void write_directory(const fs::path& directory, const placement::Cluster& cluster,
                     const placement::Placement& result) try {
  const FileKind generated_kind = make_prefix_kind("a file from takt place", std::string{placement::kMark});
  const auto files = files_for(cluster, result);
  std::vector<OutputFile> outputs;
  outputs.reserve(files.size() + 1);
  for (const auto& [name, text] : files)
    outputs.push_back(make_text_output(directory / name, generated_kind, text));
  outputs.push_back(make_text_output(directory / "placement.json",
                                     make_loadable_kind("a takt placement", placement::load_placement),
                                     to_json(result) + '\n'));
  write_output_files(outputs, MissingDirectories::create);

  std::vector<fs::path> stale;
  for (const fs::path& host : fs::directory_iterator{directory}) {
    if (!fs::is_directory(fs::symlink_status(host))) continue;
    for (const fs::path& file : fs::directory_iterator{host, fs::directory_options::skip_permission_denied}) {
      if (!files.contains(host.filename() / file.filename()) && generated_kind.matches(file))
        stale.push_back(file);
    }
  }
  for (const fs::path& file : stale) fs::remove(file);
} catch (const fs::filesystem_error& error) {
  throw Error{Error::Kind::input,
              error.path1().string() +
                  ": cannot remove the files of the earlier placement: " + error.code().message()};
}

struct PlaceArguments {
  std::optional<std::string> file;
  std::optional<std::string> trace;
  std::optional<std::string> from;
  std::optional<std::string> out;
  std::optional<std::string> html;
  bool json = false;

  [[nodiscard]] int run() const {
    if (file.has_value() == trace.has_value())
      throw Error{Error::Kind::input, "give a cluster file, or --replay with one whose jobs have work"};
    if (trace ? from || out : html.has_value())
      throw Error{Error::Kind::input, "--from and --out are not for a replay, and --html is only for one"};
    const std::string source = file.value_or(trace.value_or(""));
    const placement::Cluster cluster = placement::load_cluster(source, read_job_profile);
    if (trace) {
      if (html) check_output_path(*html, get_page_kind());
      const placement::Replay result = replay(cluster);
      if (html) write_output_files({make_text_output(*html, get_page_kind(), to_html(result, source))});
      print(result, json);
      return kFine;
    }
    const placement::Placement before =
        from ? placement::load_placement(fs::is_directory(*from) ? *from + "/placement.json" : *from)
             : placement::Placement{};
    const placement::Placement result = place(cluster, {.from = from ? &before : nullptr});
    if (out) write_directory(*out, cluster, result);
    print(result, json);
    return places_all_that_must_run(cluster, result) ? kFine : kNotShown;
  }
};

}  // namespace

void add_place(Command command) {
  const auto arguments = std::make_shared<PlaceArguments>();
  command.add("FILE", arguments->file, "The cluster file");
  command.add("--from", arguments->from, "The last placement, as --json printed it or --out wrote it");
  command.add("--out", arguments->out, "Write each host's task file and systemd units in this folder");
  command.add("--replay", arguments->trace,
              "Instead, play this cluster file's jobs as they arrive, under each policy");
  command.add("--html", arguments->html, "Also write a replay's plots to this file");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] { return arguments->run(); });
}

}  // namespace takt::cli
