#include <nlohmann/json.hpp>
#include <unistd.h>

#include <takt/trace.hpp>
#include <takt/trace_session.hpp>

#include "support/common.hpp"
#include "support/process.hpp"
#include "support/profiles.hpp"

namespace takt::test {
namespace {

/// Runs in the page after its own scripts, uses it as a reader would, and leaves only what it saw.
constexpr const char* kProbe = R"(<script>{
var saw = {};
const get = id => document.getElementById(id), canvas = get('timeline');
const pixels = () => canvas.toDataURL();
const count = (red, green, blue) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data
    .filter((value, i, all) => i % 4 === 0 && value === red && all[i + 1] === green && all[i + 2] === blue).length;
saw.verdict = get('verdict').textContent;
saw.names = [...get('tasks').querySelectorAll('td:first-child')].map(cell => cell.textContent);
saw.bars = get('cores').children.length;
saw.lines = ['demand', 'response-curve', 'miss-curve'].map(id => get(id).querySelectorAll('polyline').length);
saw.remedies = get('remedies').querySelectorAll('li').length;
saw.running = count(0x25, 0x67, 0xb8);
saw.late = count(0xc6, 0x2f, 0x2f);
saw.job = get('job').textContent;
const changes = action => { const before = pixels(); action(); return pixels() !== before; };
saw.zooms = changes(() => get('zoom-in').click()) &&
    changes(() => canvas.dispatchEvent(new WheelEvent('wheel', {deltaY: 100, ctrlKey: true, clientX: 600})));
saw.moves = changes(() => canvas.dispatchEvent(new PointerEvent('pointermove', {buttons: 1, movementX: -77})));
saw.scrolls = changes(() => { get('rows').scrollTop = 1e6; get('rows').dispatchEvent(new Event('scroll')); });
}</script>)";

constexpr const char* kTell = R"(<script>
saw.broken = document.body.innerHTML.split('<script')[0].includes('NaN');
saw.injected = document.querySelectorAll('img').length;
document.body.replaceChildren('SEEN' + btoa(JSON.stringify(saw).replace(/[^ -~]/g, '?')) + 'SEEN');
</script>)";

class Page : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("chromium")) GTEST_SKIP() << "Chromium is not installed";
  }

  nlohmann::json open(const TaskSet& set) { return open(to_html(examine(set), "robot.yaml")); }

  nlohmann::json open(const std::string& html, const std::string& probe = kProbe) {
    EXPECT_THAT(html, AllOf(Not(HasSubstr("http://")), Not(HasSubstr("https://"))));
    std::vector<std::string> command{"chromium",
                                     "--headless",
                                     "--disable-gpu",
                                     "--disable-quic",
                                     "--no-first-run",
                                     "--disable-background-networking",
                                     "--disable-component-update",
                                     "--disable-sync",
                                     "--host-resolver-rules=MAP * ~NOTFOUND",
                                     "--window-size=1200,900",
                                     "--user-data-dir=" + scratch_.path("profile"),
                                     "--dump-dom",
                                     "file://" + scratch_.write("page.html", html + probe + kTell)};
    if (::geteuid() == 0) command.emplace_back("--no-sandbox");
    const Outcome outcome = run(command);
    const std::size_t start = outcome.out.find("SEEN") + 4;
    const std::string encoded = outcome.out.substr(start, outcome.out.rfind("SEEN") - start);
    return nlohmann::json::parse(run({"base64", "-d", scratch_.write("seen", encoded)}).out);
  }

  Scratch scratch_;
};

TEST_F(Page, DrawsAProfilesCurvesAndKeepsNamesAsText) {
  colocation::Profile profile =
      synthetic_profile([](const Pressure& pressure) { return 1 + pressure[1]; }, 0.001);
  profile.subjects[0] = "</script><img src=x>";
  const auto seen =
      open(to_html(profile), R"(<script>var saw = {heading: document.querySelector('h2').textContent,
      lines: [...document.querySelectorAll('polyline')].map(line => line.points.length)};</script>)");
  EXPECT_EQ(seen["heading"], profile.subjects[0]);
  EXPECT_EQ(seen["lines"].size(), 2 * colocation::kResources);
  EXPECT_EQ(seen["lines"][2], 5);
  EXPECT_EQ(seen["injected"], 0);
  EXPECT_EQ(seen["broken"], false);
}

TEST_F(Page, ShowsThreeTasksAndZooms) {
  const auto seen = open(sample("robot"));
  EXPECT_EQ(seen["verdict"], "schedulable under deadline on 1 core");
  EXPECT_EQ(seen["names"], (nlohmann::json{"control", "estimate", "plan"}));
  EXPECT_EQ(seen["lines"], (nlohmann::json{2, 1, 1}));
  EXPECT_GT(seen["running"], 1000);
  EXPECT_EQ(seen["late"], 0);
  EXPECT_TRUE(seen["zooms"] && seen["moves"] && !seen["broken"]);
}

TEST_F(Page, ShowsTwoHundredTasksAndScrolls) {
  TaskSet set;
  set.platform.core_count = 8;
  for (int i = 0; i < 200; ++i)
    set.tasks.push_back(periodic(fmt::format("task{}", i), (100 + i) * 1us, (10 + i % 7 * 5) * 1ms));
  const auto seen = open(set);
  EXPECT_EQ(seen["names"].size(), 200);
  EXPECT_EQ(seen["bars"], 8);
  EXPECT_TRUE(seen["zooms"] && seen["scrolls"] && !seen["broken"]);
}

TEST_F(Page, OpensAtAMissAndKeepsNamesAsText) {
  const std::string name = R"(</script><!--<img src=x onerror="x=1">&amp;)";
  const auto seen = open(set_of({periodic(name, 7ms, 10ms), periodic("b", 7ms, 10ms)}));
  EXPECT_EQ(seen["names"][0], name);
  EXPECT_EQ(seen["injected"], 0);
  EXPECT_GT(seen["late"], 10);
  EXPECT_GT(seen["remedies"], 0);
  EXPECT_THAT(seen["job"].get<std::string>(), HasSubstr("missed"));
}

TEST_F(Page, OfATraceOpensAtItsWorstMiss) {
  if (!is_installed("lttng-sessiond")) GTEST_SKIP() << "lttng-tools is not installed";
  Executor executor{
      set_of({periodic("steady", 1ms, 20ms, 10s), periodic("stutters", 1ms, 100ms)}, Scheduler::none)};
  executor.on("steady", [] {});
  executor.on("stutters", [](Job& job) {
    const Span span{"<img src=x>"};
    if (job.index == 2) std::this_thread::sleep_for(400ms);
  });
  const std::string folder = scratch_.path("trace");
  {
    const TraceSession session{executor, folder};
    executor.run_for(1s);
  }
  const auto seen = open(to_html(read_trace(folder), folder));
  EXPECT_EQ(seen["names"], (nlohmann::json{"steady", "stutters"}));
  EXPECT_THAT(seen["job"].get<std::string>(), AllOf(HasSubstr("stutters"), HasSubstr("missed")));
  EXPECT_GT(seen["late"], 10);
  EXPECT_EQ(seen["injected"], 0);
  EXPECT_TRUE(seen["zooms"] && !seen["broken"]);
}

}  // namespace
}  // namespace takt::test
