// Several certificates in one file, as docs/reference/certificates.md lays it out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kinkbound/question.hpp"

namespace kinkbound::proof {

struct Bundle {
  enum class Kind : std::uint8_t { domains, gains };
  struct Part {
    /// For gains: the certificate is about its output plus `shift` times its input.
    double shift;
    std::string certificate;
  };

  Kind kind;
  std::vector<Part> parts;
  /// For gains: parts about the network's core. For domains: a part about a box, and then the bare
  /// headers of the domains inside it.
  std::vector<Part> indirect{};
};

/// None if the bytes are no bundle.
std::optional<Bundle::Kind> bundle_kind(std::string_view bytes);

/// A certificate with no tree, which only states a question.
std::string bare_header(std::uint32_t fingerprint, const Question& checked);

std::string write_bundle(const Bundle& bundle);
/// It has a part at least. Throws CertificateRejected for damaged bytes, and InputError for another
/// kind or version.
Bundle read_bundle(std::string_view bytes, Bundle::Kind kind);

}  // namespace kinkbound::proof
