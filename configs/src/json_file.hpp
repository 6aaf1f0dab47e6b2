#pragma once

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <takt/error.hpp>

#include "encoding.hpp"

namespace takt {

/// Gives `read` the contents of a file that takt wrote as a `kind`, in a version of that format up to
/// `newest`. Whatever is wrong with it becomes an `Error` that names the file.
template <class Read>
auto read_stored(const std::filesystem::path& file, const std::string& kind, int newest, Read read) {
  constexpr std::size_t kLargest = std::size_t{64} << 20;
  const auto fail = [&](const std::string& cause) {
    return Error{Error::Kind::input, file.string() + ": " + cause};
  };
  const std::string text = decode_text(read_file(file, kLargest), file.string(), kLargest);
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    if (!json.is_object() || (json.contains("format") && json["format"] != "takt " + kind))
      throw fail("this is not a " + kind);
    if (const int version = json.value("version", 1); version < 1 || version > newest)
      throw fail(fmt::format("this {} has version {}, and this takt reads up to {}", kind, version, newest));
    return read(json);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    throw fail(fmt::format("this is not a whole {}: {}", kind, cause.substr(cause.find("] ") + 2, 200)));
  } catch (const std::invalid_argument& error) {
    throw fail(fmt::format("this is not a whole {}: {}", kind, error.what()));
  }
}

}  // namespace takt
