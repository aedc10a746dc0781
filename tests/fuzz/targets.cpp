#include "fuzz/targets.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "data/table/table.hpp"
#include "data/vnnlib.hpp"
#include "formats/containers/file.hpp"
#include "formats/containers/gzip.hpp"
#include "formats/containers/npy.hpp"
#include "formats/mat/mat.hpp"
#include "formats/nnet.hpp"
#include "formats/policy/normaliser.hpp"
#include "formats/read_model.hpp"
#include "formats/weights/flax.hpp"
#include "formats/weights/safetensors.hpp"
#include "kinkbound/certify.hpp"
#include "proof/certificate/bundle.hpp"
#include "proof/certificate/certificate.hpp"
#include "proof/graph/gain_table.hpp"

namespace kinkbound::fuzz {
namespace {

using Holds = io::TableRequest::Holds;

template <typename Action>
bool accepts(const Action& action) {
  try {
    action();
    return true;
  } catch (const InputError&) {
    return false;
  }
}

ReadOptions with_layers(const char* first, const char* second) {
  ReadOptions options;
  options.layers = {first, second};
  options.activation = Activation();
  return options;
}

// As for a certificate, which reads on where other commands refuse to guess.
bool model(std::string_view bytes, const ReadOptions& options = {}) {
  io::ModelRequest request = options;
  request.purpose = io::Purpose::certificate;
  return accepts([&] { io::graph_from_bytes(bytes, TEST_DATA "/forms/fuzzed", request); });
}

bool model_or_block(std::string_view bytes, const char* first, const char* second) {
  return model(bytes) || model(bytes, with_layers(first, second));
}

bool normaliser(std::string_view bytes) {
  return accepts([&] {
    const io::policy::Normaliser read = io::policy::parse_normaliser(bytes);
    GraphModel model(GraphBuilder(std::max<Index>(read.mean.size(), 1)).finish({0}));
    io::policy::put_first(read, model);
  });
}

bool safetensors(std::string_view bytes) {
  return io::is_safetensors(bytes) && model_or_block(bytes, "0", "2");
}

bool flax(std::string_view bytes) {
  return io::is_flax(bytes) && model_or_block(bytes, "Dense_0", "Dense_1");
}

bool gzip(std::string_view bytes) { return io::is_gzip(bytes) && model(bytes); }

bool mat(std::string_view bytes) { return io::is_mat(bytes) && model_or_block(bytes, "1", "2"); }

bool nnet(std::string_view bytes) {
  ReadOptions scaled;
  scaled.nnet_scaling = true;
  return io::is_nnet(bytes) && (model(bytes, scaled) || model_or_block(bytes, "2", "3"));
}

bool onnx(std::string_view bytes) { return bytes.starts_with('\x08') && model(bytes); }

bool vnnlib(std::string_view bytes) {
  return accepts([&] { io::vnnlib_boxes(bytes); });
}

bool table(std::string_view bytes) {
  bool accepted = false;
  for (const io::TableRequest& request : {io::TableRequest{.holds = Holds::points},
                                          {.holds = Holds::points, .index_names_entries = true},
                                          {.holds = Holds::inputs},
                                          {.holds = Holds::labels, .rows = 3},
                                          {.holds = Holds::both},
                                          {.holds = Holds::both, .label = {"0", "y"}}}) {
    accepted |= accepts([&] { io::parse_table(bytes, request); });
  }
  return accepted;
}

bool npy(std::string_view bytes) { return io::is_npy(bytes) && table(bytes); }

// Gives each uncompressed member its right checksum, so that a mutation reaches its parser.
std::string with_zip_checksums(std::string_view original) {
  constexpr std::string_view kDirectoryEntry = "PK\1\2";
  std::string bytes(original);
  const auto field = [&](size_t place, size_t size) {
    size_t value = 0;
    if (place + size <= bytes.size()) {
      std::memcpy(&value, bytes.data() + place, size);
    }
    return value;
  };
  for (size_t entry = bytes.find(kDirectoryEntry); entry < bytes.size();
       entry = bytes.find(kDirectoryEntry, entry + 1)) {
    const size_t header = field(entry + 42, 4);
    const size_t start = header + 30 + field(header + 26, 2) + field(header + 28, 2);
    const size_t size = field(entry + 20, 4);
    if (entry + 46 <= bytes.size() && field(entry + 10, 2) == 0 && start + size <= bytes.size()) {
      const uLong checksum = crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data() + start), size);
      std::memcpy(bytes.data() + entry + 16, &checksum, 4);
      std::memcpy(bytes.data() + header + 14, &checksum, 4);
    }
  }
  return bytes;
}

