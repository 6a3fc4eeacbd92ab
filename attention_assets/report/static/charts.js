// The charts, all drawn by Plotly. Whatever a chart links to is also in a list, for keyboards and screen readers.

const INK = "#1d2530";
const LAYOUT = {
  margin: { l: 0, r: 0, t: 0, b: 0 },
  font: { family: getComputedStyle(document.body).fontFamily, size: 13, color: INK },
  paper_bgcolor: "transparent",
  plot_bgcolor: "transparent",
  hoverlabel: { bgcolor: INK, bordercolor: INK, align: "left", font: { color: "white" } },
  showlegend: false,
};

// Plotly reads tags and entities in every label.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function mixed(from, to, share) {
  const channel = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
  const part = (at) => Math.round(channel(from, at) * (1 - share) + channel(to, at) * share).toString(16).padStart(2, "0");
  return `#${part(1)}${part(3)}${part(5)}`;
}

// Plotly measures its element, so a chart is drawn once it is on the page: see `drawCharts`.
function chart(tag, label, draw) {
  return Object.assign(h(`${tag}.chart`, { role: "img", "aria-label": label }), { draw });
}

function drawCharts(parent) {
  for (const element of parent.querySelectorAll(".chart:empty")) element.draw(element);
}

function plot(element, traces, layout = {}, config = {}) {
  Plotly.newPlot(element, traces, { ...structuredClone(LAYOUT), ...layout }, { displayModeBar: false, responsive: true, ...config });
}

// Plotly shrinks a label until it fits, so a small tile gets the start of its name, or nothing. `side` is in pixels.
function tileLabel(tile, side) {
  if (tile.isGroup) return `<b>${plain(firstParts(tile.name, side / 7))}</b>${side > 130 && tile.note ? `  ${plain(tile.note)}` : ""}`;
  if (side < 34) return " ";
  const wrapped = (text, letters) => text.match(new RegExp(`\\S.{0,${letters}}(?=\\s|$)|\\S+`, "gu")) ?? [];
  const name = firstParts(tile.name, side < 75 ? side / 5 : side / 2.5).split(/(?<=,) /).flatMap((part) => wrapped(part, 11));
  const beneath = [side > 75 && tile.note, ...(side > 125 && name.length < 3 && tile.words ? wrapped(shortened(tile.words, 60), Math.round(side / 9)) : [])];
  return [...name.map(plain), ...beneath.filter(Boolean).map((line) => `<span style="font-size:11px">${plain(line)}</span>`)].join("<br>");
}

// As many of a name's comma-separated parts as fit in so many letters, and always the first.
function firstParts(name, letters) {
  const parts = name.split(", ");
  const fitting = parts.filter((_, at) => at === 0 || parts.slice(0, at + 1).join(", ").length <= letters);
  return shortened(fitting.join(", "), 48);
}

// Each tile has name, size, colour, hint and link, and may have a note, words and tiles inside it. They are drawn in order.
function treemap(label, tiles) {
  const flat = [];
  const total = tiles.reduce((sum, tile) => sum + tile.size, 0);
  for (const tile of tiles) {
    const parent = `${flat.length}`;
    const inside = tile.inside ?? [];
    const rest = tile.size - inside.reduce((sum, inner) => sum + inner.size, 0);
    const more = inside.length && rest > tile.size / 1e6 ? [{ ...tile, name: "…", note: "", words: "", hint: `the rest of ${tile.name}`, size: rest }] : [];
    flat.push({ ...tile, parent: "", isGroup: inside.length > 0 }, ...[...inside, ...more].map((inner) => ({ ...inner, parent })));
  }
  return chart("div.map", label, (element) => {
    const side = (tile) => Math.sqrt((tile.size / total) * element.clientWidth * element.clientHeight * 0.85);
    plot(element, [{
      type: "treemap",
      ids: flat.map((_, at) => `${at}`),
      parents: flat.map((tile) => tile.parent),
      values: flat.map((tile) => (tile.isGroup ? 0 : tile.size)),
      labels: flat.map((tile) => tileLabel(tile, side(tile))),
      hovertext: flat.map((tile) => `<b>${plain(shortened(tile.name, 80))}</b><br>${plain(shortened(tile.hint, 80))}`),
      hoverinfo: "text",
      textinfo: "label",
      textposition: "middle center",
      textfont: { color: INK, size: flat.map((tile) => (tile.isGroup ? 13 : Math.min(19, 10 + side(tile) / 30))) },
      marker: {
        colors: flat.map((tile) => mixed(tile.colour, "#ffffff", tile.isGroup || tile.chosen ? 0.3 : 0.66)),
        line: { width: 1, color: "white" },
        pad: { t: 24, l: 3, r: 3, b: 3 },
        cornerradius: 4,
      },
      sort: false,
      tiling: { pad: 2 },
      pathbar: { visible: false },
    }]);
    // The page zooms, not Plotly, which so never holds more than a few hundred tiles.
    element.on("plotly_treemapclick", ({ points: [point] }) => {
      const link = flat[point.id]?.link;
      if (link) location.hash = link;
      return false;
    });
  });
}

