#include "base/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <cmath>
#include <inja/inja.hpp>

#include "base/report_page.hpp"

namespace burnish {
namespace {

using nlohmann::json;
using namespace report;

constexpr int kColours = 6;

double tenths(double value) { return std::round(value * 10) / 10; }

/// Maps values to pixels, over a range that is widened to round numbers.
class Axis {
 public:
  Axis(const std::vector<double>& values, double first_pixel, double last_pixel)
      : first_pixel_(first_pixel), last_pixel_(last_pixel) {
    for (const double value : values) std::tie(low_, high_) = std::pair(std::min(low_, value), std::max(high_, value));
    if (high_ == low_) high_ = 1;
    const double decade = std::pow(10, std::floor(std::log10((high_ - low_) / kMostSteps)));
    for (const double multiple : {1, 2, 5, 10}) {
      step_ = multiple * decade;
      if ((high_ - low_) / step_ <= kMostSteps) break;
    }
    low_ = std::floor(low_ / step_) * step_;
    high_ = std::ceil(high_ / step_) * step_;
  }

  double pixel(double value) const {
    return tenths(std::lerp(first_pixel_, last_pixel_, (value - low_) / (high_ - low_)));
  }

  json ticks() const {
    json ticks = json::array();
    for (int64_t i = std::llround(low_ / step_); i <= std::llround(high_ / step_); ++i) {
      const double value = static_cast<double>(i) * step_;
      ticks.push_back({{"at", pixel(value)}, {"text", fmt::format("{:g}", value)}});
    }
    return ticks;
  }

 private:
  static constexpr double kMostSteps = 6;
  double first_pixel_;
  double last_pixel_;
  double low_ = 0;
  double high_ = 0;
  double step_ = 1;
};

json data_of(const Heading& heading) { return {{"kind", "heading"}, {"text", heading.text}}; }

json data_of(const Paragraph& paragraph) { return {{"kind", "paragraph"}, {"text", paragraph.text}}; }

json data_of(const Code& code) { return {{"kind", "code"}, {"title", code.title}, {"text", code.text}}; }

json data_of(const Figures& block) {
  json figures = json::array();
  for (const auto& [label, value, note] : block.figures) {
    figures.push_back({{"label", label}, {"value", value}, {"note", note}});
  }
  return {{"kind", "figures"}, {"figures", figures}};
}

json data_of(const report::Table& table) {
  std::vector<bool> numeric(table.columns.size(), true);
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i)
      numeric.at(i) = numeric.at(i) && row[i].find_first_not_of("-0123456789") != 0;
  }
  const auto cells = [&](const std::vector<std::string>& row) {
    json result = json::array();
    for (size_t i = 0; i < row.size(); ++i) result.push_back({{"text", row[i]}, {"class", numeric[i] ? "number" : ""}});
    return result;
  };
  json rows = json::array();
  for (const auto& row : table.rows) rows.push_back(cells(row));
  return {{"kind", "table"}, {"title", table.folded_under}, {"head", cells(table.columns)}, {"rows", rows}};
}

json data_of(const Bars& block) {
  double longest = 0;
  for (const auto& bar : block.bars) longest = std::max(longest, bar.value);
  json bars = json::array();
  for (const auto& [label, value, text, colour] : block.bars) {
    const double percent = value > 0 && std::isfinite(value) ? tenths(100 * value / longest) : 0;
    bars.push_back({{"label", label}, {"percent", percent}, {"text", text}, {"colour", colour % kColours}});
  }
  return {{"kind", "bars"}, {"title", block.title}, {"bars", bars}};
}

json data_of(Plot plot) {
  std::vector<double> xs;
  std::vector<double> ys;
  for (Plot::Series& series : plot.series) {
    std::erase_if(series.points, [](const auto& point) { return !std::isfinite(point.first + point.second); });
    for (const auto& [x, y] : series.points) {
      xs.push_back(x);
      ys.push_back(y);
    }
  }
  // The frame is that of the page's viewBox, less room for the labels.
  const Axis across(xs, 64, 704);
  const Axis up(ys, 236, 12);

  json drawn = json::array();
  for (const auto& [name, style, points] : plot.series) {
    std::string path;
    json dots = json::array();
    for (const auto& point : points) {
      const double x = across.pixel(point.first);
      const double y = up.pixel(point.second);
      if (style == Plot::Style::Points) {
        dots.push_back({x, y});
      } else if (style == Plot::Style::Steps && !path.empty()) {
        path += fmt::format("H{}V{}", x, y);
      } else {
        path += fmt::format("{}{} {}", path.empty() ? 'M' : 'L', x, y);
      }
    }
    drawn.push_back({{"name", name},
                     {"colour", drawn.size() % kColours},
                     {"path", path},
                     {"dots", dots},
                     {"dashed", style == Plot::Style::Dashes}});
  }
  return {{"kind", "plot"},        {"x_label", plot.x_label}, {"y_label", plot.y_label}, {"x_ticks", across.ticks()},
          {"y_ticks", up.ticks()}, {"series", drawn}};
}

/// A Windows bitmap, which every browser shows and which needs no compressor.
std::string bitmap_of(const Pictures::Picture& picture) {
  constexpr uint32_t kHeaderBytes = 54, kInfoBytes = 40, kOnePlaneOf24Bits = 24 << 16 | 1;
  const uint32_t width = picture.width, height = picture.height, row_bytes = (3 * width + 3) / 4 * 4;
  const std::array<uint32_t, 13> header = {
      kHeaderBytes + row_bytes * height, 0, kHeaderBytes, kInfoBytes, width, height, kOnePlaneOf24Bits};
  std::string file = "BM";
  file.append(reinterpret_cast<const char*>(header.data()), sizeof(header));
  const size_t channels = picture.pixels.size() / width / height;
  for (size_t row = height; row-- > 0;) {
    for (size_t pixel = row * width; pixel < (row + 1) * width; ++pixel) {
      for (const size_t colour : {2, 1, 0})
        file += static_cast<char>(picture.pixels[pixel * channels + colour % channels]);
    }
    file.append(row_bytes - 3 * width, '\0');
  }
  return file;
}

json data_of(const Pictures& block) {
  namespace base64 = boost::beast::detail::base64;
  json pictures = json::array();
  for (const Pictures::Picture& picture : block.pictures) {
    const std::string file = bitmap_of(picture);
    std::string digits(base64::encoded_size(file.size()), '=');
    base64::encode(digits.data(), file.data(), file.size());
    pictures.push_back({{"caption", picture.caption}, {"base64", digits}});
  }
  return {{"kind", "pictures"}, {"pictures", pictures}};
}

}  // namespace

std::string Report::html() const {
  json parts = json::array();
  for (const Block& block : blocks) parts.push_back(std::visit([](const auto& part) { return data_of(part); }, block));
  inja::Environment environment;
  environment.set_html_autoescape(true);
  environment.set_trim_blocks(true);
  return environment.render(kPage, {{"title", title}, {"subtitle", subtitle}, {"blocks", parts}});
}

}  // namespace burnish
