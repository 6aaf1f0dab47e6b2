#include "linux/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <array>
#include <ostream>
#include <random>
#include <set>

#include "linux/file.hpp"

namespace takt {
namespace {

[[noreturn]] void throw_output_error(const fs::path& path, const std::string& cause) {
  throw Error{Error::Kind::input, fmt::format("{}: cannot write the file: {}", path.string(), cause)};
}

void check_output_call(const fs::path& path, std::error_code error) {
  if (error) throw_output_error(path, error.message());
}

/// Unlike std::filebuf, keeps the errno of the first write that failed.
class DescriptorStreamBuffer : public std::streambuf {
 public:
  explicit DescriptorStreamBuffer(int descriptor) : descriptor_{descriptor} { reset_buffer(); }

  [[nodiscard]] std::error_code get_error() const { return error_; }

 protected:
  int sync() override {
    for (const char* next = pbase(); !error_ && next < pptr();) {
      const ssize_t written = ::write(descriptor_, next, static_cast<std::size_t>(pptr() - next));
      if (written >= 0) {
        next += written;
      } else if (errno != EINTR) {
        error_ = error_of(written);
      }
    }
    reset_buffer();
    return error_ ? -1 : 0;
  }

  int_type overflow(int_type character) override {
    if (sync() != 0) return traits_type::eof();
    return character == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(character));
  }

 private:
  void reset_buffer() { setp(buffer_.data(), buffer_.data() + buffer_.size()); }

  int descriptor_;
  std::error_code error_;
  std::array<char, std::size_t{1} << 16> buffer_{};
};

void write_to_descriptor(const OutputFile& file, const Descriptor& descriptor) {
  DescriptorStreamBuffer buffer{descriptor.get()};
  std::ostream stream{&buffer};
  file.write(stream);
  buffer.pubsync();
  check_output_call(file.path, buffer.get_error());
}

struct OutputTarget {
  fs::path resolved_path;  ///< Without symbolic links. Empty for a pipe or a character device.
  std::optional<struct stat> existing;
};

/// Unlike fs::weakly_canonical, also follows a link whose target does not exist yet. stat() has ruled out a
/// loop.
fs::path resolve_output_links(const fs::path& path) {
  std::error_code error;
  fs::path target = fs::absolute(path, error);
  for (std::error_code absent; !error && fs::is_symlink(target, absent);)
    target = target.parent_path() / fs::read_symlink(target, error);
  check_output_call(path, error);
  const fs::path directory = fs::canonical(target.parent_path(), error);
  check_output_call(path, error);
  return directory / target.filename();
}

OutputTarget find_output_target(const fs::path& path, const FileKind& kind) {
  OutputTarget target;
  if (struct stat status{}; ::stat(path.c_str(), &status) == 0) {
    check_output_call(path, error_of(::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS)));
    if (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)) return target;
    if (!S_ISREG(status.st_mode))
      throw_output_error(path, S_ISDIR(status.st_mode) ? "it is a directory" : "it is not a regular file");
    if (status.st_size > 0 && !kind.matches(path)) {
      throw Error{
          Error::Kind::input,
          fmt::format("{}: the existing file is not {}, and takt will not replace it. It is left as it is; "
                      "choose another path, or remove the file",
                      path.string(), kind.name)};
    }
    target.existing = status;
  } else if (errno != ENOENT) {
    check_output_call(path, error_of(-1));
  }
  target.resolved_path = resolve_output_links(path);
  const fs::path directory = target.resolved_path.parent_path();
  if (const auto error = error_of(::faccessat(AT_FDCWD, directory.c_str(), W_OK | X_OK, AT_EACCESS)))
    throw_output_error(path, fmt::format("directory {}: {}", directory.string(), error.message()));
  return target;
}

/// Temporary files and new directories, which are removed again unless `commit` succeeds.
class OutputTransaction {
 public:
  OutputTransaction() = default;
  OutputTransaction(const OutputTransaction&) = delete;
  OutputTransaction& operator=(const OutputTransaction&) = delete;
  ~OutputTransaction() {
    for (const StagedFile& staged : staged_files_) ::unlink(staged.temporary_path.c_str());
    for (; !new_directories_.empty(); new_directories_.pop_back()) ::rmdir(new_directories_.back().c_str());
  }

  void create_parent_directories(const fs::path& path) {
    fs::path directory;
    for (const fs::path& component : path.parent_path()) {
      directory /= component;
      if (is_there(directory)) continue;
      check_output_call(path, error_of(::mkdir(directory.c_str(), 0777)));
      new_directories_.push_back(directory);
      changed_directories_.insert(directory / "..");
    }
  }

