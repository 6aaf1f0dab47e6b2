#include "command.hpp"

#include <CLI/CLI.hpp>

#include <csignal>

namespace takt::cli {
namespace {

int status_of(const Error& error) {
  switch (error.kind()) {
    case Error::Kind::input:
      return kBadInput;
    case Error::Kind::machine:
      return kMachineRefuses;
    case Error::Kind::unschedulable:
    case Error::Kind::task:
    case Error::Kind::deadlock:
      break;
  }
  return kNotShown;
}

}  // namespace

Command Command::subcommand(const std::string& name, const std::string& help) {
  return {*app_->add_subcommand(name, help), *status_};
}

void Command::require_subcommand() { app_->require_subcommand(1); }

void Command::add(const std::string& name, std::string& value, const std::string& help) {
  app_->add_option(name, value, help)->required(!name.starts_with('-'));
}

void Command::add(const std::string& name, std::optional<std::string>& value, const std::string& help) {
  app_->add_option_function<std::string>(name, [&value](const std::string& text) { value = text; }, help);
}

void Command::add(const std::string& name, bool& flag, const std::string& help) {
  app_->add_flag(name, flag, help);
}

void Command::add(const std::string& name, std::uint64_t& value, const std::string& help) {
  app_->add_option(name, value, help);
}

void Command::add(const std::string& name, std::optional<Duration>& value, const std::string& help) {
  const auto read = [&value, name](const std::string& text) {
    try {
      value = parse_duration(text);
    } catch (const Error& error) {
      throw CLI::ValidationError{name, error.what()};
    }
  };
  app_->add_option_function<std::string>(name, read, help)->type_name("TIME");
}

void Command::add(const std::string& name, std::vector<int>& values, const std::string& help) {
  const auto read = [&values, name](const std::vector<std::string>& ranges) {
    constexpr int kMost = 65535;
    for (const std::string& range : ranges) {
      const std::size_t dash = range.find('-');
      int first = 0;
      int last = 0;
      if (!CLI::detail::lexical_cast(range.substr(0, dash), first) ||
          !CLI::detail::lexical_cast(range.substr(dash + 1), last) || dash == 0 || first > last ||
          last > kMost)
        throw CLI::ValidationError{name,
                                   '"' + range + "\" is not a number or a rising range; write it like 0,2-3"};
      while (first <= last) values.push_back(first++);
    }
  };
  app_->add_option_function<std::vector<std::string>>(name, read, help)
      ->type_name("LIST")
      ->delimiter(',')
      ->allow_extra_args(!name.starts_with('-'));
}

void Command::add(const std::string& name, std::vector<double>& values, const std::string& help) {
  app_->add_option(name, values, help)->delimiter(',')->allow_extra_args(false);
}

void Command::add(const std::string& name, std::optional<std::uint64_t>& value, const std::string& help) {
  app_->add_option_function<std::uint64_t>(
          name, [&value](std::uint64_t number) { value = number; }, help)
      ->check(CLI::NonNegativeNumber);
}

void Command::add(const std::string& name, double& value, const std::string& help) {
  app_->add_option(name, value, help);
}

void Command::add(const std::string& name, std::vector<std::string>& repeated, const std::string& help) {
  app_->add_option(name, repeated, help)->allow_extra_args(false);
}

void Command::add_rest(const std::string& name, std::vector<std::string>& words, const std::string& help,
                       bool is_required) {
  app_->add_option(name, words, help)->required(is_required);
  app_->positionals_at_end();
}

void Command::add_choices(const std::string& name, std::vector<std::string>& values,
                          std::vector<std::string> choices, const std::string& help,
                          const std::string& if_bare) {
  CLI::Option* option =
      app_->add_option(name, values, help)->check(CLI::IsMember(std::move(choices)))->allow_extra_args(false);
  if (if_bare.empty()) {
    option->expected(1);
  } else {
    option->delimiter(',')->expected(0, 1)->default_str(if_bare)->multi_option_policy(
        CLI::MultiOptionPolicy::TakeAll);
  }
}

void Command::on_run(std::function<int()> action) {
  app_->callback([status = status_, action = std::move(action)] { *status = action(); });
}

int run_command_line(int argc, char** argv, const std::function<void(Command&)>& define) {
  CLI::App app{"Analyses, simulates and runs real-time task sets.", "takt"};
  app.set_version_flag("--version", "takt " TAKT_VERSION);
  // A write beyond RLIMIT_FSIZE then fails with EFBIG. Unlike SIG_IGN, a handler does not pass to children.
  std::ignore = std::signal(SIGXFSZ, [](int /*signal*/) {});
  int status = kFine;
  Command root{app, status};
  define(root);
  try {
    app.parse(argc, argv);
    if (!std::cout.flush()) throw Error{Error::Kind::machine, "cannot write the result to standard output"};
  } catch (const CLI::ParseError& error) {
    const std::vector<std::string> strays = app.remaining(true);
    if (error.get_name() == "RequiredError" && !strays.empty()) {
      std::cerr << '"' << strays.front()
                << "\" is no subcommand or option here\nRun with --help for more information.\n";
      return kBadInput;
    }
    return app.exit(error) == 0 ? kFine : kBadInput;
  } catch (const Error& error) {
    std::cerr << (error.kind() == Error::Kind::input ? "" : "takt: ") << error.what() << '\n';
    return status_of(error);
  }
  return status;
}

FileKind get_page_kind() {
  return {"an HTML page from takt", [](const std::filesystem::path& path) {
            const std::string head = read_file_prefix(path, 1024);
            return head.starts_with("<!doctype html>") &&
                   head.find("<title>takt</title>") != std::string::npos;
          }};
}

}  // namespace takt::cli
