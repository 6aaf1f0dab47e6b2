#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include <takt/interference.hpp>

#include "json.hpp"
#include "json_file.hpp"
#include "show/estimate.hpp"

namespace takt::colocation {
namespace {

using Stored = nlohmann::json;

constexpr int kProfileVersion = 1;

void insist(bool holds, const char* otherwise) {
  if (!holds) throw std::invalid_argument{otherwise};
}

double amount_in(const Stored& json) {
  const double value = json;
  insist(value >= 0 && value < 1e18, "a number is negative or too large");
  return value;
}

Json window_json(const Window& window) {
  Json json{{"reading", window.reading}, {"cores", window.cores}, {"timings", Json::array()}};
  if (window.dose) json.update({{"source", word(window.dose->source)}, {"strength", window.dose->strength}});
  for (const std::optional<Timing>& timing : window.timings)
    json["timings"].push_back(timing ? Json{timing->mean, timing->tail, timing->load, timing->cpi} : Json{});
  return json;
}

Window read_window(const Stored& json, std::size_t subjects) {
  Window window{.cores = json.at("cores")};
  for (std::size_t r = 0; r < kResources; ++r) window.reading[r] = amount_in(json.at("reading").at(r));
  if (json.contains("source")) {
    const auto known = words(Resource{});
    const auto* const found = std::ranges::find(known, json["source"].get<std::string>());
    insist(found != known.end(), "a window has an unknown source");
    window.dose = {static_cast<Resource>(found - known.begin()), amount_in(json.at("strength"))};
  }
  for (const Stored& timing : json.at("timings")) {
    window.timings.emplace_back();
    if (timing.is_null()) continue;
    const Timing read{amount_in(timing.at(0)), amount_in(timing.at(1)), amount_in(timing.at(2)),
                      amount_in(timing.at(3))};
    insist(read.mean > 0 && read.tail > 0, "a time is zero");
    window.timings.back() = read;
  }
  insist(window.timings.size() == subjects, "a window does not have one timing for each subject");
  return window;
}

std::vector<std::pair<std::uint64_t, double>> read_speeds(const Stored& json) {
  std::vector<std::pair<std::uint64_t, double>> points;
  for (const Stored& point : json) points.emplace_back(amount_in(point.at(0)), amount_in(point.at(1)));
  insist(std::ranges::is_sorted(points), "the speeds are out of order");
  return points;
}

Profile read_profile(const Stored& json) {
  const Stored& hardware = json.at("hardware");
  Profile profile{{hardware.at("processor"), hardware.at("cores"), hardware.at("caches")},
                  json.at("command"),
                  json.at("has_tasks"),
                  json.at("history")};
  for (const Stored& subject : json.at("subjects")) profile.subjects.push_back(subject.at("name"));
  insist(profile.subjects.size() <= kMostSubjects, "it has more than 1000 subjects");
  for (const Stored& window : json.at("windows"))
    profile.windows.push_back(read_window(window, profile.subjects.size()));
  if (const Stored& caused = json.at("pressure"); !caused.is_null()) {
    auto& pressure = profile.pressure.emplace();
    for (std::size_t r = 0; r < kResources; ++r) {
      const Stored& one = caused.at(std::string{words(Resource{})[r]});
      pressure[r] = {amount_in(one.at("value")), amount_in(one.at("low")), amount_in(one.at("high"))};
    }
  }
  profile.scaling = {read_speeds(json.at("scaling").at("cores")),
                     read_speeds(json.at("scaling").at("memory"))};
  json.at("notes").get_to(profile.notes);
  return profile;
}

Json subject_json(const Profile& profile, std::size_t subject) {
  Json points = Json::array();
  for (const CurvePoint& point : curves(profile, subject))
    points.push_back({{"source", word(point.dose.source)},
                      {"strength", point.dose.strength},
                      {"windows", point.windows},
                      {"mean", estimate_json(point.mean)},
                      {"tail", estimate_json(point.tail)}});
  return {{"name", profile.subjects[subject]},
          {"noise", noise(profile, subject, Measure::mean)},
          {"curves", points}};
}

}  // namespace

Profile load_profile(const std::filesystem::path& file) {
  return read_stored(file, "profile", kProfileVersion, read_profile);
}

std::string to_json(const Profile& profile) {
  const auto& [processor, cores, caches] = profile.hardware;
  Json json{{"format", "takt profile"},
            {"version", kProfileVersion},
            {"hardware", {{"processor", processor}, {"cores", cores}, {"caches", caches}}},
            {"command", profile.command},
            {"has_tasks", profile.has_tasks},
            {"history", profile.is_history},
            {"notes", profile.notes},
            {"pressure", nullptr},
            {"scaling", {{"cores", profile.scaling.cores}, {"memory", profile.scaling.memory}}},
            {"subjects", Json::array()},
            {"windows", Json::array()}};
  for (std::size_t r = 0; profile.pressure && r < kResources; ++r)
    json["pressure"][std::string{words(Resource{})[r]}] = estimate_json((*profile.pressure)[r]);
  for (std::size_t subject = 0; subject < profile.subjects.size(); ++subject)
    json["subjects"].push_back(subject_json(profile, subject));
  for (const Window& window : profile.windows) json["windows"].push_back(window_json(window));
  return dump(json, -1);
}

std::string name_of(const Profile& profile) {
  return profile.command.empty() ? "running executors" : fmt::format("{}", fmt::join(profile.command, " "));
}

Profile merge(const Profile& earlier, Profile later) {
  if (earlier.hardware != later.hardware || earlier.command != later.command)
    throw Error{Error::Kind::input, "the earlier profile is of another command or machine"};
  if (!later.pressure) later.pressure = earlier.pressure;
  if (later.scaling.cores.empty()) later.scaling = earlier.scaling;
  if (earlier.windows.empty()) return later;
  if (later.subjects.empty()) {
    later.has_tasks = earlier.has_tasks;
    later.is_history = earlier.is_history;
    later.subjects = earlier.subjects;
  }
  if (later.is_history != earlier.is_history)
    throw Error{Error::Kind::input, "only one of the two profiles is a history, so they can't be added up"};
  if (later.subjects != earlier.subjects)
    throw Error{Error::Kind::input, "the earlier profile has other tasks"};
  later.windows.insert(later.windows.begin(), earlier.windows.begin(), earlier.windows.end());
  return later;
}

}  // namespace takt::colocation