  void stage_file(const OutputFile& file, const OutputTarget& target) {
    const fs::path directory = target.resolved_path.parent_path();
    fs::path temporary_path = directory / fmt::format(".takt-{:08x}{:08x}.tmp", random_(), random_());
    const Descriptor descriptor{::open(temporary_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                       target.existing ? 0600 : 0666)};
    check_output_call(file.path, error_of(descriptor.get()));
    staged_files_.push_back({&file, std::move(temporary_path), target});
    changed_directories_.insert(directory);
    write_to_descriptor(file, descriptor);
    // Starts the writeback, so that the fsync() calls of many files share one journal commit.
    ::sync_file_range(descriptor.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  void commit() {
    for (const StagedFile& staged : staged_files_) sync_staged_file(staged);
    for (const StagedFile& staged : staged_files_) {
      check_output_call(staged.file->path, error_of(::rename(staged.temporary_path.c_str(),
                                                             staged.target.resolved_path.c_str())));
    }
    staged_files_.clear();
    new_directories_.clear();
    // The files are in place by now, and not every directory can be opened for reading or synced.
    for (const fs::path& directory : changed_directories_) {
      if (const Descriptor descriptor = Descriptor::open(directory, O_RDONLY)) ::fsync(descriptor.get());
    }
  }

 private:
  struct StagedFile {
    const OutputFile* file;
    fs::path temporary_path;
    OutputTarget target;
  };

  static void sync_staged_file(const StagedFile& staged) {
    const Descriptor descriptor = Descriptor::open(staged.temporary_path, O_WRONLY);
    if (!descriptor) throw_output_error(staged.file->path, error_of(-1).message());
    if (const auto& existing = staged.target.existing) {
      // These fail without CAP_CHOWN for another user's file, and on FAT.
      std::ignore = ::fchown(descriptor.get(), existing->st_uid, existing->st_gid);
      std::ignore = ::fchmod(descriptor.get(), existing->st_mode & 0777);
    }
    check_output_call(staged.file->path, error_of(::fsync(descriptor.get())));
  }

  std::random_device random_;
  std::vector<StagedFile> staged_files_;
  std::vector<fs::path> new_directories_;
  std::set<fs::path> changed_directories_;
};

}  // namespace

std::string read_file_prefix(const fs::path& path, std::size_t size) {
  if (std::error_code absent; !fs::is_regular_file(path, absent)) return {};
  std::string prefix(size, '\0');
  const ssize_t read_size = ::read(Descriptor::open(path, O_RDONLY).get(), prefix.data(), size);
  prefix.resize(read_size > 0 ? static_cast<std::size_t>(read_size) : 0);
  return prefix;
}

FileKind make_prefix_kind(std::string name, std::string prefix) {
  return {std::move(name), [prefix = std::move(prefix)](const fs::path& path) {
            return read_file_prefix(path, prefix.size()) == prefix;
          }};
}

FileKind make_loadable_kind(std::string name, std::function<void(const fs::path&)> load) {
  return {std::move(name), [load = std::move(load)](const fs::path& path) {
            try {
              load(path);
              return true;
            } catch (const Error&) {
              return false;
            }
          }};
}

OutputFile make_text_output(fs::path path, FileKind kind, std::string text) {
  return {std::move(path), std::move(kind), [text = std::move(text)](std::ostream& out) { out << text; }};
}

void check_output_path(const fs::path& path, const FileKind& kind) { find_output_target(path, kind); }

void write_output_files(const std::vector<OutputFile>& files, MissingDirectories missing_directories) {
  OutputTransaction transaction;
  std::vector<OutputTarget> targets;
  std::set<fs::path> resolved_paths;
  for (const OutputFile& file : files) {
    if (missing_directories == MissingDirectories::create) transaction.create_parent_directories(file.path);
    const fs::path& resolved = targets.emplace_back(find_output_target(file.path, file.kind)).resolved_path;
    if (!resolved.empty() && !resolved_paths.insert(resolved).second)
      throw_output_error(file.path, "two outputs have this path");
  }
  for (std::size_t index = 0; const OutputFile& file : files) {
    if (const OutputTarget& target = targets[index++]; !target.resolved_path.empty()) {
      transaction.stage_file(file, target);
    } else {
      const Descriptor device = Descriptor::open(file.path, O_WRONLY | O_NOCTTY);
      check_output_call(file.path, error_of(device.get()));
      write_to_descriptor(file, device);
    }
  }
  transaction.commit();
}

}  // namespace takt
