#include "formats/containers/npz.hpp"

#include <algorithm>

#include "formats/containers/file.hpp"

namespace kinkbound::io {
namespace {

constexpr std::string_view kNpySuffix = ".npy";
// Enough for the header of any array of numbers.
constexpr size_t kNpyHeaderBytes = 4096;

template <typename Action>
auto naming_array(const std::string& name, const Action& action) {
  try {
    return action();
  } catch (const InputError& error) {
    refuse("array {}: {}", in_quotes(name), error.what());
  }
}

// Letters of either width and byte order are ASCII between zeros.
std::string ascii_in_array(const NpyArray& array) {
  std::string text(array.data);
  std::erase(text, '\0');
  return text;
}

}  // namespace

bool is_npz(const ZipArchive& archive) {
  return std::ranges::any_of(archive.names(),
                             [](const std::string& name) { return name.ends_with(kNpySuffix); });
}

std::vector<std::string> npz_names(const ZipArchive& archive) {
  std::vector<std::string> names;
  for (const std::string& name : archive.names()) {
    if (!name.starts_with("__MACOSX/")) {
      require(name.ends_with(kNpySuffix),
              "member {} of the archive is no array: save the file with numpy.savez",
              in_quotes(name));
      names.push_back(name.substr(0, name.size() - kNpySuffix.size()));
    }
  }
  return names;
}

NpyArray npz_array(ZipArchive& archive, const std::string& name) {
  return naming_array(name, [&] { return parse_npy(archive.read(name + ".npy")); });
}

NamedTensors parse_npz(ZipArchive& archive) {
  const std::vector<std::string> names = npz_names(archive);
  require_tensor_count(names.size());
  NamedTensors file;
  for (const std::string& name : names) {
    const std::string start = archive.peek(name + ".npy", kNpyHeaderBytes);
    const NpyArray header = naming_array(name, [&] { return parse_npy_header(start); });
    if (name == "activation" && header.character_size > 0 && element_count(header.shape) == 1) {
      file.activation = ascii_in_array(npz_array(archive, name));
      continue;
    }
    file.tensors[name] = {header.shape, [&archive, name](double* out) {
                            const NpyArray array = npz_array(archive, name);
                            naming_array(name, [&] { array.decode_to(out); });
                          }};
  }
  return file;
}

}  // namespace kinkbound::io
