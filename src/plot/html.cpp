#include "plot/html.h"

#include <fmt/format.h>

#include <algorithm>

#include "plot/svg.h"

namespace posterity {
namespace {

constexpr std::string_view element_style = R"(
.posterity{font:15px/1.5 system-ui,sans-serif;max-width:1120px;margin:auto;overflow-wrap:anywhere}
.posterity h1{font-size:28px;line-height:1.2;margin:2px 0 12px}
.posterity h2{font-size:18px;margin:28px 0 2px;padding-top:18px;border-top:1px solid #8884}
.posterity p{margin:0 0 6px}
.posterity .aside,.posterity figcaption{opacity:.72;font-size:13.5px}
.posterity .row{display:flex;flex-wrap:wrap;gap:12px 32px;align-items:center}
.posterity .row>div{flex:1 1 340px}
.posterity figure{flex:1 1 380px;max-width:680px;margin:8px 0 0;align-self:start}
.posterity svg{max-width:100%;height:auto}
.posterity figure svg,.posterity .tiles svg{width:100%}
.posterity .tiles{display:grid;grid-template-columns:repeat(auto-fill,minmax(240px,1fr));gap:16px}
.posterity .wide{overflow-x:auto;margin-top:8px}
.posterity table{width:100%;border-collapse:collapse;
font-variant-numeric:tabular-nums;white-space:nowrap}
.posterity th,.posterity td{padding:5px 16px;text-align:right;border-bottom:1px solid #8882}
.posterity th{font-weight:600}
.posterity tr>:first-child{text-align:left;padding-left:0}
.posterity tbody th{font-weight:400}
.posterity .group th{font-weight:600;padding-top:16px}
.posterity small{opacity:.7}
.posterity .dot{display:inline-block;width:11px;height:11px;border-radius:50%;margin-right:6px}
.posterity .meter{display:inline-block;width:80px;height:7px;margin-left:8px;border-radius:4px;
background:linear-gradient(90deg,#66738a var(--full),#8883 0)}
.posterity dl{display:flex;flex-wrap:wrap;gap:12px;margin:16px 0 6px}
.posterity dl>div{flex:1 1 170px;padding:12px 16px;border-radius:8px;background:#8881}
.posterity dt,.posterity dd{margin:0}
.posterity dd b{display:block;font-size:26px;line-height:1.3;font-weight:600}
.posterity .lone svg{width:100%;margin-top:8px}
.posterity .key{display:flex;flex-wrap:wrap;gap:0 20px}
.posterity figure td,.posterity figure th{padding:5px 8px}
.posterity td.words,.posterity th.words{text-align:left;white-space:normal;width:100%;min-width:280px}
.posterity .tight td,.posterity .tight th{padding:5px 8px}
.posterity .tight td small{display:block;line-height:1}
.posterity summary{cursor:pointer;padding:8px 0;opacity:.8}
.posterity ul{margin:6px 0;padding-left:20px}
)";

constexpr std::string_view page_style = R"(
body{margin:0;padding:32px clamp(16px,4vw,40px);color:#1c2430;background:#fff}
@media screen and (prefers-color-scheme:dark){body{color:#e2e6ec;background:#151920}}
@media print{*{print-color-adjust:exact}figure,tr{break-inside:avoid}}
)";

}  // namespace

std::string heading(std::string_view title, std::string_view explanation) {
  return fmt::format("<h2>{}</h2><p class='aside'>{}</p>\n", title, explanation);
}

std::string captioned(std::string_view svg, std::string_view caption) {
  return fmt::format("<figure>{}<figcaption>{}</figcaption></figure>\n", svg, caption);
}

std::string folded(std::string_view summary, std::string_view body) {
  return fmt::format("<details><summary>{}</summary>{}</details>\n", summary, body);
}

std::string meter(double share, std::string_view text) {
  return fmt::format("{}<span class='meter' style='--full:{:.0f}%'></span>", escaped(text),
                     100 * share);
}

std::string shaded_cell(std::string_view content, std::string_view colour, double strength) {
  const int alpha = strength > 0 ? static_cast<int>(90 * std::min(strength, 1.0)) : 0;
  return fmt::format("<td style='background:{}{:02x}'>{}</td>", colour, alpha, content);
}

std::string key_figures(std::span<const KeyFigure> figures) {
  std::string html = "<dl>";
  for (const KeyFigure& figure : figures) {
    html += fmt::format("<div><dt>{}</dt><dd><b>{}</b><span class='aside'>{}</span></dd></div>",
                        escaped(figure.name), escaped(figure.value), escaped(figure.remark));
  }
  return html + "</dl>\n";
}

std::string grid_table(const Grid& grid) {
  std::string html = "<div class='wide'><table><thead><tr>";
  for (const std::string& name : grid.front()) html += fmt::format("<th>{}</th>", escaped(name));
  html += "</tr></thead><tbody>\n";
  for (const std::vector<std::string>& row : std::span(grid).subspan(1)) {
    html += "<tr>";
    for (const std::string& cell : row) html += fmt::format("<td>{}</td>", escaped(cell));
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>\n";
}

std::string notes(std::span<const std::string> warnings) {
  if (warnings.empty()) return "";
  std::string html = "<h2>Warnings</h2><ul>";
  for (const std::string& warning : warnings) {
    html += fmt::format("<li>{}</li>", escaped(warning, 1000));
  }
  return html + "</ul>\n";
}

std::string as_element(std::string_view body) {
  return fmt::format("<div class='posterity'><style>{}</style>\n{}</div>\n", element_style, body);
}

std::string as_page(std::string_view title, std::string_view headline, std::string_view body) {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
      "<meta name='viewport' content='width=device-width,initial-scale=1'>\n"
      "<meta http-equiv='Content-Security-Policy' "
      "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
      "<title>{}{}</title><style>{}{}</style></head>\n"
      "<body><main class='posterity'>\n{}</main></body></html>\n",
      title.empty() ? "" : escaped(title) + ": ", escaped(headline, 200), page_style, element_style,
      body);
}

}  // namespace posterity
