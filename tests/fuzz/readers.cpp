// For libFuzzer: gives its input to the reader that TAKT_FUZZ names, and what that accepts to the code behind
// it.

#include <sys/mman.h>

#include <cstring>
#include <map>
#include <sstream>

#include <takt/interference.hpp>
#include <takt/place.hpp>
#include <takt/takt.hpp>
#include <takt/top.hpp>

#include "arbiter/client_table.hpp"
#include "observe/board_reader.hpp"
#include "observe/tracepoints.hpp"
#include "protocol/shared_state_mapping.hpp"
#include "read_trace.hpp"
#include "show/perfetto.hpp"

namespace {

using namespace takt;
using namespace std::chrono_literals;

const Descriptor& input() {
  static const Descriptor file{::memfd_create("input", 0)};
  return file;
}

std::string input_path() { return "/proc/self/fd/" + std::to_string(input().get()); }

void task_file(std::string_view text) {
  const TaskSet set = parse(text);
  if (parse(to_yaml(set)) != set) std::abort();
  if (set.tasks.size() < 8) analyze(set, {.effort = 10'000});
}

void rt_app(std::string_view /*text*/) { validate(import_rt_app(input_path()).set); }

void cluster_file(std::string_view text) {
  // It would read other files.
  if (text.find("tasks") != std::string_view::npos) return;
  const placement::Cluster cluster = placement::load_cluster(input_path());
  const placement::Placement result = place(cluster, {.effort = 1000});
  std::ostringstream{} << result << to_json(result) << files_for(cluster, result).size();
}

void placement_file(std::string_view /*text*/) {
  static const placement::Cluster kCluster{
      {{"vehicle", 6, {}, {{"orin", 1}}}, {"bench", 16, {}, {{"v100", 1}, {"k80", 2}}}},
      {{.name = "maps"}, {.name = "train", .gpus = 1}, {.name = "tune", .gpus = 2}}};
  const placement::Placement from = placement::load_placement(input_path());
  place(kCluster, {&from, 1000});
}

void profile_file(std::string_view /*text*/) {
  const colocation::Profile profile = colocation::load_profile(input_path());
  std::ostringstream{} << profile << to_json(profile) << shared_interference(profile).first;
  colocation::analyze_beside(parse("tasks: [{name: control, period: 1ms, wcet: 100us}]"), {profile},
                             {.ideal = true});
}

void top_board(std::string_view /*text*/) {
  std::vector<ExecutorStatus> all(1);
  if (read_board(input(), all[0]))
    std::ostringstream{} << to_json(all) << to_prometheus(all) << to_lines(all, 80).size();
}

/// Three clients write their parts, step by step, while the arbiter and a fourth read them.
void gpu_parts(std::string_view bytes) {
  gpu::ClientTable client_table{{.slice = 10ms}, -1, false};
  gpu::ConnectRequest with_budget{.count = 1};
  with_budget.terms[0] = {{}, {1ms, 1ms, 1, 100ms, 100ms}, {100ms, 100}};
  std::array<gpu::SharedStateMapping, 4> views;
  for (std::size_t client_index = 0; client_index < views.size(); ++client_index)
    views[client_index].attach(
        client_table.get_memory(),
        client_table.admit(client_index == 2 ? with_budget : gpu::ConnectRequest{}, 1).client_index);
  constexpr std::size_t kWritten = offsetof(gpu::ClientState, turns) + sizeof(gpu::SharedReservation);
  for (Duration now = 1h; bytes.size() >= 11; now += 7ms, bytes.remove_prefix(11)) {
    auto* part = reinterpret_cast<char*>(&views[static_cast<unsigned char>(bytes[0]) % 3].get_own_state());
    std::int64_t value = 0;
    std::memcpy(&value, &bytes[3], sizeof value);
    value = bytes[2] % 2 == 0 ? value : now.count() + value % 100'000'000;
    std::memcpy(part + static_cast<unsigned char>(bytes[1]) % (kWritten / 8) * 8, &value, sizeof value);
    client_table.decide(now);
    gpu::PeerSnapshot peers;
    views[3].read_peers(now, peers);
    std::ignore = detail::limit_unsliced_work(peers.turns(), now, peers.all_work.drain, 2ms, 1ms);
  }
}

/// A run's true plan, unless the input begins with an odd byte, and then any events.
class FuzzedEvents final : public EventStream {
 public:
  explicit FuzzedEvents(std::string_view bytes) : bytes_{bytes} {}

  std::string play(const EventHandler& handler) const override {
    using Kind = TraceEvent::Kind;
    constexpr std::string_view kFile =
        "tasks: [{name: a, period: 1ms, wcet: 100us, locks: {l: 10us}, waits: 10us}, {name: b, period: 5ms, "
        "wcet: 1ms, locks: {l: 50us}, gpu: {budget: 1ms}}]\nservers: [{name: s, budget: 1ms, period: 9ms}]";
    std::vector<TraceEvent> events{
        {Kind::plan, 1, 1s, {kTraceVersion, 1'000'000'000, 1, 3, 2, kFile.size()}, "fifo"},
        {Kind::plan_file, 1, 1s, {}, kFile}};
    for (std::int64_t lane = 0; lane < 3; ++lane)
      events.push_back(
          {Kind::plan_lane, 1, 1s, {lane, 0, lane + 1, 200'000, 900'000, 900'000, 9 - lane}, "lane"});
    for (std::int64_t task = 0; task < 2; ++task)
      events.push_back({Kind::plan_task, 1, 1s, {task, task, 500'000, 10'000}, "task"});
    if (!bytes_.empty() && bytes_[0] % 2 != 0) events.resize(2);
    Duration now{};
    for (std::string_view rest = bytes_; rest.size() >= 18; rest.remove_prefix(18)) {
      const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(rest[at]); };
      now += 10us * byte(1);
      TraceEvent& event = events.emplace_back(
          TraceEvent{static_cast<Kind>(byte(0) % kEventLayouts.size()), 1, 1s + now, {}, "l"});
      // Small counts, times close to the present, or anything.
      for (std::size_t field = 0; field < event.numbers.size(); ++field) {
        const std::int64_t value = byte(2 + 2 * field) - 64;
        const unsigned form = byte(3 + 2 * field);
        event.numbers[field] = form < 96    ? value % 4
                               : form < 192 ? now.count() + value * 20'000
                                            : value << (form - 192);
      }
    }
    for (const TraceEvent& event : events) {
      if (event.kind == Kind::server_left && event.numbers[0] < 0) handler.on_loss(1, 0);
      if (!handler.on_event(event)) break;
    }
    return "";
  }

 private:
  std::string_view bytes_;
};

void trace_events(std::string_view bytes) {
  const FuzzedEvents events{bytes};
  const RecordedRun run = find_run(events, 1);
  std::ostringstream out;
  PerfettoWriter writer{run, out};
  const TraceReport trace = replay_run(events, run, &writer);
  out << trace << to_json(trace) << to_yaml(trace.suggested);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto kReader =
      std::map<std::string, void (*)(std::string_view)>{
          {"task-file", task_file},  {"rt-app", rt_app},
          {"cluster", cluster_file}, {"placement", placement_file},
          {"profile", profile_file}, {"top", top_board},
          {"gpu", gpu_parts},        {"trace", trace_events}}
          .at(::secure_getenv("TAKT_FUZZ"));
  if (::ftruncate(input().get(), 0) != 0 || ::pwrite(input().get(), data, size, 0) < 0) std::abort();
  try {
    kReader({data, size});
  } catch (const Error&) {
    return 0;
  }
  return 0;
}
