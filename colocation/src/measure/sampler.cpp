#include "measure/sampler.hpp"

#include <algorithm>
#include <utility>

#include "model/observations.hpp"

namespace takt::colocation {

std::optional<Dose> find_first_round_dose(const Profile& profile, const std::vector<Resource>& sources) {
  const auto count_windows = [&](Resource source) {
    return std::ranges::count(profile.windows, std::optional{Dose{source}}, &Window::dose);
  };
  const auto source = std::ranges::min_element(sources, {}, count_windows);
  if (source == sources.end() || std::cmp_greater_equal(count_windows(*source), kFirstRounds))
    return std::nullopt;
  return Dose{*source};
}

std::optional<Dose> next_dose(const Profile& profile, const std::vector<Resource>& sources) {
  std::map<Dose, std::size_t> tries;
  for (const Window& window : profile.windows) {
    if (window.dose) ++tries[*window.dose];
  }
  if (const std::optional<Dose> dose = find_first_round_dose(profile, sources)) return dose;

  std::vector<Contrast> subjects;
  subjects.reserve(profile.subjects.size());
  for (std::size_t i = 0; i < profile.subjects.size(); ++i)
    subjects.push_back(contrast_of(profile.windows, i, Measure::mean));
  const auto any_subject = [&](const Dose& dose, auto holds) {
    return std::ranges::any_of(subjects, [&](const Contrast& subject) { return holds(subject.at(dose)); });
  };
  std::optional<Dose> best;
  double most_need = 0;
  for (const Resource source : sources) {
    const bool matters = any_subject(
        {source}, [](const Estimate& slowdown) { return slowdown.low > 1 && slowdown.value > 1.01; });
    for (const double strength : {1.0, 0.5, 0.25, 0.125}) {
      const Dose dose{source, strength};
      const bool is_vague =
          any_subject(dose, [](const Estimate& slowdown) { return slowdown.high > 1.01 * slowdown.value; });
      if ((strength < 1 && !matters) || (!is_vague && tries[dose] >= kFirstRounds)) continue;
      const double need = (matters && strength == 1 ? 2 : 1) / (static_cast<double>(tries[dose]) + 0.5);
      if (need <= most_need) continue;
      most_need = need;
      best = dose;
    }
  }
  return best;
}

}  // namespace takt::colocation
