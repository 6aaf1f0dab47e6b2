#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include <takt/error.hpp>
#include <takt/locks.hpp>

#include "model/observations.hpp"
#include "model/statistics.hpp"

namespace takt::colocation {
namespace {

constexpr std::size_t kFewestObservations = 4;

/// These two can't be busy for more than all of the time.
void saturate(Pressure& pressure) {
  for (const Resource resource : {Resource::cpu, Resource::disk}) {
    double& share = pressure[static_cast<std::size_t>(resource)];
    share = std::min(share, 1.0);
  }
}

void add_pressure(Pressure& sum, const Profile& neighbour) {
  if (!neighbour.pressure)
    throw Error{Error::Kind::input, fmt::format("the profile of \"{}\" does not have the pressure that it "
                                                "causes; measure that with `takt pressure`",
                                                name_of(neighbour))};
  for (std::size_t r = 0; r < kResources; ++r) sum[r] += (*neighbour.pressure)[r].value;
  saturate(sum);
}

void compare_hardware(const Profile& one, const Profile& other, std::vector<std::string>& notes) {
  if (one.hardware == other.hardware) return;
  notes.push_back(
      fmt::format("\"{}\" was measured on {} with {} cores, and \"{}\" on {} with {}; figures don't carry "
                  "over between machines",
                  name_of(one), one.hardware.processor, one.hardware.cores, name_of(other),
                  other.hardware.processor, other.hardware.cores));
}

/// Whether the reporter measured pressure, in `model`'s data, on any resource on which `pressure` is above
/// zero; or on any at all if it is zero everywhere. If not, the model has no term that `pressure` could act
/// on.
bool has_seen_pressure(const Model& model, const Pressure& pressure = {}) {
  const bool is_zero = std::ranges::max(pressure) <= 0;
  for (std::size_t r = 0; r < kResources; ++r) {
    if (model.seen()[r] > 0 && (is_zero || pressure[r] > 0)) return true;
  }
  return false;
}

std::string describe_missing_pressure(const Profile& profile, const Pressure& pressure = {}) {
  std::vector<std::string_view> resources;
  for (std::size_t r = 0; r < kResources; ++r) {
    if (pressure[r] > 0) resources.push_back(words(Resource{})[r]);
  }
  return fmt::format(
      "the profile of \"{}\" shows nothing: while it was taken, the pressure on {} measured zero. Take it "
      "again "
      "with `takt profile`, on an otherwise idle machine and with a longer --for",
      name_of(profile), resources.empty() ? "every resource" : fmt::format("{}", fmt::join(resources, ", ")));
}

/// A real-time job is not kept waiting for a core, and what it waits for besides is not in its wcet.
double as_the_reporter(Pressure pressure) {
  for (const Resource resource : {Resource::cpu, Resource::disk})
    pressure[static_cast<std::size_t>(resource)] = 0;
  return 1 + std::ranges::max(pressure);
}

Duration stretched(Duration time, double factor) {
  return Duration{std::llround(std::min(std::ceil(static_cast<double>(time.count()) * factor),
                                        static_cast<double>(kLongestDuration.count())))};
}

void stretch(std::vector<Section>& sections, double factor) {
  for (Section& section : sections) {
    // Rounding must not make inner sections outgrow theirs.
    Duration spare = section.length;
    for (const Section& inner : section.inner) spare -= inner.length * inner.times;
    stretch(section.inner, factor);
    section.length = stretched(std::max(spare, Duration{}), factor);
    for (const Section& inner : section.inner) section.length += inner.length * inner.times;
  }
}

/// Each task's models, where it has a profile.
class Sensitivity {
 public:
  explicit Sensitivity(const TaskSet& set) : set_{set}, models_(set.tasks.size()) {}

