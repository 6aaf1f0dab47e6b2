#pragma once

#include <takt/profile.hpp>

namespace takt::colocation {

/// The doses that every profile has: each source at full strength, twice.
inline constexpr std::size_t kFirstRounds = 2;

/// The dose that there is most to learn from. Weaker doses are tried only of sources whose full dose has an
/// effect. Empty once every mean is known to within 1%.
std::optional<Dose> next_dose(const Profile& profile, const std::vector<Resource>& sources);

/// The full dose of the least tried source. Empty once each has had `kFirstRounds` windows.
std::optional<Dose> find_first_round_dose(const Profile& profile, const std::vector<Resource>& sources);

}  // namespace takt::colocation
