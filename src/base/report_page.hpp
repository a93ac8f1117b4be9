#pragma once

#include <string_view>

namespace burnish::report {

/// The inja template of every report. Values are escaped as they are put in.
inline constexpr std::string_view kPage = R"html(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
:root { color-scheme: light dark; --page: #fcfbf9; --panel: #f3f0ea; --ink: #24211d; --faint: #6d675e; --rule: #ddd7cc; }
@media (prefers-color-scheme: dark) {
  :root { --page: #1a1917; --panel: #262420; --ink: #ece8e0; --faint: #a39d92; --rule: #3d3a34; }
}
.c0 { color: #c8691c; } .c1 { color: #3d7fb8; } .c2 { color: #8b867c; }
.c3 { color: #3c9468; } .c4 { color: #c2475a; } .c5 { color: #8565b8; }
body { background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; max-width: 62rem;
  margin: 0 auto; padding: 2rem 1.25rem 4rem; }
h1, h2, p { overflow-wrap: anywhere; }
h1 { font-size: 1.75rem; margin: 0; }
h2 { font-size: 1.15rem; margin: 2.5rem 0 0.75rem; padding-top: 1rem; border-top: 1px solid var(--rule); }
header p, small, th, figcaption { color: var(--faint); }
header p { margin: 0.25rem 0 1.5rem; }
.figures { display: flex; flex-wrap: wrap; gap: 0.75rem; margin: 1rem 0; }
.figures div { flex: 1 1 9rem; background: var(--panel); border-radius: 8px; padding: 0.75rem 1rem; }
.figures b { display: block; font-size: 1.5rem; }
.scroll { overflow-x: auto; margin: 0.75rem 0; }
table { border-collapse: collapse; width: 100%; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { text-align: left; vertical-align: top; padding: 0.3rem 0.6rem; border-bottom: 1px solid var(--rule); }
.number { text-align: right; white-space: nowrap; }
summary { cursor: pointer; padding: 0.3rem 0; }
pre { background: var(--panel); border-radius: 8px; padding: 1rem; overflow: auto; max-height: 40rem;
  font: 12.5px/1.45 ui-monospace, monospace; }
figure { margin: 1rem 0; }
.bars { display: grid; grid-template-columns: fit-content(40%) 1fr max-content; gap: 0.3rem 0.75rem;
  align-items: center; font-size: 0.9rem; overflow-wrap: anywhere; }
svg.plot { width: 100%; max-width: 48rem; font-size: 12px; }
svg text { fill: var(--faint); }
svg .grid { stroke: var(--rule); }
svg path { fill: none; stroke: currentColor; stroke-width: 2; }
svg circle, svg rect { fill: currentColor; }
figcaption span { margin-right: 1rem; }
.pictures { display: flex; flex-wrap: wrap; gap: 0 0.75rem; font-size: 0.8rem; }
.pictures figure { width: 8rem; margin: 0.5rem 0; overflow-wrap: anywhere; }
.pictures img { width: 100%; image-rendering: pixelated; }
</style>
</head>
<body>
<header><h1>{{ title }}</h1><p>{{ subtitle }}</p></header>
{% for b in blocks %}
{% if b.kind == "heading" %}
<h2>{{ b.text }}</h2>
{% else if b.kind == "paragraph" %}
<p>{{ b.text }}</p>
{% else if b.kind == "figures" %}
<div class="figures">
{% for f in b.figures %}
<div><small>{{ f.label }}</small><b>{{ f.value }}</b><small>{{ f.note }}</small></div>
{% endfor %}
</div>
{% else if b.kind == "table" %}
{% if b.title != "" %}<details><summary>{{ b.title }}</summary>{% endif %}
<div class="scroll"><table>
<tr>{% for c in b.head %}<th class="{{ c.class }}">{{ c.text }}</th>{% endfor %}</tr>
{% for row in b.rows %}
<tr>{% for c in row %}<td class="{{ c.class }}">{{ c.text }}</td>{% endfor %}</tr>
{% endfor %}
</table></div>
{% if b.title != "" %}</details>{% endif %}
{% else if b.kind == "code" %}
<details><summary>{{ b.title }}</summary><pre>{{ b.text }}</pre></details>
{% else if b.kind == "bars" %}
<figure><figcaption>{{ b.title }}</figcaption><div class="bars">
{% for bar in b.bars %}
<span>{{ bar.label }}</span>
<svg width="100%" height="14" class="c{{ bar.colour }}"><rect width="{{ bar.percent }}%" height="14" rx="3"/></svg>
<span class="number">{{ bar.text }}</span>
{% endfor %}
</div></figure>
{% else if b.kind == "pictures" %}
<div class="pictures">
{% for p in b.pictures %}
<figure><img alt="" src="data:image/bmp;base64,{{ p.base64 }}"><figcaption>{{ p.caption }}</figcaption></figure>
{% endfor %}
</div>
{% else if b.kind == "plot" %}
<figure><svg class="plot" viewBox="0 0 720 280" role="img" aria-label="{{ b.y_label }} against {{ b.x_label }}">
{% for t in b.y_ticks %}
<line class="grid" x1="64" x2="704" y1="{{ t.at }}" y2="{{ t.at }}"/>
<text x="56" y="{{ t.at }}" dy="4" text-anchor="end">{{ t.text }}</text>
{% endfor %}
{% for t in b.x_ticks %}
<text x="{{ t.at }}" y="254" text-anchor="middle">{{ t.text }}</text>
{% endfor %}
<text x="384" y="274" text-anchor="middle">{{ b.x_label }}</text>
<text transform="translate(12 124) rotate(-90)" text-anchor="middle">{{ b.y_label }}</text>
{% for s in b.series %}
<g class="c{{ s.colour }}"><path d="{{ s.path }}"{% if s.dashed %} stroke-dasharray="6 4"{% endif %}/>
{% for p in s.dots %}<circle cx="{{ p.0 }}" cy="{{ p.1 }}" r="3.5"/>{% endfor %}</g>
{% endfor %}
</svg><figcaption>{% for s in b.series %}<span><b class="c{{ s.colour }}">&#9632;</b> {{ s.name }}</span>{% endfor %}
</figcaption></figure>
{% endif %}
{% endfor %}
</body>
</html>
)html";

}  // namespace burnish::report
