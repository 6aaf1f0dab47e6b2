#include <nlohmann/json.hpp>

#include "support/process.hpp"
#include "support/profiles.hpp"

namespace takt::test {
namespace {

using colocation::Measure;
using colocation::Model;
using colocation::Profile;

double cache_bound(const Pressure& pressure) { return 1 + 0.5 * pressure[at(Resource::l3)]; }

/// It saturates in one resource and has a knee in another.
double bent(const Pressure& pressure) {
  return (1 + 0.6 * std::min(pressure[at(Resource::l2)], 0.5)) *
         (1 + 0.8 * std::max(pressure[at(Resource::memory)] - 0.5, 0.0));
}

TEST(Model, RecoversKnownCurvesDespiteDriftAndNoise) {
  for (const auto truth : {cache_bound, bent}) {
    const auto data = observations(synthetic_profile(truth, 0.01), 0, Measure::mean);
    const Model model{data};
    std::mt19937 random{2};
    double error = 0;
    for (int i = 0; i < 100; ++i) {
      Pressure pressure{};
      for (double& value : pressure) value = std::uniform_real_distribution{}(random);
      error += std::abs(model.predict({pressure}).slowdown.value / truth(pressure) - 1) / 100;
    }
    EXPECT_LT(error, 0.02);
    EXPECT_THAT(Model::held_out_error(data), AllOf(testing::Gt(0.005), testing::Lt(0.015)));
  }
}

TEST(Model, FindsNoEffectWhereThereIsNone) {
  int found = 0;
  for (unsigned seed = 1; seed <= 8; ++seed) {
    const Model model{
        observations(synthetic_profile([](const Pressure&) { return 1; }, 0.05, seed), 0, Measure::mean)};
    found += model.predict({model.seen()}).slowdown.value != 1 ? 1 : 0;
  }
  EXPECT_EQ(found, 0);
}

TEST(Model, LearnsPressureLoadAndCoresFromHistoryWithOutliers) {
  Profile history{.has_tasks = true, .is_history = true, .subjects = {"control"}};
  std::mt19937 random{3};
  std::uniform_real_distribution draw;
  for (int i = 0; i < 300; ++i) {
    colocation::Window window{.cores = 1 << (i % 3)};
    for (double& reading : window.reading) reading = 1000 * (1 + std::max(1.5 * draw(random) - 0.5, 0.0));
    const double load = 50 + 100 * draw(random);
    const double time = (0.6 + window.reading[at(Resource::tlb)] / 2500) * std::sqrt(load) / window.cores *
                        (i % 20 == 7 ? 3 : 1 + draw(random) / 100);
    window.timings = {colocation::Timing{time, time, load}};
    history.windows.push_back(window);
  }
  const Model model{observations(history, 0, Measure::mean)};
  EXPECT_NEAR(model.predict({only(Resource::tlb, 0.5)}).slowdown.value, 1.2, 0.015);
  EXPECT_NEAR(model.predict({only(Resource::l1, 0.9)}).slowdown.value, 1, 0.005);
  EXPECT_NEAR(model.predict({{}, 140, 4}).slowdown.value / model.predict({{}, 70, 2}).slowdown.value,
              std::sqrt(2) / 2, 0.01);
  EXPECT_THAT(model.predict({{}, 140, 4}).beyond, IsEmpty());
  EXPECT_THAT(model.predict({{}, 500, 8}).beyond,
              ElementsAre(HasSubstr("500 jobs a second is beyond"), HasSubstr("8 cores is beyond")));
}

TEST(Model, SaysSoBeyondWhatItHasSeenAndGoesOnRising) {
  const Model model{observations(synthetic_profile(cache_bound, 0.01), 0, Measure::mean)};
  EXPECT_THAT(model.predict({only(Resource::l3, 0.9)}).beyond, IsEmpty());
  const colocation::Prediction far = model.predict({only(Resource::l3, 3)});
  EXPECT_THAT(far.beyond, ElementsAre(HasSubstr("l3 pressure of 3.00 is beyond")));
  EXPECT_NEAR(far.slowdown.value, 2.5, 0.1);
}

TEST(Sampler, SpendsItsWindowsWhereThereIsAnEffectAndStopsWhenItKnows) {
  const auto points = curves(synthetic_profile(cache_bound, 0.02), 0);
  const auto doses_of = [&](Resource source) {
    return std::ranges::count(points, source,
                              [](const colocation::CurvePoint& point) { return point.dose.source; });
  };
  EXPECT_EQ(doses_of(Resource::l3), 4);
  EXPECT_EQ(doses_of(Resource::disk), 1);
  const auto covers = [](const colocation::CurvePoint& point) {
    const double truth = 1 + point.dose.strength * (point.dose.source == Resource::l3       ? 0.5
                                                    : point.dose.source == Resource::memory ? 0.25
                                                                                            : 0);
    return point.mean.low <= truth && truth <= point.mean.high;
  };
  EXPECT_GE(std::ranges::count_if(points, covers), std::ssize(points) - 2);
  EXPECT_LT(synthetic_profile(cache_bound, 0.001).windows.size(), 100);
}

TEST(Beside, RaisesEachWcetAndFindsThePressureThatTheSetBears) {
  TaskSet set = set_of({periodic("control", 8ms, 10ms)});
  set.tasks[0].locks = {{"state", 8ms}};
  const Profile own = synthetic_profile(cache_bound, 0.005);
  const auto mild =
      colocation::analyze_beside(set, {own, neighbour_with(only(Resource::l3, 0.25))}, {.ideal = true});
  EXPECT_EQ(mild.analysis.plan.verdict, Verdict::schedulable);
  EXPECT_THAT(mild.tasks[0].wcet, AllOf(testing::Gt(8950us), testing::Lt(9150us)));
  EXPECT_EQ(mild.analysis.set.tasks[0].locks[0].length, mild.tasks[0].wcet);
  EXPECT_NEAR(mild.bears.value_or(0), 2, 0.15);
  EXPECT_NEAR(mild.bears_alone[at(Resource::l3)].value_or(0), 0.5, 0.04);
  EXPECT_THAT(mild.notes, IsEmpty());

  // Neighbours add up, and with none the worst that was seen stands in.
  const Profile heavy = neighbour_with(only(Resource::l3, 0.3));
  for (const auto& profiles : {std::vector{own, heavy, heavy}, std::vector{own}})
    EXPECT_EQ(colocation::analyze_beside(set, profiles, {.ideal = true}).analysis.plan.verdict,
              Verdict::unschedulable);
}

TEST(Beside, PressureThatWasNeverSeenIsNotTakenToBeHarmless) {
  const TaskSet set = set_of({periodic("control", 8ms, 10ms)});
  const Profile own = synthetic_profile(cache_bound, 0.005);
  const auto beside = [&](double pressure) {
    return colocation::analyze_beside(set, {own, neighbour_with(only(Resource::tlb, pressure))},
                                      {.ideal = true});
  };
  EXPECT_EQ(beside(0.5).analysis.plan.verdict, Verdict::schedulable);
  EXPECT_EQ(beside(2).analysis.plan.verdict, Verdict::unschedulable);
  EXPECT_LT(beside(2).tasks[0].applied, 2);
  EXPECT_THAT(beside(2).notes, Contains(HasSubstr("tlb pressure of 2.00 is beyond")));
}

TEST(Beside, ProfileWhosePressureMeasuredZeroShowsNothing) {
  const Profile intact = synthetic_profile(cache_bound, 0.005);
  const Profile neighbour = neighbour_with(only(Resource::l3, 0.5));
  Profile without_l3 = intact;
  for (colocation::Window& window : without_l3.windows) window.reading[at(Resource::l3)] = 1000;
  EXPECT_THAT(error_from([&] { colocation::predict(without_l3, {neighbour}); }),
              AllOf(HasSubstr("shows nothing"), HasSubstr("pressure on l3 measured zero")));
  EXPECT_THAT(colocation::predict(without_l3, {neighbour, neighbour_with(only(Resource::l1, 0.5))}).notes,
              ElementsAre(AllOf(HasSubstr("l3 pressure"), HasSubstr("shows nothing"))));
  EXPECT_THAT(colocation::predict(intact, {neighbour_with({})}).notes,
              ElementsAre(HasSubstr("measured zero")));

  Profile empty = intact;
  for (colocation::Window& window : empty.windows) window.reading.fill(1000);
  EXPECT_THAT(error_from([&] { colocation::predict(empty, {}); }), HasSubstr("shows nothing"));
  const TaskSet set = set_of({periodic("control", 1ms, 10ms)});
  EXPECT_THAT(error_from([&] { colocation::analyze_beside(set, {empty}); }), HasSubstr("shows nothing"));
  const colocation::Beside beside = colocation::analyze_beside(set, {empty, neighbour});
  EXPECT_EQ(beside.tasks[0].wcet, 1500us);
  EXPECT_THAT(beside.notes, Contains(HasSubstr("shows nothing")));
}

TEST(Beside, CommandAssumesTheReportersSensitivityAndNamesOtherHardware) {
  const Scratch scratch;
  Profile elsewhere = neighbour_with({});
  elsewhere.hardware.processor = "another";
  const std::string file = scratch.write("robot.yaml", "tasks: [{name: control, period: 10ms, wcet: 6ms}]");
  const Outcome outcome = run({TAKT_COMMAND, "analyze", "--json", "--beside",
                               scratch.write("a", to_json(neighbour_with(only(Resource::l2, 1)))), "--beside",
                               scratch.write("b", to_json(elsewhere)), file});
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["tasks"][0]["wcet_ns"], 12'000'000);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("as sensitive as the reporter"), HasSubstr("don't carry over")));
}

