#pragma once

#include <cstdint>
#include <string>

#include <takt/recorder.hpp>

/// MCAP without chunks, summary or checksums (mcap.dev/spec), in which every record stands alone. Each call
/// appends to `out`.
namespace takt::mcap {

void begin(std::string& out);

/// Its schema has the same id.
void add_channel(std::string& out, std::uint16_t id, const TopicSpec& topic);

void add_message(std::string& out, std::uint16_t channel, std::uint32_t sequence, Duration since_1970,
                 std::string_view data);

void end(std::string& out);

}  // namespace takt::mcap
