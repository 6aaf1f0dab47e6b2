#pragma once

#include <takt/status.hpp>

/// The figures of running executors, in the forms that `takt top` prints. Link `takt::trace`.
namespace takt {

/// A screen's lines, none wider than `columns`: the less important columns are left out first.
std::vector<std::string> to_lines(const std::vector<ExecutorStatus>& executors, std::size_t columns);
std::string to_json(const std::vector<ExecutorStatus>& executors);

/// In the text format that node_exporter collects.
std::string to_prometheus(const std::vector<ExecutorStatus>& executors);

}  // namespace takt
