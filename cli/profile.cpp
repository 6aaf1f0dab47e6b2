#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <takt/profile.hpp>

#include "command.hpp"
#include "user_option.hpp"

namespace takt::cli {
namespace {

using colocation::Profile;

colocation::Resource parse_source(const std::string& name) {
  const auto names = words(colocation::Resource{});
  if (std::ranges::count(names, name) == 0)
    throw Error{Error::Kind::input,
                fmt::format("--source: \"{}\" is not one of {}", name, fmt::join(names, ", "))};
  return choice<colocation::Resource>(name);
}

struct ProfileArguments {
  colocation::ProfileOptions options;
  std::optional<Duration> duration;
  std::optional<std::string> out;
  std::optional<std::string> html;
  std::string disk = options.disk;
  std::vector<std::string> sources;
  UserOption user;
  bool adds = false;
  bool scaling = false;
  bool json = false;

  void add_to(Command& command) {
    command.add("-o,--out", out, "Save the profile in this file");
    command.add("--add", adds, "Add to what that file has, rather than replace it");
    command.add("--html", html, "Also write a self-contained page to this file");
    command.add("--json", json, "Print the profile as one JSON object");
    user.add_to(command);
  }

  static FileKind get_profile_kind() {
    return make_loadable_kind("a takt profile", colocation::load_profile);
  }

  static void write_profile(const std::string& file, const Profile& profile) {
    write_output_files({make_text_output(file, get_profile_kind(), to_json(profile) + '\n')});
  }

  /// Whatever can be refused is, before the measurement.
  [[nodiscard]] std::optional<Profile> read_earlier(bool takes_timings) const {
    if (adds && !out) throw Error{Error::Kind::input, "--add needs --out"};
    if (!options.command.empty() && options.command[0].ends_with(".yaml"))
      throw Error{Error::Kind::input,
                  options.command[0] + ": a task file has no code to measure; give the program that runs it"};
    if (out) check_output_path(*out, get_profile_kind());
    if (html) check_output_path(*html, get_page_kind());
    const auto resolve_path = [](const std::string& file) {
      return std::filesystem::weakly_canonical(std::filesystem::absolute(file));
    };
    if (out && html && resolve_path(*out) == resolve_path(*html))
      throw Error{Error::Kind::input, *out + ": --out and --html name the same file"};
    if (!out || !std::filesystem::is_regular_file(*out) || std::filesystem::is_empty(*out))
      return std::nullopt;
    Profile earlier = colocation::load_profile(*out);
    if (!adds) {
      const bool loses_timings = !earlier.windows.empty() && (!takes_timings || earlier.is_history);
      if (loses_timings || (!earlier.scaling.cores.empty() && !scaling))
        throw Error{Error::Kind::input, *out +
                                            ": it has measurements that this would not make again; keep them "
                                            "with --add, or remove the file"};
      return std::nullopt;
    }
    std::ignore = merge(earlier, {.hardware = colocation::this_hardware(),
                                  .command = options.command,
                                  .is_history = options.is_history,
                                  .subjects = takes_timings ? earlier.subjects : std::vector<std::string>{}});
    return earlier;
  }

  /// Which tasks a program has is known only once it has run.
  static Profile merge_or_keep(const Profile& earlier, const Profile& later, const std::string& file) {
    try {
      return merge(earlier, later);
    } catch (const Error& error) {
      const std::string aside = fmt::format("{}.{}", file, ::getpid());
      write_profile(aside, later);
      throw Error{Error::Kind::input, fmt::format("{}: {}; the new one is in {}", file, error.what(), aside)};
    }
  }

  int run(Profile (*measure_it)(const colocation::ProfileOptions&)) {
    const std::optional<Profile> earlier = read_earlier(measure_it == &colocation::profile);
    const bool is_live = ::isatty(STDERR_FILENO) != 0;
    options.duration = duration.value_or(options.duration);
    options.disk = disk;
    options.user = user.get_user();
    options.on_progress = [is_live, told = -1](double done, const std::string& what) mutable {
      const int tenth = static_cast<int>(10 * done);
      if (is_live || std::exchange(told, tenth) != tenth)
        std::cerr << fmt::format("takt: {:3.0f}%, {}{}", 100 * done, what, is_live ? "\x1b[K\r" : "\n");
    };
    Profile profile = measure_it(options);
    if (is_live) std::cerr << "\x1b[K";
    if (earlier && out) profile = merge_or_keep(*earlier, profile, *out);
    if (out) write_profile(*out, profile);
    print(profile, json);
    if (html) write_output_files({make_text_output(*html, get_page_kind(), to_html(profile))});
    return kFine;
  }
};

}  // namespace

void add_profile(Command command) {
  const auto arguments = std::make_shared<ProfileArguments>();
  command.add_rest("COMMAND", arguments->options.command,
                   "After --. Without one, the executors that are running", false);
  command.add("--for", arguments->duration,
              "The longest that it takes, once each source was tried twice (90s)");
  command.add(
      "--source", arguments->sources,
      fmt::format("Inject only this one of {}. Repeat it", fmt::join(words(colocation::Resource{}), ", ")));
  command.add("--disk", arguments->disk, "A folder on the disk to press on (/var/tmp)");
  command.add("--history", arguments->options.is_history,
              "Inject nothing, and fit the model to what happens anyway");
  command.add("--scaling", arguments->scaling,
              "Measure its speed against cores and memory instead, for takt place");
  arguments->add_to(command);
  command.on_run([arguments] {
    if (int{arguments->scaling} + int{arguments->options.is_history} + int{!arguments->sources.empty()} > 1)
      throw Error{Error::Kind::input, "--scaling, --history and --source exclude each other"};
    for (const std::string& source : arguments->sources)
      arguments->options.sources.push_back(parse_source(source));
    return arguments->run(arguments->scaling ? colocation::measure_scaling : colocation::profile);
  });
}

void add_pressure(Command command) {
  const auto arguments = std::make_shared<ProfileArguments>();
  arguments->options.duration = std::chrono::seconds{8};
  command.add_rest("COMMAND", arguments->options.command, "The program and its arguments, after --");
  command.add("--for", arguments->duration, "How long to measure (8s)");
  arguments->add_to(command);
  command.on_run([arguments] { return arguments->run(colocation::measure_pressure); });
}

}  // namespace takt::cli
