#include "show/perfetto.hpp"

#include <fmt/format.h>

#include <ostream>

#include "json.hpp"

namespace takt {
namespace {

std::string microseconds(Duration time) {
  const auto count = std::max<Duration::rep>(time.count(), 0);
  return fmt::format("{}.{:03}", count / 1000, count % 1000);
}

}  // namespace

PerfettoWriter::PerfettoWriter(const RecordedRun& run, std::ostream& out) : run_{run}, out_{out} {
  while (names_.size() < run.rows()) names_.push_back(dump(run.name_of(names_.size())));
  out << R"({"displayTimeUnit":"ns","traceEvents":[)";
  for (std::size_t index = 0; const Lane& lane : run.plan.lanes) {
    const std::string core = lane.core ? fmt::format("core {}", *lane.core) : "any core";
    write('M', index, R"("process_name")", {}, fmt::format(R"("args":{{"name":"{}"}})", core));
    write('M', index++, R"("thread_name")", {}, fmt::format(R"("args":{{"name":{}}})", dump(lane.name)));
  }
}

PerfettoWriter::~PerfettoWriter() { out_ << "\n]}\n"; }

void PerfettoWriter::write(char phase, std::size_t lane, std::string_view name, Duration time,
                           std::string_view more) {
  // Above any core's number, since a thread may not have its process's id.
  const std::size_t thread = 2 * std::size_t{kMostCores} + lane;
  out_ << fmt::format(
      R"({}{}{{"ph":"{}","pid":{},"tid":{},"name":{},"ts":{},{}}})", std::exchange(separator_, ","), '\n',
      phase, run_.plan.lanes[lane].core.value_or(kMostCores) + 1, thread, name, microseconds(time), more);
}

void PerfettoWriter::job(std::size_t lane, std::size_t row, Duration release, Duration start,
                         std::optional<Duration> end) {
  const std::string arguments = fmt::format(R"("args":{{"latency_us":{}}})", microseconds(start - release));
  write(end ? 'X' : 'B', lane, names_[row], start,
        end ? fmt::format(R"("dur":{},{})", microseconds(*end - start), arguments) : arguments);
  if (row >= run_.set.tasks.size()) return;
  const Duration deadline = release + run_.set.tasks[row].relative_deadline();
  if (end && *end > deadline) write('i', lane, R"("miss")", deadline, R"("s":"t")");
}

void PerfettoWriter::stretch(std::size_t lane, std::string_view kind, std::string_view name, Duration from,
                             Duration to) {
  write('X', lane, dump(kind == "span" ? std::string{name} : fmt::format("{} {}", kind, name)), from,
        fmt::format(R"("dur":{})", microseconds(to - from)));
}

}  // namespace takt
