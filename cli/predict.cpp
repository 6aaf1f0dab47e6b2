#include <cmath>

#include <takt/interference.hpp>

#include "command.hpp"

namespace takt::cli {

void add_predict(Command command) {
  struct Arguments {
    std::string file;
    std::vector<std::string> beside;
    double load = 0;
    double cores = 0;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add("PROFILE", arguments->file, "The profile of what is slowed");
  command.add("--beside", arguments->beside, "A neighbour's profile. Repeat it");
  command.add("--load", arguments->load, "Jobs a second (as usual in the profile)");
  command.add("--cores", arguments->cores, "How many it has (likewise)");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] {
    const auto given = [](double value) {
      if (!std::isfinite(value) || value < 0)
        throw Error{Error::Kind::input, "--load and --cores must be above zero"};
      return value > 0 ? std::optional{value} : std::nullopt;
    };
    std::vector<colocation::Profile> neighbours(arguments->beside.size());
    std::ranges::transform(arguments->beside, neighbours.begin(), colocation::load_profile);
    print(colocation::predict(colocation::load_profile(arguments->file), neighbours,
                              {{}, given(arguments->load), given(arguments->cores)}),
          arguments->json);
    return kFine;
  });
}

}  // namespace takt::cli
