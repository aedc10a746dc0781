// One run of a command: its arguments, what its front end adds to them, and its answer.
#pragma once

#include "commands/arguments.hpp"
#include "data/table/table.hpp"
#include "formats/containers/file.hpp"
#include "kinkbound/io.hpp"
#include "kinkbound/run_control.hpp"
#include "kinkbound/sweep.hpp"
#include "report/html.hpp"

namespace kinkbound::commands {

/// What the command line and Python do differently.
struct FrontEnd {
  /// The forms of the report that it wants. A notebook also shows a page or a figure.
  bool text = true;
  bool json = true;
  bool notebook = false;
  /// As in RunControl.
  std::function<bool()> stop{};
  std::function<void(const std::string&)> progress{};
  /// Called once the inputs are read. From then on, Ctrl-C must go to `stop`.
  std::function<void()> begin_work = [] {};
  /// Writes the options that a page names as its user would give them.
  std::function<std::string(std::string_view)> respell = [](std::string_view page) {
    return std::string(page);
  };
  /// If set, it runs a sweep's pending cells in place of this process.
  std::function<void(SweepFile&)> run_cells{};
};

/// What Python holds in memory, by the argument that would name its file. That argument's text is
/// then only a name for the report.
struct Objects {
  template <typename T>
  using ByName = std::map<std::string, T, std::less<>>;

  ByName<GraphModel> models;
  ByName<Dataset> datasets;
  ByName<std::string> contents;
  /// In place of `domain`.
  std::vector<Domain> domains;
};

struct Answer {
  std::string text;
  std::string json;
  /// For a notebook: the page, or else the text and then the figure.
  report::Html page;
  report::Html figure;
  /// What JSON cannot hold.
  std::optional<Model> network;
  std::optional<Dataset> data;
  std::optional<std::string> certificate;
};

class Call : public Arguments {
 public:
  FrontEnd front_end;
  Objects objects;
  Answer answer;
  /// The LIST options that have been read, since a pipe can be read only once.
  mutable Objects::ByName<io::NamedList> lists{};

  /// `threads`, and the front end's callbacks.
  [[nodiscard]] RunControl run_control() const;
  void begin_work() const { front_end.begin_work(); }

  /// Returns parser(the bytes of the file under `name`).
  template <typename Parser>
  auto parse(std::string_view name, const Parser& parser) const {
    const auto found = objects.contents.find(name);
    return found != objects.contents.end() ? parser(found->second)
                                           : parse_file((*this)[name], parser);
  }

  /// Refuses the path under `name`, if given, unless a file can be saved there without replacing
  /// the file of an argument in `inputs`, or one that a question reads. Call it before long work.
  void require_writable(std::string_view name,
                        std::initializer_list<std::string_view> inputs) const;

  /// Sets the answer's text and JSON, as far as they are wanted, to text(parts...) and so on.
  template <typename Text, typename Json, typename... Parts>
  void report(const Text& text, const Json& json, const Parts&... parts) {
    answer.text = front_end.text ? text(parts...) : "";
    answer.json = front_end.json ? json(parts...) : "";
  }
  /// Makes the answer's page, if a notebook or `html` wants it, and saves it in the latter case.
  void report_page(const std::string& title, const std::function<report::Html()>& content);
  void report_figure(const std::function<report::Html()>& figure);
};

}  // namespace kinkbound::commands
