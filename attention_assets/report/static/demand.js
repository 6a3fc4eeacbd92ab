// The lists of rising interests and of unmet demand.

const FIRST_CARDS = 12;

function ranked(score) {
  const rows = tables.demand.rows().filter((row) => row[score] !== null);
  return rows.sort((one, other) => other[score] - one[score]).map((row) => ({ ...row, topic: topics.get(row.topic) }));
}

function demandList(title, introduction, rows, describe) {
  const card = (row) => h("li.card", {},
    h("p.about", {}, lineOf(row.topic.parent).at(-1)?.name),
    h("h2", {}, linkTo(row.topic)), wordsOf(row.topic),
    describe(row));
  const list = growing(h("ol.cards", {}), rows, card, FIRST_CARDS);
  list.querySelector(".more").addEventListener("click", () => drawCharts(list));
  return h("div.list", {}, heading(title), h("p.about", {}, introduction), list);
}

function risingView() {
  if (!root || demandOf(root).growth == null) return emptyView("No trends", "Trends need topics from a search log of several days.");
  const rows = ranked("rising");
  const recent = `since ${dateText(period.recent)}`;
  if (!rows.length) return emptyView("Nothing is rising", `No topic's share of attention ${recent} grew by more than chance explains.`);
  const introduction = `Topics whose share of all attention ${recent} (shaded) is clearly above their share before.`;
  return demandList("Rising interests", introduction, rows, (row) => [
    figures([["growth", change(row.growth)], row.topic.users && ["users", number(row.topic.users)], ["searches", number(row.topic.searches)]]),
    trendChart(row.topic, true),
    section("Members", UNIT, chips(row.topic.members.slice(0, 8))),
  ]);
}

function unmetView() {
  const usual = root ? demandOf(root) : {};
  if (!usual.no_click && !usual.no_result) {
    return emptyView("Unmet demand is unknown", "It takes topics from a log that has searches both with and without a click, or result counts.");
  }
  const rows = ranked("unmet");
  const overall = !usual.no_click ? `${percent(usual.no_result)} of all searches find nothing`
    : `${percent(usual.no_click)} of all searches end without a click${usual.no_result === null ? "" : `, and ${percent(usual.no_result)} find nothing`}`;
  if (!rows.length) return emptyView("No unmet demand stands out", `${overall}, and no topic is clearly above that.`);
  return demandList("Unmet demand", `${overall}. These topics are clearly above that: people ask, and find nothing to open.`, rows, unmetCard);
}

function unmetCard(row) {
  const [failed, how] = row.finds_nothing ? ["no_result_users", "with no results"] : ["unclicked_users", "without a click"];
  const queries = tables.queries.of(row.topic).filter((query) => query[failed]).sort((one, other) => other[failed] - one[failed]).slice(0, 6);
  return [
    figures([
      row.no_click !== null && ["no click", percent(row.no_click)],
      row.no_result !== null && ["no results", percent(row.no_result)],
      ["searches", number(row.topic.searches)],
      row.topic.users && ["users", number(row.topic.users)],
    ]),
    row.no_result !== null && h("p.caption", {}, row.finds_nothing
      ? "Its searches find nothing far more often than usual." : "Its searches find results, but people don't open them."),
    section("Queries", `${UNIT} ${how}${examplesSince()}`, bars(queries, {
      label: (query) => query.query,
      size: (query) => query[failed],
      figure: (query) => `${number(query[failed])} of ${number(query.users)}`,
    })),
  ];
}
