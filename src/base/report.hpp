#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace burnish {

/// The parts of a report. Every string is text: none is ever read as HTML.
namespace report {

struct Heading {
  std::string text;
};

struct Paragraph {
  std::string text;
};

/// The few numbers that a reader wants first.
struct Figures {
  struct Figure {
    std::string label;
    std::string value;
    std::string note;
  };
  std::vector<Figure> figures;
};

/// Columns that hold numbers are aligned to the right.
struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
  std::string folded_under;  // if given, the table is closed under this title
};

/// Source text, closed under its title.
struct Code {
  std::string title;
  std::string text;
};

/// Horizontal bars from zero, on one scale.
struct Bars {
  struct Bar {
    std::string label;
    double value = 0;
    std::string text;  // the value as it is shown
    int colour = 0;
  };
  std::string title;
  std::vector<Bar> bars;
};

/// Points and lines on linear axes that include zero.
struct Plot {
  enum class Style : uint8_t { Points, Line, Steps, Dashes };
  struct Series {
    std::string name;
    Style style = Style::Line;
    std::vector<std::pair<double, double>> points;
  };
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
};

/// Small images side by side.
struct Pictures {
  struct Picture {
    std::string caption;
    int width = 0, height = 0;
    std::vector<uint8_t> pixels;  // rows from the top, of grey levels or of red, green and blue
  };
  std::vector<Picture> pictures;
};

using Block = std::variant<Heading, Paragraph, Figures, Table, Code, Bars, Plot, Pictures>;

}  // namespace report

struct Report {
  std::string title;
  std::string subtitle;
  std::vector<report::Block> blocks;

  void add(report::Block block) { blocks.push_back(std::move(block)); }
  /// One page that needs no other file, script or network.
  std::string html() const;
};

}  // namespace burnish
