// Replays Gavel's trace and Synergy's mix, beside linear-programming bounds from GLPK.
// usage: bench_replay FOLDER, which has gavel/ and synergy/ as docs/performance.md describes.

#include <glpk.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <iostream>
#include <random>

#include <takt/place.hpp>
#include <takt/replay.hpp>

#include "bench.hpp"
#include "linux/procfs.hpp"

namespace {

using namespace bench;
using namespace takt::placement;
using nlohmann::json;

Duration from_seconds(double seconds) { return Duration{std::llround(seconds * 1e9)}; }

struct Column {
  double value = 0;
  std::map<std::size_t, double> uses{};  ///< By row.
};

/// The most value with each row's use at most its limit.
double maximize(const std::vector<double>& limits, const std::vector<Column>& columns) {
  const std::unique_ptr<glp_prob, void (*)(glp_prob*)> problem{glp_create_prob(), glp_delete_prob};
  glp_set_obj_dir(problem.get(), GLP_MAX);
  for (const double limit : limits)
    glp_set_row_bnds(problem.get(), glp_add_rows(problem.get(), 1), GLP_UP, 0, limit);
  for (const Column& column : columns) {
    const int index = glp_add_cols(problem.get(), 1);
    std::vector<int> rows{0};
    std::vector<double> amounts{0};
    for (const auto& [row, amount] : column.uses) {
      rows.push_back(static_cast<int>(row) + 1);
      amounts.push_back(amount);
    }
    glp_set_col_bnds(problem.get(), index, GLP_LO, 0, 0);
    glp_set_obj_coef(problem.get(), index, column.value);
    glp_set_mat_col(problem.get(), index, static_cast<int>(column.uses.size()), rows.data(), amounts.data());
  }
  glp_term_out(GLP_OFF);
  glp_simplex(problem.get(), nullptr);
  return glp_get_obj_val(problem.get());
}

std::string times(double before, double after) { return fmt::format("{:.2f}", before / after); }

/// The work of the jobs over the least GPU time that does it, if each could run with any other at any time.
double packing_ceiling(const Cluster& cluster) {
  std::map<std::string, std::size_t> rows;
  std::vector<double> work;
  for (const Job& job : cluster.jobs) {
    if (rows.try_emplace(job.model, work.size()).second) work.push_back(0);
    work[rows[job.model]] += ratio(job.work.value_or(0s), 1h);
  }
  std::vector<Column> columns;
  for (const auto& [gpu, models, speeds] : cluster.pairs) {
    if (!rows.contains(models[0]) || !rows.contains(models[1])) continue;
    Column& column = columns.emplace_back(Column{speeds[0] + speeds[1] - 1});
    for (std::size_t side = 0; side < 2; ++side) column.uses[rows[models[side]]] += speeds[side];
  }
  const double all = std::accumulate(work.begin(), work.end(), 0.0);
  return all / (all - maximize(work, columns));
}

void replay_gavel(const std::string& folder, const std::string& type, double load, takt::Table& table) {
  constexpr int kGpus = 8;
  const json speeds = json::parse(std::ifstream{folder + "/simulation_throughputs.json"}).at(type);
  Cluster cluster{{{"a", 64, {}, {{type, kGpus / 2}}}, {"b", 64, {}, {{type, kGpus / 2}}}}};
  double work = 0;
  std::ifstream trace{folder + "/2869ce.trace"};
  for (std::string line; std::getline(trace, line);) {
    const std::vector<std::string> fields = takt::split(line, '\t');
    const std::string model = fmt::format("('{}', 1)", fields.at(0));
    const double length = std::stod(fields.at(4)) / speeds.at(model).at("null").get<double>();
    cluster.jobs.push_back({.name = std::to_string(cluster.jobs.size()),
                            .gpus = 1,
                            .arrives = from_seconds(std::stod(fields.at(5))),
                            .work = from_seconds(length),
                            .model = model});
    work += length;
  }
  const double stretch = work / kGpus / load / ratio(cluster.jobs.back().arrives, 1s);
  for (Job& job : cluster.jobs) job.arrives = from_seconds(ratio(job.arrives, 1s) * stretch);
  for (const auto& a : speeds.items()) {
    for (const auto& b : a.value().items()) {
      if (b.key() == "null" || b.key() > a.key() || b.value()[0] == 0 || !speeds.contains(b.key())) continue;
      cluster.pairs.push_back({type,
                               {a.key(), b.key()},
                               {b.value()[0].get<double>() / a.value()["null"].get<double>(),
                                b.value()[1].get<double>() / speeds[b.key()]["null"].get<double>()}});
    }
  }
  const auto runs = replay(cluster, {.policies = {Policy::exclusive, Policy::packing}}).runs;
  const double gain = runs[1].throughput / runs[0].throughput - 1;
  const double ceiling = packing_ceiling(cluster) - 1;
  table.rows.push_back({type, fmt::format("{}", load), fmt::format("{:+.1f}%", 100 * gain),
                        fmt::format("{:+.1f}%", 100 * ceiling), fmt::format("{:.0f}%", 100 * gain / ceiling),
                        times(runs[0].feedback, runs[1].feedback), times(runs[0].mean, runs[1].mean),
                        times(runs[0].p99, runs[1].p99), times(runs[0].makespan, runs[1].makespan)});
}

class Synergy {
 public:
  explicit Synergy(const std::string& folder)
      : data_(json::parse(std::ifstream{folder + "/sensitivity.json"})) {
    for (int i = 0; i < 16; ++i)
      empty_.hosts.push_back({std::to_string(i), 24, 500'000'000'000, {{"gpu", 8}}});
  }

  /// Lengths are assumed: ten to the power of 1.5 to 3 minutes, or for a fifth of the jobs 3 to 4.
  void replay_at(std::optional<double> load, takt::Table& table) {
    Cluster cluster = empty_;
    double work = 0;
    for (int i = 0; i < 1000; ++i) {
      const double length = 60 * std::pow(10, draw() < 0.8 ? 1.5 + 1.5 * draw() : 3 + draw());
      Job& job = cluster.jobs.emplace_back(make_job(i));
      job.work = from_seconds(length / std::ranges::max(job.scaling, {}, &Size::speed).speed);
      work += length;
    }
    double arrival = 0;
    for (Job& job : cluster.jobs)
      job.arrives = from_seconds(arrival -= load ? std::log1p(-draw()) * work / 1000 / 128 / *load : 0);
    const auto runs =
        replay(cluster, {.policies = {Policy::exclusive, Policy::sensitive, Policy::slicing}}).runs;
    auto& row = table.rows.emplace_back(std::vector{load ? fmt::format("{}", *load) : "all at once"});
    for (const Replay::Run& run : {runs[1], runs[2]})
      row.insert(row.end(), {times(runs[0].mean, run.mean), times(runs[0].p99, run.p99),
                             times(runs[0].makespan, run.makespan)});
  }

  /// Of a full cluster, against one host with all of its cores and memory on which a job may mix sizes.
  double share_of_bound() {
    Cluster cluster = empty_;
    std::vector<double> limits{16 * 24, 16 * 500};
    std::vector<Column> columns;
    for (int i = 0; i < 128; ++i) {
      for (const Size& size : cluster.jobs.emplace_back(make_job(i)).scaling)
        columns.push_back(
            {size.speed, {{0, size.cores}, {1, static_cast<double>(size.memory) / 1e9}, {limits.size(), 1}}});
      limits.push_back(1);
    }
    double sum = 0;
    for (std::size_t i = 0; const Assignment& job : place(cluster).jobs)
      sum += job.speed * std::ranges::max(cluster.jobs[i++].scaling, {}, &Size::speed).speed;
    bound_ += maximize(limits, columns) / 128;
    return sum / maximize(limits, columns);
  }

  [[nodiscard]] double sum_of_bounds() const { return bound_; }

 private:
  double draw() { return std::uniform_real_distribution{}(random_); }

  Job make_job(int number) {
    const double kind = draw();
    std::vector<json> models;
    for (const json& model : data_["models"]) {
      if (model["kind"] == (kind < 0.2 ? "image" : kind < 0.9 ? "language" : "speech"))
        models.push_back(model);
    }
    const json& speeds = models[random_() % models.size()]["speed"];
    Job job{.name = std::to_string(number), .gpus = 1};
    for (std::size_t c = 0; c < speeds.size(); ++c) {
      for (std::size_t m = 0; m < speeds[c].size(); ++m)
        job.scaling.push_back({data_["cores"][c],
                               static_cast<std::size_t>(data_["memory_gb"][m].get<double>() * 1e9),
                               speeds[c][m]});
    }
    return job;
  }

  json data_;
  Cluster empty_;
  std::mt19937 random_{1};
  double bound_ = 0;
};

}  // namespace

int main(int count, char** words) {
  return guarded([&] {
    if (count != 2) throw std::invalid_argument{"usage: bench_replay FOLDER\n"};
    const std::string folder = words[1];
    takt::Table gavel{2,
                      {{"GPU", "load", "useful throughput", "ceiling", "of it", "first feedback", "mean",
                        "p99", "makespan"}}};
    for (const char* type : {"v100", "p100", "k80"}) {
      for (const double load : {0.5, 1.0, 2.0, 8.0}) replay_gavel(folder + "/gavel", type, load, gavel);
    }
    std::cout << "Gavel, simulated; times better than exclusive first come, first served:\n"
              << gavel << std::flush;

    Synergy synergy{folder + "/synergy"};
    takt::Table table{1, {{"load", "mean", "p99", "makespan", "with slicing: mean", "p99", "makespan"}}};
    for (const std::optional<double> load : {std::optional{0.5}, {1.0}, {1.25}, {2.0}, {}})
      synergy.replay_at(load, table);
    std::vector<double> shares(20);
    std::ranges::generate(shares, [&] { return synergy.share_of_bound(); });
    std::cout << "\nSynergy, simulated; times better than shares in proportion to GPUs:\n"
              << table
              << fmt::format(
                     "A full cluster reaches {:.1f}% of the bound on throughput, and at worst {:.1f}%. The "
                     "bound is {:.2f} times proportional.\n",
                     100 * quantile(shares, 0.5), 100 * quantile(shares, 0), synergy.sum_of_bounds() / 20);
  });
}
