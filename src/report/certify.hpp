// The reports of `certify` and `verify`. `file` is the model's name as the user gave it.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "kinkbound/io.hpp"
#include "kinkbound/layers.hpp"
#include "kinkbound/union.hpp"
#include "report/html.hpp"

namespace kinkbound::report {

/// What `certify` found or `verify` accepted, on one domain or on each box of a union.
struct Brackets {
  /// The claim that the constant is at most `limit`, and the verdict on it.
  struct Claim {
    double limit;
    Verdict verdict;
  };

  std::vector<VerifyResult> parts;
  /// One for each part, or none for a certificate.
  std::vector<CertifyResult> searches{};
  std::optional<Claim> claim{};
  /// If they were asked for, on one domain.
  std::optional<std::vector<LayerBracket>> layers{};
};

/// A line of the table of layers, with its numbers as they are shown.
struct LayerRow {
  /// For the whole network, the depth is 0.
  LayerBracket layer;
  std::string label;
  std::string lower;
  std::string upper;
  std::string ratio;
  std::string growth;
};
inline constexpr std::array kLayerHeadings{"Layer", "Values",        "Lower",
                                           "Upper", "Upper / lower", "Growth"};
/// The hidden layers and then the output. Empty unless layers were asked for.
std::vector<LayerRow> layer_rows(const GraphModel& model, const Brackets& brackets);

std::string brackets_text(std::string_view file, const GraphModel& model, const Brackets& brackets);
std::string brackets_json(std::string_view file, const GraphModel& model, const Brackets& brackets);
Html certify_html(std::string_view file, const GraphModel& model, const Brackets& brackets);
std::string rejection_json(std::string_view file, const GraphModel& model, std::string_view reason);

/// For one result with no claim.
std::string certify_text(std::string_view file, const GraphModel& model,
                         const CertifyOptions& options, const CertifyResult& result);

const char* status_name(Status status);
/// Why a search left its gap open. Empty if it did all that was asked.
std::string stopped_line(Status status);

}  // namespace kinkbound::report
