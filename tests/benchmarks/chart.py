"""Our speed against the fastest peer's, as bars on a logarithmic scale."""

import math
from html import escape

from tests.benchmarks.contestants import LIBRARIES
from tests.benchmarks.rows import HEADLINE

WIDTH, LEFT, RIGHT, TOP, PITCH = 720, 240, 550, 56, 26
# It has its own background, since an image cannot see that of the page.
STYLE = """
text { font: 13px system-ui, sans-serif; fill: #1f2328 }
.back { fill: #fff } .faint { fill: #59636e } .grid { stroke: #d1d9e0 } .even { stroke: #59636e }
.ahead { fill: #2a78c8 } .behind { fill: #d9730d }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .back { fill: #161b22 } .faint { fill: #9198a1 } .grid { stroke: #3d444d }
  .even { stroke: #9198a1 } .ahead { fill: #58a6ff }
}
"""
TITLE = "Times as fast as the fastest peer"


def label(comparison):
    detail = comparison.unit.partition(", ")[2]
    return ", ".join(filter(None, [HEADLINE[comparison.row.name], detail]))


def text(x, y, content, anchor):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{content}</text>'


def faint(content):
    return f'<tspan class="faint">{content}</tspan>'


def draw(comparisons):
    powers = [0, *(math.log2(comparison.speed) for comparison in comparisons)]
    low, high = math.floor(min(powers)), max(1, math.ceil(max(powers)))
    bottom = TOP + PITCH * len(comparisons)

    def x(power):
        return round(LEFT + (RIGHT - LEFT) * (power - low) / (high - low), 1)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 34}" role="img">',
        f"<title>{TITLE}</title><style>{STYLE}</style>",
        '<rect class="back" width="100%" height="100%" rx="6"/>',
        f'<text x="{LEFT}" y="32" style="font-weight: 600">{TITLE} (logarithmic)</text>',
    ]
    for power in range(low, high + 1):
        kind = "grid" if power else "even"
        parts.append(f'<path class="{kind}" d="M{x(power)} {TOP - 6}V{bottom}"/>')
        parts.append(text(x(power), bottom + 18, faint(f"{2**power:g}"), "middle"))
    for index, (comparison, power) in enumerate(zip(comparisons, powers[1:], strict=True)):
        y, (start, end) = TOP + PITCH * index, sorted([x(0), x(power)])
        kind, peer = "ahead" if power >= 0 else "behind", LIBRARIES[comparison.rival].name
        parts += [
            text(LEFT - 12, y + 13, escape(label(comparison)), "end"),
            f'<rect class="{kind}" x="{start}" y="{y}" width="{end - start:.1f}" height="17"/>',
            text(RIGHT + 44, y + 13, f"{comparison.speed:.1f}", "end"),
            text(RIGHT + 54, y + 13, faint(peer), "start"),
        ]
    return "\n".join([*parts, "</svg>\n"])
