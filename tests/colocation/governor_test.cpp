#include <takt/colocate.hpp>

#include "govern/resctrl.hpp"
#include "govern/spread.hpp"
#include "support/common.hpp"

namespace takt::test {
namespace {

using colocation::Governor;
using colocation::Sign;
using testing::Pair;

/// A task whose use rises with the level, and shows it one look late.
struct Plant {
  struct Stretch {
    double level = 0;  ///< The mean.
    double least = 1;
    double most = 0;
    int misses = 0;
  };

  Stretch run(Duration length) {
    Stretch seen;
    const auto looks = length / 20ms;
    for (int look = 0; look < looks; ++look) {
      double use = alone + harm * std::exchange(earlier, level) + noise * std::normal_distribution{}(random);
      if (std::bernoulli_distribution{spikes}(random)) use = 2;
      const Sign sign{use, use > 1};
      level = governor.update(20ms, {&sign, 1});
      seen = {seen.level + level / static_cast<double>(looks), std::min(seen.least, level),
              std::max(seen.most, level), seen.misses + (sign.missed ? 1 : 0)};
    }
    return seen;
  }

  double alone = 0.5;
  double harm = 0;
  double noise = 0;
  double spikes = 0;
  Governor governor{1, 10ms};
  double level = 0;
  double earlier = 0;
  std::mt19937 random{1};
};

TEST(Governor, GivesEverythingWhereThereAreNoTasks) { EXPECT_EQ((Governor{0, 0ns}.update(0ns, {})), 1); }

TEST(Governor, LearnsWhileFrozenAndThenGivesHarmlessWorkEverything) {
  for (const double alone : {0.1, 0.5, 0.95}) {
    Plant plant{.alone = alone};
    EXPECT_EQ(plant.run(200ms).most, 0);
    plant.run(1s);
    EXPECT_EQ(plant.run(10s).least, 1) << alone;
  }
}

TEST(Governor, SettlesBelowTheLimitWithoutAMissOrAnOscillation) {
  for (const double harm : {0.6, 1.0, 2.0}) {
    Plant plant{.harm = harm};
    EXPECT_EQ(plant.run(3s).misses, 0);
    const Plant::Stretch settled = plant.run(60s);
    EXPECT_EQ(settled.misses, 0);
    EXPECT_GT(settled.level, 0.45 * 0.5 / harm);
    EXPECT_LT(settled.most - settled.least, 0.05) << harm;
  }
}

TEST(Governor, FreezesAtOnceAfterAStepAndComesBackWhenItIsOver) {
  Plant plant;
  plant.run(5s);
  plant.harm = 2;
  EXPECT_EQ(plant.run(20ms).most, 0);
  EXPECT_LE(plant.run(30s).misses, 4);
  EXPECT_EQ(plant.run(30s).misses, 0);
  plant.harm = 0;
  plant.run(40s);
  EXPECT_EQ(plant.run(5s).least, 1);
}

TEST(Governor, NoiseCostsNeitherMissesNorMuchWork) {
  Plant harmless{.noise = 0.05};
  harmless.run(2s);
  EXPECT_GT(harmless.run(120s).level, 0.98);
  Plant harmful{.harm = 1, .noise = 0.04};
  const Plant::Stretch seen = harmful.run(120s);
  EXPECT_LE(seen.misses, 1);
  EXPECT_GT(seen.level, 0.2);
}

TEST(Governor, MissesThatTheTasksHaveAloneDoNotStarveTheWork) {
  double level = 0;
  for (unsigned seed = 0; seed < 10; ++seed) {
    Plant plant{.spikes = 0.02, .random = std::mt19937{seed}};
    plant.run(30s);
    level += plant.run(120s).level / 10;
  }
  EXPECT_GT(level, 0.85);
}

TEST(Governor, WorkThatCannotBeBorneStaysFrozen) {
  Plant plant{.harm = 100};
  plant.run(120s);
  EXPECT_LE(plant.run(120s).misses, 10);
  Plant overloaded{.alone = 1.5};
  EXPECT_EQ(overloaded.run(10s).most, 0);
}

TEST(Spread, FillsFreeCoresFirstAndClearsThoseThatAreWithdrawn) {
  const std::vector<colocation::Site> sites{{0}, {1}, {3, true}};
  EXPECT_THAT(colocation::spread({{10, 0, true}, {11, 1, true}}, sites), IsEmpty());
  EXPECT_THAT(colocation::spread({{10, 0, true}, {11, 1, true}, {12, 1, true}}, sites),
              ElementsAre(Pair(11, 2)));
  EXPECT_THAT(colocation::spread({{10, 0, true}, {11, 3, true}}, sites), ElementsAre(Pair(11, 1)));
  EXPECT_THAT(colocation::spread({{10, 2, false}, {11, 3, false}}, sites), ElementsAre(Pair(10, 0)));
}

TEST(Resctrl, BatchWorkGetsAShareOfTheWaysAndTheBandwidth) {
  const std::string whole = "    L3:0=7ff;1=ff0\n    MB:0=100;1= 80";
  EXPECT_EQ(colocation::scale_schemata(whole, 1), "L3:0=ff;1=3f0\nMB:0=100;1=80\n");
  EXPECT_EQ(colocation::scale_schemata(whole, 0.01), "L3:0=3;1=30\nMB:0=10;1=8\n");
}

}  // namespace
}  // namespace takt::test
