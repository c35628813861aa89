#include "cli/plot.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>

#include "cli/text.hpp"

namespace pairsum::cli {
namespace {

// Past this many, the smallest clusters share one band.
constexpr std::size_t kMostBands = 50;
constexpr std::size_t kMostNameCharacters = 24;

// In pixels. A band has room for its name, and beyond that a share of `kBarsHeight` by its size.
constexpr double kWidth = 820;
constexpr double kLeft = 210;
constexpr double kRight = 690;
constexpr double kTop = 64;
constexpr double kBottomMargin = 52;
constexpr double kBarsHeight = 480;
constexpr double kLeastBandHeight = 11;
constexpr double kGap = 4;

// Okabe and Ito's colours, which colour-blind readers can tell apart.
constexpr std::array<const char*, 6> kColours{"#0072b2", "#e69f00", "#009e73",
                                              "#cc79a7", "#56b4e9", "#d55e00"};

struct Band {
  std::string name;
  const char* colour;
  std::vector<double> scores{};
};

std::string xml_text(std::string_view text) {
  std::string result;
  for (const char c : printable(text, kMostNameCharacters)) {
    if (c == '<' || c == '>' || c == '&') {
      result += fmt::format("&#{};", static_cast<int>(c));
    } else {
      result += c;
    }
  }
  return result;
}

std::vector<Band> bands_of(const Silhouette& result, Labels codes,
                           const std::vector<std::string>& names) {
  const std::vector<std::int64_t>& sizes = result.groups.sizes;
  std::vector<std::size_t> shown(sizes.size());
  std::iota(shown.begin(), shown.end(), 0);
  if (shown.size() > kMostBands) {
    std::stable_sort(shown.begin(), shown.end(),
                     [&](auto a, auto b) { return sizes[a] > sizes[b]; });
    shown.resize(kMostBands - 1);
    std::sort(shown.begin(), shown.end());
  }

  std::vector<Band> bands;
  std::vector<std::size_t> band_of(sizes.size(), shown.size());
  for (const std::size_t group : shown) {
    band_of[group] = bands.size();
    bands.push_back({names[group], kColours[bands.size() % kColours.size()]});
  }
  if (shown.size() < sizes.size()) {
    bands.push_back({fmt::format("{} other clusters", sizes.size() - shown.size()), "#999"});
  }
  for (std::size_t point = 0; point < codes.size(); ++point) {
    if (std::isnan(result.samples[point])) continue;
    bands[band_of[codes[point]]].scores.push_back(result.samples[point]);
  }
  std::erase_if(bands, [](const Band& band) { return band.scores.empty(); });
  return bands;
}

struct Axis {
  int lowest_tenth;

