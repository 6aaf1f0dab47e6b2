#include "measure/specimen.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>

namespace takt::colocation {

ErrorLog::ErrorLog() : file_{::memfd_create("takt-errors", MFD_CLOEXEC)} {
  require(error_of(file_.get()), "make a file in memory");
}

void ErrorLog::clear() const {
  std::ignore = ::ftruncate(file_.get(), 0);
  ::lseek(file_.get(), 0, SEEK_SET);
}

std::string ErrorLog::describe(const std::string& program, int status) const {
  constexpr off_t kMost = 1000;
  std::string words(kMost, '\0');
  const off_t from = std::max<off_t>(::lseek(file_.get(), 0, SEEK_END) - kMost, 0);
  words.resize(
      static_cast<std::size_t>(std::max<ssize_t>(::pread(file_.get(), words.data(), kMost, from), 0)));
  words.erase(words.find_last_not_of('\n') + 1);
  return fmt::format("{} ended with status {}{}{}", program, status, words.empty() ? "" : ":\n", words);
}

Specimen::Specimen(const std::vector<std::string>& words, const fs::path& folder)
    : child{words, {.is_held = true, .has_own_group = true, .errors = errors.descriptor()}} {
  if (folder.empty()) {
    janitor_.will_undo("group", child.id(), folder);
  } else {
    janitor_.make_folder("group", child.id(), folder);
  }
}

void Specimen::end() const {
  child.send(SIGTERM);
  child.send(SIGCONT);
  std::ignore = child.wait_for(std::chrono::seconds{5});
}

}  // namespace takt::colocation
