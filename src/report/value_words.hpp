// What the reports about values share.
#pragma once

#include "report/json.hpp"
#include "report/values.hpp"

namespace kinkbound::report::value_words {

/// "output 2", or its name.
std::string entry_title(const char* noun, const std::vector<std::string>& names, Index k);
/// One for each output that the question chooses.
std::vector<std::string> output_titles(const GraphModel& model, const Question& question);
/// "noise in a box around 200 states".
std::string noise_text(const NoisyStates& around);
/// "proved, 120 nodes, 0.01 s", or that a certificate was accepted.
std::string proof_text(const std::optional<SearchEnd>& search);

/// "every output within [0, 1] is proved".
std::string gate_text(const std::string& subject, const Gate& gate, const GraphModel& model);
/// These two are empty if there is no gate.
std::string gate_line(const std::string& subject, const std::optional<Gate>& gate,
                      const GraphModel& model);
Html gate_paragraph(const std::string& subject, const std::optional<Gate>& gate,
                    const GraphModel& model);
/// Adds `within` or `at_most`.
void add_gate(Json& fields, const std::optional<Gate>& gate);

/// `status`, and the fields of the model.
Json opening_fields(std::string_view file, const GraphModel& model,
                    const std::optional<SearchEnd>& search);
Json matrix_json(const Matrix& matrix);
/// `noise`, `noise_norm` and `rows`.
Json noise_fields(const NoisyStates& around);

/// A table whose first row is its headings, and whose first column is set to the left.
using Cells = std::vector<std::vector<std::string>>;
std::string cells_text(const Cells& cells);
Html cells_html(const Cells& cells);

Html headline_paragraph(std::string_view file, const GraphModel& model);
Html assumptions_section(const GraphModel& model);
/// Why the search stopped early. May be empty.
Html stopped_footnote(Status status);
/// Both ends of each row's bracket, by row.
Html rows_plot(const std::string& quantity, const Vector& lower, const Vector& upper);
/// The rows with the largest entries, the largest first.
std::vector<Index> worst_rows(const Vector& upper, Index most);

}  // namespace kinkbound::report::value_words
