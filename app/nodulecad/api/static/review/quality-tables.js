// The quality page's tables.

import { button, h } from "./dom.js";
import { sparkBars } from "./quality-charts.js";
import { countOf, duration, interval, MEASURES, OUTCOMES, percent, whole } from "./quality-words.js";

const NONE = "–";

function table(headings, rows) {
  const head = headings.map(([text, title]) => h("th", { scope: "col", title }, text));
  return h("div", { class: "scrolls" }, h("table", null, h("thead", null, h("tr", null, head)), h("tbody", null, rows)));
}

function shareCell(share, departs) {
  if (!share.total) return h("td", { class: "sub" }, NONE);
  return h(
    "td",
    { class: departs && "departs", title: countOf(share) },
    departs && h("span", { role: "img", "aria-label": "Stands out" }, "⚠ "),
    percent(share.share),
    h("div", { class: "sub" }, interval(share, percent)),
  );
}

function waitCell(wait) {
  if (!wait.count) return h("td", { class: "sub" }, NONE);
  const title = `Median of ${whole(wait.count)}; 95% within ${duration(wait.p95)}`;
  return h("td", { title }, duration(wait.median), h("div", { class: "sub" }, interval(wait, duration)));
}

/** A row for each group. `choose`, if given, narrows the page to one; `departs` takes a name and a measure. */
export function groupTable(heading, groups, { noun, nameOf, choose, departs = () => false }) {
  const headings = [[heading], [noun], ...Object.values(MEASURES), ["Scores", "From 0 to 1"]];
  const rows = groups.map((group) => {
    const name = nameOf(group.name);
    const attributes = { class: "name", "data-focus": `${heading} ${group.name}`, title: "Show only this" };
    return h(
      "tr",
      null,
      h("td", null, choose ? button(h("bdi", null, name), () => choose(group.name), attributes) : name),
      h("td", null, whole(group.inputs)),
      Object.keys(MEASURES).map((measure) => shareCell(group.shares[measure], departs(group.name, measure))),
      h("td", null, sparkBars(group.scores, `By tenth of the score: ${group.scores.join(", ")}`)),
      waitCell(group.seconds_to_result),
      waitCell(group.seconds_to_report),
    );
  });
  return table([...headings, ["To result"], ["To report"]], rows);
}

export function reasonTable({ reasons }, noun) {
  if (!reasons.length) return h("p", { class: "sub" }, "None in this period");
  const rows = Object.entries(OUTCOMES).map(([outcome, words]) =>
    reasons
      .filter((reason) => reason.outcome === outcome)
      .map((reason) =>
        h(
          "tr",
          null,
          h("td", null, reason.words),
          h("td", null, h("span", { class: `badge ${outcome}` }, words)),
          h("td", null, whole(reason.count)),
        ),
      ),
  );
  return table([["Reason"], ["Outcome"], [noun]], rows);
}

export function readerTable({ shares, read }, noun) {
  if (!read) return h("p", { class: "sub" }, "Nobody has given feedback on these yet");
  const lines = {
    "Flagged, and readers found a nodule": shares.flagged_confirmed,
    "Not flagged, and readers found none": shares.unflagged_confirmed,
    "Two or more readers, and they agree": shares.readers_agree,
  };
  const rows = Object.entries(lines).map(([words, share]) =>
    h("tr", null, h("td", null, words), shareCell(share), h("td", null, countOf(share))),
  );
  return table([[`${whole(read)} read`], ["Share"], [noun]], rows);
}