  [[nodiscard]] double x(double score) const {
    return kLeft + (kRight - kLeft) * (10 * score - lowest_tenth) / (10 - lowest_tenth);
  }
};

// `text` is already XML.
std::string label(double x, double y, const char* anchor, const std::string& text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
                     "\n",
                     x, y, anchor, text);
}

// One step for each point or, with more points than pixels, for evenly spaced quantiles from the
// largest score to the smallest.
std::string draw_band(const Band& band, const Axis& axis, double top, double height) {
  const std::size_t count = band.scores.size();
  const std::size_t steps = std::min(count, static_cast<std::size_t>(height));
  std::string path = fmt::format("M{:.1f} {:.1f}", axis.x(0), top);
  for (std::size_t step = 0; step < steps; ++step) {
    const double score = band.scores[steps > 1 ? step * (count - 1) / (steps - 1) : 0];
    const double share = static_cast<double>(step + 1) / static_cast<double>(steps);
    path += fmt::format("H{:.1f}V{:.1f}", axis.x(score), top + height * share);
  }
  const double mean =
      std::accumulate(band.scores.begin(), band.scores.end(), 0.0) / static_cast<double>(count);
  const double baseline = top + height / 2 + 4;
  return fmt::format("<path d=\"{}H{:.1f}Z\" fill=\"{}\"/>\n", path, axis.x(0), band.colour) +
         label(kLeft - 8, baseline, "end", xml_text(band.name)) +
         label(kRight + 50, baseline, "end", fmt::format("{:.3f}", mean)) +
         label(kWidth - 12, baseline, "end", std::to_string(count));
}

std::string vertical(double x, double bottom, const char* style) {
  return fmt::format("<path d=\"M{:.1f} {:.1f}V{:.1f}\" {}/>\n", x, kTop - kGap, bottom, style);
}

std::string draw_axes(const Axis& axis, double bottom, const char* kind) {
  std::string svg;
  for (int tenth = axis.lowest_tenth; tenth <= 10; ++tenth) {
    if (tenth % 2 != 0) continue;
    const double x = axis.x(tenth / 10.0);
    svg += vertical(x, bottom, tenth == 0 ? R"(stroke="#555")" : R"(stroke="#ddd")");
    svg += label(x, bottom + 16, "middle", fmt::format("{:.1f}", tenth / 10.0));
  }
  return svg + label((kLeft + kRight) / 2, bottom + 38, "middle", "silhouette of each point") +
         "<g font-weight=\"bold\">\n" + label(kLeft - 8, kTop - 10, "end", kind) +
         label(kRight + 50, kTop - 10, "end", "mean") +
         label(kWidth - 12, kTop - 10, "end", "points") + "</g>\n";
}

std::string page_head(const std::string& title, double bottom) {
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" )"
                     R"(viewBox="0 0 {0} {1}" font-family="sans-serif" font-size="12" fill="#222">)"
                     "\n<title>{2}</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n"
                     "<g font-size=\"16\">{3}</g>\n",
                     kWidth, std::ceil(bottom + kBottomMargin), title,
                     label((kLeft + kRight) / 2, 28, "middle", title));
}

// `kind` says what a band is, and a line marks the `score`.
std::string draw(std::vector<Band> bands, const char* kind, const std::string& title, double score,
                 const char* score_name) {
  double lowest = 0;
  double points = 0;
  for (Band& band : bands) {
    std::ranges::sort(band.scores, std::greater{});
    lowest = std::min(lowest, band.scores.back());
    points += static_cast<double>(band.scores.size());
  }
  const Axis axis{std::min(-1, static_cast<int>(std::floor(10 * lowest)))};
  std::string bars;
  double bottom = kTop;
  for (const Band& band : bands) {
    const double share = static_cast<double>(band.scores.size()) / points;
    const double height = std::max(kLeastBandHeight, kBarsHeight * share);
    bars += draw_band(band, axis, bottom, height);
    bottom += height + kGap;
  }
  return page_head(title, bottom) + draw_axes(axis, bottom, kind) + bars +
         vertical(axis.x(score), bottom, R"(stroke="#222" stroke-dasharray="5 4")") +
         label(axis.x(score), kTop - 10, "middle", score_name) + "</svg>\n";
}

}  // namespace

std::string silhouette_svg(const Silhouette& result, Labels codes,
                           const std::vector<std::string>& names) {
  const std::string title = fmt::format("Silhouette {:.4f}: {} points in {} clusters", result.score,
                                        codes.size(), names.size());
  return draw(bands_of(result, codes, names), "cluster", title, result.score, "overall");
}

std::string labelings_svg(const std::vector<Silhouette>& results,
                          const std::vector<std::string>& names) {
  std::vector<Band> bands;
  for (std::size_t i = 0; i < results.size(); ++i) {
    bands.push_back({names[i], kColours[i % kColours.size()], results[i].samples});
    std::erase_if(bands.back().scores, [](double score) { return std::isnan(score); });
  }
  return draw(std::move(bands), "labeling",
              fmt::format("Silhouettes of {} labelings", names.size()),
              std::ranges::max_element(results, {}, &Silhouette::score)->score, "best");
}

std::string condensed_tree_svg(const Clustering& result, double highest) {
  constexpr double kAxis = 90;
  constexpr int kTicks = 6;
  const std::vector<Branch>& branches = result.branches;
  // The distances fall on a logarithmic scale, whose bottom also stands for 0.
  const double top = highest > 0 ? highest : 1;
  double low = top / 2;
  for (const Branch& branch : branches) low = std::min(low, branch.end > 0 ? branch.end : low);
  const double range = std::log(top) - std::log(low) + 0.1;
  const auto y_of = [&](double distance) {
    const double depth = (std::log(top) - std::log(distance)) / range;
    return std::round(kTop + kBarsHeight * std::clamp(depth, 0.0, 1.0));
  };
  std::string svg =
      page_head(fmt::format("Condensed tree: {} in {}", counted(branches[0].size, "point"),
                            counted(result.clusters, "cluster")),
                kTop + kBarsHeight);
  for (int tick = 0; tick <= kTicks; ++tick) {
    const double distance = top * std::exp(-range * tick / kTicks);
    svg += label(kAxis - 8, y_of(distance) + 4, "end", fmt::format("{:.3g}", distance));
  }
  svg += label(kAxis - 8, kTop - 16, "end", "distance") +
         label(kWidth / 2, kTop + kBarsHeight + 30, "middle",
               "Each box is as wide as its branch has points. The clusters are coloured.");
  const double scale = (kWidth - kAxis - 20) / static_cast<double>(branches[0].size);
  std::vector<double> lefts{kAxis};
  for (std::size_t i = 0; i < branches.size(); ++i) {
    const Branch& branch = branches[i];
    const double width = scale * static_cast<double>(branch.size);
    if (i > 0) {  // The two children of a branch follow each other, and take its two sides.
      const double gap = scale * static_cast<double>(branches[branch.parent].size) - width;
      lefts.push_back(lefts[branch.parent] + (i % 2 == 0 ? gap : 0));
    }
    const double height = y_of(branch.end) - y_of(branch.start);
    if (width < 0.2 || height < 1) continue;
    svg += fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="{}"/>)"
                       "\n",
                       lefts[i], y_of(branch.start), width, height,
                       branch.label < 0 ? "#bbb" : kColours[branch.label % kColours.size()]);
  }
  return svg + "</svg>\n";
}

}  // namespace pairsum::cli
