#include "proof/certificate/certificate.hpp"

#include <zlib.h>

#include <array>
#include <bit>
#include <cstring>

#include "base/require.hpp"
#include "model/graph.hpp"

namespace kinkbound::proof {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "KINKCERT";
constexpr std::uint8_t kSkipsRangesTag = 8;
constexpr std::uint8_t kFirstClaimTag = 16;
/// Added to the method, if a preparation follows it.
constexpr std::uint8_t kPreparedTag = 128;
/// The same, if a way of finding ranges follows it, before any preparation.
constexpr std::uint8_t kRangeMethodTag = 64;

template <typename T>
void put(T value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <typename List>
void put_list(const List& list, std::string& bytes) {
  write_count(std::ssize(list), bytes);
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
    write_count(2, bytes);
    write_count(question.margin->first, bytes);
    write_count(question.margin->second, bytes);
  } else {
    write_count(question.output ? 1 : 0, bytes);
    if (question.output) {
      write_count(*question.output, bytes);
    }
  }
}

/// What format 1 lacks of the question.
void put_measures(const Question& question, std::string& bytes) {
  put(static_cast<std::uint8_t>(question.output_norm.value_or(question.norm)), bytes);
  put_list(question.input_scale, bytes);
  put_list(question.output_scale, bytes);
  write_count(std::ssize(question.inputs), bytes);
  for (const Index input : question.inputs) {
    write_count(input, bytes);
  }
}

void put_radii(const std::vector<UnitRadius>& radii, std::string& bytes) {
  write_count(std::ssize(radii), bytes);
  for (const auto& [unit, radius, slopes] : radii) {
    write_count(2 * Index{unit} + (slopes ? 1 : 0), bytes);
    put(radius, bytes);
    if (slopes) {
      put(slopes->low, bytes);
      put(slopes->high, bytes);
    }
  }
}

/// Extends a checksum by one linear step of a graph.
std::uint32_t extend_crc(std::uint32_t crc, const LinearOperator& step) {
  std::string bytes;
  put(static_cast<std::uint8_t>(step.kind()), bytes);
  if (step.is_convolution()) {
    const Convolution& shape = step.shape();
    put_list(std::array{shape.in_channels, shape.out_channels, shape.groups}, bytes);
    for (const auto& [input, output, kernel, stride, dilation, padding] : shape.axes) {
      put_list(std::array{input, output, kernel, stride, dilation, padding}, bytes);
    }
  }
  for (Index row = 0; step.kind() == LinearOperator::Kind::sparse && row < step.rows(); ++row) {
    write_count(std::ssize(step.sparse_rows().row(row)), bytes);
    for (const auto& [column, value] : step.sparse_rows().row(row)) {
      write_count(column, bytes);
      put(value, bytes);
    }
  }
  crc = extend_crc(crc, bytes.data(), bytes.size());
  const bool has_weight = step.is_convolution() || step.kind() == LinearOperator::Kind::dense;
  return has_weight ? extend_crc(crc, step.weight().data(), step.weight().size() * sizeof(double))
                    : crc;
}

bool has_split(ProofMethod method, const Split& split) {
  if (method == ProofMethod::values) {
    return split.kind == Split::Kind::level || split.kind == Split::Kind::coordinate;
  }
  switch (split.kind) {
    case Split::Kind::kink:
      return method != ProofMethod::graph && !split.skips_ranges;
    case Split::Kind::level:
    case Split::Kind::chart:
      return method == ProofMethod::graph || !split.skips_ranges;
    case Split::Kind::coordinate:
      return method == ProofMethod::graph || (method == ProofMethod::ridges && !split.skips_ranges);
    case Split::Kind::line:
      return method == ProofMethod::graph || (method == ProofMethod::cells && !split.skips_ranges);
  }
  return false;
}

bool has_claim(ProofMethod method, Claim::Kind kind) {
  switch (kind) {
    case Claim::Kind::empty:
    case Claim::Kind::triangle:
      return method == ProofMethod::ridges || method == ProofMethod::graph;
    case Claim::Kind::relaxation:
    case Claim::Kind::cone:
      return method == ProofMethod::ridges;
    case Claim::Kind::ellipsoid:
    case Claim::Kind::taylor:
    case Claim::Kind::norms:
    case Claim::Kind::folded:
    case Claim::Kind::randomised:
    case Claim::Kind::halving:
    case Claim::Kind::tangents:
      return method == ProofMethod::graph;
    case Claim::Kind::tilts:
      return method == ProofMethod::values;
    case Claim::Kind::cell:
      return method == ProofMethod::cells;
  }
  return false;
}

bool has_radii(Claim::Kind kind) {
  return kind == Claim::Kind::ellipsoid || kind == Claim::Kind::folded ||
         kind == Claim::Kind::randomised;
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

std::uint32_t fingerprint(const Graph& graph) {
  std::uint32_t crc = 0;
  for (const GraphNode& node : graph.nodes()) {
    std::string text = std::to_string(node.size());
    for (const GraphTerm& term : node.terms) {
      text += fmt::format(" {}", term.source);
    }
    text += node.rule.signature() + '\n';
    crc = extend_crc(crc, text.data(), text.size());
    for (const GraphTerm& term : node.terms) {
      crc = extend_crc(crc, term.step);
    }
    // Adding 0 turns -0 into 0.
    const Vector bias = node.bias.array() + 0.0;
    crc = extend_crc(crc, bias.data(), bias.size() * sizeof(double));
  }
  return crc;
}

void write_count(Index count, std::string& bytes) {
  for (; count >= 0x80; count >>= 7) {
    bytes += static_cast<char>(count | 0x80);
  }
  bytes += static_cast<char>(count);
}

void write_number(double number, std::string& bytes) { put(number, bytes); }

void write_floats(std::span<const float> numbers, std::string& bytes) { put_list(numbers, bytes); }

void write_numbers(std::span<const double> numbers, std::string& bytes) {
  put_list(numbers, bytes);
}

void write_header(const CertificateHeader& header, std::string& bytes) {
  bytes += kMagic;
  put(header.format, bytes);
  put(header.fingerprint, bytes);
  put(header.lower, bytes);
  put(header.upper, bytes);
  put_question(header.question, bytes);
  if (header.format != kRidgeFormat) {
    put_measures(header.question, bytes);
  }
  put_list(header.witness.x, bytes);
  put_list(header.witness.y, bytes);
  if (header.format == kCertificateFormat) {
    const auto& [simplified, patch_depths] = header.preparation;
    const bool prepared = simplified || !patch_depths.empty();
    const bool names_ranges = header.range_method != RangeMethod::chords;
    put<std::uint8_t>(static_cast<std::uint8_t>(header.method) + (prepared ? kPreparedTag : 0) +
                          (names_ranges ? kRangeMethodTag : 0),
                      bytes);
    if (names_ranges) {
      put(header.range_method, bytes);
    }
    if (prepared) {
      put<std::uint8_t>(simplified ? 1 : 0, bytes);
      put_list(patch_depths, bytes);
    }
  }
  if (header.method == ProofMethod::ridges) {
    put_list(header.cone_level, bytes);
  } else if (header.method == ProofMethod::cells) {
    put(header.cell_bound, bytes);
  }
}

void write_split(const Split& split, std::string& bytes) {
  const auto kind = static_cast<std::uint8_t>(split.kind);
  put<std::uint8_t>(split.skips_ranges ? kind + kSkipsRangesTag : kind, bytes);
  write_count(split.index, bytes);
  if (split.kind == Split::Kind::kink) {
    write_count(split.kink, bytes);
  } else if (split.kind != Split::Kind::line) {
    put(split.value, bytes);
  }
}

void write_claim(const Claim& claim, double bound, std::string& bytes) {
  put(static_cast<std::uint8_t>(kFirstClaimTag + static_cast<std::uint8_t>(claim.kind)), bytes);
  if (claim.kind == Claim::Kind::cell) {
    return;
  }
  if (claim.kind != Claim::Kind::empty) {
    put(bound, bytes);
  }
  if (claim.kind == Claim::Kind::relaxation) {
    put_list(claim.weights, bytes);
    put_list(claim.diagonal, bytes);
    put_list(claim.normal, bytes);
  } else if (has_radii(claim.kind)) {
    put_radii(claim.radii, bytes);
    put_list(claim.scales, bytes);
  } else if (claim.kind == Claim::Kind::norms) {
    put_list(claim.scales, bytes);
  } else if (claim.kind == Claim::Kind::tangents) {
    put_list(claim.normal, bytes);
  } else if (claim.kind == Claim::Kind::tilts) {
    write_count(std::ssize(claim.tilts), bytes);
    for (const auto& [unit, slope, weight] : claim.tilts) {
      write_count(unit, bytes);
      put(slope, bytes);
      put(weight, bytes);
    }
  }
  write_count(std::ssize(claim.multipliers), bytes);
  for (const Multiplier& multiplier : claim.multipliers) {
    write_count(multiplier.constraint, bytes);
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

double CertificateReader::read_number() { return read<double>(); }

std::vector<float> CertificateReader::read_floats() {
  std::vector<float> numbers;
  read_list(numbers);
  return numbers;
}

Vector CertificateReader::read_numbers() {
  Vector numbers;
  read_list(numbers);
  return numbers;
}

CertificateReader CertificateReader::read_part() {
  const auto size = read<double>();
  expect(size >= 0 && size <= static_cast<double>(rest_.size()),
         "a part runs past the end of the certificate");
  CertificateReader part = *this;
  part.rest_ = rest_.substr(0, static_cast<size_t>(size));
  rest_.remove_prefix(part.rest_.size());
  return part;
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

void CertificateReader::read_measures(Question& question) {
  question.output_norm = static_cast<Norm>(read<std::uint8_t>());
  expect(question.output_norm <= Norm::l1, "the outputs' norm is unknown");
  read_list(question.input_scale);
  read_list(question.output_scale);
  for (std::int32_t left = read_count(); left > 0; --left) {
    question.inputs.push_back(read_count());
  }
}

bool is_certificate(std::string_view bytes) { return bytes.starts_with(kMagic); }

CertificateReader::CertificateReader(std::string_view bytes) {
  require(is_certificate(bytes), "this is not a kinkbound certificate");
  expect(bytes.size() >= kMagic.size() + 8, "the certificate ends too soon");
  const size_t body = bytes.size() - sizeof(std::uint32_t);
  rest_ = bytes.substr(body);
  const bool whole = read<std::uint32_t>() == extend_crc(0, bytes.data(), body);
  rest_ = bytes.substr(kMagic.size(), body - kMagic.size());
  header_.format = read<std::uint32_t>();
  require(header_.format >= kRidgeFormat && header_.format <= kCertificateFormat,
          "the certificate has format version {}; this release reads {} to {}", header_.format,
          kRidgeFormat, kCertificateFormat);
  expect(whole, "the certificate was changed or cut short: its checksum does not match");
  header_.fingerprint = read<std::uint32_t>();
  header_.lower = read<double>();
  header_.upper = read<double>();
  header_.question = read_question();
  if (header_.format != kRidgeFormat) {
    read_measures(header_.question);
  }
  read_list(header_.witness.x);
  read_list(header_.witness.y);
  if (header_.format == kCertificateFormat) {
    const auto method = read<std::uint8_t>();
    header_.method = static_cast<ProofMethod>(method % kRangeMethodTag);
    if ((method & kRangeMethodTag) != 0) {
      header_.range_method = read<RangeMethod>();
      expect(header_.range_method <= kNewestRangeMethod,
             "the certificate's way of finding ranges is unknown");
    }
    if (method >= kPreparedTag) {
      const auto simplified = read<std::uint8_t>();
      expect(simplified <= 1 && header_.method == ProofMethod::graph,
             "the certificate's preparation is unknown");
      header_.preparation.simplified = simplified == 1;
      read_list(header_.preparation.patch_depths);
    }
    expect(header_.method <= ProofMethod::values, "the certificate's method is unknown");
  } else if (header_.format == kRidgeFormat) {
    header_.method = ProofMethod::ridges;
  }
  if (header_.method == ProofMethod::ridges) {
    read_list(header_.cone_level);
  } else if (header_.method == ProofMethod::cells) {
    header_.cell_bound = read<double>();
  }
}

void CertificateReader::read_radii(Claim& claim) {
  for (std::int32_t left = read_count(); left > 0; --left) {
    const std::int32_t marked_unit = read_count();
    claim.radii.push_back({marked_unit / 2, read<double>(), std::nullopt});
    if (marked_unit % 2 == 1) {
      claim.radii.back().slopes = Interval{read<double>(), read<double>()};
    }
  }
}

bool CertificateReader::has_one_leaf() const {
  CertificateReader ahead = *this;
  Split split;
  Claim claim;
  return !ahead.read_node(split, claim) && ahead.at_end();
}

bool CertificateReader::read_node(Split& split, Claim& claim) {
  const auto tag = read<std::uint8_t>();
  if (tag < kFirstClaimTag) {
    split = {};
    split.kind = static_cast<Split::Kind>(tag % kSkipsRangesTag);
    split.skips_ranges = tag >= kSkipsRangesTag;
    expect(has_split(header_.method, split), "the certificate holds a node of an unknown kind");
    split.index = read_count();
    if (split.kind == Split::Kind::kink) {
      split.kink = read_count();
    } else if (split.kind != Split::Kind::line) {
      split.value = read<double>();
    }
    return true;
  }
  const auto kind = static_cast<Claim::Kind>(tag - kFirstClaimTag);
  expect(has_claim(header_.method, kind), "the certificate holds a node of an unknown kind");
  claim.reset(kind);
  if (kind == Claim::Kind::cell) {
    claim.bound = header_.cell_bound;
    return false;
  }
  if (kind != Claim::Kind::empty) {
    claim.bound = read<double>();
  }
  if (kind == Claim::Kind::relaxation) {
    read_list(claim.weights);
    read_list(claim.diagonal);
    read_list(claim.normal);
  } else if (has_radii(kind)) {
    read_radii(claim);
    read_list(claim.scales);
  } else if (kind == Claim::Kind::norms) {
    read_list(claim.scales);
  } else if (kind == Claim::Kind::tangents) {
    read_list(claim.normal);
  } else if (kind == Claim::Kind::tilts) {
    for (std::int32_t left = read_count(); left > 0; --left) {
      claim.tilts.push_back({read_count(), read<double>(), read<double>()});
    }
  }
  for (std::int32_t left = read_count(); left > 0; --left) {
    const std::int32_t constraint = read_count();
    claim.multipliers.push_back({constraint, read<double>()});
  }
  return false;
}

}  // namespace kinkbound::proof
