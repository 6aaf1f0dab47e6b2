#pragma once

#include <map>
#include <optional>

#include "program.hpp"

namespace takt::test {

using Figures = std::map<std::string, double>;

/// Uses of the driver that work without takt, and must work under it. Empty if there is none of that `name`.
std::optional<Figures> run_driver_scenario(const std::string& name, const CudaProgram& cuda);

}  // namespace takt::test
