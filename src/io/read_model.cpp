#include "io/file.hpp"
#include "io/safetensors.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound {

Model read_model(const std::filesystem::path& path, const ReadOptions& options) {
  return parse_file(path, [&](std::string_view bytes) {
    Model model = io::model_from_tensors(io::parse_safetensors(bytes), options);
    validate(model.network);
    return model;
  });
}

}  // namespace kinkbound
