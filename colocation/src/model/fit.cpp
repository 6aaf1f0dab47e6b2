#include <fmt/format.h>

#include <Eigen/Cholesky>

#include <takt/error.hpp>
#include <takt/interference.hpp>

#include "model/statistics.hpp"

namespace takt::colocation {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Term = Model::Term;

/// Among a hundred terms with no effect, one passes this in about one fit of a hundred.
constexpr double kLeastT = 3.7;
constexpr std::size_t kMostTerms = 12;

double term_at(const Term& term, double input) {
  return term.input < kResources ? std::clamp(input, term.from, term.to) - term.from : input;
}

/// Ramps between the quartiles of each pressure, and the two lines. `inputs` has a row for each observation.
std::vector<Term> candidate_terms(const MatrixXd& inputs) {
  std::vector<Term> all{{kResources}, {kResources + 1}};
  for (std::size_t r = 0; r < kResources; ++r) {
    std::vector<double> values;
    for (const double value : inputs.col(static_cast<Index>(r))) {
      if (value > 0) values.push_back(value);
    }
    std::vector<double> knots{0};
    for (const double share : {0.25, 0.5, 0.75, 1.0}) {
      if (const double knot = quantile(values, share); knot > knots.back() * 1.1) knots.push_back(knot);
    }
    knots.back() = quantile(values, 1);
    for (std::size_t from = 0; from < knots.size(); ++from) {
      // One observation alone may be an accident.
      if (std::ranges::count_if(values, [&](double value) { return value > knots[from]; }) < 2) break;
      for (std::size_t to = from + 1; to < knots.size(); ++to) all.push_back({r, knots[from], knots[to]});
    }
  }
  return all;
}

struct Solution {
  VectorXd weights;
  MatrixXd inverse;  ///< Of the normal equations.
  VectorXd errors;
  double squares = 0;
  double variance = 0;

  [[nodiscard]] double t_of(Index column) const {
    return weights[column] / std::sqrt(std::max(variance * inverse(column, column), 1e-300));
  }
};

/// Weighted least squares over a constant and a changing choice of terms.
class Regression {
 public:
  Regression(MatrixXd inputs, VectorXd logs)
      : inputs_{std::move(inputs)},
        logs_{std::move(logs)},
        trust_{VectorXd::Ones(logs_.size())},
        design_{MatrixXd::Ones(logs_.size(), 1)} {
    for (const Term& term : candidate_terms(inputs_)) {
      Candidate& candidate = candidates_.emplace_back(Candidate{term});
      for (Index row = 0; row < logs_.size(); ++row) {
        if (const double value = value_of(term, row); value != 0) candidate.values.emplace_back(row, value);
      }
    }
  }

  [[nodiscard]] const std::vector<Term>& terms() const { return terms_; }

  void choose(std::vector<Term> terms) {
    terms_ = std::move(terms);
    design_.setOnes(logs_.size(), std::ssize(terms_) + 1);
    for (Index column = 1; const Term& term : terms_) {
      for (Index row = 0; row < logs_.size(); ++row) design_(row, column) = value_of(term, row);
      ++column;
    }
  }

  /// Empty if a term is a sum of the others.
  [[nodiscard]] std::optional<Solution> solve() const {
    const MatrixXd trusted = trust_.asDiagonal() * design_;
    const Eigen::LDLT<MatrixXd> normal{MatrixXd{trusted.transpose().lazyProduct(design_)}};
    if (normal.vectorD().minCoeff() <= kDependent * normal.vectorD().maxCoeff()) return std::nullopt;
    Solution solution{{}, normal.solve(MatrixXd::Identity(design_.cols(), design_.cols())), {}};
    solution.weights = solution.inverse.lazyProduct(VectorXd{trusted.transpose().lazyProduct(logs_)});
    solution.errors = logs_ - design_.lazyProduct(solution.weights);
    solution.squares = trust_.dot(solution.errors.cwiseAbs2());
    solution.variance = variance_of(solution.squares, design_.cols());
    return solution;
  }

  /// Huber's estimator, by reweighting until it settles. Returns the scatter that is left.
  double distrust_outliers() {
    double scatter = 0;
    for (int round = 0; round < 8; ++round) {
      const std::optional<Solution> solution = solve();
      if (!solution) break;
      const VectorXd& errors = solution->errors;
      scatter = std::max(deviation({errors.begin(), errors.end()}), 5e-4);
      const VectorXd before =
          std::exchange(trust_, (1.345 * scatter / errors.array().abs().max(1e-12)).min(1));
      if ((trust_ - before).cwiseAbs().maxCoeff() < 0.01) break;
    }
    return scatter;
  }

