// The bytes of a certificate, as docs/reference/certificates.md lays them out. Nothing read here is
// trusted.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "kinkbound/bracket.hpp"
#include "kinkbound/graph.hpp"
#include "kinkbound/question.hpp"
#include "proof/graph/range_method.hpp"
#include "proof/tree/claim.hpp"

namespace kinkbound::proof {

/// Formats 1 and 2 had one method each, and format 3 names its method. A bundle states its question
/// by a header of format 2.
constexpr std::uint32_t kRidgeFormat = 1;
constexpr std::uint32_t kGraphFormat = 2;
constexpr std::uint32_t kCertificateFormat = 3;

/// Which checker reads the trees.
enum class ProofMethod : std::uint8_t { ridges, graph, cells, values };

/// Graphs only: what the checker does before it reads the tree.
struct Preparation {
  /// Whether the tree is about the simplified nodes.
  bool simplified = false;
  /// None, or for each node how far patches go back for the root's ranges.
  std::vector<std::int16_t> patch_depths{};
};

struct CertificateHeader {
  std::uint32_t fingerprint = 0;
  Question question;
  double lower = 0;
  double upper = 0;
  Witness witness;
  /// Ridges only. If not empty, the one tree that follows is for the cone goal, at this level.
  Vector cone_level;
  std::uint32_t format = kCertificateFormat;
  ProofMethod method = ProofMethod::graph;
  /// Cells only: what each leaf claims.
  double cell_bound = 0;
  Preparation preparation{};
  /// How the ranges that the claims rely on are found.
  RangeMethod range_method = RangeMethod::chords;
};

/// Tells networks apart. No proof rests on it.
std::uint32_t fingerprint(const Network& network);
std::uint32_t fingerprint(const Graph& graph);

void write_header(const CertificateHeader& header, std::string& bytes);
void write_split(const Split& split, std::string& bytes);
void write_claim(const Claim& claim, double bound, std::string& bytes);
/// The pieces from which a method may make up what follows the header. A count is under 2^28.
void write_count(Index count, std::string& bytes);
void write_number(double number, std::string& bytes);
void write_floats(std::span<const float> numbers, std::string& bytes);
void write_numbers(std::span<const double> numbers, std::string& bytes);
/// Ends the file with its checksum.
void seal(std::string& bytes);

/// Whether the bytes begin as a certificate does.
bool is_certificate(std::string_view bytes);

/// Throws CertificateRejected for damaged bytes, and InputError for another format or version.
class CertificateReader {
 public:
  explicit CertificateReader(std::string_view bytes);

  [[nodiscard]] const CertificateHeader& header() const { return header_; }
  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] size_t bytes_left() const { return rest_.size(); }
  /// Whether what is left is a single claim.
  [[nodiscard]] bool has_one_leaf() const;
  /// Reads the next node into one of the two, and returns true if it is a split.
  bool read_node(Split& split, Claim& claim);
  std::int32_t read_count();
  double read_number();
  std::vector<float> read_floats();
  Vector read_numbers();
  /// Reads a number, and returns a reader of that many bytes, which this one passes over.
  CertificateReader read_part();
  [[nodiscard]] std::string_view rest() const { return rest_; }

 private:
  template <typename T>
  T read();
  template <typename List>
  void read_list(List& list);
  void read_radii(Claim& claim);
  Domain read_domain();
  Question read_question();
  void read_measures(Question& question);

  std::string_view rest_;
  CertificateHeader header_;
};

}  // namespace kinkbound::proof
