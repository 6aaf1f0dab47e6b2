#include <fmt/ranges.h>

#include <ostream>

#include <takt/place.hpp>
#include <takt/table.hpp>

#include "cells.hpp"
#include "yaml_tree.hpp"

namespace takt::placement {

std::ostream& operator<<(std::ostream& out, const Placement& placement) {
  Table table{8, {{"job", "host", "GPUs", "cores", "memory", "speed", "change", "why"}}};
  std::size_t placed = 0;
  double speeds = 0;
  for (const Assignment& job : placement.jobs) {
    const std::string change{job.change == Change::none ? "" : word(job.change)};
    if (!job.host) {
      table.rows.push_back({excerpt(job.job), "waits", "", "", "", "", change, job.why});
      continue;
    }
    ++placed;
    speeds += job.speed;
    table.rows.push_back(
        {excerpt(job.job), excerpt(*job.host),
         fmt::format("{} {}", excerpt(job.gpu_type), fmt::join(job.gpus, ",")),
         fmt::format("{:g}", job.cores),
         job.memory > 0 ? fmt::format("{:.4g}GiB", static_cast<double>(job.memory) / 0x1p30) : "",
         percent(job.speed), change, job.why});
  }
  out << fmt::format("{} of {} jobs are placed, and their speeds add up to {:.2f}{}\n\n", placed,
                     placement.jobs.size(), speeds, placement.is_optimal ? "; no placement is better" : "")
      << table;
  for (const Program& program : placement.programs) {
    const std::string host = excerpt(placement.jobs[program.jobs.front()].host.value_or(""));
    for (const std::string& note : program.notes) out << "note: on " << host << ", " << note << '\n';
  }
  return out;
}

}  // namespace takt::placement
