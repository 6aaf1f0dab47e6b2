#pragma once

#include "json.hpp"

namespace takt {

/// A whole page, with the style and the drawing functions that all pages share.
std::string document(const std::string& markup, const Json& data, const std::string& script);

}  // namespace takt
