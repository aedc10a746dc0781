// Files from torch.jit.save, scripted or traced.
#pragma once

#include "formats/containers/zip.hpp"
#include "kinkbound/io.hpp"

namespace kinkbound::io::script {

/// The members lie in `folder`.
GraphModel read_archive(ZipArchive& zip, const std::string& folder, const ReadOptions& options);

}  // namespace kinkbound::io::script
