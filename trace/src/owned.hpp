#pragma once

#include <memory>

namespace takt {

/// Owns what a C library has made. It gives null only for want of memory.
template <class T, class Released>
auto owned(T* object, void (*release)(Released*)) {
  if (object == nullptr) throw std::bad_alloc{};
  return std::unique_ptr<T, void (*)(Released*)>{object, release};
}

}  // namespace takt
