#pragma once

#include <deque>
#include <map>

#include <takt/profile.hpp>

#include "govern/sites.hpp"
#include "measure/specimen.hpp"

namespace takt::colocation {

/// Pressure from stress-ng, at the least priority on every core, as batch work would be. A cache is dosed by
/// the footprint, and the other sources by the share of the time in which they run.
class Injector {
 public:
  Injector(Hardware hardware, std::vector<Site> sites, fs::path disk);

  /// Whether it has anywhere to run.
  [[nodiscard]] bool has(Resource source) const { return !sites_for(source).empty(); }

  /// Calls `meanwhile` under that dose. Returns the error message if stress-ng rejects the source's options
  /// or has exited; `meanwhile` has then run without the pressure, or not at all.
  [[nodiscard]] std::optional<std::string> apply(const Dose& dose, const std::function<void()>& meanwhile);

 private:
  [[nodiscard]] std::vector<Site> sites_for(Resource source) const;
  [[nodiscard]] std::vector<std::string> options_for(const Dose& dose, std::size_t workers,
                                                     std::size_t all) const;
  [[nodiscard]] std::optional<std::string> check_options(Resource source,
                                                         std::vector<std::string> options) const;
  void start(const Dose& dose, std::deque<Specimen>& crew) const;

  Hardware hardware_;
  std::vector<Site> sites_;
  fs::path disk_;
  std::map<Dose, std::deque<Specimen>> crews_;  ///< Stopped between windows, since they are slow to start.
};

}  // namespace takt::colocation
