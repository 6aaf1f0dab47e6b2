#pragma once

#include "run/dispatcher.hpp"
#include "run/session.hpp"

namespace takt {

/// Runs the user's functions in simulated time, on the calling thread.
class Stepper final : public Session {
 public:
  Stepper(const TaskSet& set, Program& program);
  ~Stepper() override;

  void step(Duration duration);

  void request_stop() override {
    if (!over_) program_.stop.request();
  }
  Report wait() override;
  [[nodiscard]] Report report() const override;
  [[nodiscard]] bool is_over() const override { return over_; }
  [[nodiscard]] bool has_hung_job() const override { return false; }
  [[nodiscard]] const Plan& plan() const override { return plan_; }

 private:
  class Jobs;

  const TaskSet& set_;
  Program& program_;
  Plan plan_;
  Failures failures_;
  std::unique_ptr<Jobs> jobs_;
  Duration now_{};
  bool stepping_ = false;
  bool over_ = false;
};

}  // namespace takt
