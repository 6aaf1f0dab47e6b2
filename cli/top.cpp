#include <fmt/format.h>

#include <takt/top.hpp>

#include "command.hpp"
#include "terminal.hpp"

namespace takt::cli {
namespace {

using namespace std::chrono_literals;

/// How many lines a key scrolls.
std::ptrdiff_t scroll_of(const std::string& key, std::ptrdiff_t page) {
  if (key == "\x1b[B" || key == "j") return 1;
  if (key == "\x1b[A" || key == "k") return -1;
  if (key == "\x1b[6~" || key == " ") return page;
  return key == "\x1b[5~" || key == "b" ? -page : 0;
}

void watch(Top& top) {
  Terminal terminal;
  std::vector<ExecutorStatus> executors;
  TimePoint due;
  std::ptrdiff_t first = 0;
  for (std::string key; key != "q" && key != Terminal::kInterrupt;
       key = terminal.key(static_cast<int>(std::max(due - Clock::now(), 0ns) / 1ms) + 1)) {
    if (Clock::now() >= due) {
      executors = top.sample();
      due = Clock::now() + 1s;
    }
    const winsize size = Terminal::size();
    const std::vector<std::string> lines = to_lines(executors, size.ws_col);
    const std::ptrdiff_t page = size.ws_row - 1;
    first = std::max<std::ptrdiff_t>(std::min(first + scroll_of(key, page), std::ssize(lines) - page), 0);
    std::string screen = "\x1b[H";
    for (std::ptrdiff_t row = first; row < first + page; ++row)
      screen += "\x1b[K" + (row < std::ssize(lines) ? lines[static_cast<std::size_t>(row)] : "") + "\r\n";
    const std::string more = std::ssize(lines) > page ? fmt::format(", arrows scroll: {}-{} of {}", first + 1,
                                                                    first + page, lines.size())
                                                      : "";
    std::cout << screen << "\x1b[K\x1b[7m" << ("q quits" + more).substr(0, size.ws_col) << "\x1b[m"
              << std::flush;
  }
}

}  // namespace

void add_top(Command command) {
  struct Arguments {
    bool json = false;
    bool prometheus = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add("--json", arguments->json, "Print one sample as a JSON object");
  command.add("--prometheus", arguments->prometheus,
              "Print one sample for node_exporter's textfile collector");
  command.on_run([arguments] {
    if (arguments->json && arguments->prometheus)
      throw Error{Error::Kind::input, "choose --json or --prometheus"};
    Top top;
    if (arguments->json) {
      std::cout << to_json(top.sample()) << '\n';
    } else if (arguments->prometheus) {
      std::cout << to_prometheus(top.sample());
    } else if (::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0) {
      watch(top);
    } else {
      for (const std::string& line : to_lines(top.sample(), SIZE_MAX)) std::cout << line << '\n';
    }
    return kFine;
  });
}

}  // namespace takt::cli
