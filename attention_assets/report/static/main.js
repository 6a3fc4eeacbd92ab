// The address decides the view: #topics/12/345 is topic 12 with attention 345 picked out.

const VIEWS = new Map([["topics", topicView], ["clusters", clusterView], ["rising", risingView], ["unmet", unmetView]]);
const main = document.querySelector("main");

function render() {
  const [asked, id, attention] = location.hash.slice(1).split("/");
  const name = VIEWS.has(asked) ? asked : "topics";
  for (const tab of document.querySelectorAll("header nav a")) tab.ariaCurrent = tab.hash === `#${name}` ? "page" : null;
  for (const old of main.querySelectorAll(".chart")) Plotly.purge(old);
  main.replaceChildren(VIEWS.get(name)(id === "other" ? OTHER_ID : parseInt(id), attentions[parseInt(attention)]));
  document.title = `${main.querySelector("h1").textContent} · Attention explorer`;
  drawCharts(main);
}

addEventListener("hashchange", () => {
  render();
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
});

addEventListener("keydown", (event) => {
  if (event.key === "Escape") main.querySelector(".crumbs a:nth-last-child(2)")?.click();
  if (event.key === "/") {
    event.preventDefault();
    searchBox.focus();
  }
});

render();
