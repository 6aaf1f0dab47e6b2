#pragma once

#include <takt/detail/relaxed.hpp>
#include <takt/detail/server_rules.hpp>
#include <takt/service.hpp>

#include "linux/futex.hpp"
#include "stand_in/burner.hpp"
#include "stand_in/stand_in_sections.hpp"

namespace takt {

/// Runs a server's `load`: the same jobs as the simulator's, for the same seed.
class StandInService final : public Service {
 public:
  StandInService(const Executor& owner, const ServerSpec& server, std::uint64_t seed, std::size_t index)
      : fresh_{server, seed, index},
        arrivals_{fresh_},
        sections_{owner, server.locks, server.load.value_or(ServerLoad{}).work.value_or(Work{}).least} {}

  void begin(TimePoint epoch, TimePoint end) override {
    arrivals_ = fresh_;
    epoch_ = epoch;
    last_ = end - epoch - Duration{1};
  }

  std::optional<Served> run_job(TimePoint now) override {
    admit(now);
    if (arrivals_.size() == 0) return std::nullopt;
    const auto [posted, work] = arrivals_.front();
    const auto burn = [&](Duration length) { burner_.burn(length, [&] { return ending.load(); }); };
    burn(work - sections_.length());
    sections_.run(burn);
    // Under `step`, time stands still.
    admit(epoch_ == TimePoint{} ? now : Clock::now());
    if (ending) return std::nullopt;
    arrivals_.pop();
    unfinished_.set(arrivals_.size());
    return Served{epoch_ + posted};
  }

  bool poll() override { return false; }

  void wait(TimePoint limit) override {
    const std::uint32_t seen = wakes_.load();
    if (!ending)
      wakes_.wait(seen, arrivals_.next() > last_ ? limit : std::min(limit, epoch_ + arrivals_.next()));
  }

  void wake() noexcept override { wakes_.bump(); }

  void describe(ServerReport& report, std::vector<std::string>& /*notes*/) const override {
    report.unfinished = unfinished_.get();
    report.refused = refused_.get();
  }

  [[nodiscard]] bool is_stand_in() const override { return true; }

 private:
  void admit(TimePoint now) {
    arrivals_.admit(std::min(now - epoch_, last_));
    unfinished_.set(arrivals_.size());
    refused_.set(arrivals_.refused());
  }

  detail::Arrivals fresh_;
  detail::Arrivals arrivals_;
  StandInSections sections_;
  TimePoint epoch_;
  Duration last_{};
  Burner burner_;
  Futex wakes_;
  detail::Relaxed<std::uint64_t> unfinished_;
  detail::Relaxed<std::uint64_t> refused_;
};

}  // namespace takt
