#include "proof/certificate.hpp"

#include <zlib.h>

#include <bit>
#include <cstring>

#include "base/require.hpp"

namespace kinkbound::proof {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "KINKCERT";
constexpr std::uint32_t kVersion = 1;
constexpr std::uint8_t kFirstClaimTag = 16;

template <typename T>
void put(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void put_count(Index count, std::string& bytes) {
  for (; count >= 0x80; count >>= 7) {
    bytes += static_cast<char>(count | 0x80);
  }
  bytes += static_cast<char>(count);
}

template <typename List>
void put_list(const List& list, std::string& bytes) {
  put_count(std::ssize(list), bytes);
  for (const auto value : list) {
    put(value, bytes);
  }
}

std::uint32_t extend_crc(std::uint32_t crc, const void* data, size_t size) {
  return size == 0 ? crc : crc32_z(crc, static_cast<const Bytef*>(data), size);
}

void put_question(const Question& question, std::string& bytes) {
  const Domain& domain = question.domain;
  put(static_cast<std::uint8_t>(domain.kind()), bytes);
  if (domain.kind() == Domain::Kind::ball) {
    put(domain.radius(), bytes);
    put_list(domain.center(), bytes);
  } else if (domain.kind() == Domain::Kind::box) {
    put_list(domain.lower(), bytes);
    put_list(domain.upper(), bytes);
  }
  put(static_cast<std::uint8_t>(question.norm), bytes);
  put(static_cast<std::uint8_t>(question.metric), bytes);
  if (question.margin) {
    put_count(2, bytes);
    put_count(question.margin->first, bytes);
    put_count(question.margin->second, bytes);
  } else {
    put_count(question.output ? 1 : 0, bytes);
    if (question.output) {
      put_count(*question.output, bytes);
    }
  }
}

void expect(bool condition, const char* fault) {
  if (!condition) {
    throw CertificateRejected(fault);
  }
}

}  // namespace

std::uint32_t fingerprint(const Network& network) {
  std::string text = fmt::format("{} {} {}", network.inputs(), network.width(), network.outputs());
  std::string name;
  for (Index unit = 0; unit < network.width(); ++unit) {
    if (unit == 0 || network.activation(unit) != network.activation(unit - 1)) {
      name = network.activation(unit).name();
    }
    text += " " + name;
  }
  std::uint32_t crc = extend_crc(0, text.data(), text.size());
  const auto add = [&](const auto& values) {
    crc = extend_crc(crc, values.data(), values.size() * sizeof(double));
  };
  add(network.hidden_weight);
  add(network.hidden_bias);
  add(network.output_weight);
  add(network.output_bias);
  if (!network.skip.isZero(0)) {
    add(network.skip);
  }
  return crc;
}

void write_header(const CertificateHeader& header, std::string& bytes) {
  bytes += kMagic;
  put(kVersion, bytes);
  put(header.fingerprint, bytes);
  put(header.lower, bytes);
  put(header.upper, bytes);
  put_question(header.question, bytes);
  put_list(header.witness.x, bytes);
  put_list(header.witness.y, bytes);
  put_list(header.cone_level, bytes);
}

void write_split(const Split& split, std::string& bytes) {
  put(static_cast<std::uint8_t>(split.kind), bytes);
  put_count(split.index, bytes);
  if (split.kind == Split::Kind::kink) {
    put_count(split.kink, bytes);
  } else {
    put(split.value, bytes);
  }
}

void write_claim(const Claim& claim, double bound, std::string& bytes) {
  put(static_cast<std::uint8_t>(kFirstClaimTag + static_cast<std::uint8_t>(claim.kind)), bytes);
  if (claim.kind != Claim::Kind::empty) {
    put(bound, bytes);
  }
  if (claim.kind == Claim::Kind::relaxation) {
    put_list(claim.weights, bytes);
    put_list(claim.diagonal, bytes);
    put_list(claim.normal, bytes);
  }
  put_count(std::ssize(claim.multipliers), bytes);
  for (const Multiplier& multiplier : claim.multipliers) {
    put_count(multiplier.constraint, bytes);
    put(multiplier.weight, bytes);
  }
}

void seal(std::string& bytes) { put(extend_crc(0, bytes.data(), bytes.size()), bytes); }

template <typename T>
T CertificateReader::read() {
  expect(rest_.size() >= sizeof(T), "the certificate ends too soon: a leaf is missing");
  T value;
  std::memcpy(&value, rest_.data(), sizeof value);
  rest_.remove_prefix(sizeof value);
  return value;
}

std::int32_t CertificateReader::read_count() {
  std::int32_t count = 0;
  for (int shift = 0; shift < 28; shift += 7) {
    const auto byte = read<std::uint8_t>();
    count |= (byte & 0x7f) << shift;
    if (byte < 0x80) {
      return count;
    }
  }
  throw CertificateRejected("the certificate holds a count of more than 28 bits");
}

template <typename List>
void CertificateReader::read_list(List& list) {
  using Value = typename List::value_type;
  const std::int32_t count = read_count();
  expect(count * sizeof(Value) <= rest_.size(), "a list runs past the end of the certificate");
  list.resize(count);
  for (Value& value : list) {
    value = read<Value>();
  }
}

Domain CertificateReader::read_domain() {
  const auto kind = static_cast<Domain::Kind>(read<std::uint8_t>());
  Vector first;
  if (kind == Domain::Kind::ball) {
    const auto radius = read<double>();
    read_list(first);
    return Domain::ball(radius, first);
  }
  if (kind == Domain::Kind::box) {
    Vector second;
    read_list(first);
    read_list(second);
    return Domain::box(first, second);
  }
  expect(kind == Domain::Kind::all || kind == Domain::Kind::sphere, "the domain is unknown");
  return kind == Domain::Kind::all ? Domain() : Domain::sphere();
}

Question CertificateReader::read_question() {
  Question question;
  question.domain = read_domain();
  question.norm = static_cast<Norm>(read<std::uint8_t>());
  question.metric = static_cast<Metric>(read<std::uint8_t>());
  const std::int32_t outputs = read_count();
  expect(question.norm <= Norm::l1 && question.metric <= Metric::geodesic && outputs <= 2,
         "the norm, the metric or the choice of outputs is unknown");
  if (outputs == 1) {
    question.output = read_count();
  } else if (outputs == 2) {
    const Index first = read_count();
    question.margin = {first, read_count()};
  }
  return question;
}

CertificateReader::CertificateReader(std::string_view bytes) {
  require(bytes.starts_with(kMagic), "this is not a kinkbound certificate");
  expect(bytes.size() >= kMagic.size() + 8, "the certificate ends too soon");
  const size_t body = bytes.size() - sizeof(std::uint32_t);
  rest_ = bytes.substr(body);
  const bool whole = read<std::uint32_t>() == extend_crc(0, bytes.data(), body);
  rest_ = bytes.substr(kMagic.size(), body - kMagic.size());
  const auto version = read<std::uint32_t>();
  require(version == kVersion, "the certificate has format version {}; this release reads {}",
          version, kVersion);
  expect(whole, "the certificate was changed or cut short: its checksum does not match");
  header_.fingerprint = read<std::uint32_t>();
  header_.lower = read<double>();
  header_.upper = read<double>();
  header_.question = read_question();
  read_list(header_.witness.x);
  read_list(header_.witness.y);
  read_list(header_.cone_level);
}

bool CertificateReader::read_node(Split& split, Claim& claim) {
  const auto tag = read<std::uint8_t>();
  if (tag <= static_cast<std::uint8_t>(Split::Kind::chart)) {
    split = {};
    split.kind = static_cast<Split::Kind>(tag);
    split.index = read_count();
    if (split.kind == Split::Kind::kink) {
      split.kink = read_count();
    } else {
      split.value = read<double>();
    }
    return true;
  }
  const auto kind = static_cast<Claim::Kind>(tag - kFirstClaimTag);
  expect(kind <= Claim::Kind::cone, "the certificate holds a node of an unknown kind");
  claim.reset(kind);
  if (kind != Claim::Kind::empty) {
    claim.bound = read<double>();
  }
  if (kind == Claim::Kind::relaxation) {
    read_list(claim.weights);
    read_list(claim.diagonal);
    read_list(claim.normal);
  }
  for (std::int32_t left = read_count(); left > 0; --left) {
    const std::int32_t constraint = read_count();
    claim.multipliers.push_back({constraint, read<double>()});
  }
  return false;
}

}  // namespace kinkbound::proof