bool torch_zip(std::string_view bytes) {
  return bytes.starts_with("PK") && model_or_block(with_zip_checksums(bytes), "0", "2");
}

bool npz(std::string_view bytes) {
  return bytes.starts_with("PK") && (torch_zip(bytes) || table(with_zip_checksums(bytes)));
}

bool hdf5(std::string_view bytes) { return bytes.starts_with("\x89HDF") && model(bytes); }

bool archived_graph(std::string_view bytes) {
  return bytes.starts_with("PK") && model(with_zip_checksums(bytes));
}

bool torch_old(std::string_view bytes) {
  return bytes.starts_with('\x80') && model_or_block(bytes, "0", "2");
}

std::map<std::uint32_t, Network> certified_networks() {
  std::map<std::uint32_t, Network> networks;
  for (const char* file : {TEST_DATA "/certificates/three_inputs.safetensors",
                           TEST_DATA "/certificates/twelve_inputs.safetensors"}) {
    Network network = read_model(file, {Activation(), {}}).network;
    for (const char* name : {"relu", "leaky_relu:0.1", "hardtanh", "tanh", "gelu"}) {
      network.activations = {Activation::named(name)};
      networks.emplace(proof::fingerprint(network), network);
    }
  }
  return networks;
}

bool certificate(std::string_view bytes) {
  static const std::map<std::uint32_t, Network> networks = certified_networks();
  // With a fresh checksum, a mutation reaches the tree.
  std::string sealed(bytes.substr(0, bytes.size() - std::min(bytes.size(), sizeof(std::uint32_t))));
  proof::seal(sealed);
  try {
    return accepts([&] {
      const auto named = networks.find(proof::CertificateReader(sealed).header().fingerprint);
      RunControl run;
      run.threads = 1;
      verify((named == networks.end() ? networks.begin() : named)->second, sealed, run);
    });
  } catch (const CertificateRejected&) {
    return false;
  }
}

bool bundle(std::string_view bytes) {
  static const Graph graph =
      read_graph(TEST_DATA "/certificates/three_inputs.safetensors", {Activation(), {}}).graph;
  std::string sealed(bytes.substr(0, bytes.size() - std::min(bytes.size(), sizeof(std::uint32_t))));
  proof::seal(sealed);
  try {
    return accepts([&] {
      const auto kind = proof::bundle_kind(sealed).value_or(proof::Bundle::Kind::domains);
      const proof::Bundle read = proof::read_bundle(sealed, kind);
      proof::GainTable(graph, proof::CertificateReader(read.parts[0].certificate).header().question,
                       [] { return false; });
    });
  } catch (const CertificateRejected&) {
    return false;
  }
}

}  // namespace

std::vector<std::filesystem::path> Target::seeds() const {
  const std::filesystem::path regressions = std::filesystem::path(TEST_DATA) / "fuzz" / name;
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(TEST_DATA)) {
    const auto fits = [&](std::string_view end) { return entry.path().string().ends_with(end); };
    if (entry.is_regular_file() &&
        (entry.path().parent_path() == regressions || std::ranges::any_of(endings, fits))) {
      paths.push_back(entry.path());
    }
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

const std::vector<Target>& targets() {
  static const std::vector<Target> all{{"bundle", {".certs"}, bundle},
                                       {"certificate", {".cert"}, certificate},
                                       {"flax", {".msgpack"}, flax},
                                       {"gzip", {".gz"}, gzip},
                                       {"hdf5", {".h5"}, hdf5},
                                       {"keras", {".keras"}, archived_graph},
                                       {"mat", {".mat"}, mat},
                                       {"nnet", {".nnet"}, nnet},
                                       {"normaliser", {".pkl"}, normaliser},
                                       {"npy", {".npy"}, npy},
                                       {"npz", {".npz"}, npz},
                                       {"onnx", {".onnx"}, onnx},
                                       {"policy", {".zip"}, archived_graph},
                                       {"safetensors", {".safetensors"}, safetensors},
                                       {"table", {".csv", ".tsv", "savetxt.txt"}, table},
                                       {"torch_export", {".pt2"}, archived_graph},
                                       {"torch_old", {".pth"}, torch_old},
                                       {"torch_zip", {".pt"}, torch_zip},
                                       {"torchscript", {".jit"}, archived_graph},
                                       {"vnnlib", {".vnnlib"}, vnnlib}};
  return all;
}

}  // namespace kinkbound::fuzz
