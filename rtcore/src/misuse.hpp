#pragma once

#include <takt/error.hpp>

namespace takt {

/// The program has called the library in a way that makes no sense.
[[noreturn]] inline void misuse(const std::string& message) { throw Error{Error::Kind::input, message}; }

}  // namespace takt
