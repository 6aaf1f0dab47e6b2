#include "solve/shares.hpp"

#include <algorithm>

namespace takt::placement {

Shares share_out(const Layout& layout, std::uint32_t host) {
  const Problem& problem = layout.problem;
  const Layout::Load& load = layout.load_of(host);
  Shares shares;
  for (const std::size_t job : load.jobs) shares.options.push_back(problem.floor(job, host));
  if (problem.is_proportional) return shares;
  const std::vector<Option> floors = shares.options;
  // A resource of which there is enough for all wishes costs next to nothing.
  const auto price = [](std::int64_t wish, std::int64_t free) {
    return (wish > free ? 1 : 1e-3) / static_cast<double>(std::max<std::int64_t>(free, 1));
  };
  const double per_core = price(load.wish.cores, load.free.cores);
  const double per_byte = price(load.wish.memory, load.free.memory);
  for (Amount free = load.free;;) {
    struct {
      double yield = 0;
      double gain = 0;
      std::size_t place = 0;
      const Option* option = nullptr;
    } best;
    for (std::size_t place = 0; const std::size_t job : load.jobs) {
      const Option& now = shares.options[place];
      for (const Option& option : problem.items[job].options) {
        const Amount more = option.amount - now.amount;
        if (option.speed <= now.speed || !more.fits_in(free)) continue;
        const double gain =
            problem.cluster.jobs[job].priority * (option.speed - now.speed) / floors[place].speed;
        const double cost =
            per_core * static_cast<double>(more.cores) + per_byte * static_cast<double>(more.memory);
        if (const double yield = gain / std::max(cost, 1e-12); yield > best.yield)
          best = {yield, gain, place, &option};
      }
      ++place;
    }
    if (best.option == nullptr) return shares;
    free -= best.option->amount - shares.options[best.place].amount;
    shares.options[best.place] = *best.option;
    shares.gain += best.gain;
  }
}

}  // namespace takt::placement