  /// The term that would be surest if it came in, with its t. What it adds is its part that the chosen terms
  /// don't explain (Frisch and Waugh), so none needs a fit of its own.
  [[nodiscard]] std::pair<double, Term> surest_candidate() const {
    std::pair<double, Term> best{0, {}};
    const std::optional<Solution> solution = solve();
    if (!solution) return best;
    const MatrixXd trusted = (trust_.asDiagonal() * design_).transpose();
    const double scale = trust_.sum();
    VectorXd overlap{design_.cols()};
    for (const auto& [term, values] : candidates_) {
      overlap.setZero();
      double own = 0;
      double pull = 0;
      for (const auto& [row, value] : values) {
        overlap += value * trusted.col(row);
        own += trust_[row] * value * value;
        pull += trust_[row] * value * solution->errors[row];
      }
      const VectorXd explained = solution->inverse.lazyProduct(overlap);
      const double rest = own - overlap.dot(explained);
      if (rest <= kDependent * std::max(own, scale)) continue;
      const double weight = pull / rest;
      const double t = std::abs(weight) *
                       std::sqrt(rest / variance_of(solution->squares - weight * pull, design_.cols() + 1));
      if (t > best.first && (weight > 0 || term.input >= kResources) &&
          no_pressure_helps(solution->weights - weight * explained))
        best = {t, term};
    }
    return best;
  }

 private:
  static constexpr double kDependent = 1e-9;

  struct Candidate {
    Term term;
    std::vector<std::pair<Index, double>> values{};  ///< By row, where it is not zero.
  };

  [[nodiscard]] double value_of(const Term& term, Index row) const {
    return term_at(term, inputs_(row, static_cast<Index>(term.input)));
  }

  /// Below a twentieth of a percent, nothing is worth a term.
  [[nodiscard]] double variance_of(double squares, Index columns) const {
    return std::max(squares / static_cast<double>(std::max<Index>(logs_.size() - columns, 1)), 25e-8);
  }

  [[nodiscard]] bool no_pressure_helps(const VectorXd& weights) const {
    for (Index column = 1; const Term& term : terms_) {
      if (weights[column++] <= 0 && term.input < kResources) return false;
    }
    return true;
  }

  MatrixXd inputs_;
  VectorXd logs_;
  VectorXd trust_;
  std::vector<Candidate> candidates_;
  std::vector<Term> terms_;
  MatrixXd design_;
};

/// Stepwise: the surest term comes in, and one that later terms make needless goes.
void choose_terms(Regression& regression, std::size_t most) {
  for (std::size_t step = 0; step < 2 * kMostTerms && regression.terms().size() < most; ++step) {
    regression.distrust_outliers();
    const auto [t, term] = regression.surest_candidate();
    if (t < kLeastT) return;
    std::vector<Term> terms = regression.terms();
    terms.push_back(term);
    regression.choose(terms);
    const std::optional<Solution> solution = regression.solve();
    for (Index i = 0; solution && i < std::ssize(terms); ++i) {
      if (std::abs(solution->t_of(i + 1)) >= 2) continue;
      terms.erase(terms.begin() + i);
      regression.choose(terms);
      break;
    }
  }
}

}  // namespace

Model::Model(const std::vector<Observation>& data) {
  if (data.empty()) throw Error{Error::Kind::input, "there is nothing to fit a model to"};
  const auto range_of = [&](double Observation::* field) {
    std::vector<double> values(data.size());
    std::ranges::transform(data, values.begin(), field);
    return Range{quantile(values, 0), median(values), quantile(values, 1)};
  };
  load_ = range_of(&Observation::load);
  cores_ = range_of(&Observation::cores);
  MatrixXd inputs{std::ssize(data), kResources + 2};
  VectorXd logs{std::ssize(data)};
  for (Index row = 0; const Observation& seen : data) {
    for (std::size_t r = 0; r < kResources; ++r) seen_[r] = std::max(seen_[r], seen.pressure[r]);
    logs[row] = std::log(seen.time);
    for (Index column = 0; const double input : inputs_of({seen.pressure, seen.load, seen.cores}))
      inputs(row, column++) = input;
    ++row;
  }
  if (!logs.allFinite()) throw Error{Error::Kind::input, "a model needs times above zero"};
  Regression regression{std::move(inputs), logs};
  choose_terms(regression, std::min(kMostTerms, data.size() / 4));
  terms_ = regression.terms();
  // A source has about a twentieth of the data.
  hidden_ = regression.distrust_outliers() / std::sqrt(std::max(static_cast<double>(data.size()) / 20, 1.0));
  const Index size = std::ssize(terms_) + 1;
  const Solution solution =
      regression.solve().value_or(Solution{VectorXd::Zero(size), MatrixXd::Zero(size, size), {}});
  weights_.assign(solution.weights.begin(), solution.weights.end());
  const MatrixXd covariance = solution.variance * solution.inverse;
  covariance_.assign(covariance.data(), covariance.data() + size * size);
}

