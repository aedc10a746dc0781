#include "report/eval.hpp"

#include <fmt/format.h>

#include "report/json.hpp"
#include "report/text.hpp"

namespace kinkbound::report {

std::string eval_text(std::string_view file, const GraphModel& model, const Matrix& outputs) {
  std::string text = headline(file, model) + assumption_lines(model) + '\n';
  if (!model.output_names.empty()) {
    text += printable(fmt::format("{}", fmt::join(model.output_names, ", "))) + '\n';
  }
  for (Index row = 0; row < outputs.rows(); ++row) {
    for (Index column = 0; column < outputs.cols(); ++column) {
      text += fmt::format("{}{}", column == 0 ? "" : ", ", outputs(row, column));
    }
    text += '\n';
  }
  return text;
}

std::string eval_json(std::string_view file, const GraphModel& model, const Matrix& outputs) {
  Json rows = Json::array();
  for (Index row = 0; row < outputs.rows(); ++row) {
    rows.push_back(vector_json(outputs.row(row).transpose()));
  }
  Json fields = model_fields(file, model);
  fields["outputs"] = std::move(rows);
  return json_text(fields);
}

}  // namespace kinkbound::report
