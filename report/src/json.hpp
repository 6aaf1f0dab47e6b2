#pragma once

#include <nlohmann/json.hpp>

#include <takt/print.hpp>

namespace takt {

using Json = nlohmann::ordered_json;

Json json_of(const Analysis& analysis);
Json json_of(const Report& report);
Json json_of(const GpuReport& gpu);
Json json_of(const LockReport& lock);
Json json_of(const Sweep& sweep);

/// Compact if `indent` is negative.
std::string dump(const Json& json, int indent = 2);

}  // namespace takt
