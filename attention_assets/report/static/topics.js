// The view of one topic: the map of what is inside it, and all that is known about it.

const OUTER_TILES = 60;
const INNER_TILES = 180;
const LINKS = 6;

const scale = (value) => mixed("#d9dbde", value < 0 ? "#2f7fd0" : "#e8500f", Math.min(1, Math.abs(value)));
const COLOURINGS = {
  "Topic": { applies: () => true, colour: (topic) => topic.colour, key: "" },
  "Growth": {
    applies: () => demandOf(root).growth != null,
    colour: (topic) => scale(Math.log2(demandOf(topic).growth ?? 1)),
    key: " Orange is rising, blue is falling.",
  },
  "No click": {
    applies: () => demandOf(root).no_click > 0,
    colour: (topic) => scale(4 * ((demandOf(topic).no_click ?? demandOf(root).no_click) - demandOf(root).no_click)),
    key: " Orange has more searches without a click than usual, blue has fewer.",
  },
};
let colouring = "Topic";

function topicView(id, chosen) {
  if (!root) return emptyView("No topics yet", "The build found too little that users have in common.", true);
  const topic = topics.get(id) ?? root;
  const members = membersOf(topic);
  return h("div.split", {},
    h("div.stage", {},
      h("div.card", {}, h("div.toolbar", {}, breadcrumbs(lineOf(topic)), colourChoice()), topicMap(topic, chosen)),
      acrossClusters(topic, members), topicEvidence(topic)),
    h("article.card", {},
      topicSummary(topic), attentionCard(chosen),
      section("Trend", period.step > 1 ? `searches a day, by ${period.step} days` : "searches a day", trendChart(topic)),
      section("Subtopics", "users", bars(topic.children, { label: linkTo, size: (child) => child.users }, 10)),
      section("Members", "users", chips(members, chosen)),
      topicDetails(topic)));
}

function colourChoice() {
  const names = Object.keys(COLOURINGS).filter((name) => COLOURINGS[name].applies());
  const choose = (name) => {
    colouring = name;
    render();
    document.querySelector(".choice [aria-pressed=true]").focus();
  };
  return names.length > 1 && h("div.choice", { role: "group", "aria-label": "Colour by" },
    names.map((name) => h("button", { "aria-pressed": name === colouring, onclick: () => choose(name) }, name)));
}

function topicMap(topic, chosen) {
  const { colour, key } = COLOURINGS[colouring];
  const parts = (of) => (of.children.length ? of.children.filter((child) => child.reach) : of.members);
  const tile = (part) => ({
    name: part.name,
    link: part.link,
    size: part.reach ?? part.users,
    colour: colour(part.topic ?? part),
    chosen: part === chosen,
    note: counted(part.users, "user"),
    hint: [counted(part.users, "user"), part.size && counted(part.size, "attention")].filter(Boolean).join(" · "),
  });
  const outer = parts(topic).slice(0, OUTER_TILES);
  if (!outer.length) return h("p.caption", {}, "Too few users share any attention of this topic to show it.");
  const total = outer.reduce((sum, part) => sum + tile(part).size, 0);
  // A topic is drawn open only if most of it can be tiles large enough for a label.
  const tiles = outer.map((part) => {
    const inside = part.children ? parts(part).map(tile).filter((inner) => inner.size * tileBudget() > total / 2) : [];
    return { ...tile(part), inside: inside.reduce((sum, inner) => sum + inner.size, 0) > part.reach / 2 ? inside : [] };
  });
  const cut = parts(topic).length > outer.length ? ` These are the largest ${outer.length} of ${number(parts(topic).length)}.` : "";
  return [treemap(`Map of ${topic.name}`, tiles), h("p.caption", {}, `Area follows the members' users. Click a tile to open it.${cut}${key}`)];
}

// Fewer tiles in a narrow window, so that their labels stay readable.
const tileBudget = () => Math.min(INNER_TILES, innerWidth / 8);

function topicSummary(topic) {
  const demand = demandOf(topic);
  const about = topic === root
    ? [counted(topics.size - 1, "topic"), period.first && `${dateText(period.first)} to ${dateText(period.last)}`]
    : [`Topic ${topic.id}`, topic.focus && `gathers around the ${topic.kind} “${topic.focus}”`];
  return [heading(topic.name), h("p.about", {}, about.filter(Boolean).join(" · ")), figures([
    ["users", number(topic.users)],
    topic.searches && ["searches", number(topic.searches)],
    ["attentions", number(topic.size)],
    demand.no_click > 0 && ["no click", percent(demand.no_click)],
    topic !== root && demand.growth != null && ["growth", change(demand.growth)],
  ])];
}

function topicDetails(topic) {
  return [
    topic !== root && section("Labels", "members of the domain that it covers", bars(tables.labels.of(topic), {
      label: (row) => [clusters.has(row.cluster) ? h("a", { href: clusters.get(row.cluster).link }, row.concept) : row.concept,
        h("small", {}, row.domain.replace("noun.", ""))],
      size: (row) => row.covered,
      figure: (row) => `${row.covered} of ${row.in_domain}`,
    })),
    section("Sites", "users", bars(tables.sites.of(topic), { label: (row) => row.site, size: (row) => row.users })),
  ];
}

function topicEvidence(topic) {
  const users = (row) => row.users;
  const links = leavesOf(topic).flatMap((leaf) => tables.links.of(leaf)).sort((one, other) => other.users - one.users);
  const sections = [
    section("Neighbours", "share of outside links", bars(tables.neighbours.of(topic), {
      label: (row) => linkTo(topics.get(row.neighbour)),
      size: (row) => row.share,
      figure: (row) => percent(row.share),
    })),
    section("Strongest links", "users with both", bars(links.slice(0, LINKS), {
      label: (row) => [attentions[row.source].name, h("span.plus", {}, " + "), attentions[row.target].name],
      size: users,
    })),
    section("Queries", `users${examplesSince()}`, bars(tables.queries.of(topic), { label: (row) => row.query, size: users })),
  ].filter(Boolean);
  return sections.length && h("div.card.evidence", {}, sections);
}
