#pragma once

#include "yaml_tree.hpp"

namespace takt {

/// `bytes` as UTF-8 with no byte order mark. They are UTF-8, or UTF-16 or UTF-32 as section 5.2 of YAML 1.2
/// tells those apart. Throws `Error` at the first invalid sequence, and if there are more than `max_size`.
std::string decode_text(std::string_view bytes, std::string_view origin, std::size_t max_size = kLargestFile);

}  // namespace takt
