#include "linux/scheduling.hpp"
#include "support/common.hpp"
#include "support/warnings.hpp"

namespace takt::test {
namespace {

TaskSet with_locks(const std::string& tasks) {
  return parse(
      "platform: {scheduler: none}\nslow: &slow {period: 1s, deadline: 1min, wcet: 100ms}\ntasks:\n" + tasks);
}

TEST(NamedLock, RunReportsSectionsThatAreTooLongOrNotDeclared) {
  const Warnings warnings;
  Executor executor{
      with_locks("- {<<: *slow, name: long, locks: {state: 100us, map: 50ms}}\n- {<<: *slow, name: sly}")};
  executor.on("long", [&] {
    std::scoped_lock{executor.mutex("map")};  // NOLINT(bugprone-unused-raii)
    const std::scoped_lock guard{executor.mutex("state")};
    for (const Duration end = cpu_time() + 3ms; cpu_time() < end;) {
    }
  });
  executor.on("sly", [&] { const std::scoped_lock guard{executor.mutex("map")}; });
  const Report report = executor.run_for(1ms);
  EXPECT_EQ(report.locks[0].overlong, 1);
  EXPECT_GE(report.locks[0].longest_hold, 3ms);
  EXPECT_EQ(report.locks[1].taken, 2);
  EXPECT_EQ(report.locks[1].undeclared, 1);
  EXPECT_EQ(report.locks[0].undeclared + report.locks[1].overlong, 0);
  EXPECT_THAT(
      report.notes,
      AllOf(Contains(HasSubstr("Lock state was held for longer than declared in 1 of 1 sections; long used")),
            Contains(HasSubstr("sly took lock map"))));
  EXPECT_THAT(error_from([&] { std::ignore = executor.mutex("mop"); }), HasSubstr("no lock named"));
}

TEST(NamedLock, HolderThatOverstaysIsReportedWhileItDoes) {
  const Warnings warnings;
  Executor executor{with_locks("- {<<: *slow, name: stuck, locks: {state: 100us}}")};
  executor.on("stuck", [&] {
    const std::scoped_lock guard{executor.mutex("state")};
    EXPECT_TRUE(eventually([&] { return !warnings.texts().empty(); }));
  });
  executor.start();
  EXPECT_TRUE(eventually([&] { return executor.report().tasks[0].completed > 0; }));
  EXPECT_THAT(executor.stop().notes, Contains(HasSubstr("stuck has held lock state for")));
}

TEST(NamedLock, DeclaredOrderIsKnownFromTheStart) {
  const Warnings warnings;
  Executor executor{
      with_locks("- {<<: *slow, name: wrong, locks: {map: {section: 50ms, locks: {state: 40ms}}}}")};
  executor.on("wrong", [&] {
    const std::scoped_lock outer{executor.mutex("state")};
    const std::scoped_lock inner{executor.mutex("map")};
  });
  EXPECT_THAT(executor.run_for(1ms).notes, Contains(HasSubstr("wrong took map while it held state")));
}

}  // namespace
}  // namespace takt::test