  /// False if the profile has none of the tasks.
  bool add(const Profile& profile) {
    bool is_theirs = false;
    for (std::size_t subject = 0; profile.has_tasks && subject < profile.subjects.size(); ++subject) {
      const auto task = std::ranges::find(set_.tasks, profile.subjects[subject], &Task::name);
      if (task == set_.tasks.end()) continue;
      is_theirs = true;
      const std::vector<Observation> means = observations(profile, subject, Measure::mean);
      if (means.size() < kFewestObservations) continue;
      Model mean_model{means};
      if (!has_seen_pressure(mean_model)) {
        empty_profiles.insert(describe_missing_pressure(profile));
        continue;
      }
      const auto& [mean, tail] = models_[static_cast<std::size_t>(task - set_.tasks.begin())].emplace(
          std::move(mean_model), Model{observations(profile, subject, Measure::tail)});
      for (std::size_t r = 0; r < kResources; ++r) seen[r] = std::max(seen[r], mean.seen()[r]);
    }
    return is_theirs;
  }

  [[nodiscard]] Beside::Raised raise(const Task& task, std::size_t index, const Pressure& pressure,
                                     std::set<std::string>* beyond = nullptr) const {
    Beside::Raised raised{task.name, task.wcet, task.wcet, as_the_reporter(pressure),
                          as_the_reporter(pressure)};
    if (const auto& models = models_[index]) {
      const Prediction mean = models->first.predict({pressure});
      raised.expected = mean.slowdown.value;
      raised.applied = std::max({mean.slowdown.high, models->second.predict({pressure}).slowdown.high, 1.0}) *
                       as_the_reporter(models->first.unseen_part(pressure));
      raised.is_profiled = true;
      if (beyond != nullptr) beyond->insert(mean.beyond.begin(), mean.beyond.end());
    }
    if (!task.is_measured()) raised.wcet = stretched(task.wcet, raised.applied);
    return raised;
  }

  /// `set` has the same tasks as the constructor's, in the same order.
  [[nodiscard]] TaskSet raise_set(TaskSet set, const Pressure& pressure) const {
    for (std::size_t i = 0; Task & task : set.tasks) {
      const Beside::Raised raised = raise(task, i++, pressure);
      task.wcet = raised.wcet;
      stretch(task.locks, raised.applied);
      if (!task.is_measured()) cap_sections(task.locks, task.wcet);
    }
    for (ServerSpec& server : set.servers) stretch(server.locks, as_the_reporter(pressure));
    return set;
  }

  /// The largest multiple of the pressure, up to `most`, under which the set passes. It does under none.
  [[nodiscard]] double bears(const Pressure& pressure, double most, const AnalysisOptions& options) const {
    const auto passes = [&](double multiple) {
      Pressure scaled = pressure;
      for (double& value : scaled) value *= multiple;
      saturate(scaled);
      return analyze(raise_set(set_, scaled), options).verdict == Verdict::schedulable;
    };
    if (passes(most)) return most;
    double least = 0;
    for (int step = 0; step < 9; ++step) (passes((least + most) / 2) ? least : most) = (least + most) / 2;
    return least;
  }

  Pressure seen{};
  std::set<std::string> empty_profiles;  ///< A message for each profile that has tasks but saw no pressure.

