#include <takt/place.hpp>

#include "json.hpp"
#include "json_file.hpp"

namespace takt::placement {
namespace {

constexpr int kPlacementVersion = 1;

Placement read_placement(const nlohmann::json& json) {
  Placement placement;
  if (!json.at("jobs").is_array()) throw std::invalid_argument{"its jobs are not a list"};
  for (const nlohmann::json& job : json["jobs"]) {
    Assignment& assignment = placement.jobs.emplace_back(Assignment{job.at("name")});
    if (!job.at("host").is_null()) assignment.host = job["host"].get<std::string>();
    if (job.contains("gpu_type") && !job["gpu_type"].is_null()) assignment.gpu_type = job["gpu_type"];
    if (job.contains("gpus")) job["gpus"].get_to(assignment.gpus);
  }
  if (json.contains("prices")) json["prices"].get_to(placement.prices);
  return placement;
}

}  // namespace

Placement load_placement(const std::filesystem::path& file) {
  return read_stored(file, "placement", kPlacementVersion, read_placement);
}

/// A line for each job, which is quick and shows well in a diff.
std::string to_json(const Placement& placement) {
  Json programs = Json::array();
  for (const Program& program : placement.programs) {
    std::vector<std::string> jobs;
    jobs.reserve(program.jobs.size());
    for (const std::size_t job : program.jobs) jobs.push_back(placement.jobs[job].job);
    programs.push_back({{"jobs", jobs}, {"cores", program.set.platform.cores}, {"notes", program.notes}});
  }
  std::string text = dump({{"format", "takt placement"},
                           {"version", kPlacementVersion},
                           {"optimal", placement.is_optimal},
                           {"prices", placement.prices},
                           {"programs", programs},
                           {"jobs", Json::array()}},
                          -1);
  text.resize(text.size() - 2);
  for (const char* separator = "\n"; const Assignment& job : placement.jobs) {
    text += std::exchange(separator, ",\n");
    text += dump({{"name", job.job},
                  {"host", job.host ? Json(*job.host) : Json{}},
                  {"gpu_type", job.gpu_type.empty() ? Json{} : Json(job.gpu_type)},
                  {"gpus", job.gpus},
                  {"cores", job.cores},
                  {"memory_bytes", job.memory},
                  {"speed", job.speed},
                  {"change", word(job.change)},
                  {"why", job.why}},
                 -1);
  }
  return text + "\n]}";
}

}  // namespace takt::placement
