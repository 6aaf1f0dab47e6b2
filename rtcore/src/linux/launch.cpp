#include "linux/launch.hpp"

#include <unistd.h>

#include <algorithm>

namespace takt {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

std::error_code Launch::start(pid_t& process, std::vector<std::string> words, int flags,
                              std::optional<std::vector<std::string>> environment) const {
  posix_spawnattr_t attributes{};
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | flags));
  const int error =
      ::posix_spawnp(&process, words[0].c_str(), &files_, &attributes, pointers_to(words).data(),
                     environment ? pointers_to(*environment).data() : environ);
  ::posix_spawnattr_destroy(&attributes);
  return {error, std::generic_category()};
}

}  // namespace takt
