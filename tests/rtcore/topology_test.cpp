#include "host/topology.hpp"

#include "linux/procfs.hpp"
#include "support/common.hpp"

namespace takt::test {
namespace {

std::vector<int> four_apart(int core) { return {(core + 4) % 8}; }
CoreSpeed get_equal_speed(int /*core*/) { return {}; }

TEST(Topology, ChoiceAvoidsCoreZeroAndSiblings) {
  const std::vector all{0, 1, 2, 3, 4, 5, 6, 7};
  EXPECT_THAT(rank_cores(all, {}, {}, four_apart, get_equal_speed), ElementsAre(7, 6, 5, 4, 3, 2, 1, 0));
  EXPECT_THAT(rank_cores(all, {2}, {3}, four_apart, get_equal_speed), ElementsAre(2, 5, 3, 7, 6, 4, 1, 0));
  EXPECT_THAT(
      rank_cores(
          {0, 1, 2, 3, 4, 5}, {}, {}, [](int core) { return std::vector{core ^ 1}; }, get_equal_speed),
      ElementsAre(5, 3, 4, 2, 1, 0));
}

TEST(Topology, ChoicePrefersTheFastestCores) {
  const auto get_no_siblings = [](int /*core*/) { return std::vector<int>{}; };
  const std::vector all{0, 1, 2, 3, 4, 5};
  EXPECT_THAT(
      rank_cores(all, {}, {}, get_no_siblings, [](int core) { return CoreSpeed{core < 3 ? 1024 : 446}; }),
      ElementsAre(2, 1, 5, 4, 3, 0));
  EXPECT_THAT(
      rank_cores(all, {4}, {}, get_no_siblings,
                 [](int core) { return CoreSpeed{.max_frequency_khz = core < 3 ? 4'700'000 : 3'500'000}; }),
      ElementsAre(4, 2, 1, 5, 3, 0));
}

TEST(Topology, ReadsTheKernelsLists) {
  EXPECT_THAT(parse_core_list("0-2,5,7-8"), ElementsAre(0, 1, 2, 5, 7, 8));
  EXPECT_THAT(parse_core_list(""), IsEmpty());
}

}  // namespace
}  // namespace takt::test