// One topic or cluster on the left, and the groups of the other kind that its attentions fall into.
function flows(label, from, groups) {
  const colours = groups.map(({ group }) => group.colour ?? from.colour);
  const draw = (element) => {
    const letters = element.clientWidth / 8.5;
    const text = ({ group, members }) => {
      const names = shortened(members.slice(0, 8).map((member) => member.name).join(", "), letters);
      return `<b>${plain(shortened(group.name.split(": ")[0], letters))}</b><br>${plain(names)}`;
    };
    plot(element, [{
      type: "sankey",
      arrangement: "fixed",
      textfont: { size: 12, shadow: "none" },
      node: {
        label: ["", ...groups.map(text)],
        color: [from.colour ?? GREY, ...colours],
        customdata: [null, ...groups.map(({ group }) => group.link)],
        line: { width: 0 },
        thickness: 12,
        pad: 30,
        hoverinfo: "none",
      },
      link: {
        source: groups.map(() => 0),
        target: groups.map((_, at) => at + 1),
        value: groups.map(({ members }) => members.length),
        color: colours.map((colour) => mixed(colour, "#ffffff", 0.85)),
        hovercolor: colours.map((colour) => mixed(colour, "#ffffff", 0.7)),
        customdata: groups.map(({ group }) => group.link),
        hoverinfo: "none",
      },
    }], { margin: { l: 1, r: 1, t: 14, b: 14 } });
    element.on("plotly_click", ({ points: [point] }) => point.customdata && (location.hash = point.customdata));
  };
  const element = chart("div.flows", label, draw);
  element.style.height = `${20 + 48 * groups.length}px`;
  return element;
}

function trendChart(topic, small = false) {
  const trend = trendOf(topic);
  const axis = { visible: !small, fixedrange: true, automargin: true, ticklabelstandoff: 4, tickfont: { size: 11, color: "#5d6875" } };
  const recent = { type: "rect", x0: period.recent, x1: period.last, yref: "paper", y0: 0, y1: 1, layer: "below" };
  return trend && chart(small ? "div.spark" : "div.trend", `Searches a day for ${topic.name}`, (element) => plot(element, [{
    x: trend.days,
    y: trend.searches,
    mode: "lines",
    fill: "tozeroy",
    line: { color: topic.colour, width: 2 },
    fillcolor: `${topic.colour}30`,
    hovertemplate: "%{x|%-d %b %Y}: %{y:,.1~f}<extra></extra>",
  }], {
    margin: { l: 0, r: 0, t: 4, b: 0 },
    hovermode: "closest",
    hoverdistance: -1,
    xaxis: { ...axis, showgrid: false, tickformat: "%-d %b", nticks: 5 },
    yaxis: { ...axis, rangemode: "tozero", nticks: 4, gridcolor: "#e8eaed", zeroline: false },
    shapes: [{ ...recent, fillcolor: "#1d25300d", line: { width: 0 } }],
  }, { staticPlot: small }));
}
