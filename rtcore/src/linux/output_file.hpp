#pragma once

#include <filesystem>
#include <functional>
#include <iosfwd>
#include <string>
#include <vector>

namespace takt {

/// A format of output file. An existing file is replaced only if it is empty or of the same kind.
struct FileKind {
  std::string name;  ///< Completes "the existing file is not ...", as "a takt profile" does.
  std::function<bool(const std::filesystem::path&)> matches;
};

/// The kind of the files that start with `prefix`.
FileKind make_prefix_kind(std::string name, std::string prefix);

/// The kind of the files for which `load` does not throw `Error`.
FileKind make_loadable_kind(std::string name, std::function<void(const std::filesystem::path&)> load);

/// The first `size` bytes of a regular file, or all of a shorter one. Empty for anything else.
std::string read_file_prefix(const std::filesystem::path& path, std::size_t size);

struct OutputFile {
  std::filesystem::path path;
  FileKind kind;
  std::function<void(std::ostream&)> write;
};

OutputFile make_text_output(std::filesystem::path path, FileKind kind, std::string text);

enum class MissingDirectories : bool { reject, create };

/// Writes each file under a temporary name in its directory and syncs it, and only then renames all of them,
/// in order. If a path is refused, a write fails or `OutputFile::write` throws, nothing on disk changes.
/// After a crash each path has its old or its new contents, complete.
///
/// A symbolic link is followed, and a replaced file keeps its mode and owner. A pipe or a character device,
/// such as /dev/stdout, is written directly. Throws `Error::Kind::input`.
void write_output_files(const std::vector<OutputFile>& files,
                        MissingDirectories missing_directories = MissingDirectories::reject);

/// Throws if `write_output_files` would refuse `path`. Call it before work whose result is costly to lose.
void check_output_path(const std::filesystem::path& path, const FileKind& kind);

}  // namespace takt
