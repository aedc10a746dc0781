// The two formats that torch.save writes.
#pragma once

#include <string_view>

#include "io/request.hpp"
#include "io/zip.hpp"

namespace kinkbound::io {

/// TorchScript and torch.export archives count too, so that they get a refusal of their own.
bool is_torch_zip(const ZipArchive& archive);
GraphModel parse_torch_zip(ZipArchive& archive, const ModelRequest& options);

/// The format before PyTorch 1.6: five pickles, then the storages.
bool is_old_torch(std::string_view bytes);
GraphModel parse_old_torch(std::string_view bytes, const ModelRequest& options);

}  // namespace kinkbound::io