TEST(ProfileFile, ReadsBackAsItWasHoweverItIsSaved) {
  const Scratch scratch;
  Profile profile = merge(synthetic_profile(cache_bound, 0.001), {{"test processor", 4, {}}, {"robot"}});
  profile.pressure = neighbour_with(only(Resource::tlb, 2)).pressure;
  profile.scaling = {{{1, 0.5}, {2, 1}}, {{1 << 30, 1}}};
  const std::string text = to_json(profile);
  std::string wide = "\xff\xfe";
  for (const char c : text) wide += {c, '\0'};
  for (const std::string& saved : {text, "\xef\xbb\xbf" + text + "\r\n", wide})
    EXPECT_TRUE(colocation::load_profile(scratch.write("profile", saved)) == profile);
  EXPECT_THAT(run({TAKT_COMMAND, "predict", scratch.path("profile"), "--beside",
                   scratch.write("n", to_json(neighbour_with(only(Resource::l3, 1))))})
                  .out,
              testing::ContainsRegex("control +\\+(49|50)"));
}

TEST(ProfileFile, DamageIsNamed) {
  const Scratch scratch;
  const auto error_in = [&](const std::string& text) {
    return error_from([&] { colocation::load_profile(scratch.write("p", text)); });
  };
  nlohmann::json document = nlohmann::json::parse(to_json(synthetic_profile(cache_bound, 0.001)));
  EXPECT_THAT(error_in(document.dump().substr(0, 500)), HasSubstr("p: this is not a whole profile"));
  EXPECT_THAT(error_in("[]"), HasSubstr("this is not a profile"));
  document["windows"][3]["timings"] = nlohmann::json::array();
  EXPECT_THAT(error_in(document.dump()), HasSubstr("one timing for each subject"));
  document["version"] = 2;
  EXPECT_THAT(error_in(document.dump()), HasSubstr("has version 2"));
}

TEST(ProfileFile, StoredVersionOneOpens) {
  const Profile profile = colocation::load_profile(source_path("tests/data/stored/version1.profile"));
  EXPECT_THAT(profile.subjects, ElementsAre("control", "estimate", "plan"));
  EXPECT_EQ(profile.windows.size(), 5);
  EXPECT_EQ(profile.windows[0].timings[2].value_or(colocation::Timing{}).mean, 4430212.5);
}

}  // namespace
}  // namespace takt::test
