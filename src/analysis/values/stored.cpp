// A survey's certificate, as docs/reference/certificate-values.md lays it out, and the findings
// that processes share.
#include "analysis/values/survey.hpp"
#include "base/interrupt.hpp"
#include "base/parallel.hpp"
#include "base/require.hpp"
#include "model/question.hpp"

namespace kinkbound::analysis {
namespace {

using proof::CertificateReader;

constexpr Index kValuesVersion = 1;
constexpr std::array kValueKindNames{"ranges", "sensitivity", "a difference"};

void expect_stored(bool condition, const std::string& fault) {
  if (!condition) {
    throw CertificateRejected(fault);
  }
}

template <typename Dense>
void write_entries(const Dense& dense, std::string& bytes) {
  proof::write_numbers({dense.data(), static_cast<size_t>(dense.size())}, bytes);
}

Matrix read_rows(CertificateReader& reader, Index rows, Index columns) {
  const Vector entries = reader.read_numbers();
  expect_stored(entries.size() == rows * columns,
                "the certificate holds a table of the wrong size");
  return Eigen::Map<const Matrix>(entries.data(), rows, columns);
}

void write_part(std::string_view part, std::string& bytes) {
  proof::write_number(static_cast<double>(part.size()), bytes);
  bytes += part;
}

std::string values_header(std::uint32_t fingerprint, const Question& question) {
  proof::CertificateHeader header;
  header.fingerprint = fingerprint;
  header.question = question;
  header.method = proof::ProofMethod::values;
  header.range_method = proof::kNewestRangeMethod;
  std::string bytes;
  proof::write_header(header, bytes);
  return bytes;
}

ValueKind read_kind(CertificateReader& reader) {
  const Index version = reader.read_count();
  require(version == kValuesVersion,
          "the certificate's values have version {}: it needs a later kinkbound", version);
  const Index kind = reader.read_count();
  expect_stored(kind < std::ssize(kValueKindNames), "the certificate's kind is unknown");
  return static_cast<ValueKind>(kind);
}

void write_question(const ValueQuestion& asked, std::string& bytes) {
  proof::write_count(asked.around ? asked.around->states.rows() : 0, bytes);
  if (asked.around) {
    proof::write_count(static_cast<Index>(asked.around->norm), bytes);
    write_entries(asked.around->noise, bytes);
    for (const auto& state : asked.around->states.rowwise()) {
      write_entries(state, bytes);
    }
  }
  proof::write_count(std::ssize(asked.pairing), bytes);
  for (const auto& [first, second, partners] : asked.pairing) {
    for (const Index count : {first, second, std::ssize(partners)}) {
      proof::write_count(count, bytes);
    }
    for (const Index partner : partners) {
      proof::write_count(partner + 1, bytes);
    }
  }
}

ValueQuestion read_question(CertificateReader& reader, ValueKind kind, const Graph& graph) {
  ValueQuestion asked{kind,
                      checked_question(graph.inputs(), graph.outputs(), reader.header().question)};
  const Index rows = reader.read_count();
  expect_stored(rows * graph.inputs() <= static_cast<Index>(reader.bytes_left()) &&
                    (kind == ValueKind::difference || (rows > 0) == (kind == ValueKind::change)),
                "the certificate holds the wrong number of states");
  if (rows > 0) {
    const Index norm = reader.read_count();
    expect_stored(norm <= static_cast<Index>(Norm::l1), "the noise's norm is unknown");
    NoisyStates& around = asked.around.emplace(
        NoisyStates{Matrix(rows, graph.inputs()), reader.read_numbers(), static_cast<Norm>(norm)});
    for (Index row = 0; row < rows; ++row) {
      around.states.row(row) = read_rows(reader, 1, graph.inputs());
    }
  }
  for (Index left = reader.read_count(); left > 0; --left) {
    asked.pairing.push_back({reader.read_count(), reader.read_count(), {}});
    for (Index units = reader.read_count(); units > 0; --units) {
      asked.pairing.back().partners.push_back(reader.read_count() - 1);
    }
  }
  return asked;
}

}  // namespace

std::optional<ValueKind> value_kind(std::string_view certificate) {
  if (!proof::is_certificate(certificate)) {
    return std::nullopt;
  }
  CertificateReader reader(certificate);
  return reader.header().method == proof::ProofMethod::values ? std::optional(read_kind(reader))
                                                              : std::nullopt;
}

void Survey::write_evidence(Index region, std::string& bytes) const {
  std::string part;
  write_entries(evidence_[region].points, part);
  for (const std::string& proof : evidence_[region].proofs) {
    part += proof;
  }
  write_part(part, bytes);
}

std::string Survey::certificate() const {
  std::string bytes = values_header(fingerprints_[0], asked_.question);
  proof::write_count(kValuesVersion, bytes);
  proof::write_count(static_cast<Index>(asked_.kind), bytes);
  proof::write_number(fingerprints_[1], bytes);
  write_question(asked_, bytes);
  for (Index region = 0; region < regions(); ++region) {
    write_evidence(region, bytes);
  }
  proof::seal(bytes);
  return bytes;
}

void Survey::replay(Index region, CertificateReader reader) {
  const std::function<bool()> stop = [&] {
    monitor_.report([&] { return fmt::format("checking part {} of {}", region + 1, regions()); });
    return monitor_.stopped();
  };
  take_points(region, this->region(region), read_rows(reader, graph_.goals(), best_points_.cols()));
  const auto check = [&](double safety_factor) {
    const auto never = [](const Vector& found) {
      return Vector(Vector::Constant(found.size(), -HUGE_VAL));
    };
    ValueSearch search(graph_, this->region(region), never, false, stop, safety_factor);
    search.replay(reader, stop);
    take_bounds(region, search);
  };
  while (!reader.at_end()) {
    const CertificateReader before = reader;
    try {
      check(proof::kSafetyFactorWhenVerifying);
    } catch (const CertificateRejected&) {
      // Narrower ranges can give other lines, and so by chance a worse bound than the search had.
      reader = before;
      check(proof::kSafetyFactorWhenFinding);
    }
  }
}

std::unique_ptr<Survey> Survey::verified(std::string_view certificate, ValueKind kind,
                                         const Graph& first, const Graph* second,
                                         RunMonitor& monitor) {
  // The bytes may be a mapped file, which could change while they are read.
  const std::string bytes(certificate);
  CertificateReader reader(bytes);
  expect_stored(
      reader.header().method == proof::ProofMethod::values && read_kind(reader) == kind,
      fmt::format("it is no certificate of {}", kValueKindNames[static_cast<size_t>(kind)]));
  expect_stored(reader.header().fingerprint == proof::fingerprint(first),
                "the certificate was made for another network");
  expect_stored(reader.read_number() == (second != nullptr ? proof::fingerprint(*second) : 0) &&
                    (second == nullptr ||
                     (second->inputs() == first.inputs() && second->outputs() == first.outputs())),
                "the certificate was made for another second network");
  auto survey =
      std::make_unique<Survey>(read_question(reader, kind, first), first, second, monitor);
  survey->graph_.find_ranges_by(reader.header().range_method);
  std::vector<CertificateReader> parts;
  for (Index region = 0; region < survey->regions(); ++region) {
    parts.push_back(reader.read_part());
  }
  expect_stored(reader.at_end(), "the certificate goes on past its last part");
  parallel_turns(
      survey->regions(), [&] { return monitor.stopped(); },
      [&](Index region, Index /*worker*/) { survey->replay(region, parts[region]); });
  throw_if_stopped(monitor);
  return survey;
}

std::string Survey::findings(Status status) const {
  std::string bytes = values_header(fingerprints_[0], {});
  proof::write_count(static_cast<Index>(status), bytes);
  proof::write_count(regions(), bytes);
  write_entries(upper_, bytes);
  write_entries(lower_, bytes);
  write_entries(best_points_, bytes);
  for (const Index region : best_regions_) {
    proof::write_count(region, bytes);
  }
  for (Index region = 0; region < std::ssize(evidence_); ++region) {
    write_evidence(region, bytes);
  }
  proof::seal(bytes);
  return bytes;
}

Status Survey::adopt(std::span<const std::string> runs) {
  Status joint = Status::closed;
  Index first = 0;
  for (const std::string& run : runs) {
    CertificateReader reader(run);
    const auto status = static_cast<Status>(reader.read_count());
    joint = joint == Status::closed || joint == Status::decided ? status : joint;
    const Index rows = reader.read_count();
    require(reader.header().fingerprint == fingerprints_[0] && first + rows <= regions(),
            "a worker has answered another question");
    upper_.middleRows(first, rows) = read_rows(reader, rows, graph_.goals());
    lower_.middleRows(first, rows) = read_rows(reader, rows, graph_.goals());
    const Matrix points = read_rows(reader, graph_.goals(), best_points_.cols());
    for (Index goal = 0; goal < graph_.goals(); ++goal) {
      const Index region = first + std::min<Index>(reader.read_count(), rows - 1);
      if (lower_(region, goal) > best_lower_[goal]) {
        best_lower_[goal] = lower_(region, goal);
        best_regions_[goal] = region;
        best_points_.row(goal) = points.row(goal);
      }
    }
    while (!reader.at_end()) {
      CertificateReader part = reader.read_part();
      evidence_.push_back(
          {read_rows(part, graph_.goals(), points.cols()), {std::string(part.rest())}, {}});
    }
    first += rows;
  }
  require(first == regions(), "the workers have answered for {} rows of {}", first, regions());
  return joint;
}

}  // namespace kinkbound::analysis