Model::Inputs Model::inputs_of(const Conditions& conditions) const {
  Inputs inputs{};
  std::ranges::copy(conditions.pressure, inputs.begin());
  const auto log_of = [](std::optional<double> value, const Range& range) {
    return value && *value > 0 && range.usual > 0 && *value != range.usual ? std::log(*value / range.usual)
                                                                           : 0;
  };
  inputs[kResources] = log_of(conditions.load, load_);
  inputs[kResources + 1] = log_of(conditions.cores, cores_);
  return inputs;
}

Pressure Model::unseen_part(Pressure pressure) const {
  for (std::size_t r = 0; r < kResources; ++r)
    pressure[r] = std::max((1 + pressure[r]) / (1 + 1.1 * seen_[r] + 0.05) - 1, 0.0);
  return pressure;
}

Prediction Model::predict(const Conditions& conditions) const {
  const Inputs inputs = inputs_of(conditions);
  const auto value_of = [&](std::size_t term) { return term_at(terms_[term], inputs[terms_[term].input]); };
  Inputs effects{};
  double variance = std::ranges::max(conditions.pressure) > 0 ? hidden_ * hidden_ : 0;
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    effects[terms_[i].input] += weights_[i + 1] * value_of(i);
    for (std::size_t j = 0; j < terms_.size(); ++j)
      variance += value_of(i) * value_of(j) * covariance_[(i + 1) * weights_.size() + j + 1];
  }

  Prediction prediction;
  const Pressure unseen = unseen_part(conditions.pressure);
  double log = effects[kResources] + effects[kResources + 1];
  for (std::size_t r = 0; r < kResources; ++r) {
    log += std::log1p(std::expm1(effects[r]) * (seen_[r] > 0 ? std::max(inputs[r] / seen_[r], 1.0) : 1));
    if (unseen[r] > 0 && seen_[r] <= 0) {
      prediction.beyond.push_back(fmt::format(
          "{} pressure of {:.2f} is beyond the data, which has none and so shows nothing of its effect",
          words(Resource{})[r], inputs[r]));
    } else if (unseen[r] > 0) {
      prediction.beyond.push_back(fmt::format("{} pressure of {:.2f} is beyond the {:.2f} that was seen",
                                              words(Resource{})[r], inputs[r], seen_[r]));
    }
  }
  const auto check = [&](const char* name, std::optional<double> value, const Range& range) {
    if (value && (*value < 0.95 * range.least || *value > 1.05 * range.most))
      prediction.beyond.push_back(fmt::format("{:.3g} {} is beyond the {:.3g} to {:.3g} that were seen",
                                              *value, name, range.least, range.most));
  };
  check("jobs a second", conditions.load, load_);
  check("cores", conditions.cores, cores_);
  const double margin = 2 * std::sqrt(std::max(variance, 0.0));
  prediction.slowdown = {std::exp(log), std::exp(log - margin), std::exp(log + margin)};
  return prediction;
}

double Model::held_out_error(const std::vector<Observation>& data) {
  constexpr std::size_t kFolds = 5;
  double mean = 0;
  for (std::size_t fold = 0; fold < kFolds && data.size() > 1; ++fold) {
    std::vector<Observation> rest;
    for (std::size_t i = 0; i < data.size(); ++i) {
      if (i % kFolds != fold) rest.push_back(data[i]);
    }
    const Model model{rest};
    for (std::size_t i = fold; i < data.size(); i += kFolds) {
      const double time = std::exp(model.weights_[0]) *
                          model.predict({data[i].pressure, data[i].load, data[i].cores}).slowdown.value;
      mean += std::abs(time / data[i].time - 1) / static_cast<double>(data.size());
    }
  }
  return mean;
}

}  // namespace takt::colocation
