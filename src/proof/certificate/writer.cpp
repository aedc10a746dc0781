#include "proof/certificate/encoding.hpp"

namespace kinkbound::proof {
namespace {

using namespace encoding;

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

}  // namespace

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
  } else if (split.kind != Split::Kind::slice) {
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

}  // namespace kinkbound::proof
