#pragma once

#include <algorithm>
#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <vector>

#include <takt/takt.hpp>

#include "linux/output_file.hpp"

namespace CLI {
class App;
}

namespace takt::cli {

enum ExitStatus : std::uint8_t { kFine = 0, kNotShown = 1, kBadInput = 2, kMachineRefuses = 3 };

/// One subcommand's arguments. Only command.cpp sees CLI11, which is slow to compile.
class Command {
 public:
  Command(CLI::App& app, int& status) : app_{&app}, status_{&status} {}

  Command subcommand(const std::string& name, const std::string& help);
  void require_subcommand();

  /// A name without dashes is a required positional argument.
  void add(const std::string& name, std::string& value, const std::string& help);
  void add(const std::string& name, std::optional<std::string>& value, const std::string& help);
  void add(const std::string& name, bool& flag, const std::string& help);
  void add(const std::string& name, std::uint64_t& value, const std::string& help);
  void add(const std::string& name, std::optional<Duration>& value, const std::string& help);
  void add(const std::string& name, std::vector<int>& values, const std::string& help);
  void add(const std::string& name, std::vector<double>& values, const std::string& help);
  void add(const std::string& name, std::optional<std::uint64_t>& value, const std::string& help);
  void add(const std::string& name, double& value, const std::string& help);
  void add(const std::string& name, std::vector<std::string>& repeated, const std::string& help);
  void add_rest(const std::string& name, std::vector<std::string>& words, const std::string& help,
                bool is_required = true);
  void add_choices(const std::string& name, std::vector<std::string>& values,
                   std::vector<std::string> choices, const std::string& help,
                   const std::string& if_bare = "");

  void on_run(std::function<int()> action);

 private:
  CLI::App* app_;
  int* status_;
};

/// Parses the arguments and runs the subcommand that they name. Returns the exit status.
int run_command_line(int argc, char** argv, const std::function<void(Command&)>& define);

void add_analyze(Command command);
void add_simulate(Command command);
void add_run(Command command);
void add_doctor(Command command);
void add_cores(Command command);
void add_import(Command command);
void add_trace(Command command);
void add_top(Command command);
void add_gpu(Command command);
void add_profile(Command command);
void add_pressure(Command command);
void add_predict(Command command);
void add_colocate(Command command);
void add_place(Command command);

/// The pages that `--html` writes, for any subcommand.
FileKind get_page_kind();

template <class Result>
void print(const Result& result, bool json) {
  if (json) {
    std::cout << to_json(result) << '\n';
  } else {
    std::cout << result;
  }
}

template <class Enum>
std::vector<std::string> choices_of(Enum type) {
  const auto known = words(type);
  return {known.begin(), known.end()};
}

template <class Enum>
Enum choice(const std::string& text) {
  const auto known = words(Enum{});
  return static_cast<Enum>(std::find(known.begin(), known.end(), text) - known.begin());
}

}  // namespace takt::cli
