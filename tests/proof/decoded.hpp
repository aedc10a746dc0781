// A certificate as values that a test can change and encode again, with a valid checksum.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "proof/certificate/certificate.hpp"

namespace kinkbound::proof {

struct Decoded {
  CertificateHeader header;
  /// The trees, in preorder.
  std::vector<std::variant<Split, Claim>> nodes;
};

inline Decoded decode(std::string_view bytes) {
  CertificateReader reader(bytes);
  Decoded decoded{reader.header(), {}};
  while (!reader.at_end()) {
    Split split;
    Claim claim;
    if (reader.read_node(split, claim)) {
      decoded.nodes.emplace_back(split);
    } else {
      decoded.nodes.emplace_back(claim);
    }
  }
  return decoded;
}

inline std::string encode(const Decoded& decoded) {
  std::string bytes;
  write_header(decoded.header, bytes);
  for (const auto& node : decoded.nodes) {
    if (const Claim* claim = std::get_if<Claim>(&node)) {
      write_claim(*claim, claim->bound, bytes);
    } else {
      write_split(std::get<Split>(node), bytes);
    }
  }
  seal(bytes);
  return bytes;
}

}  // namespace kinkbound::proof
