// The two formats that torch.save writes.
#pragma once

#include <string_view>

#include "formats/containers/zip.hpp"
#include "formats/torch/tensor.hpp"
#include "lower/request.hpp"

namespace kinkbound::io {

/// All members lie in one folder of any name. Returns that folder, with its slash.
std::optional<std::string> torch_folder_with(const ZipArchive& archive, std::string_view member);

bool is_torch_zip(const ZipArchive& archive);
GraphModel parse_torch_zip(ZipArchive& archive, const ModelRequest& options);

/// The format before PyTorch 1.6: five pickles, then the storages.
bool is_old_torch(std::string_view bytes);
GraphModel parse_old_torch(std::string_view bytes, const ModelRequest& options);

using TorchReader = std::function<GraphModel(const Pickle&, const Storages&)>;
/// Hands what a file in either format holds to `read`.
GraphModel read_torch_file(std::string_view bytes, const TorchReader& read);

}  // namespace kinkbound::io
