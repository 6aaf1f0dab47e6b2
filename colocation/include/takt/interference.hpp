#pragma once

#include <takt/print.hpp>
#include <takt/profile.hpp>

/// Predicts slowdowns from profiles. Link `takt::colocation`.
namespace takt::colocation {

struct Conditions {
  Pressure pressure{};
  std::optional<double> load{};  ///< Jobs a second. Default: as usual in the data.
  std::optional<double> cores{};
};

struct Observation {
  Pressure pressure{};
  double load = 1;
  double cores = 1;
  double time = 1;  ///< In any unit.
};

struct Prediction {
  Estimate slowdown{1, 1, 1};  ///< The time, over that with no pressure at the usual load and cores.
  /// A sentence for each condition that is beyond the data. There the effect is taken to grow in proportion.
  std::vector<std::string> beyond{};
};

/// The logarithm of a time, as a sum of rising ramps in each pressure and of lines in the logarithms of load
/// and cores. It keeps only the terms that the data bear out, and outliers count little.
class Model {
 public:
  explicit Model(const std::vector<Observation>& data);

  [[nodiscard]] Prediction predict(const Conditions& conditions) const;

  /// The mean relative error on data that it was not fitted to, by five-fold cross-validation.
  [[nodiscard]] static double held_out_error(const std::vector<Observation>& data);

  /// The most of each pressure in the data.
  [[nodiscard]] const Pressure& seen() const { return seen_; }

  /// How much more the reporter is slowed by each than by the most in the data and a small margin.
  [[nodiscard]] Pressure unseen_part(Pressure pressure) const;

  struct Term {
    std::size_t input = 0;  ///< A resource, or after those the load and the cores.
    double from = 0;
    double to = 0;
  };

 private:
  struct Range {
    double least = 1;
    double usual = 1;
    double most = 1;
  };

  using Inputs = std::array<double, kResources + 2>;

  [[nodiscard]] Inputs inputs_of(const Conditions& conditions) const;

  Pressure seen_{};
  Range load_;
  Range cores_;
  std::vector<Term> terms_;
  std::vector<double> weights_;     ///< The constant's, then each term's.
  std::vector<double> covariance_;  ///< Of the weights.
  double hidden_ = 0;               ///< An effect that is too small for the data to show.
};

enum class Measure { mean, tail };

std::vector<Observation> observations(const Profile& profile, std::size_t subject, Measure measure);

/// The mean relative difference between a quiet window and those around it.
double noise(const Profile& profile, std::size_t subject, Measure measure);

struct CurvePoint {
  Dose dose{};
  Pressure pressure{};
  std::size_t windows = 0;
  Estimate mean{};  ///< Slowdowns.
  Estimate tail{};
};

/// By source, then by strength.
std::vector<CurvePoint> curves(const Profile& profile, std::size_t subject);

/// For `takt place`, where jobs have cores of their own and share only the last cache and the memory: the
/// pressure that it causes there, and the share of its speed that its most sensitive subject loses to a
/// pressure of 1.
std::pair<double, double> shared_interference(const Profile& profile);

/// A task set among neighbours.
struct Beside {
  struct Raised {
    std::string task{};
    Duration declared{};
    Duration wcet{};
    double expected = 1;  ///< The slowdown of its mean.
    double applied = 1;   ///< The upper end of the interval for its mean or its tail, whichever is higher.
    bool is_profiled = false;
  };

  Analysis analysis{};  ///< Of the set with each wcet and section raised. Its remedies edit the declared set.
  Pressure pressure{};
  std::vector<Raised> tasks{};
  /// The multiple of that pressure that the set bears. Empty if it fails with none.
  std::optional<double> bears{};
  /// Likewise the most on each resource alone, looked for only as far as the profiles have seen.
  std::array<std::optional<double>, kResources> bears_alone{};
  Pressure searched{};
  std::vector<std::string> notes{};

  static constexpr double kMostMultiple = 8;
};

/// Profiles that have tasks of the set give their sensitivity, and the others are its neighbours. A task with
/// no profile is taken to be as sensitive as the reporter. With no neighbour, the pressure is the most that
/// was seen.
Beside analyze_beside(const TaskSet& set, const std::vector<Profile>& profiles,
                      const AnalysisOptions& options = {});

std::ostream& operator<<(std::ostream& out, const Beside& beside);
std::string to_json(const Beside& beside);

/// Each subject of a profile among neighbours.
struct Outlook {
  struct Row {
    std::string subject{};
    Prediction mean{};
    Prediction tail{};
    double error = 0;  ///< Of the mean's model, held out.
    double noise = 0;
  };
  std::vector<Row> rows{};
  std::vector<std::string> notes{};
};

/// The neighbours' pressure is added to that of `conditions`. Throws if the profile saw no pressure on any
/// resource that is pressed, since it then shows nothing.
Outlook predict(const Profile& victim, const std::vector<Profile>& neighbours, Conditions conditions = {});

std::ostream& operator<<(std::ostream& out, const Outlook& outlook);
std::string to_json(const Outlook& outlook);

}  // namespace takt::colocation
