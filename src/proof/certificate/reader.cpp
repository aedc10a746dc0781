#include <cstring>

#include "base/require.hpp"
#include "proof/certificate/encoding.hpp"

namespace kinkbound::proof {
namespace {

using namespace encoding;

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
    case Split::Kind::slice:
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

void expect(bool condition, const char* fault) {
  if (!condition) {
    throw CertificateRejected(fault);
  }
}

}  // namespace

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
    } else if (split.kind != Split::Kind::slice) {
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
