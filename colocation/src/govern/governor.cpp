#include <algorithm>
#include <cmath>

#include <takt/colocate.hpp>

namespace takt::colocation {
namespace {

using namespace std::chrono_literals;

// Shares of its room that a task has lost.
constexpr double kCalm = 0.5;
constexpr double kWarning = 0.75;

constexpr double kLeastLevel = 0.01;
constexpr double kFirstLevel = 0.1;
constexpr Duration kLeastPatience = 250ms;
constexpr Duration kMostPatience = 32s;

}  // namespace

Governor::Governor(std::size_t tasks, Duration longest_period)
    : usual_(tasks),
      step_{std::clamp<Duration>(longest_period, 30ms, 1s)},
      frozen_for_{tasks == 0 ? 0ms : std::max<Duration>(2 * step_, 300ms)},
      level_{tasks == 0 ? 1 : kFirstLevel} {}

double Governor::update(Duration passed, std::span<const Sign> signs) {
  const double risk = risk_of(signs);
  settling_ -= passed;
  if (frozen_for_ > 0ns) {
    // The jobs that end first began beside the work.
    if (settling_ < 0ns) learn(passed, signs, risk >= kWarning);
    frozen_for_ = std::max<Duration>(frozen_for_ - passed, risk >= 1 ? 2 * step_ : 0ns);
    return frozen_for_ > 0ns ? 0 : level_;
  }

  // A standard error above what was seen, but at most a tenth of all looks.
  const double usual_rate =
      std::min((quiet_troubles_ + std::sqrt(quiet_troubles_)) / std::max(quiet_seconds_, 0.3), 5.0);
  excuses_ = std::min(excuses_ + 1.1 * usual_rate * in_seconds(passed), 6.0);
  if (risk < kCalm) {
    grow(passed, 1 - std::max(risk, 0.0) / kCalm);
  } else if (risk >= kWarning && excuses_ >= 1) {
    --excuses_;
  } else if (risk >= 1 || (risk >= kWarning && settling_ < 0ns)) {
    cut_back(risk >= 1 || level_ <= kLeastLevel);
  }
  return frozen_for_ > 0ns ? 0 : level_;
}

double Governor::risk_of(std::span<const Sign> signs) const {
  double risk = 0;
  for (std::size_t i = 0; i < std::min(signs.size(), usual_.size()); ++i) {
    const double usual = std::min(usual_[i].value_or(0), 0.98);
    risk = std::max(risk, signs[i].missed ? 1 : (signs[i].use.value_or(0) - usual) / (1 - usual));
  }
  return risk;
}

void Governor::learn(Duration passed, std::span<const Sign> signs, bool is_troubled) {
  const double kept = std::max(1 - in_seconds(passed) / 60, 0.0);
  const bool knows_all = std::ranges::all_of(usual_, [](const auto& usual) { return usual.has_value(); });
  const bool has_missed = std::ranges::any_of(signs, &Sign::missed);
  quiet_seconds_ = quiet_seconds_ * kept + in_seconds(passed);
  quiet_troubles_ = quiet_troubles_ * kept + (has_missed || (is_troubled && knows_all) ? 1 : 0);
  for (std::size_t i = 0; i < std::min(signs.size(), usual_.size()); ++i) {
    const std::optional<double> use = signs[i].use;
    if (!use || *use >= 1) continue;
    const double before = usual_[i].value_or(*use);
    usual_[i] = before + 0.2 * (*use - before);
  }
}

void Governor::cut_back(bool freezes) {
  ++cutbacks_;
  patience_ = std::clamp<Duration>(2 * patience_, kLeastPatience, kMostPatience);
  ceiling_ = std::max(0.9 * level_, kLeastLevel);
  // Work that can't be borne at all stays frozen for most of the time.
  if (freezes) frozen_for_ = std::max<Duration>(4 * step_, level_ <= kLeastLevel ? patience_ : patience_ / 8);
  // If the last cut was not enough, it starts over.
  level_ = std::max(freezes ? std::min(level_ / 2, calm_ < 2 * step_ ? kFirstLevel : 1) : 0.75 * level_,
                    kLeastLevel);
  settling_ = step_;
  calm_ = 0ns;
}

void Governor::grow(Duration passed, double room) {
  calm_ += passed;
  if (settling_ > 0ns) return;
  settling_ = step_;
  if (calm_ > patience_) ceiling_ = std::min(ceiling_ + 0.01, 1.0);
  // With excuses to spare, the trouble that made it patient was not the work's doing.
  if (calm_ > 2 * patience_ || excuses_ >= 3) {
    patience_ /= 2;
    calm_ = std::min(calm_, patience_);
  }
  // Effects show late, so the steps get smaller as the room does.
  level_ = std::min(level_ + 0.005 + 0.045 * room * room, ceiling_);
}

}  // namespace takt::colocation
