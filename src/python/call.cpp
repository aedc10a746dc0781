#include "python/call.hpp"

#include <algorithm>
#include <string_view>

#include "base/require.hpp"
#include "cli/shared_options.hpp"

namespace kinkbound::python {
namespace {

// Taking the GIL from a busy thread costs 5 ms.
constexpr std::chrono::milliseconds kSignalInterval{50};

report::Html preformatted(std::string_view text) {
  report::Html lines;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find('\n', start), text.size());
    const std::string line(end > start ? text.substr(start, end - start) : " ");
    lines += report::Html::element("div", line);
    start = end + 1;
  }
  return report::Html::element(
      "div", {{"class", "kb-scroll"}, {"style", "font:13px/1.4 monospace;white-space:pre"}}, lines);
}

}  // namespace

void set_default(nb::module_& module, const char* command, const char* keyword, nb::handle value) {
  module.attr("DEFAULTS").attr("setdefault")(command, nb::dict())[keyword] = value;
}

Call::Call(nb::handle call) : call_(call) {
  for (const auto [name, value] : nb::cast<nb::dict>(call.attr("options"))) {
    arguments_.set(string_from(name), string_from(value));
  }
}

Domain Call::domain() const {
  if (const nb::object box = call_.attr("box"); !box.is_none()) {
    return Domain::box(vector_from(box[0]), vector_from(box[1]));
  }
  Domain domain = cli::domain_from(arguments_);
  if (const nb::object center = call_.attr("center"); !center.is_none()) {
    require(domain.kind() == Domain::Kind::ball,
            "--center moves a ball: give --domain ball:R as well");
    return Domain::ball(domain.radius(), vector_from(center));
  }
  return domain;
}

Question Call::question() const {
  Question question = cli::question_from(arguments_);
  if (!call_.attr("box").is_none() || !call_.attr("center").is_none()) {
    question.domain = domain();
  }
  return question;
}

RunControl Call::run_control() {
  RunControl run{.threads = cli::run_control_from(arguments_).threads, .stop = {}, .progress = {}};
  run.stop = [this] {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_poll_) {
      next_poll_ = now + kSignalInterval;
      call_back("poll", nullptr);
    }
    return raised_;
  };
  if (!call_.attr("progress").is_none()) {
    run.progress = [this](const std::string& line) { call_back("progress", &line); };
  }
  return run;
}

void Call::call_back(const char* method, const std::string* line) {
  if (raised_) {
    return;
  }
  const nb::gil_scoped_acquire gil;
  try {
    // Python runs its signal handlers on entering a function.
    if (line == nullptr) {
      call_.attr(method)();
    } else {
      call_.attr(method)(to_text(*line));
    }
  } catch (const nb::python_error& error) {
    raised_ = true;
    call_.attr("error") = error.value();
  }
}

nb::dict Call::answer(const std::function<Reports()>& work) {
  Reports reports;
  std::string html;
  {
    const nb::gil_scoped_release released;
    reports = work();
    html = report::html_fragment(
        reports.html.markup().empty() ? preformatted(reports.text) + reports.figure : reports.html);
  }
  nb::dict answer;
  answer["text"] = to_text(reports.text);
  answer["json"] = to_text(reports.json);
  answer["html"] = to_text(html);
  return answer;
}

}  // namespace kinkbound::python
