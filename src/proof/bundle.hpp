// Several certificates in one file, as docs/reference/certificates.md lays it out.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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
};

/// None if the bytes are no bundle.
std::optional<Bundle::Kind> bundle_kind(std::string_view bytes);

std::string write_bundle(const Bundle& bundle);
/// It has a part at least. Throws CertificateRejected for damaged bytes, and InputError for another
/// kind or version.
Bundle read_bundle(std::string_view bytes, Bundle::Kind kind);

}  // namespace kinkbound::proof