 private:
  const TaskSet& set_;
  std::vector<std::optional<std::pair<Model, Model>>> models_;
};

}  // namespace

Beside analyze_beside(const TaskSet& set, const std::vector<Profile>& profiles,
                      const AnalysisOptions& options) {
  validate(set);
  Beside beside;
  Sensitivity sensitivity{set};
  bool has_neighbour = false;
  for (const Profile& profile : profiles) {
    compare_hardware(profiles.front(), profile, beside.notes);
    if (sensitivity.add(profile)) continue;
    add_pressure(beside.pressure, profile);
    has_neighbour = true;
  }
  beside.notes.insert(beside.notes.end(), sensitivity.empty_profiles.begin(),
                      sensitivity.empty_profiles.end());
  if (!has_neighbour) {
    if (std::ranges::max(sensitivity.seen) <= 0 && !sensitivity.empty_profiles.empty())
      throw Error{Error::Kind::input, *sensitivity.empty_profiles.begin()};
    beside.pressure = sensitivity.seen;
    beside.notes.emplace_back(
        "no profile is a neighbour's, so the pressure is the most that was seen on each resource");
  }

  std::set<std::string> beyond;
  for (std::size_t i = 0; i < set.tasks.size(); ++i)
    beside.tasks.push_back(sensitivity.raise(set.tasks[i], i, beside.pressure, &beyond));
  beside.notes.insert(beside.notes.end(), beyond.begin(), beyond.end());
  if (!std::ranges::all_of(beside.tasks, &Beside::Raised::is_profiled))
    beside.notes.emplace_back(
        "tasks with no profile are taken to be as sensitive as the reporter; add the one from `takt profile "
        "-- PROGRAM`");
  const auto raise_set = [&](TaskSet declared) {
    return sensitivity.raise_set(std::move(declared), beside.pressure);
  };
  beside.analysis = examine(raise_set(set), options);
  // The user edits the declared times, and `--beside` raises the edited ones again.
  if (!beside.analysis.advice.remedies.empty())
    beside.analysis.advice.remedies = find_remedies(set, beside.analysis.plan, options, raise_set);

  if (analyze(set, options).verdict != Verdict::schedulable) return beside;
  beside.bears = sensitivity.bears(beside.pressure, Beside::kMostMultiple, options);
  for (std::size_t r = 0; r < kResources; ++r) {
    Pressure alone{};
    alone[r] = beside.searched[r] = std::max(sensitivity.seen[r], beside.pressure[r]);
    if (alone[r] > 0) beside.bears_alone[r] = alone[r] * sensitivity.bears(alone, 1, options);
  }
  return beside;
}

std::pair<double, double> shared_interference(const Profile& profile) {
  constexpr std::array kShared{static_cast<std::size_t>(Resource::l3),
                               static_cast<std::size_t>(Resource::memory)};
  double pressure = 0;
  double sensitivity = 0;
  for (const std::size_t r : kShared)
    pressure = std::max(pressure, profile.pressure ? (*profile.pressure)[r].value : 0);
  for (std::size_t subject = 0; subject < profile.subjects.size(); ++subject) {
    const std::vector<Observation> means = observations(profile, subject, Measure::mean);
    if (means.size() < kFewestObservations) continue;
    Conditions conditions;
    for (const std::size_t r : kShared) conditions.pressure[r] = 1;
    sensitivity = std::max(sensitivity, 1 - 1 / Model{means}.predict(conditions).slowdown.value);
  }
  return {std::min(pressure, 100.0), sensitivity};
}

Outlook predict(const Profile& victim, const std::vector<Profile>& neighbours, Conditions conditions) {
  Outlook outlook;
  for (const Profile& neighbour : neighbours) {
    compare_hardware(victim, neighbour, outlook.notes);
    add_pressure(conditions.pressure, neighbour);
  }
  const bool has_pressure = std::ranges::max(conditions.pressure) > 0;
  if (!has_pressure && !neighbours.empty())
    outlook.notes.emplace_back(
        "the neighbours' pressure measured zero, so their profiles show nothing that slows it");
  std::set<std::string> beyond;
  for (std::size_t subject = 0; subject < victim.subjects.size(); ++subject) {
    const std::vector<Observation> means = observations(victim, subject, Measure::mean);
    if (means.size() < kFewestObservations) continue;
    const Model mean_model{means};
    // A history can show the effect of load and cores without any pressure.
    const bool needs_pressure = has_pressure || !victim.is_history || !(conditions.load || conditions.cores);
    if (needs_pressure && !has_seen_pressure(mean_model, conditions.pressure))
      throw Error{Error::Kind::input, describe_missing_pressure(victim, conditions.pressure)};
    const Prediction mean = mean_model.predict(conditions);
    beyond.insert(mean.beyond.begin(), mean.beyond.end());
    outlook.rows.push_back({victim.subjects[subject], mean,
                            Model{observations(victim, subject, Measure::tail)}.predict(conditions),
                            Model::held_out_error(means), noise(victim, subject, Measure::mean)});
  }
  if (outlook.rows.empty())
    throw Error{
        Error::Kind::input,
        fmt::format(
            "the profile of \"{}\" has too few timings to predict from; measure it with `takt profile`",
            name_of(victim))};
  outlook.notes.insert(outlook.notes.end(), beyond.begin(), beyond.end());
  return outlook;
}

}  // namespace takt::colocation
