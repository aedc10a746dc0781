#include "proof/certificate/bundle.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/require.hpp"
#include "proof/certificate/certificate.hpp"

namespace kinkbound::proof {
namespace {

constexpr std::string_view kDomainsMagic = "KINKDOMS";
constexpr std::string_view kGainsMagic = "KINKGAIN";
/// Version 2 is for bundles with indirect parts, which follow an empty one.
constexpr std::uint32_t kPlainBundle = 1;
constexpr std::uint32_t kDividedBundle = 2;

void require_whole_bundle(bool whole) {
  if (!whole) {
    throw CertificateRejected("the certificate is damaged or truncated");
  }
}

template <typename T>
void append_field(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename T>
T take_field(std::string_view& bytes) {
  T value{};
  require_whole_bundle(bytes.size() >= sizeof value);
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

}  // namespace

std::optional<Bundle::Kind> bundle_kind(std::string_view bytes) {
  if (bytes.starts_with(kGainsMagic)) {
    return Bundle::Kind::gains;
  }
  return bytes.starts_with(kDomainsMagic) ? std::optional(Bundle::Kind::domains) : std::nullopt;
}

std::string bare_header(std::uint32_t fingerprint, const Question& checked) {
  std::string bytes;
  write_header({fingerprint, checked, 0, 0, {}, {}, kGraphFormat}, bytes);
  seal(bytes);
  return bytes;
}

std::string write_bundle(const Bundle& bundle) {
  std::string bytes(bundle.kind == Bundle::Kind::gains ? kGainsMagic : kDomainsMagic);
  append_field(bundle.indirect.empty() ? kPlainBundle : kDividedBundle, bytes);
  const auto append = [&](const Bundle::Part& part) {
    append_field(part.shift, bytes);
    append_field(std::uint64_t{part.certificate.size()}, bytes);
    bytes += part.certificate;
  };
  std::ranges::for_each(bundle.parts, append);
  if (!bundle.indirect.empty()) {
    append({0, {}});
    std::ranges::for_each(bundle.indirect, append);
  }
  seal(bytes);
  return bytes;
}

Bundle read_bundle(std::string_view bytes, Bundle::Kind kind) {
  require(bundle_kind(bytes) == kind, "this is no certificate of {}",
          kind == Bundle::Kind::gains ? "gains" : "a Lipschitz constant");
  require_whole_bundle(bytes.size() > kGainsMagic.size() + 2 * sizeof(std::uint32_t));
  std::string sealed(bytes.substr(0, bytes.size() - sizeof(std::uint32_t)));
  const size_t length = sealed.size() - kGainsMagic.size();
  seal(sealed);
  require_whole_bundle(sealed == bytes);
  std::string_view rest = std::string_view(sealed).substr(kGainsMagic.size(), length);
  const auto version = take_field<std::uint32_t>(rest);
  require(version == kPlainBundle || version == kDividedBundle,
          "the certificate has version {}: it needs a later kinkbound", version);
  Bundle bundle{kind, {}};
  for (std::vector<Bundle::Part>* list = &bundle.parts; !rest.empty();) {
    const auto shift = take_field<double>(rest);
    const auto size = take_field<std::uint64_t>(rest);
    require_whole_bundle(std::isfinite(shift) && size <= rest.size());
    if (size == 0 && version == kDividedBundle && list == &bundle.parts) {
      list = &bundle.indirect;
    } else {
      list->push_back({shift, std::string(rest.substr(0, size))});
    }
    rest.remove_prefix(size);
  }
  require_whole_bundle(!bundle.parts.empty());
  return bundle;
}

}  // namespace kinkbound::proof
